"""From training text to shards of ids, on all cores."""

import math
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from t2t_repro import console
from t2t_repro.runtime import start_tensorflow
from t2t_repro.text.pairs import Pair
from t2t_repro.text.vocabulary import EOS_ID, Vocabulary

PAIRS_PER_SHARD = 100_000  # the trainer sorts one shard at a time, in memory
MAX_SHARDS = 200  # all are open at once, and some systems allow only 256 open files

Encoded = list[list[int]]  # a source, its target, the next source, and so on


def write_shards(
    chunks: Iterable[list[Pair]], total: int, vocabulary: Vocabulary, path: Path
) -> Counter[int]:
    """Deals each pair to a random shard, so that every shard is a sample of the whole corpus.

    A pair with an empty side is dropped. Counts the others by the length of their longer side.
    """
    start_tensorflow()
    from t2t_repro.data.records import record, shard_writers

    rng, lengths, done = random.Random(0), Counter[int](), 0
    shards = min(math.ceil(total / PAIRS_PER_SHARD), MAX_SHARDS)
    with shard_writers(path, shards) as writers, console.progress("Encoding") as report:
        for encoded in _encode_ahead(chunks, vocabulary):
            for source, target in zip(encoded[::2], encoded[1::2], strict=True):
                if source and target:
                    source.append(EOS_ID)
                    target.append(EOS_ID)
                    rng.choice(writers)(record(source, target))
                    lengths[max(len(source), len(target))] += 1
            done += len(encoded) // 2
            report(done / total, f"{done:,} pairs")
    return lengths


def _encode_ahead(chunks: Iterable[list[Pair]], vocabulary: Vocabulary) -> Iterator[Encoded]:
    """SentencePiece spreads a chunk over the cores, while the caller writes the one before."""
    with ThreadPoolExecutor(1) as pool:
        pending = []
        for chunk in chunks:
            pending.append(
                pool.submit(vocabulary.encode, [s for pair in chunk for s in pair])
            )
            if len(pending) > 1:
                yield pending.pop(0).result()
        yield from (future.result() for future in pending)
