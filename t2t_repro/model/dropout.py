"""Section 5.4: dropout, whose mask is a function of a seed that is passed in."""

import zlib
from typing import Any

import keras
from keras import KerasTensor as Tensor, ops

from t2t_repro.model.context import PLAIN, Context
from t2t_repro.model.fast.kernels import seeded_mask


class Dropout(keras.layers.Layer):
    """Keras's own Dropout draws the same mask on every replica, and cannot resume exactly.

    Here the trainer passes one seed for each micro-batch, and each layer mixes in its own path.
    Without a seed, as under `Model.fit`, the layer draws from its own generator.
    """

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        self.generator = keras.random.SeedGenerator() if rate else None

    def build(self, input_shape: Any = None) -> None:
        self.salt = zlib.crc32(self.path.encode()) >> 1

    def call(self, x: Tensor, *, context: Context = PLAIN, training: bool = False) -> Tensor:
        if not training or not self.rate:  # Keras hands `training` down from the outermost layer
            return x
        if context.seed is None:
            kept = keras.random.uniform(ops.shape(x), 0, 1, "float32", self.generator) >= self.rate
        else:
            kept = seeded_mask(x, self.rate, ops.bitwise_xor(context.seed, self.salt))
        return x * (ops.cast(kept, x.dtype) * (1 / (1 - self.rate)))
