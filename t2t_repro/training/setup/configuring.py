"""What a call of the trainer asks for, settled as a new, a resumed or a fine-tuned run.

Nothing here writes, so mistakes are refused at once and do no harm.
"""

import contextlib
import dataclasses
import functools
from pathlib import Path
from typing import Any

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.config import HParams
from t2t_repro.convert.locating import (
    ModelOptions,
    find_parent,
    find_weights,
    is_foreign,
    refuse_writing,
)
from t2t_repro.convert.problems import DEFAULT_PROBLEM, find_problem
from t2t_repro.convert.tensor2tensor.hparams import Overrides, changes_of, read_overrides
from t2t_repro.data.distillation import Teacher
from t2t_repro.data.mixing import Selection, usual_tag
from t2t_repro.data.problem import Problem, direction_of
from t2t_repro.data.sources import Sources
from t2t_repro.run.checkpoints import Checkpoint
from t2t_repro.run.directory import BUILT_IN_MODEL, Run, RunSettings
from t2t_repro.run.locating import (
    EARLIER_DEFAULT_SET,
    LATER_DEFAULT_SETS,
    default_run_path,
    keeps_the_earlier_set,
)
from t2t_repro.run.weights import frozen, weight_shapes
from t2t_repro.text.languages import are_languages
from t2t_repro.text.mapped import MappedVocabulary
from t2t_repro.text.vocabulary import VocabType, Vocabulary
from t2t_repro.text.vocabulary_kinds import ids_of
from t2t_repro.training.setup import fine_tuning
from t2t_repro.training.setup.config import START_AFRESH, Row, TrainingConfig, cpu_precision_for
from t2t_repro.training.setup.options import DEFAULT_SEED, TrainingOptions
from t2t_repro.training.setup.teacher import find_teacher
from t2t_repro.training.update import schedule

KEPT = "Fine-tuning keeps the model's shape and its vocabulary."
OF_PAIRS = {"translation", "text2text"}  # a model for one can learn the other
# tensor2tensor's names, which may also follow "metrics-<problem>/".
ORIGINAL_METRICS = {"approx_bleu_score": "bleu", "accuracy_per_sequence": "accuracy"}
ORIGINAL_METRICS |= {"rouge_2_fscore": "rouge2", "rouge_L_fscore": "rougeL"}
ORIGINAL_METRICS |= {"neg_log_perplexity": "loss"}

# A run goes on with the values that it was started with.
BINDING_FLAGS = ["warm_start_from", "model", "problem", "hparams_set", "vocabulary_from"]
BINDING_FLAGS += ["vocab_size", "vocab_type", "teacher", "random_seed"]


def configure(
    options: TrainingOptions, stored: RunSettings | None = None, row: Row | None = None
) -> TrainingConfig:
    """`stored` stands in for the run directory's settings, on a worker that cannot see them."""
    if options.output_dir and (begun := _stored_settings(options.output_dir)):
        return _resumed(options, options.output_dir, stored or begun, row, None)
    parent = weights = None
    if options.warm_start_from:
        parent, weights = find_parent(options.warm_start_from, ModelOptions.from_flags(options))
        problem, usual_set = _default_problem(options, parent.settings), parent.settings.hparams_set
    else:
        problem, usual_set = DEFAULT_PROBLEM, _default_set(options)
    problem, hparams_set = options.problem or problem, options.hparams_set or usual_set
    path = options.output_dir or default_run_path(problem, hparams_set)
    if stored := stored or _stored_settings(path):
        return _resumed(options, path, stored, row, parent)
    if parent and weights:
        return _fine_tuned(options, path, problem, hparams_set, parent, weights)
    return _new(options, path, problem, hparams_set, row)


