"""Cutting an update's buckets to fit the hardware, in rounds of similar work for each replica."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from t2t_repro.data.batches import Batch
from t2t_repro.data.shapes import BucketShapes, Shape

MIN_BUSY_SHARE = 0.85  # of the places in an update's rounds; smaller pieces would be slower


def of_any_shape(buckets: Sequence[Batch], batch_size: int, at_once: int) -> list[Batch]:
    """Pieces that fit `batch_size`, largest first, as many as a multiple of `at_once`."""
    pieces = [math.ceil(b.rows / max(batch_size // b.length, 1)) for b in buckets]
    while sum(pieces) % at_once:
        work = [b.work / count for b, count in zip(buckets, pieces, strict=True)]
        pieces[work.index(max(work))] += 1
    batches = [piece for b, count in zip(buckets, pieces, strict=True) for piece in b.split(count)]
    return sorted(batches, key=lambda batch: -batch.work)


def of_fixed_shapes(
    buckets: Sequence[Batch], batch_size: int, at_once: int, shapes: BucketShapes, per_update: int
) -> list[Batch]:
    """The same, but a bucket's shape alone decides that of its pieces."""

    def needed(shape: Shape) -> int:
        return math.ceil(shape.rows / max(batch_size // max(shape.source, shape.target), 1))

    def keeps_replicas_busy(count: int) -> bool:
        places = math.ceil(count * per_update / at_once) * at_once
        return count * per_update >= MIN_BUSY_SHARE * places

    # Nearly all shapes are cut into the same number of pieces, so that the pieces are alike.
    usual = sorted(map(needed, shapes.shapes))[len(shapes.shapes) * 3 // 4]
    usual = next(filter(keeps_replicas_busy, itertools.count(usual)))
    batches = []
    for bucket in buckets:
        shape = shapes.around(bucket.inputs.shape[1], bucket.targets.shape[1])
        count = max(usual, needed(shape))
        shape = shape._replace(rows=math.ceil(shape.rows / count))
        batches += [_padded(piece, shape) for piece in bucket.split(count)]
    batches.sort(key=lambda batch: -batch.work)
    idle = Batch(*map(np.zeros_like, batches[-1]))
    return batches + [idle] * (-len(batches) % at_once)


def _padded(batch: Batch, shape: Shape) -> Batch:
    rows = (0, shape.rows - batch.rows)
    sides = zip(batch, (shape.source, shape.target), strict=True)
    return Batch(*(np.pad(ids, [rows, (0, length - ids.shape[1])]) for ids, length in sides))
