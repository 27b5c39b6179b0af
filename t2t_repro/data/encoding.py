"""From training text to shards of ids, on all cores."""

import functools
import math
import random
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from t2t_repro import console
from t2t_repro.data.examples import PackedWords, count_ids, example
from t2t_repro.runtime import start_tensorflow
from t2t_repro.text.pairs import Pair
from t2t_repro.text.subwords import SentencePieceVocabulary
from t2t_repro.text.vocabulary import Vocabulary

PAIRS_PER_SHARD = 100_000  # the trainer sorts one shard at a time, in memory
MAX_SHARDS = 200  # all are open at once, and some systems allow only 256 open files
PAIRS_PER_PROCESS = 100_000  # fewer do not repay its start


def write_shards(
    chunks: Iterable[list[Pair]], total: int, vocabulary: Vocabulary, path: Path
) -> Counter[int]:
    """Deals each pair to a random shard, so that every shard is a sample of the whole corpus.

    A pair with an empty side is dropped. Counts the others by the length of their longer side.
    """
    import joblib

    model, cores = vocabulary.to_bytes(), min(joblib.cpu_count(), total // PAIRS_PER_PROCESS)
    with joblib.parallel_config("loky", idle_worker_timeout=10):
        in_parallel = joblib.Parallel(max(cores, 1), return_as="generator", batch_size=1)
    start_tensorflow()
    from t2t_repro.data.records import shard_writers

    rng, lengths = random.Random(0), Counter[int]()
    shards = min(math.ceil(total / PAIRS_PER_SHARD), MAX_SHARDS)
    with shard_writers(path, shards) as writers, console.progress("Encoding") as report:
        for records, counts in in_parallel(joblib.delayed(_encode)(model, c) for c in chunks):
            for write, record in zip(rng.choices(writers, k=len(records)), records, strict=True):
                write(record)
            lengths += counts
            report(lengths.total() / total, f"{lengths.total():,} pairs")
    _words.cache_clear()
    return lengths


def _encode(model: bytes, pairs: list[Pair]) -> tuple[list[bytes], Counter[int]]:
    sentence = _words(model).sentence
    kept = list(filter(all, ((sentence(source), sentence(target)) for source, target in pairs)))
    lengths = Counter(max(count_ids(source), count_ids(target)) for source, target in kept)
    return [example(source, target) for source, target in kept], lengths


@functools.lru_cache(maxsize=1)
def _words(model: bytes) -> PackedWords:
    """Each process keeps its own from chunk to chunk."""
    return PackedWords(SentencePieceVocabulary(model))
