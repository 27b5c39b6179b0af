"""What a call of the trainer asks for, settled against the run that may already be there.

Nothing here imports TensorFlow or writes, so mistakes are refused at once and do no harm.
"""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any, TypeVar

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.config import HParams
from t2t_repro.data.directory import DataDirectory
from t2t_repro.data.distillation import Teacher
from t2t_repro.data.mixing import usual_tag
from t2t_repro.data.problem import Problem, direction_of
from t2t_repro.data.sources import Sources
from t2t_repro.loading.models import ModelOptions, find_parent, find_weights, refuse_writing
from t2t_repro.loading.problems import DEFAULT_PROBLEM, find_problem
from t2t_repro.loading.sets import Overrides, read_overrides
from t2t_repro.loading.teachers import find_teacher
from t2t_repro.run.checkpoint import Checkpoint
from t2t_repro.run.directory import BUILT_IN_MODEL, Run, RunSettings
from t2t_repro.run.locating import default_run_path
from t2t_repro.text.languages import language_code
from t2t_repro.text.tags import ids_of
from t2t_repro.text.vocabulary import Vocabulary
from t2t_repro.training import cpu_precision
from t2t_repro.training.options import DEFAULT_SEED, TrainingOptions
from t2t_repro.training.schedule import Budget

EVALUATIONS = 100  # in a long run: all replicas wait for each
START_AFRESH = "Give another --output_dir to start a new run."
KEPT = "Fine-tuning keeps the model's shape and its vocabulary."

Value = TypeVar("Value")


@dataclasses.dataclass(frozen=True)
class TrainingConfig:
    path: Path
    stored: RunSettings | None  # of the run that is there already
    settings: RunSettings  # from now on, but for those that `run` takes from the data
    problem: Problem
    budget: Budget
    eval_frequency: int  # in steps; 0 for never
    parent_weights: Checkpoint | None  # for a run that is still to start from them
    vocabulary: Vocabulary | None  # another run's, in place of one learned from the data
    teacher: Teacher | None

    def run(self, data: DataDirectory) -> Run:
        """The run, with the settings that it has from now on."""
        if self.stored and self.stored.data_fingerprint != data.recipe.fingerprint:
            raise UserError(
                f"the text of {self.settings.problem} has changed since {self.path} was started. "
                + START_AFRESH
            )
        if self.stored and self.stored.vocabulary_sha256 != data.vocabulary_sha256:
            raise UserError(
                f"{data.path} has another vocabulary than {self.path} was trained with. "
                "Point --data_dir at the run's original data."
            )
        settings = dataclasses.replace(
            self.settings,
            languages=self.stored.languages if self.stored else self._languages(),
            tags=(tags := self.problem.corpus_tags()),
            tag=usual_tag(tags),
            data_fingerprint=data.recipe.fingerprint,
            vocabulary_kind=data.vocabulary_kind,
            vocabulary_sha256=data.vocabulary_sha256,
        )
        return Run(self.path, settings)

    def _languages(self) -> list[str]:
        """Text that does not name them is taken to be in a published parent's."""
        named = direction_of(self.problem)
        return named if {*named} != {*Problem.languages} else self.settings.languages or named