def _new(
    options: TrainingOptions, path: Path, problem_name: str, hparams_set: str, row: Row | None
) -> TrainingConfig:
    registry.model(model := options.model or BUILT_IN_MODEL)
    problem = _problem(problem_name, options, None, None)
    problem.task = row.like.task if row and row.like else problem.task
    problem.vocab_type = options.vocab_type_of(problem)
    vocabulary, vocab_size = None, options.vocab_size or problem.vocab_size
    if options.vocabulary_from:
        owner = _vocabulary_owner(options.vocabulary_from, problem)
        vocabulary, vocab_size = owner.untagged_vocabulary(), owner.settings.vocab_size
        if options.vocab_size not in (None, vocab_size):
            raise UserError("--vocabulary_from sets the vocabulary's size. Leave out --vocab_size.")
        _take_vocab_type(owner, options, problem)
        _check_vocabulary(vocabulary, problem_name, problem)
        if isinstance(vocabulary, MappedVocabulary) and problem.corpus_tags():
            raise UserError("an imported vocabulary takes --corpus_tags only in fine-tuning.")
    overrides, like = _overrides(options, None, row), row.like if row else None
    hparams = (overrides.base or registry.hparams(hparams_set)).overridden(overrides.text)
    languages = like.languages if like else direction_of(problem)
    teacher = _teacher(options, problem)
    tags = like.tags if like else _tags(problem, {}, languages)
    names = {"problem": problem_name, "hparams_set": hparams_set, "model": model}
    settings = _first_settings(
        options, problem, hparams, overrides, teacher, tags, languages, vocab_size, **names
    )
    if row:  # a table's runs must be alike
        settings = dataclasses.replace(settings, cpu_precision="float32")
    selection = _selection(vocabulary)
    return TrainingConfig(path, options, settings, problem, vocabulary, selection, teacher, row=row)


def _fine_tuned(
    options: TrainingOptions,
    path: Path,
    problem_name: str,
    hparams_set: str,
    parent: Run,
    weights: Checkpoint,
) -> TrainingConfig:
    theirs, flag = parent.settings, f"--warm_start_from: {options.warm_start_from}"
    if options.model not in (None, theirs.model):
        raise UserError(f"{flag} is a {theirs.model}. {KEPT}")
    registry.model(theirs.model)
    problem = _problem(problem_name, options, None, parent)
    _take_vocab_type(parent, options, problem)
    _check_vocabulary(parent.untagged_vocabulary(), problem_name, problem)
    teacher, overrides, hparams_for = _teacher(options, problem), _overrides(options, None), None
    languages, vocabulary, selection, is_new_pair, tags = fine_tuning.inherit(parent, problem)
    if overrides.base or hparams_set != theirs.hparams_set:  # the user's own choice
        hparams = (overrides.base or registry.hparams(hparams_set)).overridden(overrides.text)
    elif is_new_pair:
        hparams = fine_tuning.recipe_for_a_new_pair(theirs).overridden(overrides.text)
    else:
        inherited = fine_tuning.for_task(theirs.hparams, problem.task)
        hparams_for = functools.partial(_tuned, inherited, overrides, options)
        hparams = hparams_for(0)
    hparams.decoder_only |= theirs.hparams.decoder_only
    _check_fit(theirs, hparams, options.vocab_size or theirs.vocab_size, options.warm_start_from)
    if tags is None:
        tags = (
            {selection.tag: languages} if selection.tag else _tags(problem, theirs.tags, languages)
        )
    names: dict = {"problem": problem_name, "hparams_set": hparams_set, "model": theirs.model}
    names |= {"origin": theirs.origin, "prompts": theirs.prompts}
    names["eval_beam_size"] = hparams.beam_size  # the parent is to be beaten with the users' search
    settings = _first_settings(
        options, problem, hparams, overrides, teacher, tags, languages, theirs.vocab_size, **names
    )
    config = TrainingConfig(path, options, settings, problem, vocabulary, selection, teacher)
    return dataclasses.replace(config, parent_weights=weights, hparams_for=hparams_for)


def _resumed(
    options: TrainingOptions, path: Path, stored: RunSettings, row: Row | None, parent: Run | None
) -> TrainingConfig:
    """A worker that cannot see the run takes its vocabulary from where the run once did."""
    for flag in BINDING_FLAGS:
        given, kept = getattr(options, flag), getattr(stored, flag)
        if given is not None and str(given) != str(kept):
            how = f"without --{flag}" if kept is None else f"with --{flag}={kept}, not {given}"
            raise UserError(f"{path} was started {how}. {START_AFRESH}")
    registry.model_of(run := Run(path, stored))
    _check_metric(options.eval_early_stopping_metric, run)
    problem, vocabulary, teacher = _problem(stored.problem, options, stored, None), None, None
    problem.vocab_type = stored.vocab_type
    owner = run if stored.vocabulary_from or stored.warm_start_from else None
    if owner and not Run.exists(path):
        given = stored.vocabulary_from
        owner = _vocabulary_owner(Path(given), problem) if given else parent
    if owner:
        _check_vocabulary(vocabulary := owner.untagged_vocabulary(), stored.problem, problem)
        if owner.settings.vocabulary_sha256 != stored.vocabulary_sha256:
            vocabulary = fine_tuning.inherit(owner, problem).vocabulary  # with another prompt
    if stored.teacher:
        which = Path(stored.teacher), options.checkpoint_path
        teacher = find_teacher(*which, problem, stored.teacher_fingerprint)
    overrides = _overrides(options, stored, row)
    hparams = _resumed_hparams(stored, overrides, options.hparams_set, path)
    _check_hparams(hparams, stored.hparams_set, problem, stored.model)
    if options.hparams:
        hparams.decoding().check()
    hparams.train_steps = options.train_steps or hparams.train_steps
    settings = dataclasses.replace(
        stored,
        hparams=hparams,
        sources=problem.sources.to_store(),
        original_hparams=overrides.original,
    )
    data = vocabulary, _selection(vocabulary), teacher
    return TrainingConfig(path, options, settings, problem, *data, row=row, stored=stored)


