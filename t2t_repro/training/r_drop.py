"""R-Drop (Liang et al. 2021): each pair passes twice, with other dropout masks, and the two
predictions are drawn together. It is not the paper's.

The loss of the two passes gains α (KL(q ‖ p) + KL(p ‖ q)). Each KL's first argument is held fixed,
as in mutual learning (Zhang et al. 2018). R-Drop halves that term and holds nothing fixed, which
gives the same gradient to first order in p - q. But here the logits' gradient only has
p + α (p - q) in place of p, so no further [tokens, vocabulary] array is made.
"""

from collections.abc import Callable

import tensorflow as tf

from t2t_repro.model.fast.layout import Layout


def twice(ids: tf.Tensor) -> tf.Tensor:
    return tf.concat([ids, ids], axis=0)


def contrast(alpha: float, layout: Layout, targets: tf.Tensor) -> Callable[[tf.Tensor], tf.Tensor]:
    """From p to p + α (p - q), for a row for each of the doubled targets' tokens in this layout."""
    if not alpha:
        return lambda x: x
    size = tf.size(targets)
    places = layout.pack(tf.reshape(tf.range(size), tf.shape(targets))[..., None])
    rows = layout.unpack(tf.reshape(tf.range(tf.size(places)), tf.shape(places)))
    twins = tf.gather(tf.reshape(rows, [-1]), (tf.reshape(places, [-1]) + size // 2) % size)
    return lambda x: x + alpha * (x - tf.gather(x, twins))
