"""Layer normalisation (Ba et al. 2016), in float32 whatever the compute type."""

from collections.abc import Callable
from typing import Any

import keras
from keras import KerasTensor as Tensor
from keras import ops


@keras.saving.register_keras_serializable("t2t_repro")
class LayerNorm(keras.layers.Layer):
    """Its gradient is written out, which takes about half the ops that autodiff needs."""

    def __init__(self, epsilon: float = 1e-6, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.epsilon = epsilon

    def build(self, input_shape: Any) -> None:
        self.scale = self.add_weight(input_shape[-1:], "ones", autocast=False, name="scale")
        self.bias = self.add_weight(input_shape[-1:], "zeros", autocast=False, name="bias")

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        def standardize(x: Tensor) -> tuple[Tensor, Callable[..., Tensor]]:
            centred = x - _mean(x)
            inverse_deviation = ops.rsqrt(_mean(ops.square(centred)) + self.epsilon)
            y = centred * inverse_deviation

            def gradient(upstream: Tensor) -> Tensor:
                return (upstream - _mean(upstream) - y * _mean(upstream * y)) * inverse_deviation

            return y, gradient

        # Only in training: whoever loads an export with a written gradient is warned about it.
        wide = ops.cast(x, "float32")
        y = ops.custom_gradient(standardize)(wide) if training else standardize(wide)[0]
        y = ops.add(y * self.scale, self.bias)
        return ops.cast(y, x.dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "epsilon": self.epsilon}


def _mean(x: Tensor) -> Tensor:
    return ops.mean(x, axis=-1, keepdims=True)
