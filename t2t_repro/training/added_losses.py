"""The losses that a user's layers add to ours, by `add_loss` or by a weight's regularizer."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf


class LossCollector(keras.StatelessScope):
    """It has its own list: Keras's forgets a layer's losses when that layer is called again."""

    def __init__(self, values: Sequence[tuple[keras.Variable, tf.Tensor]] = ()) -> None:
        super().__init__(values, collect_losses=True)
        self._values = values
        self.added: list[Any] = []

    def add_loss(self, loss: Any) -> None:
        self.added.append(loss)

    def total(self) -> tf.Tensor | None:
        on_weights = [v.regularizer(value) for v, value in self._values if v.regularizer]
        losses = [tf.reduce_sum(tf.cast(loss, tf.float32)) for loss in self.added + on_weights]
        return tf.add_n(losses) if losses else None