def _first_settings(
    options: TrainingOptions,
    data: Problem,
    hparams: HParams,
    overrides: Overrides,
    teacher: Teacher | None,
    tags: dict[str, list[str]],
    languages: list[str],
    vocab_size: int,
    **names: Any,
) -> RunSettings:
    """But for those that `TrainingConfig.fitted_to` takes from the data."""
    _check_hparams(hparams, names["hparams_set"], data, names["model"])
    hparams.decoding().check()  # now, and not after days of training
    hparams.train_steps = options.train_steps or hparams.train_steps
    for flag in ("warm_start_from", "vocabulary_from", "teacher"):
        names[flag] = str(path) if (path := getattr(options, flag)) else None
    is_built_in = names["model"] == BUILT_IN_MODEL  # a user's layers may need float32
    asked = options.eval_early_stopping_metric
    return RunSettings(
        task=data.task,
        metric=asked and _metric(asked, data.task),
        vocab_type=data.vocab_type,
        synthetic=data.synthetic,
        sources=data.sources.to_store(),
        vocab_size=vocab_size,
        languages=languages,
        tags=tags,
        tag=usual_tag(tags),
        hparams=hparams,
        original_hparams=overrides.original,
        random_seed=DEFAULT_SEED if options.random_seed is None else options.random_seed,
        teacher_fingerprint=teacher.fingerprint if teacher else None,
        cpu_precision=cpu_precision_for(hparams) if is_built_in else "float32",
        data_fingerprint="",
        vocabulary_kind="",
        vocabulary_sha256="",
        **names,
    )


def _metric(name: str, task: str) -> str:
    known, short = registry.metrics_of(registry.TASKS[task]), name.rpartition("/")[2]
    if (key := ORIGINAL_METRICS.get(short, short)) not in known:
        raise UserError(
            f"--eval_early_stopping_metric: {task} has {', '.join(known)}, but not {name!r:.60}."
        )
    return key


def _check_metric(asked: str | None, run: Run) -> None:
    """Scores by one metric cannot be compared with the best so far by another."""
    kept = registry.metric_of(run).key
    if asked and run.settings.metric is None:
        console.warn(f"--eval_early_stopping_metric has no effect: this run keeps to {kept}.")
    elif asked and _metric(asked, run.settings.task) != kept:
        raise UserError(f"{run.path} chooses its best checkpoint by {kept}. {START_AFRESH}")


def _take_vocab_type(owner: Run, options: TrainingOptions, problem: Problem) -> None:
    theirs: VocabType = "character" if owner.settings.vocabulary_kind == "characters" else "subword"
    if options.vocab_type not in (None, theirs):
        raise UserError(f"{owner.path} has a vocabulary of {theirs}s. Leave out --vocab_type.")
    problem.vocab_type = theirs


def _overrides(
    options: TrainingOptions, stored: RunSettings | None, row: Row | None = None
) -> Overrides:
    if row:
        fitted = stored.fitted if stored else []
        return Overrides(row.hparams.spelt(n for n in row.hparams.names() if n not in fitted))
    text, frequency = options.hparams, options.local_eval_frequency
    if stored or not options.hparams_set:
        return read_overrides(text, stored.original_hparams if stored else None, frequency)
    original = changes_of(options.hparams_set, is_foreign(options.warm_start_from))
    return read_overrides(text, original, frequency)


def _teacher(options: TrainingOptions, problem: Problem) -> Teacher | None:
    if not options.teacher:
        return None
    return find_teacher(options.teacher, options.checkpoint_path, problem, None)


def _selection(vocabulary: Vocabulary | None) -> Selection:
    return Selection(spelt_share=0 if isinstance(vocabulary, MappedVocabulary) else None)


