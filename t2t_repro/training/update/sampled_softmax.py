"""Beyond the paper: a softmax over some of the vocabulary, for a model that is mostly its softmax.

It has every target of the micro-batch, and a uniform sample of the other ids. Each of those stands
for several, so that the softmax's sum is an unbiased estimate of the whole one (Jean et al. 2015).
"""

import tensorflow as tf

from t2t_repro.text.vocabulary import EOS_ID

SALT = 0x5A3D  # keeps its random numbers apart from dropout's


class Whole:
    """The paper's: every id is in the softmax."""

    def rows(self, table: tf.Tensor) -> tf.Tensor:
        return table

    def columns(self, ids: tf.Tensor) -> tf.Tensor:
        return ids

    def weighted(self, logits: tf.Tensor) -> tf.Tensor:
        return logits

    def spread(self, rows: tf.Tensor) -> tf.Tensor:
        """The inverse of `rows`, with zeros for the others."""
        return rows


class Sample(Whole):
    def __init__(
        self, size: int, vocab_size: int, targets: tf.Tensor, seed: tf.Tensor, fixed_shape: bool
    ) -> None:
        """It grows where the targets would fill more than half of it."""
        present = tf.pad(targets, [[0, 1]], constant_values=EOS_ID)[:, None]
        is_target = tf.scatter_nd(present, tf.ones_like(present[:, 0]), [vocab_size]) > 0
        count = tf.math.count_nonzero(is_target, dtype=tf.int32)
        most = tf.size(present) if fixed_shape else count
        taken = tf.clip_by_value(most + (size + 1) // 2, size, vocab_size)
        noise = tf.random.stateless_uniform([vocab_size], tf.bitwise.bitwise_xor(seed, SALT))
        self._ids = tf.math.top_k(tf.where(is_target, 2.0, noise), taken).indices
        self._columns = tf.scatter_nd(self._ids[:, None], tf.range(taken), [vocab_size])
        stands_for = tf.cast(vocab_size - count, tf.float32) / tf.cast(taken - count, tf.float32)
        self._log_weights = tf.where(tf.range(taken) < count, 0.0, tf.math.log(stands_for))

    def rows(self, table: tf.Tensor) -> tf.Tensor:
        return tf.gather(table, self._ids)

    def columns(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._columns, ids)

    def weighted(self, logits: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(logits, self._log_weights)

    def spread(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.scatter_nd(self._ids[:, None], rows, [self._columns.shape[0], rows.shape[1]])


WHOLE = Whole()
