"""What a call of the trainer asks for, settled against the run that may already be there.

Nothing here imports TensorFlow or writes, so mistakes are refused at once and do no harm.
"""

import contextlib
import dataclasses
from pathlib import Path
from typing import TypeVar

from t2t_repro import console, registry
from t2t_repro.config import HParams
from t2t_repro.data.directory import DataDirectory
from t2t_repro.data.problem import TranslationProblem
from t2t_repro.errors import UserError
from t2t_repro.run.directory import Run, RunSettings
from t2t_repro.run.locating import default_run_path
from t2t_repro.training.schedule import Budget

DEFAULT_PROBLEM = "demo_ende"
DEFAULT_HPARAMS_SET = "transformer_tiny"
DEFAULT_SEED = 1
START_AFRESH = "Give another --output_dir to start a new run."

Value = TypeVar("Value")


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """The flags of t2t-trainer. None takes the existing run's value, or else the default."""

    problem: str | None = None
    hparams_set: str | None = None
    hparams: str = ""
    data_dir: Path = Path("t2t_data")
    tmp_dir: Path | None = None
    output_dir: Path | None = None
    vocab_size: int | None = None
    random_seed: int | None = None
    train_steps: int | None = None
    train_minutes: float | None = None
    worker_gpu: int | None = None
    cpu_replicas: int | None = None
    local_eval_frequency: int | None = None
    save_checkpoints_secs: float = 600
    keep_checkpoint_max: int = 20


@dataclasses.dataclass(frozen=True)
class Plan:
    path: Path
    stored: RunSettings | None  # of the run that is there already
    problem_name: str
    problem: TranslationProblem
    vocab_size: int
    hparams_set: str
    hparams: HParams
    random_seed: int
    budget: Budget

    def run(self, data: DataDirectory) -> Run:
        """The run, with the settings that it has from now on."""
        if self.stored and self.stored.data_fingerprint != data.recipe.fingerprint:
            raise UserError(
                f"the text of {self.problem_name} has changed since {self.path} was started. "
                + START_AFRESH
            )
        if self.stored and self.stored.vocabulary_sha256 != data.vocabulary_sha256:
            raise UserError(
                f"{data.path} has another vocabulary than {self.path} was trained with. "
                "Point --data_dir at the run's original data."
            )
        settings = RunSettings(
            task="translation",
            problem=self.problem_name,
            languages=list(self.problem.languages[:: -1 if self.problem.reverse else 1]),
            synthetic=self.problem.synthetic,
            data_fingerprint=data.recipe.fingerprint,
            vocab_size=self.vocab_size,
            vocabulary_kind=data.vocabulary().kind,
            vocabulary_sha256=data.vocabulary_sha256,
            hparams_set=self.hparams_set,
            hparams=self.hparams,
            random_seed=self.random_seed,
        )
        return Run(self.path, settings)


def make_plan(options: TrainingOptions) -> Plan:
    if options.worker_gpu and options.cpu_replicas:
        raise UserError("--worker_gpu and --cpu_replicas exclude each other. Give one.")
    path = options.output_dir or default_run_path(
        options.problem or DEFAULT_PROBLEM, options.hparams_set or DEFAULT_HPARAMS_SET
    )
    stored = _stored_settings(path)

    def settled(flag: str, default: Value) -> Value:
        given = getattr(options, flag)
        if not stored:
            return default if given is None else given
        if given not in (None, kept := getattr(stored, flag)):
            raise UserError(f"{path} was started with --{flag}={kept}, not {given}. {START_AFRESH}")
        return kept

    problem_name = settled("problem", DEFAULT_PROBLEM)
    problem = registry.problem(problem_name)
    hparams_set = settled("hparams_set", DEFAULT_HPARAMS_SET)
    if stored:
        hparams = _resumed_hparams(stored, options, path)
    else:
        hparams = registry.hparams(hparams_set).overridden(options.hparams)

    # A budget in minutes replaces the set's steps, but not steps that were asked for.
    steps = options.train_steps
    if not steps and (not options.train_minutes or "train_steps" in options.hparams):
        steps = hparams.train_steps
    hparams.train_steps = steps or hparams.train_steps
    budget = Budget(steps, options.train_minutes and options.train_minutes * 60)
    vocab_size = settled("vocab_size", problem.vocab_size)
    seed = settled("random_seed", DEFAULT_SEED)
    return Plan(path, stored, problem_name, problem, vocab_size, hparams_set, hparams, seed, budget)


def _stored_settings(path: Path) -> RunSettings | None:
    """A run that never reached a checkpoint binds nothing: its settings may be what stopped it."""
    if Run.exists(path):
        run = Run.open(path)
        return run.settings if run.checkpoints.exist() else None
    if path.exists() and not path.is_dir():
        raise UserError(f"--output_dir: {path} is a file, not a folder.")
    if foreign := Run.names_taken(path):
        raise UserError(
            f"{path} is not a run, and a new one would overwrite its {foreign[0]}. "
            "Give another --output_dir."
        )
    return None


def _resumed_hparams(stored: RunSettings, options: TrainingOptions, path: Path) -> HParams:
    """The run's own values with the overrides, whatever has become of the set since."""
    hparams = stored.hparams.overridden(options.hparams)
    changed = stored.hparams.differences(hparams)
    for name in changed:
        old, new = getattr(stored.hparams, name), getattr(hparams, name)
        if name in stored.hparams.architecture() or name == "optimizer":
            raise UserError(f"{path} was trained with {name}={old}, not {new}. {START_AFRESH}")
        console.note(f"{name} changes from {old} to {new}.")
    if options.hparams_set:
        with contextlib.suppress(UserError):  # the set may be gone, or not fit the overrides
            asked = registry.hparams(options.hparams_set).overridden(options.hparams)
            if kept := [name for name in asked.differences(hparams) if name != "train_steps"]:
                values = ",".join(f"{name}={getattr(hparams, name)}" for name in kept)
                console.note(f"Unlike {options.hparams_set}, this run keeps its own {values}.")
    return hparams
