"""Section 3.2: scaled dot-product attention, with several heads."""

import functools
from collections.abc import Callable
from typing import Any

from keras import KerasTensor as Tensor, ops

from t2t_repro.model.base import Layer, serializable
from t2t_repro.model.context import PLAIN, Context
from t2t_repro.model.dropout import Dropout
from t2t_repro.model.fast.band import mask_within
from t2t_repro.model.fast.kernels import add_kernels, from_rows, project, softmax
from t2t_repro.model.mask import Mask


def attention(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, dropout: Callable, matmul: Callable
) -> tuple[Tensor, Tensor]:
    """Equation 1, softmax(Q Kᵀ / √d_k) V, and the softmax's weights, [..., queries, keys]."""
    d_k = queries.shape[-1]
    scores = matmul(queries * d_k**-0.5, keys, transpose_b=True)
    weights = softmax(ops.cast(scores, "float32") + mask)
    return matmul(dropout(ops.cast(weights, values.dtype)), values), weights


class MultiHeadAttention(Layer):
    """What the two kinds of attention share. They differ in where Q, K and V come from."""

    saved_arguments: tuple[str, ...] = ("num_heads", "key_size", "value_size", "dropout")
    project = staticmethod(project)

    def __init__(
        self, num_heads: int, key_size: int, value_size: int, dropout: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.num_heads, self.key_size, self.value_size = num_heads, key_size, value_size
        self.key_width, self.value_width = num_heads * key_size, num_heads * value_size
        self.dropout = Dropout(dropout, **self.named("dropout"))

    def build_output(self, hidden_size: int) -> None:
        self.output_kernel = add_kernels(self, "output", self.value_width, hidden_size)
        self.dropout.build()

    def head(
        self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, context: Context
    ) -> tuple[Tensor, Tensor]:
        dropout = functools.partial(self.dropout.__call__, context=context)
        return attention(queries, keys, values, mask, dropout, context.matmul)

    def attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, mask: Mask, context: Context
    ) -> tuple[Tensor, Callable[[], Tensor]]:
        """Concat(head_1, ..., head_h) Wᴼ, and a function that gives the heads' weights.

        Keys and values are split into heads already: [batch, heads, length, size]. Queries may
        have k times as many rows, which is how a sentence's k beams share the encoder's keys.
        """
        split = context.layout.split_heads(queries, self.num_heads, batch_of=keys)
        heads, weights = mask.apply(
            functools.partial(self.head, context=context), split, keys, values
        )
        if context.observer:
            context.observer(self.path, weights())
        output = self.project(context.layout.join_heads(heads), self.output_kernel)
        return from_rows(output, like=queries), weights


@serializable
class SelfAttention(MultiHeadAttention):
    """A sequence attends to itself: with `causal` to its past, with a `radius` to neighbours."""

    saved_arguments = (*MultiHeadAttention.saved_arguments, "causal", "radius")

    def __init__(
        self,
        num_heads: int,
        key_size: int,
        value_size: int,
        dropout: float = 0.0,
        causal: bool = False,
        radius: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_heads, key_size, value_size, dropout, **kwargs)
        self.causal, self.radius = causal, radius

    def build(self, input_shape: Any) -> None:
        widths = self.key_width, self.key_width, self.value_width
        self.query_key_value = add_kernels(self, "query_key_value", input_shape[-1], *widths)
        self.build_output(input_shape[-1])

    def call(
        self,
        x: Tensor,
        padding: Tensor | None = None,
        return_weights: bool = False,
        *,
        context: Context = PLAIN,
    ) -> Any:
        ends = [self.key_width, 2 * self.key_width]
        queries, *others = ops.split(self.project(x, self.query_key_value), ends, axis=2)
        keys, values = (context.layout.split_heads(part, self.num_heads) for part in others)
        keys, values = context.cache.extend(self.path, keys, values, self.radius)
        mask = mask_within(self.radius, padding, self.causal, context.cache)
        output, weights = self.attend(queries, keys, values, mask, context)
        return (output, weights()) if return_weights else output


@serializable
class EncoderDecoderAttention(MultiHeadAttention):
    """The decoder attends to the encoder's output, here called the memory."""

    def build(self, x_shape: Any, memory_shape: Any = None) -> None:
        widths = self.key_width, self.value_width
        self.query = add_kernels(self, "query", x_shape[-1], self.key_width)
        self.key_value = add_kernels(self, "key_value", (memory_shape or x_shape)[-1], *widths)
        self.build_output(x_shape[-1])

    def keys_and_values(self, memory: Tensor, context: Context = PLAIN) -> list[Tensor]:
        parts = ops.split(self.project(memory, self.key_value), [self.key_width], axis=2)
        return [context.memory_layout.split_heads(part, self.num_heads) for part in parts]

    def call(
        self,
        x: Tensor,
        memory: Tensor | None = None,
        padding: Tensor | None = None,
        return_weights: bool = False,
        *,
        context: Context = PLAIN,
    ) -> Any:
        cached = context.cache.of_sentences.get(self.path)
        keys, values = cached or self.keys_and_values(memory, context)
        queries = self.project(x, self.query)
        output, weights = self.attend(queries, keys, values, Mask(padding), context)
        return (output, weights()) if return_weights else output
