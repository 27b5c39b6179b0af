"""What a call of the trainer asks for, settled against the run that may already be there.

Nothing here imports TensorFlow or writes, so mistakes are refused at once and do no harm.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.base.options import Merged
from t2t_repro.config import HParams
from t2t_repro.data.directory import DataDirectory
from t2t_repro.data.distillation import Teacher
from t2t_repro.data.mixing import usual_tag
from t2t_repro.data.problem import Problem, direction_of
from t2t_repro.data.selection import Selection
from t2t_repro.data.sources import Sources
from t2t_repro.loading.models import ModelOptions, find_parent, find_weights, refuse_writing
from t2t_repro.loading.problems import DEFAULT_PROBLEM, find_problem
from t2t_repro.loading.sets import Overrides, read_overrides
from t2t_repro.loading.teachers import find_teacher
from t2t_repro.run.checkpoint import Checkpoint
from t2t_repro.run.directory import BUILT_IN_MODEL, Run, RunSettings
from t2t_repro.run.locating import EARLIER_DEFAULT_SET, default_run_path, keeps_the_earlier_set
from t2t_repro.text.languages import are_languages
from t2t_repro.text.mapped import MappedVocabulary
from t2t_repro.text.tags import ids_of
from t2t_repro.text.vocabulary import Vocabulary
from t2t_repro.training import cpu_precision, fine_tuning
from t2t_repro.training.options import DEFAULT_SEED, TrainingOptions
from t2t_repro.training.schedule import Budget

EVALUATIONS = 100  # in a long run: all replicas wait for each
START_AFRESH = "Give another --output_dir to start a new run."
KEPT = "Fine-tuning keeps the model's shape and its vocabulary."
OWN_FILES = {"translation": "parallel_text", "parsing": "treebank_parsing"}

Value = TypeVar("Value")


class Row(NamedTuple):
    """For a run in t2t-ablate's table."""

    hparams: HParams  # in place of the set's values and of --hparams
    like: RunSettings | None  # of a run of the table that has begun: all share its data and metric


@dataclasses.dataclass(frozen=True)
class TrainingConfig:
    path: Path
    options: TrainingOptions
    row: Row | None
    stored: RunSettings | None  # of the run that is there already
    settings: RunSettings  # from now on, but for those that `fitted_to` takes from the data
    problem: Problem
    parent_weights: Checkpoint | None  # for a run that is still to start from them
    vocabulary: Vocabulary | None  # another run's, in place of one learned from the data
    selection: Selection
    teacher: Teacher | None
    hparams_for: Callable[[int], HParams] | None  # so many tokens, if they depend on that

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
        metric = begun.metric if begun else None
        if not begun:
            references = [target for _, target in data.held_out("dev", self.problem.reverse)]
            metric = registry.TASKS[settings.task].metric_for(references, settings.languages[1]).key
        settings = dataclasses.replace(
            settings,
            hparams=self.hparams_for(data.tokens) if self.hparams_for else settings.hparams,
            metric=metric,
            data_dir=str(data.path.parent.absolute()),
            data_fingerprint=data.recipe.fingerprint,
            vocabulary_kind=data.vocabulary_kind,
            vocabulary_sha256=data.vocabulary_sha256,
        )
        return dataclasses.replace(self, settings=settings)


