"""The training input (section 5.1): shuffled, bucketed by length, and batched by tokens.

Each epoch visits the shards in a seeded order. A shard is sorted by length and cut into buckets
with equal numbers of target tokens, each of which fits one of a few shapes. The buckets are then
shuffled, and an update is the next few.
So an update's examples depend on the seed and the position alone, never on the hardware.
"""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from t2t_repro.base.errors import UserError, as_user_error
from t2t_repro.config import HParams
from t2t_repro.data.batches import Batch, BucketShapes
from t2t_repro.data.records import as_it_is, read_shard
from t2t_repro.data.subword_dropout import SubwordDropout
from t2t_repro.text.vocabulary import EOS_ID

SHARD_ORDER, TIE_ORDER, BUCKET_ORDER = range(3)  # one stream of random numbers for each
BUCKETS_AT_ONCE = 32
SURPLUS = 0.2  # of a bucket: up to this much is spread over the others, not given one of its own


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
        self,
        shards: Sequence[Path],
        hparams: HParams,
        seed: int,
        reverse: bool = False,
        dropout: SubwordDropout | None = None,
    ) -> None:
        self.shards = shards
        self.hparams = hparams
        self.seed = seed
        self.reverse = reverse
        self.dropout = dropout
        self.bucket_tokens = hparams.tokens_per_update / buckets_per_update(hparams)
        self.sample_lengths = sources, targets = self._sample_lengths()
        self.shapes = BucketShapes.fit(sources, targets, hparams.max_length, self.bucket_tokens)

    def updates(self, start: Position) -> Iterator[Update]:
        """Updates without end."""
        count, update = buckets_per_update(self.hparams), list[Batch]()
        nearly_all = self.hparams.tokens_per_update - self.bucket_tokens / 2
        for bucket, position in self.buckets(start):
            update.append(bucket)
            if len(update) >= count:
                ready = Update(update, position)
                # A shard's last bucket can be small. Then the update takes one more.
                if len(update) > count or ready.target_tokens >= nearly_all:
                    yield ready
                    update = []

    def buckets(self, start: Position) -> Iterator[tuple[Batch, Position]]:
        """Each with the position after it. Earlier shards are skipped without being read."""
        loaded = tf.data.Dataset.counter(start.shard).map(as_it_is(self._load_shard)).prefetch(1)
        buckets = loaded.flat_map(as_it_is(lambda *shard: self._buckets(start, *shard)))
        options = tf.data.Options()
        options.experimental_optimization.apply_default_optimizations = False  # slow, and no gain
        options.autotune.enabled = False
        count = buckets_per_update(self.hparams)
        # Python takes as long to fetch one bucket as many.
        blocks = buckets.padded_batch(max(count, BUCKETS_AT_ONCE)).prefetch(2).with_options(options)
        with self._noticing_damage():
            for block in blocks.as_numpy_iterator():
                for numbers, ids in zip(block[0].tolist(), block[1], strict=True):
                    shard, bucket, rows, source, target = numbers
                    both = ids[: rows * (source + target)].reshape(rows, -1)
                    yield Batch(both[:, :source], both[:, source:]), Position(shard, bucket + 1)

    def _sample_lengths(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the first shard that has pairs: each is a sample of the whole corpus."""
        limit = self.hparams.max_length
        for path in self.shards:
            with self._noticing_damage():
                lengths = [side.row_lengths().numpy() for side in self._read(str(path), 0)]
            if len(lengths[0]):
                return lengths[0], lengths[1]
        raise UserError(f"no training pair fits max_length={limit}. Raise it with --hparams.")

    def _noticing_damage(self) -> contextlib.AbstractContextManager[None]:
        folder = self.shards[0].parent
        message = f"a shard in {folder} is damaged or gone. Remove the folder to generate it again."
        return as_user_error(message, tf.errors.DataLossError, tf.errors.NotFoundError)

    def _read(
        self, path: tf.Tensor, shard: tf.Tensor | int
    ) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        """Its examples, in the direction of training."""
        inputs, targets = read_shard(path)[:: -1 if self.reverse else 1]
        if self.dropout:  # negative, and so none of `_shuffled`'s seeds
            seeds = (
                tf.stack([tf.constant(-1 - self.seed, tf.int64), 2 * shard + i]) for i in (0, 1)
            )
            inputs, targets = map(self.dropout, (inputs, targets), seeds)
        if self.hparams.both_directions_steps:
            inputs, targets = self._in_both_directions(inputs, targets, shard)
        return self._fitting(inputs, targets, shard)

    def _in_both_directions(
        self, inputs: tf.RaggedTensor, targets: tf.RaggedTensor, shard: tf.Tensor | int
    ) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        """Ding et al. 2021: in the first shards, alternate pairs are reversed, and take turns."""
        count, shard = inputs.nrows(), tf.cast(shard, tf.int64)
        rows, both = tf.range(count), tf.concat([inputs, targets], axis=0)
        steps_before = shard * tf.size(both, tf.int64) // (2 * self.hparams.tokens_per_update)
        is_early = steps_before < self.hparams.both_directions_steps
        shift = tf.where(is_early, (rows + shard // len(self.shards)) % 2 * count, 0)
        return tf.gather(both, rows + shift), tf.gather(both, rows + count - shift)

    def _fitting(
        self, inputs: tf.RaggedTensor, targets: tf.RaggedTensor, shard: tf.Tensor | int
    ) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        """Without the pairs that are over max_length."""
        lengths = tf.maximum(inputs.row_lengths(), targets.row_lengths())
        rows = tf.where(lengths <= self.hparams.max_length)[:, 0]
        return tf.gather(inputs, rows), tf.gather(targets, rows)

    def _shuffled(self, count: tf.Tensor, stream: int, index: tf.Tensor) -> tf.Tensor:
        seed = tf.stack([tf.constant(self.seed * 3 + stream, tf.int64), index])
        return tf.random.experimental.stateless_shuffle(tf.range(count), seed, alg="philox")

    def _load_shard(self, shard: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """The shard's examples from long to short, and the row at which each bucket begins."""
        count = len(self.shards)
        order = self._shuffled(count, SHARD_ORDER, shard // count)
        paths = tf.constant([str(path) for path in self.shards])
        inputs, targets = self._read(paths[order[shard % count]], shard)

        source_sizes = tf.gather(self.shapes.size_of_source, inputs.row_lengths())
        sizes = tf.maximum(source_sizes, targets.row_lengths())
        ties = tf.cast(self._shuffled(tf.size(sizes), TIE_ORDER, shard), tf.int64)
        rows = tf.argsort(sizes * 2**32 + ties, direction="DESCENDING")
        inputs, targets, sizes = (tf.gather(part, rows) for part in (inputs, targets, sizes))
        shapes = tf.searchsorted(self.shapes.sizes, sizes)
        room = tf.gather([shape.rows for shape in self.shapes.shapes], shapes)
        return shard, inputs, targets, self._cuts(tf.cast(targets.row_splits, tf.float64), room)

    def _cuts(self, tokens_before: tf.Tensor, room: tf.Tensor) -> tf.Tensor:
        """Each bucket takes an equal share of the tokens left, if its shape has the `room`."""
        middles = (tokens_before[:-1] + tokens_before[1:]) / 2

        def cut(cuts: tf.Tensor) -> list[tf.Tensor]:
            start = cuts[-1]
            left = tokens_before[-1] - tokens_before[start]
            share = left / tf.maximum(tf.math.ceil(left / self.bucket_tokens - SURPLUS), 1)
            end = tf.searchsorted(middles, [tokens_before[start] + share])
            return [tf.concat([cuts, tf.clip_by_value(end, start + 1, start + room[start])], 0)]

        return tf.while_loop(
            lambda cuts: cuts[-1] < tf.size(room), cut, [tf.constant([0])], [tf.TensorShape([None])]
        )[0]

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
            sides = inputs[rows].to_tensor(), targets[rows].to_tensor()
            source, target = (tf.shape(side, tf.int64) for side in sides)
            numbers = tf.stack([shard, bucket, source[0], source[1], target[1]])
            return numbers, tf.reshape(tf.concat(sides, axis=1), [-1])

        first = tf.where(shard == start.shard, np.int64(start.bucket), 0)
        return tf.data.Dataset.range(first, tf.size(order, tf.int64)).map(as_it_is(padded))


class CutInputs(Pipeline):
    """For text2text: a long input loses its end, and its pair is kept."""

    def __init__(self, *arguments: Any, prefix_length: int) -> None:
        self._prefix_length = prefix_length  # which input_dropout spares
        super().__init__(*arguments)

    def _fitting(
        self, inputs: tf.RaggedTensor, targets: tf.RaggedTensor, shard: tf.Tensor | int
    ) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        room = (self.hparams.max_input_seq_length or self.hparams.max_length) - 1
        places = tf.ragged.range(inputs.row_lengths())
        seed = tf.stack([tf.constant(self.seed, tf.int64), -1 - shard])  # none of `_shuffled`'s
        noise = tf.random.stateless_uniform(tf.shape(inputs.values), seed, alg="philox")
        is_drawn = inputs.with_values(noise) >= self.hparams.input_dropout
        kept = (places < room) & (is_drawn | (places < self._prefix_length))
        inputs = tf.ragged.boolean_mask(inputs, kept | (inputs == EOS_ID))
        return super()._fitting(inputs, targets, shard)


class Windows(Pipeline):
    """For a language model: running text in windows of max_length, cut elsewhere in each epoch."""

    def _fitting(
        self, inputs: tf.RaggedTensor, targets: tf.RaggedTensor, shard: tf.Tensor | int
    ) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        ids = targets.values[targets.values != EOS_ID]
        size = tf.size(ids, tf.int64)
        seed = tf.stack([tf.constant(self.seed, tf.int64), -1 - shard])  # none of `_shuffled`'s
        start = tf.random.stateless_uniform([], seed, 0, 2**62, tf.int64, alg="philox")
        length = tf.clip_by_value(size, 1, self.hparams.max_length)
        ids = tf.roll(ids, start % tf.maximum(size, 1), axis=0)[: size // length * length]
        windows = tf.RaggedTensor.from_row_splits(ids, tf.range(size // length + 1) * length)
        return windows, windows
