"""The best few of a vocabulary's scores, without sorting through all of them."""

import math

import tensorflow as tf

MIN_BLOCK = 16  # with smaller blocks, the plain kernel is as fast


def top_k(scores: tf.Tensor, k: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Values and indices along the rows of a matrix, best first, as from `tf.math.top_k`.

    That takes nine times as long for each element as a maximum does. But the k best lie in the k
    blocks with the largest maxima, so it need look only at the maxima, and then at those blocks.
    """
    width = scores.shape[1]
    ideal = math.isqrt(width // k)
    if ideal < MIN_BLOCK:
        return tf.math.top_k(scores, min(k, width))
    size = min(range(ideal, 2 * ideal), key=lambda size: -width % size)
    if missing := -width % size:
        scores = tf.pad(scores, [[0, 0], [0, missing]], constant_values=-math.inf)
    blocks = tf.reshape(scores, [-1, (width + missing) // size, size])
    chosen = tf.math.top_k(tf.reduce_max(blocks, axis=2), k).indices
    candidates = tf.reshape(tf.gather(blocks, chosen, batch_dims=1), [-1, k * size])
    values, places = tf.math.top_k(candidates, k)
    indices = tf.gather(chosen, places // size, batch_dims=1) * size + places % size
    return values, tf.minimum(indices, width - 1)  # the filling ties with scores of -inf