def configure(
    options: TrainingOptions, stored: RunSettings | None = None, row: Row | None = None
) -> TrainingConfig:
    """`stored` stands in for the run directory's settings, on a worker that cannot see them."""
    parent, parent_weights = None, None
    begun = options.output_dir and _stored_settings(options.output_dir)
    if options.warm_start_from and not begun:  # a run that has begun no longer needs its parent
        parent, parent_weights = find_parent(
            options.warm_start_from, ModelOptions.from_flags(options)
        )
    default_problem = _default_problem(options, parent.settings) if parent else DEFAULT_PROBLEM
    default_set = parent.settings.hparams_set if parent else Problem.hparams_set
    if not (parent or begun):
        default_set = _default_set(options)
    path = options.output_dir or default_run_path(
        options.problem or default_problem, options.hparams_set or default_set
    )
    stored = stored or _stored_settings(path)
    unseen_parent = parent
    if stored:
        parent, parent_weights = None, None
    like = stored or (row.like if row else None)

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
    problem = _problem(problem_name, options, stored, parent)
    hparams_set = settled("hparams_set", default_set)
    lender = parent
    if vocabulary_from := settled("vocabulary_from", None):
        lender = _lender(path, stored, Path(vocabulary_from), problem)
    elif stored and warm_start_from:
        # A worker that cannot see the run takes from the parent what the run once did.
        lender = Run(path, stored) if Run.exists(path) else unseen_parent
    vocab_size = settled("vocab_size", lender.settings.vocab_size if lender else problem.vocab_size)
    if vocabulary_from and lender and vocab_size != lender.settings.vocab_size:
        raise UserError("--vocabulary_from sets the vocabulary's size. Leave out --vocab_size.")
    vocabulary = lender.untagged_vocabulary() if lender else None
    if vocabulary:
        _check_vocabulary(vocabulary, problem_name, problem)
    if stored and lender and lender.settings.vocabulary_sha256 != stored.vocabulary_sha256:
        vocabulary = fine_tuning.inherit(lender, problem).vocabulary  # with another prompt
    teacher = None
    if teacher_path := settled("teacher", None):
        known = stored.teacher_fingerprint if stored else None
        teacher = find_teacher(Path(teacher_path), options.checkpoint_path, problem, known)

    if row:
        overrides = Overrides(row.hparams.spelt(row.hparams.names()))
    else:
        name, kept = (None, stored.original_hparams) if stored else (options.hparams_set, None)
        overrides = read_overrides(
            hparams_flag(options, like),
            name,
            kept,
            options.warm_start_from,
            options.local_eval_frequency,
        )
    languages, hparams_for = like.languages if like else direction_of(problem), None
    selection = Selection(spelt_share=0 if isinstance(vocabulary, MappedVocabulary) else None)
    if stored:
        hparams = _resumed_hparams(stored, overrides, options.hparams_set, path)
    elif parent:
        languages, vocabulary, selection, is_new_pair = fine_tuning.inherit(parent, problem)
        if overrides.base or hparams_set != parent.settings.hparams_set:  # the user's own choice
            hparams = (overrides.base or registry.hparams(hparams_set)).overridden(overrides.text)
        elif is_new_pair:
            hparams = fine_tuning.recipe_for_a_new_pair(parent.settings).overridden(overrides.text)
        else:
            hparams_for = functools.partial(_tuned, parent.settings.hparams, overrides, options)
            hparams = hparams_for(0)
        _check_fit(parent.settings, hparams, vocab_size, options.warm_start_from)
    else:
        hparams = (overrides.base or registry.hparams(hparams_set)).overridden(overrides.text)
    _check_hparams(hparams, hparams_set, problem, model if own_model else None)
    if options.hparams or not stored:
        hparams.decoding().check()  # now, and not after days of training
    hparams.train_steps = options.train_steps or hparams.train_steps

    given: dict[str, Any] = {
        "hparams": hparams,
        "random_seed": settled("random_seed", DEFAULT_SEED),
        "sources": problem.sources.to_store(),
        "original_hparams": overrides.original,
    }
    if stored:
        settings = dataclasses.replace(stored, **given)
    else:
        tags = like.tags if like else _tags(problem, parent, selection.tag, languages)
        settings = RunSettings(
            task=problem.task,
            problem=problem_name,
            synthetic=problem.synthetic,
            vocab_size=vocab_size,
            languages=languages,
            tags=tags,
            tag=usual_tag(tags),
            data_fingerprint="",
            vocabulary_kind="",
            vocabulary_sha256="",
            hparams_set=hparams_set,
            warm_start_from=warm_start_from,
            model=model,
            origin=parent.settings.origin if parent else {},
            prompts=parent.settings.prompts if parent else {},
            vocabulary_from=vocabulary_from,
            teacher=teacher_path,
            teacher_fingerprint=teacher.fingerprint if teacher else None,
            # The parent is to be beaten with the search that users will have.
            eval_beam_size=hparams.beam_size if parent else 1,
            # A user's layers may need float32, and a table's runs must be alike.
            cpu_precision="float32" if own_model or row else cpu_precision.for_a_new_run(hparams),
            **given,
        )
    inherited = parent_weights, vocabulary, selection, teacher, hparams_for
    return TrainingConfig(path, options, row, stored, settings, problem, *inherited)


def hparams_flag(options: TrainingOptions, begun: RunSettings | None) -> str:
    """Releases that recorded no metric took only the last --hparams. Their runs keep to that."""
    given = options.hparams
    if begun and begun.metric is None and isinstance(given, Merged) and given != given.last:
        console.note(
            f"This run began with only its last --hparams, {given.last}, and keeps to that."
        )
        return given.last
    return given


