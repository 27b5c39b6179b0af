"""Section 3.1: Figure 1's "Add & Norm", around each sublayer."""

from typing import Any

from keras import KerasTensor as Tensor, ops

from t2t_repro.config import HParams
from t2t_repro.model.base import ConfiguredLayer, Layer
from t2t_repro.model.context import Context
from t2t_repro.model.dropout import Dropout
from t2t_repro.model.fast.kernels import standardize


class Residual(ConfiguredLayer):
    def __init__(self, hparams: HParams, norm: type[Layer], **kwargs: Any) -> None:
        super().__init__(hparams, **kwargs)
        self.norm = norm(hparams.norm_epsilon, **self.named("norm"))
        self.dropout = Dropout(hparams.layer_prepostprocess_dropout, **self.named("dropout"))

    def build(self, input_shape: Any) -> None:
        self.build_sublayers(input_shape, self.norm, self.dropout)

    def around(self, sublayer: Layer, x: Tensor, *others: Tensor, context: Context) -> Tensor:
        """LayerNorm(x + Dropout(Sublayer(x)))."""
        return self.norm(x + self.dropout(sublayer(x, *others, context=context), context=context))


class LayerNorm(Layer):
    """Ba et al. 2016, in float32 whatever the compute type."""

    def __init__(self, epsilon: float = 1e-6, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.epsilon = epsilon

    def build(self, input_shape: Any) -> None:
        self.scale = self.add_weight(input_shape[-1:], "ones", autocast=False, name="scale")
        self.bias = self.add_weight(input_shape[-1:], "zeros", autocast=False, name="bias")

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        y = standardize(ops.cast(x, "float32"), self.epsilon, training)
        return ops.cast(ops.add(y * self.scale, self.bias), x.dtype)
