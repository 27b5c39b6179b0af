"""Figure 1: the whole Transformer, from ids to logits."""

from typing import Any

import keras
from keras import KerasTensor as Tensor, ops

from t2t_repro.base.errors import UserError
from t2t_repro.config import HParams
from t2t_repro.model.base import ConfiguredLayer, serializable
from t2t_repro.model.context import PLAIN, Context
from t2t_repro.model.fast.cache import Cache
from t2t_repro.model.fast.kernels import without_onednn
from t2t_repro.model.stacks import Decoder, Encoder
from t2t_repro.model.variants import choice
from t2t_repro.text.vocabulary import PAD_ID


@serializable
class Transformer(ConfiguredLayer, keras.Model):
    """Ids are [batch, length], end with the end-of-sentence id, and are padded with zeros."""

    saved_arguments: tuple[str, ...] = ("vocab_size",)

    def __init__(self, hparams: HParams, vocab_size: int, **kwargs: Any) -> None:
        super().__init__(hparams, **{"name": "transformer", **kwargs})
        if self.hparams.feed_next_word and type(self) is Transformer:
            raise UserError("feed_next_word is for parsing problems only.")
        if self.hparams.decoder_only:
            raise UserError("decoder_only is for layers.LanguageModel.")
        self.vocab_size = vocab_size
        self.embeddings = choice.embeddings(self, vocab_size)
        self.encoder = Encoder(self.hparams, model=type(self), **self.named("encoder"))
        self.decoder = Decoder(self.hparams, model=type(self), **self.named("decoder"))

    # Section 3.4: in the paper, these three are one.
    source_embedding = property(lambda self: self.embeddings[0])
    target_embedding = property(lambda self: self.embeddings[len(self.embeddings) // 3])
    softmax = property(lambda self: self.embeddings[-1])

    def build(self, input_shape: Any = None) -> None:
        shape = (None, None, self.hparams.hidden_size)
        self.build_sublayers(shape, *self.embeddings, self.encoder, self.decoder)

    def call(
        self, pair: tuple[Tensor, Tensor], *, context: Context = PLAIN, training: bool = False
    ) -> Tensor:
        """Logits for (inputs, targets): row t predicts targets[t] from the targets before it."""
        return self.softmax.logits(self.hidden_states(*pair, context=context, training=training))

    def hidden_states(
        self, inputs: Tensor, targets: Tensor, *, context: Context = PLAIN, training: bool = False
    ) -> Tensor:
        """The decoder's output, [batch, target length, hidden]."""
        memory, padding = self.encode(inputs, context=context, training=training)
        x = self.target_embedding(shifted_right(targets))
        return self.decoder(x, memory, padding, context=context, training=training)

    def encode(
        self, inputs: Tensor, *, context: Context = PLAIN, training: bool = False
    ) -> tuple[Tensor, Tensor]:
        """The encoder's output, [batch, length, hidden], and where it is padding."""
        x, padding = self.source_embedding(inputs), ops.equal(inputs, PAD_ID)
        return self.encoder(x, padding, context=context.for_encoder(), training=training), padding

    def start(self, inputs: Tensor) -> Cache:
        """The state in which a search begins."""
        return Cache.first(self.decoder.blocks, *self.encode(inputs))

    def step(self, ids: Tensor, state: Cache) -> tuple[Tensor, Cache]:
        """The logits after each hypothesis's last id, which at first is padding, and the state."""
        return self.decode_position(self.target_embedding(ids[:, None]), state)

    def decode_position(self, x: Tensor, state: Cache) -> tuple[Tensor, Cache]:
        context = Context(cache=state.copy(), matmul=without_onednn)
        hidden = self.decoder(x, None, state.of_sentences["padding"], context=context)
        return state.logits(self.softmax, hidden), context.cache.advanced()

    def named_weights(self) -> dict[str, keras.Variable]:
        """The weights under the names that checkpoints use: `encoder/layer_0/...`."""
        return {w.path.removeprefix(f"{self.path}/"): w for w in self.trainable_weights}


def shifted_right(targets: Tensor) -> Tensor:
    return ops.pad(targets[:, :-1], [(0, 0), (1, 0)], constant_values=PAD_ID)
