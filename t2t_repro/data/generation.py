"""Data generation: a problem's text becomes a vocabulary and shards of ids."""

import contextlib
import dataclasses
import functools
import hashlib
import itertools
import json
import pickle
import random
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.base.storage import PARTIAL_SUFFIX, atomic_folder, exclusive, write_atomically
from t2t_repro.data.directory import REPORT, VOCABULARY, DataDirectory, Recipe, write_manifest
from t2t_repro.data.distillation import Teacher, distilled
from t2t_repro.data.encoding import write_shards
from t2t_repro.data.mixing import Selection
from t2t_repro.data.problem import SPLITS, Problem, Split
from t2t_repro.text.characters import CharacterVocabulary
from t2t_repro.text.mapped import MappedVocabulary
from t2t_repro.text.pairs import Pair, write_json_pairs
from t2t_repro.text.vocabulary import Vocabulary

SAMPLED_PAIRS_PER_PIECE = 25  # the vocabulary is learned from a uniform sample
SAMPLED_PAIRS = 200_000, 1_000_000  # at least, and at most
PAIRS_PER_CHUNK = 10_000


def locate_text(problem: Problem, data_dir: Path, tmp_dir: Path | None) -> tuple[Path, str]:
    """The folder of raw files, and the fingerprint of the problem's text."""
    try:
        last_dir, last_fingerprint = json.loads(_record(problem, data_dir).read_bytes())
    except (OSError, ValueError, TypeError):
        last_dir = None
    if tmp_dir or not last_dir:
        tmp_dir = tmp_dir or data_dir / "raw"
        return tmp_dir, problem.checked_fingerprint(data_dir, tmp_dir)
    if not any(Path(last_dir).glob("*")) and not problem.sources.given():
        if any((data_dir / "raw").glob("*")):
            return locate_text(problem, data_dir, data_dir / "raw")
        console.note(f"{last_dir} is gone or empty. Using what was generated from it.")
        return data_dir / "raw", last_fingerprint
    return Path(last_dir), problem.checked_fingerprint(data_dir, Path(last_dir))


def remember_text(problem: Problem, data_dir: Path, tmp_dir: Path, fingerprint: str) -> None:
    """An empty folder is not where the text came from."""
    content = json.dumps([str(tmp_dir.absolute()), fingerprint]).encode()
    with contextlib.suppress(OSError):  # the folder may be read-only
        if any(tmp_dir.glob("*")):
            write_atomically(_record(problem, data_dir), content)
        else:
            _record(problem, data_dir).unlink(missing_ok=True)


def _record(problem: Problem, data_dir: Path) -> Path:
    return data_dir / f".{problem.name}.tmp_dir.json"


def ensure_data(
    problem: Problem,
    data_dir: Path,
    tmp_dir: Path | None = None,
    vocab_size: int | None = None,
    vocabulary: Vocabulary | None = None,
    begun_with: str | None = None,
    teacher: Teacher | None = None,
    selection: Selection | None = None,
) -> DataDirectory:
    """The problem's data, generated first unless the same recipe has been generated before.

    Its vocabulary is learned from the training text, unless one is given. A run that resumes
    gives the fingerprint that it has `begun_with`, which also holds its `selection`. A `teacher`
    writes the training targets.
    """
    if ready := problem.ready_data(vocab_size or problem.vocab_size, vocabulary):
        if teacher:
            raise UserError(f"--teacher needs text, and {problem.name} has only shards of ids.")
        if problem.vocab_type == "character":
            raise UserError(f"--vocab_type needs text, and {problem.name} has only shards of ids.")
        return ready
    raw, fingerprint = locate_text(problem, data_dir, tmp_dir)
    earlier, chosen = Selection.split(begun_with or "")
    if begun_with and earlier != fingerprint and problem.has_the_same_files(earlier, fingerprint):
        recipe = _recipe(problem, begun_with, data_dir, vocab_size, vocabulary, teacher)
        return _as_it_began(data_dir / recipe.folder_name)
    if begun_with:
        problem.is_lenient = not chosen.strict
    else:
        problem.check_text()
        chosen = (selection or Selection())._replace(strict=problem.leaves_pairs_out())
    chosen = chosen._replace(reverse=problem.reverse)
    recipe = _recipe(problem, chosen.marked(fingerprint), data_dir, vocab_size, vocabulary, teacher)

    def pairs(path: Path, split: Split) -> Iterator[Pair]:
        own = functools.partial(problem.pairs, data_dir, raw, split)
        if split != "train":
            return chosen.with_tag(own())
        found = distilled(own, int(problem.reverse), teacher, data_dir) if teacher else own()
        if chosen.spelt_share is not None and isinstance(vocabulary, MappedVocabulary):
            found = chosen.spellable(found, vocabulary.target, functools.partial(_report, path))
        return chosen.with_tag(found)

    def fill(path: Path) -> None:
        if report := problem.report():
            _report(path, report)
        _generate(problem, functools.partial(pairs, path), recipe, vocabulary, path)
        if problem.source_flags and fingerprint != problem.fingerprint(data_dir, raw):
            raise UserError("the files changed while they were read. Run this again.")

    data = ensure_folder(data_dir, recipe, fill, problem.summary)
    if tmp_dir:
        remember_text(problem, data_dir, tmp_dir, fingerprint)
    return data


