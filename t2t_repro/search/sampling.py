"""Drawing each piece from the model's distribution, as a way to choose the search's one candidate.

The random numbers come from outside, a row for each sentence, so its batch has no part in them.
"""

import tensorflow as tf

from t2t_repro.model.fast.kernels import top_k
from t2t_repro.search.beam_search import IMPOSSIBLE, Candidates, Chooser, Next, Search
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID


def at_random(uniforms: tf.Tensor, temperature: tf.Tensor, kept: int) -> Chooser:
    """`uniforms` are [sentences, length], in [0, 1). If `kept` is above 0, it is top-k's k."""

    def choose(search: Search, following: Next, _: object, wanted: int) -> Candidates:
        step = tf.shape(search.alive.ids)[2] - 1
        every_id = tf.range(following.logits.shape[1])
        forbidden = (every_id == PAD_ID) | ((every_id == EOS_ID) & (step == 0))
        logits = tf.where(forbidden, IMPOSSIBLE, following.logits)
        logits, ids = top_k(logits, kept) if kept > 0 else (logits, None)
        totals = tf.cumsum(tf.cast(tf.nn.softmax(logits / temperature), tf.float64), axis=1)
        drawn = tf.gather(uniforms[:, step], search.rows)[:, None] * totals[:, -1:]
        places = tf.searchsorted(totals, drawn, side="right")
        places = tf.minimum(places, tf.shape(totals)[1] - 1)  # as for scores that are not finite
        scores = tf.gather(logits, places, batch_dims=1) - following.normalizer[:, None]
        chosen = places if ids is None else tf.gather(ids, places, batch_dims=1)
        return Candidates(tf.zeros_like(places), chosen, scores + search.alive.scores)

    return choose
