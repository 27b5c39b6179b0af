"""The training input (section 5.1): shuffled, bucketed by length, and batched by tokens.

Each epoch visits the shards in a seeded order. A shard is sorted by length and cut into buckets
with equal numbers of target tokens, which are then shuffled. An update is the next few buckets.
So an update's examples depend on the seed and the position alone, never on the hardware.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from t2t_repro.config import HParams
from t2t_repro.data.batches import Batch
from t2t_repro.data.records import read_shard
from t2t_repro.errors import UserError

SHARD_ORDER, TIE_ORDER, BUCKET_ORDER = range(3)  # one stream of random numbers for each


class Position(NamedTuple):
    """Where the next update begins."""

    shard: int = 0  # counted on through the epochs
    bucket: int = 0  # within that shard


@dataclasses.dataclass
class Update:
    buckets: list[Batch]
    next_position: Position

    @property
    def target_tokens(self) -> int:
        return sum(bucket.target_tokens for bucket in self.buckets)


def buckets_per_update(hparams: HParams) -> int:
    return math.ceil(hparams.tokens_per_update / hparams.tokens_per_bucket)


class Pipeline:
    def __init__(
        self, shards: Sequence[Path], hparams: HParams, seed: int, reverse: bool = False
    ) -> None:
        self.shards = shards
        self.hparams = hparams
        self.seed = seed
        self.reverse = reverse

    def updates(self, start: Position) -> Iterator[Update]:
        """Updates without end. Starting late reads only the shard that `start` is in."""
        loaded = tf.data.Dataset.counter(start.shard).map(self._load_shard).prefetch(1)
        buckets = loaded.flat_map(lambda *shard: self._buckets(start, *shard))
        count = buckets_per_update(self.hparams)
        update: list[Batch] = []
        try:
            for shard, bucket, inputs, targets in buckets.prefetch(2 * count).as_numpy_iterator():
                if not len(inputs):
                    raise UserError(
                        f"no training pair of a shard fits max_length={self.hparams.max_length}. "
                        "Raise it with --hparams."
                    )
                update.append(Batch(inputs, targets))
                if len(update) == count:
                    yield Update(update, Position(int(shard), int(bucket) + 1))
                    update = []
        except (tf.errors.DataLossError, tf.errors.NotFoundError):
            folder = self.shards[0].parent
            raise UserError(
                f"a shard in {folder} is damaged or gone. Remove the folder to generate it again."
            ) from None

    def _shuffled(self, count: tf.Tensor, stream: int, index: tf.Tensor) -> tf.Tensor:
        seed = tf.stack([tf.constant(self.seed * 3 + stream, tf.int64), index])
        return tf.random.experimental.stateless_shuffle(tf.range(count), seed, alg="philox")

    def _load_shard(self, shard: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """The shard's examples from short to long, and the row at which each bucket begins."""
        count = len(self.shards)
        order = self._shuffled(count, SHARD_ORDER, shard // count)
        paths = tf.constant([str(path) for path in self.shards])
        inputs, targets = read_shard(paths[order[shard % count]])
        if self.reverse:
            inputs, targets = targets, inputs

        lengths = tf.maximum(inputs.row_lengths(), targets.row_lengths())
        ties = tf.cast(self._shuffled(tf.size(lengths), TIE_ORDER, shard), tf.int64)
        rows = tf.argsort(lengths * 2**32 + ties)
        rows = tf.boolean_mask(rows, tf.gather(lengths, rows) <= self.hparams.max_length)
        inputs, targets = tf.gather(inputs, rows), tf.gather(targets, rows)

        tokens_before = targets.row_splits
        total = tokens_before[-1]
        wanted = self.hparams.tokens_per_update / buckets_per_update(self.hparams)
        buckets = tf.maximum(tf.cast(tf.round(tf.cast(total, tf.float64) / wanted), tf.int64), 1)
        cuts = tf.searchsorted(tokens_before, tf.range(buckets + 1) * total // buckets)
        # A sentence longer than a bucket would leave buckets empty. An empty shard keeps one.
        return shard, inputs, targets, tf.concat([[0], tf.unique(cuts[1:]).y], axis=0)

    def _buckets(
        self,
        start: Position,
        shard: tf.Tensor,
        inputs: tf.RaggedTensor,
        targets: tf.RaggedTensor,
        cuts: tf.Tensor,
    ) -> tf.data.Dataset:
        order = self._shuffled(tf.size(cuts) - 1, BUCKET_ORDER, shard)

        def padded(bucket: tf.Tensor) -> tuple[tf.Tensor, ...]:
            rows = slice(cuts[order[bucket]], cuts[order[bucket] + 1])
            return shard, bucket, inputs[rows].to_tensor(), targets[rows].to_tensor()

        first = tf.where(shard == start.shard, np.int64(start.bucket), 0)
        return tf.data.Dataset.range(first, tf.size(order, tf.int64)).map(padded)
