"""Section 3.3: the position-wise feed-forward network."""

from typing import Any

from keras import KerasTensor as Tensor, ops

from t2t_repro.model.base import Layer, serializable
from t2t_repro.model.context import PLAIN, Context
from t2t_repro.model.dropout import Dropout
from t2t_repro.model.fast.kernels import as_rows, from_rows


@serializable
class FeedForward(Layer):
    saved_arguments = ("filter_size", "dropout")
    activation = staticmethod(ops.relu)

    def __init__(self, filter_size: int, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filter_size = filter_size
        self.dropout = Dropout(dropout, **self.named("dropout"))

    def build(self, input_shape: Any) -> None:
        hidden, inner = input_shape[-1], self.filter_size
        self.kernel_1 = self.add_weight((hidden, inner), "glorot_uniform", name="kernel_1")
        self.bias_1 = self.add_weight((inner,), "zeros", name="bias_1")
        self.kernel_2 = self.add_weight((inner, hidden), "glorot_uniform", name="kernel_2")
        self.bias_2 = self.add_weight((hidden,), "zeros", name="bias_2")
        self.dropout.build()

    def call(self, x: Tensor, *, context: Context = PLAIN) -> Tensor:
        """Equation 2: max(0, x W₁ + b₁) W₂ + b₂. On rows, the first three ops fuse into one."""
        inner = self.activation(ops.add(ops.matmul(as_rows(x), self.kernel_1), self.bias_1))
        inner = self.dropout(inner, context=context)
        return from_rows(ops.add(ops.matmul(inner, self.kernel_2), self.bias_2), like=x)
