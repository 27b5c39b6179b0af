"""Section 3.3: the position-wise feed-forward network."""

from typing import Any

import keras
from keras import KerasTensor as Tensor
from keras import ops

from t2t_repro.model.dropout import Dropout


@keras.saving.register_keras_serializable("t2t_repro")
class FeedForward(keras.layers.Layer):
    """max(0, x W1 + b1) W2 + b2."""

    def __init__(self, filter_size: int, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filter_size = filter_size
        self.dropout = Dropout(dropout, name="dropout", dtype=self.dtype_policy)

    def build(self, input_shape: Any) -> None:
        hidden, inner = input_shape[-1], self.filter_size
        self.kernel_1 = self.add_weight((hidden, inner), "glorot_uniform", name="kernel_1")
        self.bias_1 = self.add_weight((inner,), "zeros", name="bias_1")
        self.kernel_2 = self.add_weight((inner, hidden), "glorot_uniform", name="kernel_2")
        self.bias_2 = self.add_weight((hidden,), "zeros", name="bias_2")
        self.dropout.build()

    def call(self, x: Tensor, *, seed: Tensor | None = None) -> Tensor:
        rows = ops.reshape(x, (-1, x.shape[-1]))  # two dimensions let the three ops below fuse
        rows = ops.relu(ops.add(ops.matmul(rows, self.kernel_1), self.bias_1))
        rows = ops.add(ops.matmul(self.dropout(rows, seed=seed), self.kernel_2), self.bias_2)
        return ops.reshape(rows, ops.shape(x))

    def get_config(self) -> dict[str, Any]:
        config = {"filter_size": self.filter_size, "dropout": self.dropout.rate}
        return {**super().get_config(), **config}
