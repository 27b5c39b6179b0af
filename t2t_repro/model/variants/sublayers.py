"""Later models' attention biases, embeddings, feed-forward networks and norms."""

import functools
from typing import Any

import keras
from keras import KerasTensor as Tensor, ops

from t2t_repro.config import HParams
from t2t_repro.model import residual
from t2t_repro.model.attention import MultiHeadAttention
from t2t_repro.model.base import ConfiguredLayer, Layer
from t2t_repro.model.context import PLAIN, Context
from t2t_repro.model.dropout import Dropout
from t2t_repro.model.embedding import Embedding
from t2t_repro.model.fast.kernels import project
from t2t_repro.model.feed_forward import FeedForward
from t2t_repro.model.residual import LayerNorm
from t2t_repro.text.vocabulary import PAD_ID

KERNELS = ("query_key_value", "query", "key_value", "output")


class AttentionBias(MultiHeadAttention):
    def build_output(self, hidden_size: int) -> None:
        super().build_output(hidden_size)
        for kernel in [weight for weight in self.trainable_weights if weight.name in KERNELS]:
            name = f"{kernel.name}_bias"
            setattr(self, name, self.add_weight(kernel.shape[1:], "zeros", name=name))

    def project(self, x: Tensor, kernel: keras.Variable) -> Tensor:
        return super().project(x, kernel) + ops.cast(getattr(self, f"{kernel.name}_bias"), x.dtype)


class LearnedStart(Embedding):
    """As in T5, padding's row is a row like any other, and the decoder starts from it."""

    def call(self, ids: Tensor) -> Tensor:
        return ops.cast(self.rows(ids) * self.hidden_size**0.5, self.compute_dtype)


class Unscaled(Embedding):
    """As in BART, rows are not multiplied by √d_model."""

    def call(self, ids: Tensor) -> Tensor:
        return super().call(ids) * self.hidden_size**-0.5


class OtherStart(Embedding):
    """The decoder starts from a subword's row: in BART, that of the end of sentence."""

    def call(self, ids: Tensor) -> Tensor:
        return super().call(ops.where(ops.equal(ids, PAD_ID), self.hparams.start_id, ids))


class TagLast(Embedding):
    """mBART-25 reads its language's tag after the end. A decoder's inputs begin with padding."""

    def call(self, ids: Tensor) -> Tensor:
        lengths = ops.sum(ops.cast(ops.not_equal(ids, PAD_ID), "int32"), axis=1, keepdims=True)
        is_last = ops.equal(ops.arange(ops.shape(ids)[1]) + 1, lengths)
        turned = ops.where(is_last, ids[:, :1], ops.pad(ids[:, 1:], [(0, 0), (0, 1)]))
        return super().call(ops.where(ops.equal(ids[:, :1], PAD_ID), ids, turned))


class NormedInputs(ConfiguredLayer):
    """As in BART, a stack's inputs are normalised before their dropout."""

    def __init__(self, hparams: HParams, norm: type[Layer], **kwargs: Any) -> None:
        super().__init__(hparams, **kwargs)
        self.norm = norm(hparams.norm_epsilon, **self.named("norm"))
        self.dropout = Dropout(hparams.layer_prepostprocess_dropout, **self.named("dropout"))

    def build(self, input_shape: Any) -> None:
        self.build_sublayers(input_shape, self.norm, self.dropout)

    def call(self, x: Tensor, *, context: Context = PLAIN) -> Tensor:
        return self.dropout(self.norm(x), context=context)


class SoftmaxBias(Embedding):
    """As in Marian, each logit has a bias."""

    def build(self, input_shape: Any = None) -> None:
        super().build(input_shape)
        self.bias = self.add_weight((self.vocab_size,), "zeros", autocast=False, name="bias")

    def logits(self, hidden: Tensor) -> Tensor:
        return super().logits(hidden) + self.bias


class Gelu(FeedForward):
    """Hendrycks and Gimpel 2016, in the form with tanh, which T5 uses."""

    activation = staticmethod(functools.partial(ops.gelu, approximate=True))


class ExactGelu(FeedForward):
    """The form with erf, which BART uses."""

    activation = staticmethod(functools.partial(ops.gelu, approximate=False))


class Swish(FeedForward):
    """x · sigmoid(x)."""

    activation = staticmethod(ops.silu)


class Gated(FeedForward):
    """Shazeer 2020."""

    def build(self, input_shape: Any) -> None:
        super().build(input_shape)
        self.kernel_gate = self.add_weight(
            self.kernel_1.shape, "glorot_uniform", name="kernel_gate"
        )
        self.bias_gate = self.add_weight((self.filter_size,), "zeros", name="bias_gate")

    def call(self, x: Tensor, *, context: Context = PLAIN) -> Tensor:
        """(f(x W₁ + b₁) ⊙ (x V + c)) W₂ + b₂."""
        inner = self.activation(project(x, self.kernel_1) + self.bias_1)
        inner *= project(x, self.kernel_gate) + self.bias_gate
        return project(self.dropout(inner, context=context), self.kernel_2) + self.bias_2


class Unbiased(FeedForward):
    """As in T5, the biases are zero, and are not weights."""

    def add_weight(self, *arguments: Any, name: str, **options: Any) -> Any:
        if name.startswith("bias_"):
            return 0.0
        return super().add_weight(*arguments, name=name, **options)


class Residual(residual.Residual):  # .keras files find its weights by this name
    def around(self, sublayer: Layer, x: Tensor, *others: Tensor, context: Context) -> Tensor:
        """x + Dropout(Sublayer(LayerNorm(x)))."""
        return x + self.dropout(sublayer(self.norm(x), *others, context=context), context=context)


class RmsNorm(LayerNorm):
    def build(self, input_shape: Any) -> None:
        self.scale = self.add_weight(input_shape[-1:], "ones", autocast=False, name="scale")

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        y = ops.cast(x, "float32")
        mean_square = ops.mean(ops.square(y), axis=-1, keepdims=True)
        return ops.cast(y * ops.rsqrt(mean_square + self.epsilon) * self.scale, x.dtype)
