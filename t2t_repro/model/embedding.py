"""Section 3.4: embeddings, and the same matrix as the output projection."""

from typing import Any

import keras
from keras import KerasTensor as Tensor, ops

from t2t_repro.model.base import Layer, serializable
from t2t_repro.model.fast.kernels import project
from t2t_repro.text.vocabulary import PAD_ID


@serializable
class Embedding(Layer):
    saved_arguments = ("vocab_size", "hidden_size")

    def __init__(self, vocab_size: int, hidden_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocab_size, self.hidden_size = vocab_size, hidden_size

    def build(self, input_shape: Any = None) -> None:
        initializer = keras.initializers.RandomNormal(stddev=self.hidden_size**-0.5)
        shape = (self.vocab_size, self.hidden_size)
        self.table = self.add_weight(shape, initializer, autocast=False, name="table")

    def call(self, ids: Tensor) -> Tensor:
        """Rows times √d_model. Padding gives zeros, which is also the decoder's start vector."""
        scale = ops.cast(ops.not_equal(ids, PAD_ID), "float32") * self.hidden_size**0.5
        return ops.cast(self.rows(ids) * scale[..., None], self.compute_dtype)

    def rows(self, ids: Tensor) -> Tensor:
        return ops.cast(ops.take(self.table, ids, axis=0), "float32")

    def logits(self, hidden: Tensor) -> Tensor:
        """[batch, length, hidden] -> [batch, length, vocabulary], in float32."""
        return ops.cast(project(hidden, ops.transpose(self.table)), "float32")
