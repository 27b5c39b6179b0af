"""Padded batches, the few shapes that they fit for XLA, and cutting them to fit the hardware."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from t2t_repro.text.vocabulary import PAD_ID

MAX_SHAPES = 40  # it decides how buckets are cut, and so the data of stored runs
RARE_SIZES_SHARE = 0.2  # of the shapes, spread geometrically so that none spans many sizes
LAST_HEADROOM = 1.2  # the last buckets to be cut, the shortest, take what others had no room for
MAX_OVERSIZE = 1.5  # for the shortest and the longest pairs, whose buckets span many sizes
POWER = 8  # of a merged shape's size, in its cost: all replicas wait for a round's largest
UNSEEN_SHARE = 1e-4  # for lengths that the sample lacks

MIN_BUSY_SHARE = 0.85  # of the places in an update's rounds; smaller pieces would be slower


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


def _trim(ids: np.ndarray) -> np.ndarray:
    """A piece with no rows becomes one token of padding: a replica cannot sit a step out."""
    if not len(ids):
        return np.full((1, 1), PAD_ID, np.int32)
    return ids[:, : np.count_nonzero(ids, axis=1).max()]


class Shape(NamedTuple):
    rows: int
    source: int
    target: int


@dataclasses.dataclass(frozen=True)
class BucketShapes:
    """Shapes fitted to a corpus's lengths, from short to long.

    A pair's size is the length of its longer side, with the source counted in target tokens.
    Otherwise the terser language would be the padded one in every pair.
    """

    size_of_source: np.ndarray  # for each length up to max_length
    sizes: np.ndarray  # the largest that each shape holds
    shapes: list[Shape]
    shares: np.ndarray  # of the target tokens, that each holds

    @classmethod
    def fit(
        cls, sources: np.ndarray, targets: np.ndarray, max_length: int, tokens: float
    ) -> "BucketShapes":
        """For buckets of `tokens` real target tokens, from the lengths of a sample of pairs."""
        ratio = targets.sum() / sources.sum()
        size_of_source = np.round(np.arange(max_length + 1) * ratio).astype(np.int64)
        sample = np.maximum(size_of_source[sources], targets)
        sizes = _limits(sample, largest=max(max_length, size_of_source[-1]))

        # A shape needs the most rows for a bucket of its shortest pairs. If it has fewer pairs
        # than fill a bucket, shorter ones make up the rest.
        order = np.argsort(sample, kind="stable")
        before = np.concatenate([[0], np.cumsum(targets[order])])
        edges = before[np.searchsorted(sample[order], [0, *sizes], side="right")]
        starts = np.where(edges[:-1] < tokens, 0, edges[:-1])  # it may hold the very shortest
        ends = np.clip(np.minimum(starts + tokens, edges[1:]), tokens, before[-1])
        rows = np.searchsorted(before, ends) - np.searchsorted(before, ends - tokens) + 1
        usual_size = tokens * sample.sum() / targets.sum()
        rows = np.minimum(rows, np.ceil(MAX_OVERSIZE * usual_size / sizes))
        rows = np.ceil(rows * np.where(edges[:-1] < 2 * tokens, LAST_HEADROOM, 1))
        source_lengths = np.searchsorted(size_of_source, sizes, side="right") - 1
        shapes = [
            Shape(max(int(count), 1), int(source), min(int(size), max_length))
            for count, source, size in zip(rows, source_lengths, sizes, strict=True)
        ]
        return cls(size_of_source, sizes, shapes, np.diff(edges) / edges[-1])

    def merged(self, count: int) -> "BucketShapes":
        """At most `count` shapes for the same buckets: the runs of neighbours that pad least."""

        def around_all(start: int, end: int) -> Shape:
            return Shape(*np.max(self.shapes[start:end], axis=0).tolist())

        @functools.cache
        def cost(start: int, end: int) -> float:
            rows, source, target = around_all(start, end)
            return (rows * (source + target)) ** POWER * (
                self.shares[start:end].sum() + UNSEEN_SHARE
            )

        @functools.cache
        def best(start: int, runs: int) -> tuple[float, tuple[int, ...]]:
            """The cost of the shapes from `start` on, and where each of their runs ends."""
            last = len(self.shapes)
            if runs == 1:
                return cost(start, last), (last,)
            rests = ((end, *best(end, runs - 1)) for end in range(start + 1, last - runs + 2))
            return min((cost(start, end) + rest, (end, *ends)) for end, rest, ends in rests)

        bounds = [0, *best(0, min(count, len(self.shapes)))[1]]
        return BucketShapes(
            self.size_of_source,
            self.sizes[np.array(bounds[1:]) - 1],
            [around_all(*run) for run in itertools.pairwise(bounds)],
            np.add.reduceat(self.shares, bounds[:-1]),
        )

    def around(self, source: int, target: int) -> Shape:
        """The shape of a bucket with sides of these lengths."""
        return self.shapes[np.searchsorted(self.sizes, max(self.size_of_source[source], target))]


def _limits(sample: np.ndarray, largest: int) -> np.ndarray:
    """Padding is least when the limits' density follows the square root of the pairs'."""
    sizes = np.arange(sample.min(), largest + 1)
    common, rare = np.sqrt(np.bincount(sample - sizes[0], minlength=len(sizes))), 1 / (sizes + 10)
    density = (1 - RARE_SIZES_SHARE) * common / common.sum() + RARE_SIZES_SHARE * rare / rare.sum()
    quantiles = np.searchsorted(np.cumsum(density), np.arange(1, MAX_SHAPES) / MAX_SHAPES)
    return np.unique([*sizes[quantiles], largest])


def of_any_shape(buckets: Sequence[Batch], batch_size: int, at_once: int) -> list[Batch]:
    """Pieces that fit `batch_size`, largest first, as many as a multiple of `at_once`."""
    pieces = [math.ceil(b.rows / max(batch_size // b.length, 1)) for b in buckets]
    while sum(pieces) % at_once:
        work = [b.work / count for b, count in zip(buckets, pieces, strict=True)]
        pieces[work.index(max(work))] += 1
    batches = [piece for b, count in zip(buckets, pieces, strict=True) for piece in b.split(count)]
    return sorted(batches, key=lambda batch: -batch.work)


class FixedShapes:
    """The same, but a bucket's shape alone decides that of its pieces."""

    def __init__(
        self, shapes: BucketShapes, batch_size: int, at_once: int, per_update: int
    ) -> None:
        def needed(shape: Shape) -> int:
            return math.ceil(shape.rows / max(batch_size // max(shape.source, shape.target), 1))

        def keeps_replicas_busy(count: int) -> bool:
            places = math.ceil(count * per_update / at_once) * at_once
            return count * per_update >= MIN_BUSY_SHARE * places

        # Nearly all shapes are cut into the same number of pieces, so that the pieces are alike.
        usual = sorted(map(needed, shapes.shapes))[len(shapes.shapes) * 3 // 4]
        usual = next(filter(keeps_replicas_busy, itertools.count(usual)))
        self._shapes, self._at_once = shapes, at_once
        self._counts = {shape: max(usual, needed(shape)) for shape in shapes.shapes}
        self.pieces = {s: s._replace(rows=math.ceil(s.rows / n)) for s, n in self._counts.items()}

    def cut(self, buckets: Sequence[Batch]) -> list[Batch]:
        batches = []
        for bucket in buckets:
            shape = self._shapes.around(bucket.inputs.shape[1], bucket.targets.shape[1])
            count, start = self._counts[shape], 0
            for number in range(count):
                end = start + (bucket.rows + count - 1 - number) // count
                batches.append(piece := padding(self.pieces[shape]))
                for padded, ids in zip(piece, bucket, strict=True):
                    padded[: end - start, : ids.shape[1]] = ids[start:end]
                start = end
        batches.sort(key=lambda batch: -batch.work)
        return batches + [Batch(*map(np.zeros_like, batches[-1]))] * (-len(batches) % self._at_once)


def padding(shape: Shape) -> Batch:
    return Batch(*(np.zeros((shape.rows, length), np.int32) for length in shape[1:]))
