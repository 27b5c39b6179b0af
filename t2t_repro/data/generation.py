"""Data generation: a problem's text becomes a vocabulary and shards of ids."""

import itertools
import math
import pickle
import random
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from t2t_repro import console
from t2t_repro.data.directory import VOCABULARY, DataDirectory, Recipe, write_manifest
from t2t_repro.data.problem import TranslationProblem
from t2t_repro.errors import UserError
from t2t_repro.runtime import start_tensorflow
from t2t_repro.storage import PARTIAL_SUFFIX, exclusive, write_whole
from t2t_repro.text.pairs import Pair, write_json_pairs
from t2t_repro.text.subwords import SentencePieceVocabulary
from t2t_repro.text.vocabulary import EOS_ID, Vocabulary

PAIRS_FOR_VOCABULARY = 1_000_000  # a uniform sample of the training set
PAIRS_PER_SHARD = 100_000  # the trainer sorts one shard at a time, in memory
MAX_SHARDS = 200  # all are open at once, and some systems allow only 256 open files
PAIRS_PER_CHUNK = 10_000


def ensure_data(
    problem: TranslationProblem,
    data_dir: Path,
    tmp_dir: Path | None = None,
    vocab_size: int | None = None,
) -> DataDirectory:
    """The problem's data, generated first unless the same recipe has been generated before."""
    tmp_dir = tmp_dir or data_dir / "raw"
    fingerprint = problem.checked_fingerprint(data_dir, tmp_dir)
    recipe = Recipe(problem.name, fingerprint, vocab_size or problem.vocab_size)
    path = data_dir / recipe.folder_name
    if not path.exists():
        data_dir.mkdir(parents=True, exist_ok=True)
        busy = f"another process is generating data in {data_dir}. Wait for it to finish."
        with exclusive(data_dir / ".lock", busy):
            partial = data_dir / f".generating{PARTIAL_SUFFIX}"
            shutil.rmtree(partial, ignore_errors=True)  # left by a process that was killed
            partial.mkdir()
            try:
                _generate(problem, recipe, data_dir, tmp_dir, partial)
                partial.rename(path)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return DataDirectory.open(path)


def _generate(
    problem: TranslationProblem, recipe: Recipe, data_dir: Path, tmp_dir: Path, path: Path
) -> None:
    counts = {
        split: write_json_pairs(path / f"{split}.jsonl", problem.pairs(data_dir, tmp_dir, split))
        for split in ("dev", "test")
    }
    if not counts["dev"]:
        raise UserError(f'problem {problem.name} gave no "dev" pairs to evaluate on. Add some.')

    # The text is needed twice, before and after the vocabulary exists, and may not fit in memory.
    with tempfile.TemporaryFile(dir=path) as spool:
        total, sample = _spool(problem.pairs(data_dir, tmp_dir, "train"), spool)
        if not sample:
            raise UserError(
                f'problem {problem.name} gave no "train" pairs with text on both sides.'
            )
        vocabulary = _learn_vocabulary(sample, recipe.vocab_size)
        del sample
        write_whole(path / VOCABULARY, vocabulary.to_bytes())
        counts |= _write_shards(_unspool(spool), total, vocabulary, path)

    write_manifest(path, recipe, counts)
    console.note(
        f"Generated {problem.name}: {counts['train']:,} training pairs "
        f"({counts['dropped_empty']:,} dropped for an empty side), {counts['dev']:,} development, "
        f"{counts['test']:,} test; {len(vocabulary):,} pieces in the vocabulary."
    )


def _spool(pairs: Iterator[Pair], spool: IO[bytes]) -> tuple[int, list[Pair]]:
    """Copies the pairs to `spool`. Returns their number and a reservoir sample."""
    rng = random.Random(0)
    sample: list[Pair] = []
    total = 0
    with console.progress("Reading") as report:
        while chunk := list(itertools.islice(pairs, PAIRS_PER_CHUNK)):
            pickle.dump(chunk, spool)
            for pair in chunk:
                total += 1
                if len(sample) < PAIRS_FOR_VOCABULARY:
                    sample.append(pair)
                elif (slot := rng.randrange(total)) < PAIRS_FOR_VOCABULARY:
                    sample[slot] = pair
            report(None, f"{total:,} pairs")
    return total, [pair for pair in sample if all(side.strip() for side in pair)]


def _unspool(spool: IO[bytes]) -> Iterator[list[Pair]]:
    end = spool.tell()
    spool.seek(0)
    while spool.tell() < end:
        yield pickle.load(spool)


def _learn_vocabulary(sample: list[Pair], size: int) -> Vocabulary:
    console.note(f"Learning a vocabulary of {size:,} pieces from {len(sample):,} training pairs.")
    vocabulary = SentencePieceVocabulary.learn(itertools.chain.from_iterable(sample), size)
    if len(vocabulary) < size:
        console.warn(
            f"the corpus is too small for {size:,} pieces; the vocabulary has {len(vocabulary):,}."
        )
    return vocabulary


def _write_shards(
    chunks: Iterable[list[Pair]], total: int, vocabulary: Vocabulary, path: Path
) -> dict[str, int]:
    """Deals each pair to a random shard, so that every shard is a sample of the whole corpus."""
    start_tensorflow()
    from t2t_repro.data.records import shard_writers

    rng = random.Random(0)
    counts = Counter(train=0, dropped_empty=0)
    shards = min(math.ceil(total / PAIRS_PER_SHARD), MAX_SHARDS)
    with shard_writers(path, shards) as writers, console.progress("Encoding") as report:
        for chunk in chunks:
            sources, targets = (vocabulary.encode(side) for side in zip(*chunk, strict=True))
            for source, target in zip(sources, targets, strict=True):
                if source and target:
                    rng.choice(writers)([*source, EOS_ID], [*target, EOS_ID])
                counts["train" if source and target else "dropped_empty"] += 1
            report(counts.total() / total, f"{counts.total():,} pairs")
    return dict(counts)
