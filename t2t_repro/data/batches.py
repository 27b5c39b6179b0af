"""Padded batches, and how to cut them to fit the hardware."""

import bisect
import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from t2t_repro.text.vocabulary import PAD_ID

MAX_FIXED_SHAPES = 40


class Batch(NamedTuple):
    """int32 ids, [sentences, length], padded at the end."""

    inputs: np.ndarray
    targets: np.ndarray

    @property
    def rows(self) -> int:
        return len(self.inputs)

    @property
    def length(self) -> int:
        return max(self.inputs.shape[1], self.targets.shape[1])

    @property
    def target_tokens(self) -> int:
        return int(np.count_nonzero(self.targets))

    def split(self, pieces: int) -> list["Batch"]:
        """Nearly equal runs of rows, each without the padding that it no longer needs."""
        sides = (map(_trim, np.array_split(side, pieces)) for side in self)
        return [Batch(*piece) for piece in zip(*sides, strict=True)]


def pad(sequences: Sequence[Sequence[int]]) -> np.ndarray:
    padded = np.full((len(sequences), max(map(len, sequences))), PAD_ID, np.int32)
    for row, ids in zip(padded, sequences, strict=True):
        row[: len(ids)] = ids
    return padded


def by_tokens(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Indices, longest first, in batches of at most `budget` padded tokens (or one sentence)."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    start = 0
    while start < len(order):
        rows = max(1, budget // lengths[order[start]])
        yield order[start : start + rows]
        start += rows


@dataclasses.dataclass(frozen=True)
class FixedShapes:
    """A few shapes of about `tokens` each. XLA compiles once for every shape that it meets."""

    lengths: list[int]
    tokens: int

    @classmethod
    def covering(cls, max_length: int, tokens: int) -> "FixedShapes":
        steps = np.geomspace(min(8, max_length), max_length, MAX_FIXED_SHAPES)
        return cls(sorted({round(step) for step in steps}), max(tokens, max_length))

    def shape(self, length: int) -> tuple[int, int]:
        length = self.lengths[bisect.bisect_left(self.lengths, length)]
        return self.tokens // length, length

    def fit(self, batch: Batch) -> Batch:
        rows, length = self.shape(batch.length)
        return Batch(*(np.pad(s, [(0, rows - len(s)), (0, length - s.shape[1])]) for s in batch))


def micro_batches(
    buckets: Sequence[Batch], batch_size: int, at_once: int, shapes: FixedShapes | None = None
) -> list[Batch]:
    """An update's buckets in pieces that fit `batch_size`, as many as a multiple of `at_once`."""
    limits = [shapes.shape(b.length)[0] if shapes else batch_size // b.length for b in buckets]
    pieces = [math.ceil(b.rows / max(limit, 1)) for b, limit in zip(buckets, limits, strict=True)]
    while sum(pieces) % at_once:
        work = [b.rows * b.length / count for b, count in zip(buckets, pieces, strict=True)]
        pieces[work.index(max(work))] += 1
    batches = [piece for b, count in zip(buckets, pieces, strict=True) for piece in b.split(count)]
    return [shapes.fit(batch) for batch in batches] if shapes else batches


def _trim(ids: np.ndarray) -> np.ndarray:
    """A piece with no rows becomes one token of padding: a replica cannot sit a step out."""
    if not len(ids):
        return np.full((1, 1), PAD_ID, np.int32)
    return ids[:, : np.count_nonzero(ids, axis=1).max()]
