"""A run as the trainer is to carry it out: its settings, its data, and its budget."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.base.runtime import cpu_has_bfloat16
from t2t_repro.config import HParams
from t2t_repro.data.directory import DataDirectory
from t2t_repro.data.distillation import Teacher
from t2t_repro.data.mixing import Selection
from t2t_repro.data.problem import Problem
from t2t_repro.run.checkpoints import Checkpoint
from t2t_repro.run.directory import RunSettings
from t2t_repro.text.vocabulary import Vocabulary
from t2t_repro.training.devices.cluster import Cluster
from t2t_repro.training.setup.options import TrainingOptions
from t2t_repro.training.update.schedule import Budget

EVALUATIONS = 100  # in a long run: all replicas wait for each
START_AFRESH = "Give another --output_dir to start a new run."


class Row(NamedTuple):
    """For a run in t2t-ablate's table."""

    hparams: HParams  # in place of the set's values and of --hparams
    like: RunSettings | None  # of a run of the table that has begun: all share its data and metric


@dataclasses.dataclass(frozen=True)
class TrainingConfig:
    path: Path
    options: TrainingOptions
    settings: RunSettings  # from now on, but for those that `fitted_to` takes from the data
    problem: Problem
    vocabulary: Vocabulary | None  # another run's, in place of one learned from the data
    selection: Selection
    teacher: Teacher | None
    row: Row | None = None
    stored: RunSettings | None = None  # of the run that is there already
    parent_weights: Checkpoint | None = None  # for a run that is still to start from them
    hparams_for: Callable[[int], HParams] | None = None  # so many tokens, if they depend on that

    @property
    def begun(self) -> RunSettings | None:
        """The settings that bind this run's data and metric."""
        return self.stored or (self.row.like if self.row else None)

    @property
    def budget(self) -> Budget:
        steps = self.settings.hparams.train_steps if self.options.counts_steps else None
        return Budget(steps, self.options.train_minutes and self.options.train_minutes * 60)

    @property
    def eval_frequency(self) -> int:
        """In steps; 0 for never."""
        if self.options.local_eval_frequency is not None:
            return self.options.local_eval_frequency
        hparams = self.settings.hparams
        checkpoints = hparams.train_steps // hparams.checkpoint_steps
        return hparams.checkpoint_steps * max(checkpoints // EVALUATIONS, 1)

    def fitted_to(self, data: DataDirectory) -> "TrainingConfig":
        """With the settings that the run has from now on."""
        begun, settings = self.begun, self.settings
        if begun and begun.data_fingerprint != data.recipe.fingerprint:
            raise UserError(
                f"the text of {settings.problem} has changed since {self.path} was started. "
                + START_AFRESH
            )
        if begun and begun.vocabulary_sha256 != data.vocabulary_sha256:
            raise UserError(
                f"{data.path} has another vocabulary than {self.path} was trained with. "
                "Point --data_dir at the run's original data."
            )
        hparams, cuts = settings.hparams, settings.task == "text2text"
        tokens = data.tokens(hparams.max_input_seq_length or hparams.max_length if cuts else None)
        settings = dataclasses.replace(
            settings,
            hparams=self.hparams_for(tokens) if self.hparams_for else hparams,
            data_dir=str(data.path.parent.absolute()),
            data_fingerprint=data.recipe.fingerprint,
            vocabulary_kind=data.vocabulary_kind,
            vocabulary_sha256=data.vocabulary_sha256,
        )
        return dataclasses.replace(
            self, settings=settings if self.stored else self._for_the_task(settings, data)
        )

    def _for_the_task(self, settings: RunSettings, data: DataDirectory) -> RunSettings:
        """With what a new run's task makes of the data, but for what the user has chosen."""
        kind, reverse = registry.TASKS[settings.task], self.problem.reverse
        labels = kind(data.vocabulary(), None, settings).labels_of(data, reverse)
        if labels:
            shown = f"{', '.join(map(repr, labels)):.200}"
            console.note(f"The search will give only the {counted(len(labels), 'label')}: {shown}.")
        task = kind(
            data.vocabulary(), None, settings := dataclasses.replace(settings, labels=labels)
        )
        pairs = list(data.held_out("dev", reverse))
        is_usual = settings.hparams_set == self.problem.hparams_set and not self.parent_weights
        changes = task.changes_for(pairs, is_usual).items()
        kept = {k: v for k, v in changes if k == "decoder_only" or not self.options.sets(k)}
        task.hparams = settings.hparams.updated(kept)
        if fitted := settings.hparams.differences(task.hparams):
            console.note(f"For this text, the run has {task.hparams.spelt(fitted, ', ')}.")
        task.check_search(task.hparams.decoding())  # now, and not at the first evaluation
        metric: str | None = settings.metric or task.metric_for(pairs, settings.languages[1]).key
        metric = self.begun.metric if self.begun else metric
        return dataclasses.replace(settings, hparams=task.hparams, metric=metric, fitted=fitted)


def cpu_precision_for(hparams: HParams) -> Literal["float32", "bfloat16"]:
    """What `precision=auto` is to mean for a new run. A cluster's processors may differ."""
    alone = Cluster.from_environment().size == 1
    return "bfloat16" if alone and bfloat16_pays(hparams) else "float32"


def bfloat16_pays(hparams: HParams) -> bool:
    return cpu_has_bfloat16() and hparams.xla != "on"
