"""What a run takes from the one that it fine-tunes: a direction, a prompt or tag, and a recipe."""

import contextlib
import dataclasses
import itertools
import math
from pathlib import Path
from typing import Any, NamedTuple

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.config import HParams
from t2t_repro.convert.locating import ModelOptions, find_parent
from t2t_repro.data.mixing import Selection, usual_tag
from t2t_repro.data.problem import Problem, direction_of
from t2t_repro.data.readers import formats, labels
from t2t_repro.inference.test_sets import own_pairs, trained_on
from t2t_repro.run.directory import Run, RunSettings
from t2t_repro.text.languages import are_languages, differing_languages, language_code
from t2t_repro.text.mapped import MappedVocabulary, target_tags
from t2t_repro.text.pairs import Pair
from t2t_repro.text.vocabulary import Vocabulary

# docs/benchmarks.md has the measurements behind the recipe.
EPOCHS = 1.5
STEPS = 40, 2000  # at least, and at most
SMALLEST_UPDATE = 1024  # target tokens
UPDATES_PER_EPOCH = 500  # with more tokens than that makes, updates grow, up to the parent's
EVALUATIONS = 4
STEPS_BETWEEN_EVALUATIONS = 10, 200  # at least, and at most
MUON_RATE, T5_RATE = 1e-3, 3e-4
ADAM_RATE_TIMES_WIDTH = 0.05  # 1e-4 at base's 512

MIN_SPELT_SHARE = 0.99  # of the targets' characters, in a language that is new to the parent
LONG_INPUT = 512  # tokens, that a text2text model reads at least
MAX_GENERAL_PAIRS = 1000
MAX_DIRECTIONS = 500  # a model with more has every pair both ways
T5_PROMPTS = {
    f"en,{code}": f"translate English to {name}: "
    for code, name in {"de": "German", "fr": "French", "ro": "Romanian"}.items()
}


class Inheritance(NamedTuple):
    languages: list[str]
    vocabulary: Vocabulary
    selection: Selection
    is_new_pair: bool
    tags: dict[str, list[str]] | None = None  # with the parent's names for their languages


