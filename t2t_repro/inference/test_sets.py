"""Test sets: a run's own, or the user's. And how much of them a model was trained on."""

import contextlib
import dataclasses
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

import numpy as np

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.data.directory import DEFAULT_DATA_DIR, DataDirectory
from t2t_repro.data.examples import side_of_shard
from t2t_repro.data.problem import Problem
from t2t_repro.data.readers import labels
from t2t_repro.data.readers.corpus import Corpus, Languages
from t2t_repro.data.readers.formats import open_corpora
from t2t_repro.data.readers.survey import read_held_out, sentence_key
from t2t_repro.data.sources import Sources
from t2t_repro.run.directory import Run
from t2t_repro.run.sharing import source_of
from t2t_repro.text.languages import are_languages, closeness, differing_languages
from t2t_repro.text.pairs import Pair
from t2t_repro.text.vocabulary import EOS_ID
from t2t_repro.text.vocabulary_kinds import ids_of


def occur_in(
    data: DataDirectory,
    side: int,
    tags: Collection[str],
    sources: Sequence[str],
    key: Callable[[str], int] = sentence_key,
) -> list[bool]:
    """For each source. As in holding out, sources with the same `key` count as the same."""
    vocabulary = data.vocabulary()
    ignored = {EOS_ID, *ids_of(tags, vocabulary).values()}

    def text(ids: Sequence[int]) -> str:
        return vocabulary.source.decode([number for number in ids if number not in ignored])

    # Decoding a large corpus would take many minutes. A sum over a sentence's letters is the same
    # however it is cut into pieces, and rules out nearly all sentences at once.
    letters = np.array([_sum_of_letters(text([number])) for number in range(len(vocabulary))])
    encoded = vocabulary.encode(sources)
    sums, seen = [letters[ids].sum() for ids in encoded], set()
    with console.progress("Comparing with the training data") as report:
        for done, shard in enumerate(data.shards):
            report(done / len(data.shards), shard.name)
            ids, starts = side_of_shard(shard, side)
            ends = [*starts[1:], len(ids)]
            for row in np.flatnonzero(np.isin(np.add.reduceat(letters[ids], starts), sums)):
                seen.add(key(text(ids[starts[row] : ends[row]].tolist())))
    return [bool(ids) and key(text(ids)) in seen for ids in encoded]


def _sum_of_letters(text: str) -> int:
    return sum(
        zlib.crc32(letter.encode()) ** 2 >> 24 for letter in text.casefold() if letter.isalnum()
    )


def for_test_sets(run: Run, sources: Sources, tag: str | None) -> Run:
    """--languages says what to read of a file. If the run has that direction, it chooses it too."""
    asked = sources.language_pair()
    if not asked or tag is not None or not are_languages(asked):
        return run
    pairs = run.pairs()
    if run.settings.multilingual or (pairs[1:] and any(closeness(asked, own) for own in pairs)):
        return run.directed(asked)
    return run


def read_test_sets(run: Run, sources: Sources) -> dict[str, list[Pair]]:
    """By each use of --test_files, in the run's direction."""
    read = _translations if run.settings.task == "translation" else _as_in_training
    uses = sources.test_files or []
    return {use: read(run, dataclasses.replace(sources, test_files=[use])) for use in uses}


def _translations(run: Run, sources: Sources) -> list[Pair]:
    """A reversed run turns round the files that do not name their languages, as in training."""
    own, pairs = labels.named(run.settings.languages), []
    wanted = sources.language_pair()
    is_reversed = run.settings.problem.endswith(registry.REVERSED_SUFFIX)
    for corpus in _opened(run, sources, wanted or own):
        named = corpus.languages or wanted
        if named and differing_languages(named, run.settings.languages):
            raise _other_languages(run, corpus.name, named)
        read, lines = read_held_out(corpus, "--test_files")
        console.note("\n".join(lines).strip())
        pairs += [(b, a) for a, b in read] if is_reversed and not named else read
    return pairs


