"""Cutting an update's buckets to fit the hardware, in rounds of similar work for each replica."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from t2t_repro.data.batches import Batch, BucketShapes, Shape

MIN_BUSY_SHARE = 0.85  # of the places in an update's rounds; smaller pieces would be slower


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
