"""Other ways to encode positions, and the attention that applies some of them."""

import dataclasses
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import KerasTensor as Tensor, ops

from t2t_repro.model.attention import MultiHeadAttention, SelfAttention
from t2t_repro.model.base import ConfiguredLayer
from t2t_repro.model.context import Context
from t2t_repro.model.mask import Mask
from t2t_repro.model.positions import SinusoidalPositions
from t2t_repro.model.variants.position_tables import (
    BUCKETS,
    MAX_DISTANCE,
    buckets,
    sines_first,
    timing_signal,
)


class LearnedPositions(ConfiguredLayer):
    """Row E of Table 3. Positions past the end of the table share its last row."""

    def build(self, input_shape: Any = None) -> None:
        shape = (self.hparams.position_offset + self.hparams.max_length, self.hparams.hidden_size)
        # The sinusoids' size: much less, and the scaled word embeddings would drown them out.
        initializer = keras.initializers.RandomNormal(stddev=0.5**0.5)
        self.table = self.add_weight(shape, initializer, name="table")

    def call(self, positions: Tensor) -> Tensor:
        return ops.take(self.table, ops.minimum(positions, self.table.shape[0] - 1), axis=0)


class TimingSignal(SinusoidalPositions):
    waves = staticmethod(timing_signal)


class SinesFirst(SinusoidalPositions):
    waves = staticmethod(sines_first)


class Offset(ConfiguredLayer):
    """fairseq's models count positions from 2."""

    def call(self, positions: Tensor) -> Tensor:
        return super().call(positions + self.hparams.position_offset)


class NoPositions(ConfiguredLayer):
    """Nothing is added to the embeddings. Attention may apply positions of its own."""

    def call(self, positions: Tensor) -> Tensor:
        return ops.zeros((), self.compute_dtype)


class RelativePositions(NoPositions):
    def build(self, input_shape: Any = None) -> None:
        # As large as a score, or a short run would end before the model could tell any order.
        initializer = keras.initializers.RandomNormal(stddev=1.0)
        shape = (BUCKETS, self.hparams.num_heads)
        self.table = self.add_weight(shape, initializer, autocast=False, name="table")


class RelativeAttention(SelfAttention):
    def head(
        self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, context: Context
    ) -> tuple[Tensor, Tensor]:
        rows, columns, in_band = ops.shape(queries)[-2], ops.shape(keys)[-2], len(keys.shape) > 4
        # The queries are the last of the keys, or in a band the second block of them.
        places = ops.arange(rows) + (rows if in_band else columns - rows)
        ahead = ops.clip(ops.arange(columns) - places[:, None], -MAX_DISTANCE, MAX_DISTANCE)
        chosen = ops.take(buckets(self.causal), ahead + MAX_DISTANCE, axis=0)
        bias = ops.transpose(ops.take(context.positions.table, chosen, axis=0), (2, 0, 1))
        mask += bias[:, None] if in_band else bias
        return super().head(queries, keys, values, mask, context)


class RotaryAttention(MultiHeadAttention):
    def attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, mask: Mask, context: Context
    ) -> tuple[Tensor, Callable[[], Tensor]]:
        return super().attend(queries, keys, values, _Turning(None, mask=mask), context)


@dataclasses.dataclass(kw_only=True)
class _Turning(Mask):
    """Turns queries and keys once they are split into heads, and before a band regroups them."""

    mask: Mask

    def apply(self, attention: Callable, queries: Tensor, keys: Tensor, values: Tensor) -> tuple:
        return self.mask.apply(attention, turned(queries), turned(keys), values)


def turned(x: Tensor) -> Tensor:
    """Channel i pairs with i + d/2. Only distances matter, so the last position is 0."""
    half, length = x.shape[-1] // 2, ops.shape(x)[2]
    frequencies = np.float32(10000.0 ** -(np.arange(half) / half))
    angles = ops.cast(ops.arange(1 - length, 1), "float32")[:, None] * frequencies
    cos, sin = ops.cast(ops.cos(angles), x.dtype), ops.cast(ops.sin(angles), x.dtype)
    first, second = ops.split(x, 2, axis=-1)
    return ops.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)
