"""Section 5.4: cross-entropy with label smoothing, joined with the output projection."""

import math
from collections.abc import Callable

import tensorflow as tf

from t2t_repro.text.vocabulary import PAD_ID


def smoothed_loss(
    hidden: tf.Tensor, table: tf.Tensor, targets: tf.Tensor, smoothing: float
) -> tf.Tensor:
    """The loss of the logits `hidden @ tableᵀ`, summed over the targets that are not padding.

    `hidden` is [tokens, hidden], `table` [vocabulary, hidden] and `targets` [tokens]. As in the
    authors' code, the true id gets 1 - ε and every other id ε / (V - 1), and the entropy of that
    distribution is subtracted, which makes the loss a KL divergence.

    The cross-entropy is logsumexp(logits) minus the smoothed mean of the logits. That mean is
    `hidden` times the smoothed mean of the table's rows, so it needs no [tokens, vocabulary] array.
    """
    true, other = 1 - smoothing, smoothing / (table.shape[0] - 1)
    entropy = -true * math.log(true) - (smoothing * math.log(other) if smoothing else 0)
    mean_row = (true - other) * tf.gather(table, targets) + other * tf.reduce_sum(table, axis=0)
    mean_logit = tf.reduce_sum(tf.cast(hidden, tf.float32) * mean_row, axis=1)
    losses = _log_normalizer(hidden, tf.cast(table, hidden.dtype)) - mean_logit - entropy
    return tf.reduce_sum(losses * tf.cast(targets != PAD_ID, tf.float32))


@tf.custom_gradient
def _log_normalizer(hidden: tf.Tensor, table: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    """logsumexp of each row of logits. Its gradient reuses the softmax as it stands."""
    logits = tf.cast(tf.matmul(hidden, table, transpose_b=True), tf.float32)
    largest = tf.reduce_max(logits, axis=1)
    with tf.control_dependencies([largest]):  # the softmax can then overwrite the logits
        softmax = tf.nn.softmax(logits)

    def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        weight = tf.cast(upstream, hidden.dtype)[:, None]
        probabilities = tf.cast(softmax, hidden.dtype)
        return (
            tf.matmul(probabilities, table) * weight,
            tf.matmul(probabilities, hidden * weight, transpose_a=True),
        )

    return largest - tf.math.log(tf.reduce_max(softmax, axis=1)), gradient
