"""Padded batches."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from t2t_repro.text.vocabulary import PAD_ID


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
    def work(self) -> int:
        """Tokens on both sides, with padding."""
        return self.inputs.size + self.targets.size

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


def _trim(ids: np.ndarray) -> np.ndarray:
    """A piece with no rows becomes one token of padding: a replica cannot sit a step out."""
    if not len(ids):
        return np.full((1, 1), PAD_ID, np.int32)
    return ids[:, : np.count_nonzero(ids, axis=1).max()]
