"""A constraint against loops: no n pieces in a row may come twice."""

from typing import Any

import tensorflow as tf

from t2t_repro.decoding.beam_search import IMPOSSIBLE, Next, Scorer


def without_repeats(size: int, scorer: Scorer, state: Any, count: tf.Tensor) -> tuple[Scorer, Any]:
    """The state of each of the `count` hypotheses gains its ids."""

    def constrained(last_ids: tf.Tensor, states: Any, shared: Any) -> tuple[Next, Any]:
        following, own = scorer(last_ids, states[0], shared)
        history = tf.concat([states[1], last_ids[:, None]], axis=1)
        padded = tf.pad(history, [[0, 0], [size - 1, 0]])  # n-grams with padding match no others
        starts = tf.range(tf.shape(history)[1])
        ngrams = tf.gather(padded, starts[:, None] + tf.range(size), axis=1)
        places = tf.where(tf.reduce_all(ngrams[:, :, :-1] == ngrams[:, -1:, 1:], axis=2))
        ids = tf.cast(tf.gather_nd(ngrams[:, :, -1], places), tf.int64)
        banned, never = tf.stack([places[:, 0], ids], 1), tf.fill(tf.shape(ids), IMPOSSIBLE)
        logits = tf.tensor_scatter_nd_update(following.logits, banned, never)
        return following._replace(logits=logits), (own, history)

    return constrained, (state, tf.zeros([count, 0], tf.int32))
