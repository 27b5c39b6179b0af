"""Several models as one, whose probabilities are the mean of theirs."""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from t2t_repro.model.fast.cache import Cache
from t2t_repro.model.transformer import Transformer


class Ensemble:
    """It has what an engine asks of a Transformer. Its attention is its first member's."""

    def __init__(self, members: Sequence[Transformer]) -> None:
        self._members, first = members, members[0]
        self.vocab_size, self.decoder = first.vocab_size, first.decoder
        self.hidden_states = first.hidden_states

    def __call__(self, pair: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        each = tf.stack([tf.nn.log_softmax(member(pair)) for member in self._members])
        return tf.reduce_logsumexp(each, axis=0) - math.log(len(self._members))

    def start(self, inputs: tf.Tensor) -> Cache:
        return _joined([member.start(inputs) for member in self._members])

    def step(self, ids: tf.Tensor, state: Cache) -> tuple[tf.Tensor, Cache]:
        """Logits, up to a constant. A search never takes a piece so unlikely that it underflows."""
        own = map(Cache, state.of_hypotheses["members"], state.of_sentences["members"])
        steps = [member.step(ids, s) for member, s in zip(self._members, own, strict=True)]
        total = tf.add_n([tf.nn.softmax(logits) for logits, _ in steps])
        return tf.math.log(total + np.finfo(np.float32).tiny), _joined([s for _, s in steps])


def _joined(states: list[Cache]) -> Cache:
    return Cache(
        {"members": [state.of_hypotheses for state in states]},
        {"members": [state.of_sentences for state in states]},
    )
