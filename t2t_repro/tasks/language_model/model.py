"""Beyond the paper: its decoder alone, with no encoder to attend to."""

from typing import Any

from keras import KerasTensor as Tensor, ops

from t2t_repro.config import HParams
from t2t_repro.model.base import serializable
from t2t_repro.model.context import PLAIN, Context
from t2t_repro.model.fast.cache import Cache
from t2t_repro.model.fast.kernels import without_onednn
from t2t_repro.model.stacks import EncoderLayer, Stack
from t2t_repro.model.transformer import Transformer, shifted_right
from t2t_repro.model.variants import choice


class CausalLayer(EncoderLayer):
    causal = True


class CausalStack(Stack):
    layer_class, side = CausalLayer, "decoder"

    def call(self, x: Tensor, *, context: Context = PLAIN) -> Tensor:
        return self.run_layers(x, context=context)


@serializable
class LanguageModel(Transformer):
    """It is called with the ids of a text, or as a Transformer is. It then ignores the inputs."""

    def __init__(self, hparams: HParams, vocab_size: int, **kwargs: Any) -> None:
        super(Transformer, self).__init__(hparams, **{"name": "transformer", **kwargs})
        self.hparams.decoder_only, self.vocab_size = True, vocab_size
        self.embeddings = choice.embeddings(self, vocab_size)
        self.decoder: Any = CausalStack(self.hparams, model=type(self), **self.named("decoder"))

    def build(self, input_shape: Any = None) -> None:
        self.build_sublayers((None, None, self.hparams.hidden_size), *self.embeddings, self.decoder)

    def call(self, ids: Any, *, context: Context = PLAIN, training: bool = False) -> Tensor:
        pair: Any = ids if isinstance(ids, tuple | list) else (ids, ids)
        return super().call(pair, context=context, training=training)

    def hidden_states(
        self, inputs: Tensor, targets: Tensor, *, context: Context = PLAIN, training: bool = False
    ) -> Tensor:
        x = self.target_embedding(shifted_right(targets))
        return self.decoder(x, context=context, training=training)

    def start(self, inputs: Tensor) -> Cache:
        return Cache.empty(self.decoder.blocks, ops.shape(inputs)[0], self.compute_dtype)

    def decode_position(self, x: Tensor, state: Cache) -> tuple[Tensor, Cache]:
        """It never looks further back than it did in training."""
        context = Context(cache=state.copy(), matmul=without_onednn)
        logits = state.logits(self.softmax, self.decoder(x, context=context))
        kept = context.cache.of_hypotheses
        for path in (block.self_attention.path for block in self.decoder.blocks):
            kept[path] = [own[:, :, 1 - self.hparams.max_length :] for own in kept[path]]
        return logits, context.cache.advanced()