def _opened(run: Run, sources: Sources, wanted: Languages | None) -> list[Corpus]:
    try:
        return list(open_corpora(sources.paths("test_files"), sources.encoding, wanted))
    except UserError as error:
        if len({tuple(pair) for pair in run.settings.tags.values()}) < 2:
            raise
        raise UserError(f"{error} For the run's other languages, give --tag.") from None


def _other_languages(run: Run, name: str, named: Languages) -> UserError:
    ours, advice = " to ".join(run.settings.languages), " Give --tag." * bool(run.settings.tags)
    return UserError(
        f"{name} is read as {' to '.join(named)}, but {run.path} translates {ours}.{advice}"
    )


def own_pairs(run: Run, split: str, tag: str | None) -> list[Pair]:
    """The run's held-out pairs. If a tag is asked for, only those that were stored with it."""
    if not (source := source_of(run)):
        raise UserError(
            f"{run.path} holds no sentences, and the run that it was made from is not here. "
            "Give --test_files."
        )
    pairs = source.held_out(split)
    others = tuple(f"{other} " for other in run.settings.tags if other)
    if tag is None:
        return pairs
    if wanted := run.settings.tag:
        return [pair for pair in pairs if pair[0].startswith(f"{wanted} ")]
    return [pair for pair in pairs if not pair[0].startswith(others)]


def trained_on(run: Run, pairs: Sequence[Pair], data_dir: Path | None = None) -> list[bool] | None:
    """For each pair, whether its source is in the run's own data. None if that is not at hand."""
    if registry.task_class(run).continues or not (data := data_of(run, data_dir)):
        return None
    task = registry.task_class(run)(data.vocabulary())
    side = int(run.settings.problem.endswith(registry.REVERSED_SUFFIX))
    sources = [task.source(text) for text, _ in pairs]
    return occur_in(data, side, run.settings.tags, sources, task.source_key)


def data_of(run: Run, data_dir: Path | None = None) -> DataDirectory | None:
    """What it was trained on, if that is at hand."""
    if not (source := source_of(run)):
        return None
    settings = source.settings
    wanted = settings.data_fingerprint, settings.vocabulary_sha256
    folders = filter(None, [data_dir, settings.data_dir, DEFAULT_DATA_DIR])
    return next(filter(None, (DataDirectory.find(Path(own), *wanted) for own in folders)), None)


def count_trained_on(
    runs: Sequence[Run], pairs: Sequence[Pair], data_dir: Path | None = None
) -> int | None:
    """By any of these runs, or of those that they were fine-tuned from."""
    lineage = (own for run in runs for own in _with_ancestors(run))
    each = {(own.settings.data_fingerprint, own.settings.problem): own for own in lineage}
    found = [seen for run in each.values() if (seen := trained_on(run, pairs, data_dir))]
    return sum(map(any, zip(*found, strict=True))) if found else None


def _with_ancestors(run: Run) -> Iterator[Run]:
    visited = set()
    with contextlib.suppress(UserError):  # a parent may be gone, or another toolkit's
        while (source := source_of(run)) and source.path.resolve() not in visited:
            visited.add(source.path.resolve())
            yield source
            if not source.settings.warm_start_from:
                return
            parent = Path(source.settings.warm_start_from)
            run = Run.open(parent.parent.parent if parent.is_file() else parent)


def _as_in_training(run: Run, sources: Sources) -> list[Pair]:
    """Columns are those that the run was given, unless others are named."""
    settings = run.settings
    is_reversed, columns = settings.problem.endswith(registry.REVERSED_SUFFIX), sources.languages
    if settings.task == "text2text" and {*settings.languages} != {*Problem.languages}:
        columns = columns or ",".join(settings.languages[:: -1 if is_reversed else 1])
    both = dataclasses.replace(sources, train_files=sources.test_files, languages=columns)
    problem = registry.problem(registry.OWN_FILES[settings.task], both)
    if not (pairs := list(problem.pairs(Path(), Path(), "test"))):
        lacking = "trees" if settings.task == "parsing" else "text"
        raise UserError(f"--test_files: {sources.paths('test_files')[0]} has no {lacking}.")
    return [(b, a) for a, b in pairs] if is_reversed else pairs
