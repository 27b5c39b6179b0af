"""From training text to shards of ids, on all cores."""

import functools
import math
import multiprocessing
import random
import signal
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from pathlib import Path

from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.runtime import available_cores, start_tensorflow
from t2t_repro.data.examples import PackedWords, count_ids, example, packed
from t2t_repro.text.pairs import Pair
from t2t_repro.text.vocabulary import Vocabulary
from t2t_repro.text.vocabulary_kinds import load_vocabulary

PAIRS_PER_SHARD = 100_000  # the trainer sorts one shard at a time, in memory
MAX_SHARDS = 200  # all are open at once, and some systems allow only 256 open files
PAIRS_PER_PROCESS = 100_000  # fewer do not repay its start
MAX_PROCESSES = 16  # one process writes, and cannot keep up with more

Sides = tuple[PackedWords, PackedWords, Callable[[str], bytes] | None]  # and what a source forces
Encoded = tuple[list[bytes], Counter[int]]  # records, and how many have each length


def write_shards(
    chunks: Iterable[list[Pair]], total: int, vocabulary: Vocabulary, path: Path, each: int = 1
) -> Counter[int]:
    """Drops a pair with an empty side. Counts the others by the length of their longer side.

    A pair is as long as `each` sentences.
    """
    return deal_to_shards(_encode_all(chunks, total * each, vocabulary), total, path, each)


def deal_to_shards(
    encoded: Iterable[Encoded], total: int, path: Path, each: int = 1
) -> Counter[int]:
    """Each record goes to a random shard, so that every shard is a sample of the whole corpus."""
    start_tensorflow()
    from t2t_repro.data.records import shard_writers

    rng, lengths = random.Random(0), Counter[int]()
    shards = min(math.ceil(total * each / PAIRS_PER_SHARD), MAX_SHARDS)
    with shard_writers(path, shards) as writers, console.progress("Encoding") as report:
        for records, counts in encoded:
            for write, record in zip(rng.choices(writers, k=len(records)), records, strict=True):
                write(record)
            lengths += counts
            report(lengths.total() / total, counted(lengths.total(), "pair"))
    return lengths


def _encode_all(
    chunks: Iterable[list[Pair]], total: int, vocabulary: Vocabulary
) -> Iterator[Encoded]:
    """In order, and never far ahead of the caller, whose disk may be slow."""
    import loky  # unlike multiprocessing, it does not run the user's own script again

    processes = min(available_cores(), total // PAIRS_PER_PROCESS, MAX_PROCESSES)
    if processes < 2 or multiprocessing.current_process().daemon:  # which may have no children
        yield from map(functools.partial(_encode, _words_of(vocabulary)), chunks)
        return
    # With the timeout, they also end by themselves if this process is killed.
    with loky.ProcessPoolExecutor(processes, timeout=60) as pool:
        pending: deque[Future[Encoded]] = deque()
        for chunk in chunks:
            pending.append(
                pool.submit(_encode_in_worker, vocabulary.kind, vocabulary.to_bytes(), chunk)
            )
            if len(pending) > 2 * processes:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _words_of(vocabulary: Vocabulary) -> Sides:
    source = PackedWords(vocabulary)
    if vocabulary.target is vocabulary:
        return source, source, None
    return source, PackedWords(vocabulary.target), lambda s: packed(vocabulary.prompt(s)[0].forced)


def _encode(words: Sides, pairs: list[Pair]) -> Encoded:
    sources, targets, forced = words
    encoded = ((sources.sentence(s), targets.sentence(t), s) for s, t in pairs)
    kept = [(s, forced(text) + t if forced else t) for s, t, text in encoded if s and t]
    lengths = Counter(max(count_ids(source), count_ids(target)) for source, target in kept)
    return [example(source, target) for source, target in kept], lengths


def _encode_in_worker(kind: str, model: bytes, pairs: list[Pair]) -> Encoded:
    return _encode(_workers_words(kind, model), pairs)


@functools.cache
def _workers_words(kind: str, model: bytes) -> Sides:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to report
    return _words_of(load_vocabulary(kind, model))