def configure(
    options: TrainingOptions, stored: RunSettings | None = None, exact: HParams | None = None
) -> TrainingConfig:
    """`stored` stands in for the run directory's settings, on a worker that cannot see them.

    `exact` takes the place of the set's values and of --hparams.
    """
    parent, parent_weights = None, None
    begun = options.output_dir and _stored_settings(options.output_dir)
    if options.warm_start_from and not begun:  # a run that has begun no longer needs its parent
        parent, parent_weights = find_parent(
            options.warm_start_from, ModelOptions.from_flags(options)
        )
    default_problem = parent.settings.problem if parent else DEFAULT_PROBLEM
    default_set = parent.settings.hparams_set if parent else Problem.hparams_set
    if options.problem and not (parent or begun):
        default_set = find_problem(options.problem, Sources(), options.data_dir).hparams_set
    path = options.output_dir or default_run_path(
        options.problem or default_problem, options.hparams_set or default_set
    )
    stored = stored or _stored_settings(path)

    def settled(flag: str, default: Value) -> Value:
        given: Any = getattr(options, flag)
        given = str(given) if isinstance(given, Path) else given
        if not stored:
            return default if given is None else given
        if given not in (None, kept := getattr(stored, flag)):
            how = f"without --{flag}" if kept is None else f"with --{flag}={kept}, not {given}"
            raise UserError(f"{path} was started {how}. {START_AFRESH}")
        return kept

    warm_start_from = settled("warm_start_from", None)
    model = settled("model", parent.settings.model if parent else BUILT_IN_MODEL)
    if parent and model != parent.settings.model:
        raise UserError(
            f"--warm_start_from: {warm_start_from} is a {parent.settings.model}. {KEPT}"
        )
    own_model = registry.model_of(Run(path, stored)) if stored else registry.model(model)
    problem_name = settled("problem", default_problem)
    problem = _problem(
        problem_name, options, stored or (parent.settings if parent else None), bool(stored)
    )
    hparams_set = settled("hparams_set", default_set)
    lender = parent
    if vocabulary_from := settled("vocabulary_from", None):
        lender = _lender(path, stored, Path(vocabulary_from), problem)
    vocab_size = settled("vocab_size", lender.settings.vocab_size if lender else problem.vocab_size)
    if vocabulary_from and lender and vocab_size != lender.settings.vocab_size:
        raise UserError("--vocabulary_from sets the vocabulary's size. Leave out --vocab_size.")
    teacher = None
    if teacher_path := settled("teacher", None):
        known = stored.teacher_fingerprint if stored else None
        teacher = find_teacher(Path(teacher_path), problem, known)
    if exact:
        overrides = Overrides(exact.spelt(exact.names()))
    else:
        name, kept = (None, stored.original_hparams) if stored else (options.hparams_set, None)
        overrides = read_overrides(
            options.hparams, name, kept, options.warm_start_from, options.local_eval_frequency
        )
    if stored:
        hparams = _resumed_hparams(stored, overrides, options.hparams_set, path)
        parent_weights = None
        if warm_start_from and Run.exists(path):
            lender = Run(path, stored)  # it has its parent's vocabulary
    elif parent:
        own = hparams_set == parent.settings.hparams_set
        base = overrides.base or (parent.settings.hparams if own else registry.hparams(hparams_set))
        hparams = base.overridden(overrides.text)
        _check_fit(parent.settings, hparams, vocab_size, options.warm_start_from)
    else:
        hparams = (overrides.base or registry.hparams(hparams_set)).overridden(overrides.text)
    if hparams.feed_next_word and problem.task != "parsing":
        raise UserError(f"{hparams_set} has feed_next_word, which is for parsing problems only.")
    if hparams.feed_next_word and own_model:
        raise UserError(f"{model} cannot have feed_next_word. Give --hparams=feed_next_word=false.")
    if options.hparams or not stored:
        hparams.decoding().check()  # now, and not after days of training

    hparams.train_steps = options.train_steps or hparams.train_steps
    steps = hparams.train_steps if options.counts_steps else None
    frequency = options.local_eval_frequency
    if frequency is None:
        checkpoints = hparams.train_steps // hparams.checkpoint_steps
        frequency = hparams.checkpoint_steps * max(checkpoints // EVALUATIONS, 1)
    settings = RunSettings(
        task=problem.task,
        problem=problem_name,
        synthetic=problem.synthetic,
        vocab_size=vocab_size,
        languages=parent.settings.languages if parent and parent.settings.origin else [],
        data_fingerprint="",
        vocabulary_kind="",
        vocabulary_sha256="",
        hparams_set=hparams_set,
        hparams=hparams,
        random_seed=settled("random_seed", DEFAULT_SEED),
        warm_start_from=warm_start_from,
        sources=problem.sources.to_store(),
        original_hparams=overrides.original,
        held_out_pairs=stored.held_out_pairs if stored else {},
        model=model,
        origin=stored.origin if stored else parent.settings.origin if parent else {},
        vocabulary_from=vocabulary_from,
        teacher=teacher_path,
        teacher_fingerprint=teacher.fingerprint if teacher else None,
    )
    if stored:
        settings = dataclasses.replace(settings, cpu_precision=stored.cpu_precision)
    elif not (own_model or exact):  # a user's layers may need float32, and a table's runs be alike
        settings = dataclasses.replace(settings, cpu_precision=cpu_precision.for_a_new_run(hparams))
    if parent and not stored:
        _warn_of_reversal(parent, problem)
        if parent.settings.tag and not problem.corpus_tags():
            tags = ", ".join(parent.settings.tags)
            console.warn(f"the parent always had a tag ({tags}). To keep one, give --corpus_tags.")
    budget = Budget(steps, options.train_minutes and options.train_minutes * 60)
    vocabulary = lender.untagged_vocabulary() if lender else None
    if vocabulary:
        ids_of((share.tag for share in problem.sources.shares()), vocabulary)
    if vocabulary and vocabulary.target is not vocabulary and problem.reverse:
        raise UserError(
            f"{problem_name} swaps ids, and this model spells its two sides differently. Give "
            "--problem=parallel_text, with --train_files and --languages in the model's direction."
        )
    return TrainingConfig(
        path, stored, settings, problem, budget, frequency, parent_weights, vocabulary, teacher
    )


def _lender(path: Path, stored: RunSettings | None, given: Path, problem: Problem) -> Run:
    """The run that has the vocabulary. Once it has begun, that is the run itself."""
    if stored and Run.exists(path):
        return Run(path, stored)
    run = Run.open(given) if Run.exists(given) else find_weights(given)[0]
    if run.settings.task != problem.task:
        raise UserError(f"--vocabulary_from: {given} is for {run.settings.task}.")
    return run


def _problem(
    name: str, options: TrainingOptions, earlier: RunSettings | None, resuming: bool
) -> Problem:
    """With the files that the run, or its parent, was given, unless others are named."""
    sources = options.given()
    if earlier and earlier.problem == name:
        sources = earlier.sources | sources if resuming else sources or earlier.sources
    if earlier and earlier.origin and not resuming and "source" not in earlier.languages:
        files = " ".join(sources.get("train_files") or ()).lower()
        if ".tmx" in files:  # a memory has any direction, and often more languages
            sources = {"languages": ",".join(map(language_code, earlier.languages))} | sources
    problem = find_problem(name, Sources(**sources), options.data_dir)
    if earlier and earlier.task != problem.task:
        raise UserError(f"{name} is a {problem.task} problem, and that run is for {earlier.task}.")
    return problem


def _stored_settings(path: Path) -> RunSettings | None:
    """A run that never reached a checkpoint binds nothing: its settings may be what stopped it."""
    if Run.exists(path):
        registry.task_class(run := Run.open(path))  # refuses one that we do not have
        if run.checkpoints.exist() and not run.checkpoints.steps("weights"):
            raise UserError(
                f"{path} has only final weights, such as an average, so it cannot resume. "
                "To train on, give it as --warm_start_from, with another --output_dir."
            )
        return run.settings if run.checkpoints.exist() else None
    if path.exists() and not path.is_dir():
        raise UserError(f"--output_dir: {path} is a file, not a folder.")
    refuse_writing(path, "To train on, give it as --warm_start_from, with another --output_dir.")
    if foreign := Run.names_taken(path):
        raise UserError(
            f"{path} is not a run, and a new one would overwrite its {foreign[0]}. "
            "Give another --output_dir."
        )
    return None


def _resumed_hparams(
    stored: RunSettings, overrides: Overrides, named_set: str | None, path: Path
) -> HParams:
    """The run's own values with the overrides, whatever has become of the set since."""
    hparams = stored.hparams.overridden(overrides.text)
    for name in stored.hparams.differences(hparams):
        old, new = getattr(stored.hparams, name), getattr(hparams, name)
        if name in stored.hparams.architecture() or name == "optimizer":
            raise UserError(f"{path} was trained with {name}={old}, not {new}. {START_AFRESH}")
        console.note(f"{name} changes from {old} to {new}.")
    if named_set and not overrides.base:
        with contextlib.suppress(UserError):  # the set may be gone, or not fit the overrides
            asked = registry.hparams(named_set).overridden(overrides.text)
            if kept := [name for name in asked.differences(hparams) if name != "train_steps"]:
                values = hparams.spelt(kept)
                console.note(f"Unlike {named_set}, this run keeps its own {values}.")
    return hparams


def _check_fit(parent: RunSettings, hparams: HParams, vocab_size: int, path: Path | None) -> None:
    names = parent.hparams.architecture()
    fixed = [(name, getattr(parent.hparams, name), getattr(hparams, name, None)) for name in names]
    for name, old, new in [*fixed, ("--vocab_size", parent.vocab_size, vocab_size)]:
        if old != new:
            raise UserError(f"--warm_start_from: {path} has {name}={old}, not {new}. {KEPT}")


def _warn_of_reversal(parent: Run, problem: Problem) -> None:
    old, new = (
        [*map(language_code, s)] for s in (parent.settings.languages, direction_of(problem))
    )
    if {*Problem.languages} in ({*old}, {*new}):
        return
    if new not in (old, old[::-1]) and parent.settings.origin:
        console.warn(
            f"the parent was imported for {old[0]} to {old[1]}, and this text is from {new[0]} to "
            f"{new[1]}. If it knows that pair, import it with --languages={new[0]},{new[1]}."
        )
    if old == new[::-1] != new:
        advice = (
            f"--languages={old[0]},{old[1]}" if problem.source_flags else "the opposite problem"
        )
        console.warn(
            f"the direction is reversed: the model that you fine-tune translates from {old[0]} to "
            f"{old[1]}, and this text is from {new[0]} to {new[1]}. To keep its own, give {advice}."
        )