def ensure_folder(
    data_dir: Path,
    recipe: Recipe,
    fill: Callable[[Path], None],
    summary: Callable[[DataDirectory], str] = DataDirectory.summary,
) -> DataDirectory:
    """The recipe's folder, which one process fills, and which appears only when it is whole."""
    path = data_dir / recipe.folder_name
    if (path / REPORT).exists():
        console.note((path / REPORT).read_text("utf-8") + "\n" + summary(DataDirectory.open(path)))
    unfinished = data_dir / f".generating{PARTIAL_SUFFIX}"
    if path.exists() and unfinished.exists():  # another recipe's, whose process may be dead
        with contextlib.suppress(UserError, OSError), exclusive(data_dir / ".lock", "in use"):
            shutil.rmtree(unfinished)
    if not path.exists():
        data_dir.mkdir(parents=True, exist_ok=True)
        busy = f"Waiting for another process, which is generating data in {data_dir}."
        with exclusive(data_dir / ".lock", busy, wait=True):
            if not path.exists():
                with atomic_folder(path, unfinished) as partial:
                    fill(partial)
                console.note(summary(DataDirectory.open(path)))
    return DataDirectory.open(path)


def write_held_out(path: Path, pairs: Callable[[Split], Iterator[Pair]]) -> dict[str, int]:
    return {split: write_json_pairs(path / f"{split}.jsonl", pairs(split)) for split in SPLITS[1:]}


def _as_it_began(path: Path) -> DataDirectory:
    if not path.exists():
        raise UserError(
            f"this release reads the run's files otherwise, and its own data, {path.name}, is not "
            f"in {path.parent}. Point --data_dir at it, or give another --output_dir."
        )
    console.note("The files are now read otherwise. The run keeps the data it began with.")
    return DataDirectory.open(path)


def _report(path: Path, text: str) -> None:
    """Shows it, and keeps it with the data."""
    console.note(text)
    earlier = (path / REPORT).read_bytes() + b"\n" if (path / REPORT).exists() else b""
    write_atomically(path / REPORT, earlier + text.encode(errors="replace"))


def _recipe(
    problem: Problem,
    fingerprint: str,
    data_dir: Path,
    size: int | None,
    given: Vocabulary | None,
    teacher: Teacher | None,
) -> Recipe:
    taught = f"{teacher.fingerprint}{' reversed' * problem.reverse}" if teacher else None
    size = size or problem.vocab_size
    recipe = Recipe(problem.name, fingerprint, size, None, taught, problem.vocab_type)
    learned = data_dir / recipe.folder_name / VOCABULARY
    if not given or (learned.exists() and learned.read_bytes() == given.to_bytes()):
        return recipe
    return dataclasses.replace(
        recipe, given_vocabulary=hashlib.sha256(given.to_bytes()).hexdigest()
    )


def _generate(
    problem: Problem,
    pairs: Callable[[Split], Iterator[Pair]],
    recipe: Recipe,
    vocabulary: Vocabulary | None,
    path: Path,
) -> None:
    counts = write_held_out(path, pairs)
    if not counts["dev"]:
        raise UserError(f'problem {recipe.problem} gave no "dev" pairs to evaluate on. Add some.')

    # The text is needed twice, before and after the vocabulary exists, and may not fit in memory.
    with tempfile.TemporaryFile(dir=path) as spool:
        least, most = SAMPLED_PAIRS
        wanted = min(max(SAMPLED_PAIRS_PER_PIECE * recipe.vocab_size, least), most)
        text, each = (
            problem.as_the_model_sees(pairs("train"), vocabulary),
            problem.sentences_per_pair,
        )
        total, sample = _spool(text, spool, wanted // each, PAIRS_PER_CHUNK // each)
        if not sample:
            raise UserError(
                f'problem {recipe.problem} gave no "train" pairs with text on both sides.'
            )
        vocabulary = vocabulary or _learn_vocabulary(problem, sample, recipe.vocab_size)
        del sample
        write_atomically(path / VOCABULARY, vocabulary.to_bytes())
        lengths = write_shards(_unspool(spool), total, vocabulary, path, each)
    counts |= {"train": lengths.total(), "dropped_empty": total - lengths.total()}
    write_manifest(path, recipe, counts, lengths, vocabulary.kind)


def _spool(
    pairs: Iterator[Pair], spool: IO[bytes], size: int, at_once: int
) -> tuple[int, list[Pair]]:
    """Copies the pairs to `spool`. Returns their number and a reservoir sample."""
    rng = random.Random(0)
    sample: list[Pair] = []
    total = 0
    with console.progress("Reading") as report:
        while chunk := list(itertools.islice(pairs, at_once)):
            pickle.dump(chunk, spool)
            for pair in chunk:
                total += 1
                if len(sample) < size:
                    sample.append(pair)
                elif (slot := rng.randrange(total)) < size:
                    sample[slot] = pair
            report(None, counted(total, "pair"))
    return total, [pair for pair in sample if all(side.strip() for side in pair)]


def _unspool(spool: IO[bytes]) -> Iterator[list[Pair]]:
    end = spool.tell()
    spool.seek(0)
    while spool.tell() < end:
        yield pickle.load(spool)


def _learn_vocabulary(problem: Problem, sample: list[Pair], size: int) -> Vocabulary:
    if problem.vocab_type == "subword":
        pairs = counted(len(sample), "training pair")
        console.note(f"Learning a vocabulary of {size:,} pieces from {pairs}.")
    vocabulary = problem.vocabulary_from_sample(sample, size)
    if isinstance(vocabulary, CharacterVocabulary):
        whole = f", and {counted(len(vocabulary.spaced), 'symbol')} between spaces"
        console.note(
            f"The vocabulary has {counted(len(vocabulary.characters), 'character')}"
            f"{whole * bool(vocabulary.spaced)}. Any other is spelt in bytes."
        )
    elif len(vocabulary) < size:
        console.warn(
            f"the corpus is too small for {size:,} pieces; the vocabulary has {len(vocabulary):,}."
        )
    return vocabulary
