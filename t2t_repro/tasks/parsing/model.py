"""Beyond the paper: telling the decoder which word its next tag is for.

The paper's decoder must learn to find that word by attention, which takes more data and time than
a laptop has. But the place is known: it is the number of tags written so far.
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import KerasTensor as Tensor, ops

from t2t_repro.config import HParams
from t2t_repro.model import transformer
from t2t_repro.model.context import PLAIN, Context
from t2t_repro.model.fast.cache import Cache
from t2t_repro.tasks.parsing.linearization import Role


@keras.saving.register_keras_serializable("t2t_repro.parsing")
class Transformer(transformer.Transformer):  # .keras files find its weights by this name
    """The model of `feed_next_word`. `roles` has each id's Role."""

    saved_arguments = ("vocab_size", "roles")

    def __init__(
        self, hparams: HParams, vocab_size: int, roles: Sequence[int], **kwargs: Any
    ) -> None:
        super().__init__(hparams, vocab_size, **kwargs)
        self.roles = tuple(roles)

    def hidden_states(
        self, inputs: Tensor, targets: Tensor, *, context: Context = PLAIN, training: bool = False
    ) -> Tensor:
        memory, padding = self.encode(inputs, context=context, training=training)
        ids = transformer.shifted_right(targets)
        tags = ops.cumsum(having_role(ids, self.roles, Role.TAG), axis=1)
        x = self.target_embedding(ids) + next_word_states(inputs, memory, tags, self.roles)
        return self.decoder(x, memory, padding, context=context, training=training)

    def start(self, inputs: Tensor) -> Cache:
        memory, padding = self.encode(inputs)
        state = Cache.first(self.decoder.blocks, memory, padding)
        state.of_hypotheses["tags"] = ops.zeros(ops.shape(inputs)[:1], "int32")
        state.of_sentences["words"] = inputs, memory
        return state

    def step(self, ids: Tensor, state: Cache) -> tuple[Tensor, Cache]:
        inputs, memory = state.of_sentences["words"]
        tags = state.of_hypotheses["tags"] + having_role(ids, self.roles, Role.TAG)
        by_sentence = ops.reshape(tags, (ops.shape(inputs)[0], -1))
        words = next_word_states(inputs, memory, by_sentence, self.roles)
        x = self.target_embedding(ids[:, None]) + ops.reshape(words, (-1, 1, memory.shape[-1]))
        logits, state = self.decode_position(x, state)
        state.of_hypotheses["tags"] = tags
        return logits, state


def having_role(ids: Tensor, roles: Sequence[int], role: Role) -> Tensor:
    """1 for each id that has the role, and 0 for the others."""
    return ops.take(np.equal(roles, role).astype(np.int32), ids, axis=0)


def next_word_states(inputs: Tensor, memory: Tensor, tags: Tensor, roles: Sequence[int]) -> Tensor:
    """The encoder's output at the word after `tags` words, or at the end of sentence.

    `inputs` is [batch, length] and `tags` is [batch, n]; the result is [batch, n, hidden].
    """
    boundaries = having_role(inputs, roles, Role.BOUNDARY)
    word_numbers = ops.cumsum(boundaries, axis=1) * boundaries - 1  # -1 inside words
    chosen = ops.equal(tags[:, :, None], word_numbers[:, None])
    return ops.matmul(ops.cast(chosen, memory.dtype), memory)