def recipe(parent: HParams, tokens: int, steps: int | None) -> dict[str, Any]:
    """The changes for a corpus of so many tokens: few epochs, at a low rate that falls to zero.

    `steps` takes the place of those epochs. It is 0 for a budget in minutes.
    """
    update = min(max(tokens // UPDATES_PER_EPOCH, SMALLEST_UPDATE), parent.tokens_per_update)
    planned = steps or _within(math.ceil(EPOCHS * tokens / update), *STEPS)
    spacing = math.inf if steps == 0 else math.ceil(planned / EVALUATIONS)
    return {
        "tokens_per_update": update,
        "tokens_per_bucket": min(parent.tokens_per_bucket, math.ceil(update / 2)),
        "update_scales_with_replicas": False,
        "train_steps": planned,
        "learning_rate": min(_rate(parent), parent.learning_rate or math.inf),
        "learning_rate_schedule": "linear",
        "learning_rate_warmup_steps": _within(planned // 8, 1, 100),
        "clip_grad_norm": 1.0,
        "checkpoint_steps": _within(spacing, *STEPS_BETWEEN_EVALUATIONS),
        "average_checkpoints": 1,
    }


def for_task(parent: HParams, task: str) -> HParams:
    """The parent's, without what was only for its own training and its own targets."""
    changes: dict[str, Any] = {"freeze": "", "both_directions_steps": 0}
    if task == "text2text":
        changes |= {"count_longer_side": True, "min_length": 0}
        if parent.pos != "learned":  # with those, it is the height of their table
            changes["max_length"] = max(parent.max_length, LONG_INPUT)
            changes["batch_size"] = max(parent.batch_size, LONG_INPUT)
    return parent.updated(changes)


def recipe_for_a_new_pair(parent: RunSettings) -> HParams:
    """A language is not learned in a few gentle steps, so the parent's first recipe serves."""
    hparams = for_task(parent.hparams, parent.task)
    if parent.warm_start_from is not None:
        with contextlib.suppress(UserError):  # its set may be gone
            first = registry.hparams(parent.hparams_set)
            return hparams.updated({n: getattr(first, n) for n in recipe(first, 1, None)})
    return hparams


def languages_flag(run: Run, problem: Problem) -> str | None:
    """The --languages that read the user's files in the parent's direction, if they have it."""
    parent = run.settings
    offered = [*map(list, run.pairs())] if parent.multilingual else _directions(parent, problem)
    if len(offered) > MAX_DIRECTIONS or not (known := list(filter(are_languages, offered))):
        return None
    try:
        named = direction_of(problem)
    except UserError:  # they have more than two, or a fault that will show again
        if parent.multilingual:
            return None
        named = known[0]
    is_turned = problem.reverse and not parent.problem.endswith(registry.REVERSED_SUFFIX)
    if not are_languages(named):
        if len(known) > 1:
            return None
        if is_turned:
            raise UserError(
                f"the parent translates {' to '.join(known[0])}, and the files do not say which "
                f"side is which. For {problem.name}, name them in their order, with --languages."
            )
        named = known[0]
    elif is_turned:
        return None  # the user has asked for this direction
    for direction in (named, named[::-1]):
        for pair in known:
            if not differing_languages(pair, direction):
                codes = [*map(language_code, pair)]
                names = codes if codes[0] != codes[1] else pair  # as en-us and en-gb
                return ",".join(names[:: -1 if problem.reverse else 1])
    return None


def columns_flag(parent: Run, problem: Problem) -> str | None:
    """The --languages that read the same columns as the parent did, if the files have those."""
    sides, sources = parent.settings.languages, problem.sources
    row = formats.first_row(sources.paths("train_files")[0], sources.encoding)
    is_named = not "".join(sides).isdecimal() and None not in labels.find(row, (sides[0], sides[1]))
    return ",".join(sides[:: -1 if problem.reverse else 1]) if is_named else None


def inherit(parent: Run, problem: Problem) -> Inheritance:
    settings, asked = parent.settings, direction_of(problem)
    vocabulary, known = parent.untagged_vocabulary(), _directions(settings, problem)
    if problem.task in ("text2text", "language_model"):
        return _for_any_text(parent, problem)
    if settings.multilingual and not are_languages(asked):
        parent.with_one_direction()
    if not are_languages(asked) and are_languages(known[0]):
        if len(known) > 1:
            pairs = " or ".join(f"--languages={','.join(pair)}" for pair in known)
            raise UserError(
                f"{parent.path} has several directions, and this text does not name its "
                f"languages. Give {pairs:.300}."
            )
        asked = known[0]
    fitting = [pair for pair in known if not differing_languages(pair, asked)]
    languages = fitting[0] if fitting and are_languages(fitting[0]) else asked
    if isinstance(vocabulary, MappedVocabulary):
        if fitting and not (vocabulary.is_open or vocabulary.tags or problem.corpus_tags()):
            return Inheritance(languages, vocabulary, Selection(spelt_share=0), False)
        return _prompted(parent, vocabulary, asked, problem.corpus_tags(), bool(fitting))
    if not fitting:
        console.note(
            f"{parent.path} translates {' to '.join(known[0])}. This run learns "
            f"{' to '.join(asked)}, and so trains as a new model would, from those weights."
        )
        return Inheritance(asked, vocabulary, Selection(), True)
    tag = "" if problem.corpus_tags() else _fitting_tag(parent, fitting[0], asked[1])
    if tag:
        console.note(f"Every source gets the parent's tag {tag}.")
    return Inheritance(languages, vocabulary, Selection(tag=tag), False)


def _for_any_text(parent: Run, problem: Problem) -> Inheritance:
    """A published model keeps the prefix that it was imported with, if it has one."""
    vocabulary, sides = parent.untagged_vocabulary(), direction_of(problem)
    if not isinstance(vocabulary, MappedVocabulary):
        tag = "" if problem.corpus_tags() else parent.settings.tag
        return Inheritance(sides, vocabulary, Selection(tag=tag), False)
    if problem.corpus_tags():
        raise UserError("an imported model has no tags to give. Begin each source with a word.")
    if vocabulary.is_open or vocabulary.tags:
        vocabulary = vocabulary.changed(prefix=[], forced=[], own=[], tags={})
    if prefix := vocabulary.source.decode(vocabulary.prefix):
        console.note(f"Every source gets the parent's prefix {prefix!r}.")
    selection = Selection(spelt_share=MIN_SPELT_SHARE, keeps_all=True)
    return Inheritance(sides, vocabulary, selection, False)


def direction_tags(parent: Run, problems: list[Problem]) -> dict[str, Any]:
    """The flags that keep corpora apart, if they name different pairs for a published model."""
    try:
        flags = [languages_flag(parent, own) for own in problems]
        pairs = [
            f.split(",") if f else direction_of(p) for f, p in zip(flags, problems, strict=True)
        ]
    except UserError:  # it will show again
        return {}
    if not all(map(are_languages, pairs)) or len({frozenset(pair) for pair in pairs}) < 2:
        return {}
    one_source = len({source for source, _ in pairs}) == 1
    tags = [target if one_source else f"{source}2{target}" for source, target in pairs]
    return {"corpus_tags": tags, "languages": ",".join(pairs[0])}


def general_pairs(run: Run, options: ModelOptions) -> list[Pair]:
    """The parent's development pairs that are new to its child. They show what that forgets."""
    settings = run.settings
    try:
        parent, weights = find_parent(Path(settings.warm_start_from or ""), options)
        weights.close()
        parent = parent.tagged(settings.tag) if parent.settings.tags else parent
        pairs = own_pairs(parent, "dev", settings.tag)
    except (UserError, OSError):
        return []
    if not pairs or parent.settings.task != settings.task:
        return []
    if differing_languages(parent.settings.languages, settings.languages):
        return []
    if (seen := trained_on(run, pairs)) is None:
        return []
    own = {*run.held_out("dev")}
    unseen = [
        pair for pair, known in zip(pairs, seen, strict=True) if not known and pair not in own
    ]
    return unseen[:: len(unseen) // (MAX_GENERAL_PAIRS + 1) + 1]


def _directions(parent: RunSettings, problem: Problem) -> list[list[str]]:
    """The parent's, with its usual one first. If the user gives a tag, only that tag's."""
    for share in problem.sources.shares()[:1]:
        if share.tag and share.tag in parent.tags:
            return [parent.tags[share.tag]]
    pairs = [parent.languages, *parent.tags.values()]
    return [list(pair) for pair in dict.fromkeys(map(tuple, pairs))]


def _fitting_tag(parent: Run, pair: list[str], target: str) -> str:
    """Of several for the pair the usual one, unless they are the names of targets."""
    known = parent.settings.tags
    tags = [tag for tag in dict.fromkeys([parent.settings.tag, *known]) if known.get(tag) == pair]
    named = {formats.language_of(tag): tag for tag in tags}
    if len(named) < 2 or None in named:
        return tags[0] if tags else ""
    if tag := named.get(language_code(target)):
        return tag
    raise UserError(
        f"{parent.path} has the tags {', '.join(tags):.200}, and this text does not say which is "
        "its own. Give one as --corpus_tags."
    )


def _prompted(
    parent: Run,
    vocabulary: MappedVocabulary,
    pair: list[str],
    tags: dict[str, list[str]],
    fits: bool,
) -> Inheritance:
    """With an imported model's vocabulary, set to ask for that pair, and for each tag's."""
    settings = parent.settings
    if not any(dataclasses.astuple(vocabulary.directions)):
        vocabulary = vocabulary.changed(directions=_unrecorded_directions(settings, vocabulary))
    directions = vocabulary.directions

    def chosen(asked: list[str]) -> list[str]:
        with contextlib.suppress(UserError) if not vocabulary.is_open else contextlib.nullcontext():
            languages = directions.chosen(asked, str(parent.path))
            if any(directions.words(languages)):
                return languages
        raise UserError(
            f"{parent.path} was imported for {' to '.join(settings.languages)}, and has no prompt "
            f"or tag for {' to '.join(asked)}. Give text in its direction, or if the model knows "
            f"this pair, import it again with --languages={','.join(asked)} and any --prefix."
        )

    tags = {tag: chosen(own) for tag, own in tags.items()}
    if len({*map(tuple, tags.values())}) < len(tags):
        raise UserError(
            "for an imported model a tag is a direction, and two of these have the same."
        )
    languages = tags[usual_tag(tags)] if tags else chosen(pair)
    for own in tags.values() or [languages]:
        words = " and ".join(map(repr, itertools.chain(*directions.words(own))))
        console.note(f"For {own[0]} to {own[1]}, the model is asked with {words}.")
    extra = [] if directions.prompts else vocabulary.own_pieces(settings.languages)
    share = 0 if fits and (vocabulary.is_open or not tags) else MIN_SPELT_SHARE
    fixed = vocabulary.fixed(languages, extra, tags)
    return Inheritance(languages, fixed, Selection(spelt_share=share), False, tags)


def _unrecorded_directions(settings: RunSettings, vocabulary: MappedVocabulary) -> dict[str, Any]:
    """Those of an import whose vocabulary does not list them."""
    side = vocabulary.source
    if settings.prompts or f"{side.decode(vocabulary.prefix)} " in T5_PROMPTS.values():
        return {"prompts": settings.prompts or T5_PROMPTS}
    return {"sources": {settings.languages[0]: ""}, "targets": target_tags(side.pieces())}


def _rate(parent: HParams) -> float:
    if parent.optimizer == "muon":
        return MUON_RATE
    if parent.norm_type == "rms" and parent.learned_start:  # T5's weights are several times larger
        return T5_RATE
    return ADAM_RATE_TIMES_WIDTH / max(parent.hidden_size, 128)


def _within(value: float, least: int, most: int) -> int:
    return int(min(max(value, least), most))