def _default_problem(options: TrainingOptions, parent: RunSettings) -> str:
    """The parent's, unless the user gives files and that has its own."""
    if options.train_files and not parent.sources.get("train_files"):
        return OWN_FILES.get(parent.task, parent.problem)
    return parent.problem


def _default_set(options: TrainingOptions) -> str:
    """The problem's, unless a run that names no folder has begun under the earlier default."""
    name, usual = options.problem or DEFAULT_PROBLEM, Problem.hparams_set
    if options.problem:
        usual = find_problem(name, Sources(), options.data_dir).hparams_set
    earlier, now = (default_run_path(name, own) for own in (EARLIER_DEFAULT_SET, usual))
    if options.output_dir or options.hparams_set or usual != Problem.hparams_set:
        return usual
    begun = run if Run.exists(earlier) and (run := Run.open(earlier)).has_begun() else None
    return EARLIER_DEFAULT_SET if keeps_the_earlier_set(begun, Run.exists(now)) else usual


def _tuned(parent: HParams, overrides: Overrides, options: TrainingOptions, tokens: int) -> HParams:
    """The recipe for fine-tuning, around what the user has chosen."""
    chosen = parent.overridden(overrides.text)
    steps = options.train_steps or (chosen.train_steps if "train_steps" in overrides.text else None)
    changes = fine_tuning.recipe(chosen, tokens, steps if options.counts_steps else 0)
    hparams = parent.updated(changes).overridden(overrides.text)
    return hparams.updated({"train_steps": steps}) if steps else hparams


def _tags(
    problem: Problem, parent: Run | None, inherited: str, languages: list[str]
) -> dict[str, list[str]]:
    """With each one's languages. Where the text does not name those, the parent may."""
    if inherited:
        return {inherited: languages}
    known = parent.settings.tags if parent else {}
    return {
        tag: own if are_languages(own) else known.get(tag, languages)
        for tag, own in problem.corpus_tags().items()
    }


def _lender(path: Path, stored: RunSettings | None, given: Path, problem: Problem) -> Run:
    """The run that has the vocabulary. Once it has begun, that is the run itself."""
    if stored and Run.exists(path):
        return Run(path, stored)
    run = Run.open(given) if Run.exists(given) else find_weights(given)[0]
    if run.settings.task != problem.task:
        raise UserError(f"--vocabulary_from: {given} is for {run.settings.task}.")
    return run


def _problem(
    name: str, options: TrainingOptions, stored: RunSettings | None, parent: Run | None
) -> Problem:
    """With the files that the run, or its parent, was given, unless others are named."""
    sources, earlier = options.given(), parent.settings if parent else stored
    if earlier and earlier.problem == name:
        sources = earlier.sources | sources if stored else sources or earlier.sources
    problem = find_problem(name, Sources(**sources), options.data_dir)
    if earlier and earlier.task != problem.task:
        raise UserError(f"{name} is a {problem.task} problem, and that run is for {earlier.task}.")
    is_open = options.train_files and not options.languages and "languages" in problem.source_flags
    if parent and is_open and (languages := fine_tuning.languages_flag(parent.settings, problem)):
        return find_problem(name, Sources(**sources, languages=languages), options.data_dir)
    return problem


def _stored_settings(path: Path) -> RunSettings | None:
    if Run.exists(path):
        registry.task_class(run := Run.open(path))  # refuses one that we do not have
        if not run.has_begun():
            return None
        if not run.checkpoints.steps("weights"):
            raise UserError(
                f"{path} has only final weights, such as an average, so it cannot resume. "
                "To train on, give it as --warm_start_from, with another --output_dir."
            )
        return run.settings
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


def _check_hparams(hparams: HParams, name: str, problem: Problem, own_model: str | None) -> None:
    if hparams.feed_next_word and problem.task != "parsing":
        raise UserError(f"{name} has feed_next_word, which is for parsing problems only.")
    if hparams.feed_next_word and own_model:
        raise UserError(
            f"{own_model} cannot have feed_next_word. Give --hparams=feed_next_word=false."
        )
    if hparams.no_repeat_ngram_size and problem.task == "parsing":
        raise UserError("no_repeat_ngram_size would forbid most trees. Leave it out.")


def _check_vocabulary(vocabulary: Vocabulary, name: str, problem: Problem) -> None:
    ids_of((share.tag for share in problem.sources.shares()), vocabulary)
    if vocabulary.target is not vocabulary and problem.reverse:
        raise UserError(
            f"{name} swaps ids, and this model spells its two sides differently. Give "
            "--problem=parallel_text, with --train_files and --languages in the model's direction."
        )
