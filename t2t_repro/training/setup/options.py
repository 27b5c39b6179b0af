"""What a call of the trainer asks for. None takes the existing run's value, or else the default."""

import dataclasses
from pathlib import Path

from t2t_repro.base.errors import UserError
from t2t_repro.base.options import (
    NUMBER,
    PATH,
    POSITIVE,
    POSITIVE_WHOLE,
    TEXT,
    WHOLE,
    Kind,
    flag,
    of_type,
)
from t2t_repro.convert.problems import DataOptions
from t2t_repro.run.checkpoints import Choice
from t2t_repro.run.outputs import OUTPUT
from t2t_repro.training.devices.cluster import Cluster

DEFAULT_SEED = 1
NAME = TEXT._replace(parse=str.lower)
CHOICE = Kind("WHICH", "best, last or average", str, of_type(Choice))


@dataclasses.dataclass(frozen=True, kw_only=True)
class RecipeOptions(DataOptions):
    """The flags that t2t-ablate shares with t2t-trainer."""

    model: str | None = flag(NAME, "your own, from --t2t_usr_dir (default: transformer)")
    hparams_set: str | None = flag(TEXT, "how to learn it (default: usually transformer_tiny_v3)")
    hparams: str = flag(TEXT, "changes to the set, as num_heads=4,label_smoothing=0", "")
    train_steps: int | None = flag(POSITIVE_WHOLE, "the step to stop at (default: the set's)")
    train_minutes: float | None = flag(POSITIVE, "time to train for, in place of the set's steps")
    worker_gpu: int | None = flag(WHOLE, "GPUs to use; 0 for the CPU (default: all)")

    @property
    def counts_steps(self) -> bool:
        """A budget in minutes replaces the set's steps, but not steps that were asked for."""
        return bool(self.train_steps or not self.train_minutes or "train_steps" in self.hparams)

    def sets(self, hparam: str) -> bool:
        return hparam in (item.partition("=")[0].strip() for item in self.hparams.split(","))


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingOptions(RecipeOptions):
    output_dir: Path | None = flag(OUTPUT, "the run (default: t2t_train/<problem>-<hparams_set>)")
    warm_start_from: Path | None = flag(PATH, "a run, or one of its checkpoints, to fine-tune")
    vocabulary_from: Path | None = flag(PATH, "a run whose vocabulary to use, as for an ensemble")
    teacher: Path | None = flag(PATH, "a run whose translations to learn, for the real targets")
    checkpoint_path: Choice | None = flag(CHOICE, "of the parent or teacher: best, last or average")
    cpu_replicas: int | None = flag(POSITIVE_WHOLE, "train on this many CPU replicas, as a test")
    random_seed: int | None = flag(WHOLE, f"for weights, order, dropout (default: {DEFAULT_SEED})")
    local_eval_frequency: int | None = flag(
        WHOLE,
        "steps between evaluations; 0 for none (default: each checkpoint, or 100 in a long run)",
    )
    eval_early_stopping_steps: int | None = flag(
        POSITIVE_WHOLE, "stop this many steps after the best evaluation (default: never)"
    )
    eval_early_stopping_metric: str | None = flag(
        TEXT, "the score that chooses the best checkpoint, as loss or rouge1 (default: the task's)"
    )
    save_checkpoints_secs: float = flag(NUMBER, "the most between checkpoints; 0 for no limit", 600)
    keep_checkpoint_max: int = flag(POSITIVE_WHOLE, "beside those that averaging needs", 20)

    def check(self, cluster: Cluster) -> None:
        if self.warm_start_from and self.vocabulary_from:
            raise UserError("--warm_start_from brings its vocabulary. Leave out --vocabulary_from.")
        if self.checkpoint_path and not (self.warm_start_from or self.teacher):
            raise UserError("--checkpoint_path is for the run in --warm_start_from or --teacher.")
        if self.worker_gpu and self.cpu_replicas:
            raise UserError("--worker_gpu and --cpu_replicas exclude each other. Give one.")
        if cluster.size > 1 and (self.cpu_replicas or 1) > 1:
            raise UserError("--cpu_replicas is for one machine. Leave it out, or unset TF_CONFIG.")
        if self.eval_early_stopping_steps and self.local_eval_frequency == 0:
            raise UserError(
                "--eval_early_stopping_steps needs evaluations. Raise --local_eval_frequency."
            )