def _tags(
    problem: Problem, known: dict[str, list[str]], languages: list[str]
) -> dict[str, list[str]]:
    """With each one's languages. Where the text does not name those, a parent may have `known`."""
    return {
        tag: own if are_languages(own) else known.get(tag, languages)
        for tag, own in problem.corpus_tags().items()
    }


def _vocabulary_owner(given: Path, problem: Problem) -> Run:
    run = Run.open(given) if Run.exists(given) else find_weights(given)[0]
    if run.settings.multilingual:
        raise UserError(f"--vocabulary_from: import {given} with --languages, for one direction.")
    if len(tasks := {run.settings.task, problem.task}) > 1 and tasks != OF_PAIRS:
        raise UserError(f"--vocabulary_from: {given} is for {run.settings.task}.")
    return run


def _default_problem(options: TrainingOptions, parent: RunSettings) -> str:
    """The parent's, unless the user gives files and that has its own."""
    if options.train_files and not parent.sources.get("train_files"):
        return registry.OWN_FILES.get(parent.task, parent.problem)
    return parent.problem


def _default_set(options: TrainingOptions) -> str:
    """The problem's, unless a run that names no folder has begun under the earlier default."""
    name, usual = options.problem or DEFAULT_PROBLEM, Problem.hparams_set
    if options.problem:
        usual = find_problem(name, Sources(**options.given()), options.data_dir).hparams_set
    earlier, now = (default_run_path(name, own) for own in (EARLIER_DEFAULT_SET, usual))
    if options.output_dir or options.hparams_set or usual not in LATER_DEFAULT_SETS:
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


def _problem(
    name: str, options: TrainingOptions, stored: RunSettings | None, parent: Run | None
) -> Problem:
    """With the files that the run, or its parent, was given, unless others are named."""
    sources, earlier = options.given(), parent.settings if parent else stored
    if earlier and earlier.problem == name:
        sources = earlier.sources | sources if stored else sources or earlier.sources

    def found(**flags: Any) -> Problem:
        return find_problem(name, Sources(**sources | flags), options.data_dir)

    problem = found()
    if earlier and {earlier.task, problem.task} == OF_PAIRS:
        problem.task = earlier.task if earlier.problem == name else "text2text"
        return problem
    if earlier and earlier.task != problem.task:
        raise UserError(f"{name} is a {problem.task} problem, and that run is for {earlier.task}.")
    is_open = options.train_files and not options.languages and "languages" in problem.source_flags
    if not (parent and is_open):
        return problem
    if problem.task != "translation":
        return found(languages=fine_tuning.columns_flag(parent, problem))
    if parent.settings.vocabulary_kind == "mapped" and not options.corpus_tags:
        each = [
            found(train_files=[use], dev_files=None, test_files=None, corpus_weights=None)
            for use in sources["train_files"]
        ]
        if each[1:] and (flags := fine_tuning.direction_tags(parent, each)):
            return found(**flags)
    if languages := fine_tuning.languages_flag(parent, problem):
        return found(languages=languages)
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
        if name in stored.hparams.architecture() or name in ("optimizer", "freeze"):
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


def _check_hparams(hparams: HParams, name: str, problem: Problem, model: str) -> None:
    if hparams.feed_next_word and problem.task != "parsing":
        raise UserError(f"{name} has feed_next_word, which is for parsing problems only.")
    if hparams.feed_next_word and model != BUILT_IN_MODEL:
        raise UserError(f"{model} cannot have feed_next_word. Give --hparams=feed_next_word=false.")
    if hparams.decoder_only and problem.task != "language_model":
        raise UserError(f"{name} has decoder_only, which is for language models only.")
    for hparam in ("max_input_seq_length", "input_dropout"):
        if getattr(hparams, hparam) and problem.task != "text2text":
            raise UserError(f"{hparam} would drop text, and is for text2text. Leave it out.")
    schedule.check(hparams)
    if model == BUILT_IN_MODEL:  # another's weights are known only once it is built
        built = hparams.updated({"decoder_only": problem.task == "language_model"})
        frozen(weight_shapes(built, 1), hparams.freeze)
    if hparams.no_repeat_ngram_size and problem.task == "parsing":
        raise UserError("no_repeat_ngram_size would forbid most trees. Leave it out.")


def _check_vocabulary(vocabulary: Vocabulary, name: str, problem: Problem) -> None:
    ids_of((share.tag for share in problem.sources.shares()), vocabulary)
    if vocabulary.target is not vocabulary and problem.reverse:
        raise UserError(
            f"{name} swaps ids, and this model spells its two sides differently. Give "
            "--train_files and --languages in the model's direction, without _rev."
        )
