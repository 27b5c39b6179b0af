"""Section 3.1: a layer of the encoder, a layer of the decoder, and the stacks of each."""

import dataclasses
from typing import Any

from keras import KerasTensor as Tensor, ops

from t2t_repro.config import HParams
from t2t_repro.model.base import ConfiguredLayer, serializable
from t2t_repro.model.context import PLAIN, Context
from t2t_repro.model.variants import choice


@serializable
class EncoderLayer(ConfiguredLayer):
    causal = False

    def __init__(self, hparams: HParams, **kwargs: Any) -> None:
        super().__init__(hparams, **kwargs)
        self.self_attention = choice.self_attention(self, self.causal)
        self.feed_forward = choice.feed_forward(self)
        self.residuals = choice.residuals(self, 2)

    def build(self, input_shape: Any) -> None:
        self.build_sublayers(input_shape, self.self_attention, self.feed_forward, *self.residuals)

    def call(self, x: Tensor, padding: Tensor | None = None, *, context: Context = PLAIN) -> Tensor:
        first, second = self.residuals
        x = first.around(self.self_attention, x, padding, context=context)
        return second.around(self.feed_forward, x, context=context)


@serializable
class DecoderLayer(ConfiguredLayer):
    def __init__(self, hparams: HParams, **kwargs: Any) -> None:
        super().__init__(hparams, **kwargs)
        self.self_attention = choice.self_attention(self, causal=True)
        self.encdec_attention = choice.encdec_attention(self)
        self.feed_forward = choice.feed_forward(self)
        self.residuals = choice.residuals(self, 3)

    def build(self, x_shape: Any) -> None:
        sublayers = self.self_attention, self.encdec_attention, self.feed_forward
        self.build_sublayers(x_shape, *sublayers, *self.residuals)

    def call(
        self,
        x: Tensor,
        memory: Tensor | None = None,
        memory_padding: Tensor | None = None,
        *,
        context: Context = PLAIN,
    ) -> Tensor:
        first, second, third = self.residuals
        # The target's padding comes last, so the causal mask already hides it from real tokens.
        x = first.around(self.self_attention, x, context=context)
        x = second.around(self.encdec_attention, x, memory, memory_padding, context=context)
        return third.around(self.feed_forward, x, context=context)


class Stack(ConfiguredLayer):
    """Positions and dropout, and then N identical layers."""

    layer_class: type[ConfiguredLayer]
    side: str

    def __init__(self, hparams: HParams, **kwargs: Any) -> None:
        super().__init__(hparams, **kwargs)
        self.positions = choice.positions(self)
        self.dropout = choice.input_dropout(self)
        self.blocks = [
            self.layer_class(self.hparams, model=self.model_class, **self.named(f"layer_{i}"))
            for i in range(self.hparams.layers(self.side))
        ]
        self.top = choice.top(self)

    def build(self, x_shape: Any) -> None:
        self.build_sublayers(x_shape, self.positions, self.dropout, *self.blocks, self.top)

    def run_layers(self, x: Tensor, *others: Tensor, context: Context) -> Tensor:
        positions = context.cache.position + ops.arange(ops.shape(x)[1])
        x = context.layout.pack(self.dropout(x + self.positions(positions), context=context))
        for block in self.blocks:
            x = block(x, *others, context=dataclasses.replace(context, positions=self.positions))
        return context.layout.unpack(self.top(x))


@serializable
class Encoder(Stack):
    layer_class, side = EncoderLayer, "encoder"

    def build(self, x_shape: Any) -> None:
        super().build(x_shape)
        self.target_space = choice.target_space(self)

    def call(self, x: Tensor, padding: Tensor | None = None, *, context: Context = PLAIN) -> Tensor:
        return self.run_layers(ops.add(x, self.target_space), padding, context=context)


@serializable
class Decoder(Stack):
    layer_class, side = DecoderLayer, "decoder"

    def call(
        self,
        x: Tensor,
        memory: Tensor | None = None,
        memory_padding: Tensor | None = None,
        *,
        context: Context = PLAIN,
    ) -> Tensor:
        memory = context.memory_layout.pack(memory)
        return self.run_layers(x, memory, memory_padding, context=context)
