"""Dropout (section 5.4) whose mask is a function of a seed that is passed in."""

import zlib
from typing import Any

import keras
from keras import KerasTensor as Tensor
from keras import ops


@keras.saving.register_keras_serializable("t2t_repro")
class Dropout(keras.layers.Layer):
    """Keras's own Dropout draws the same mask on every replica, and cannot resume exactly.

    Here the trainer passes one seed for each micro-batch, and each layer mixes in its own name.
    Without a seed, as under `Model.fit`, the layer draws from its own generator.
    """

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        self.generator = keras.random.SeedGenerator() if rate else None

    def build(self, input_shape: Any = None) -> None:
        self.salt = zlib.crc32(self.path.encode()) >> 1

    def call(self, x: Tensor, seed: Tensor | None = None, training: bool = False) -> Tensor:
        """`seed` is two int32 values. Keras hands `training` down from the outermost layer."""
        if not training or not self.rate:
            return x
        if seed is None:
            noise = keras.random.uniform(ops.shape(x), dtype="float32", seed=self.generator)
            kept = noise >= self.rate
        else:
            kept = _seeded_mask(x, self.rate, ops.bitwise_xor(seed, self.salt))
        return x * (ops.cast(kept, x.dtype) * (1 / (1 - self.rate)))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rate": self.rate}


def _seeded_mask(x: Tensor, rate: float, seed: Tensor) -> Tensor:
    """Random bits would be most of dropout's cost on a CPU, so only rows and columns draw any.

    An element's noise is its row's odd number times its column's, modulo 2³². Multiplying by an
    odd number only permutes the odd numbers, so along any row or column the noise is independent.
    """
    import tensorflow as tf  # keras.random takes no tensor as a seed

    shape = tf.shape(x)
    columns = shape[-1]
    bits = tf.random.stateless_uniform(
        [columns + tf.size(x) // columns], seed, None, None, tf.uint32
    )
    of_columns, of_rows = tf.split(tf.bitwise.bitwise_or(bits, 1), [columns, -1])
    return tf.reshape(tf.expand_dims(of_rows, 1) * of_columns >= int(rate * 2**32), shape)
