"""Section 5.4: cross-entropy with label smoothing, joined with the output projection."""

import math
from collections.abc import Callable

import tensorflow as tf

from t2t_repro.model.fast.kernels import softmax_and_normalizer, without_a_branch
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID


def smoothed_loss(
    hidden: tf.Tensor,
    table: tf.Tensor,
    targets: tf.Tensor,
    smoothing: float,
    on_cpu: bool = True,
    mix: Callable[[tf.Tensor], tf.Tensor] = lambda rows: rows,
) -> tf.Tensor:
    """The loss of the logits `hidden @ tableᵀ`, summed over the targets that are not padding.

    `hidden` is [tokens, hidden], `table` [vocabulary, hidden] and `targets` [tokens]. As in the
    authors' code, the true id gets 1 - ε and every other id ε / (V - 1), and the entropy of that
    distribution is subtracted, which makes the loss a KL divergence.

    The cross-entropy is logsumexp(logits) minus the smoothed mean of the logits. That mean is
    `hidden` times the smoothed mean of the table's rows, so neither it nor the written gradient
    needs any [tokens, vocabulary] array but the softmax. Working in chunks of rows is slower.

    The gradient, but not the value, has `mix(softmax)` in place of the softmax. `mix` is a
    symmetric linear map among the real tokens, so it can be applied after the products.
    """
    true, other = 1 - smoothing, smoothing / (table.shape[0] - 1)
    entropy = -true * math.log(true) - (smoothing * math.log(other) if smoothing else 0)
    real = tf.cast(targets != PAD_ID, tf.float32)
    likely = tf.where(targets == PAD_ID, EOS_ID, tf.cast(targets, tf.int32))

    @tf.custom_gradient
    def loss(hidden: tf.Tensor, table: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        rounded = tf.cast(table, hidden.dtype)
        softmax, normalizer = (softmax_and_normalizer if on_cpu else without_a_branch)(
            lambda: tf.matmul(hidden, rounded, transpose_b=True), likely
        )
        mean_row = (true - other) * tf.gather(table, targets) + other * tf.reduce_sum(table, axis=0)
        wide = tf.cast(hidden, tf.float32)
        losses = normalizer - tf.reduce_sum(wide * mean_row, axis=1) - entropy

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            weight, probabilities = (upstream * real)[:, None], tf.cast(softmax, hidden.dtype)
            expected_row = mix(tf.cast(tf.matmul(probabilities, rounded), tf.float32))
            weighted, mixed = wide * weight, tf.cast(mix(wide) * weight, hidden.dtype)
            of_table = tf.matmul(probabilities, mixed, transpose_a=True)
            of_table = tf.cast(of_table, tf.float32) - other * tf.reduce_sum(weighted, axis=0)
            return (
                tf.cast((expected_row - mean_row) * weight, hidden.dtype),
                tf.tensor_scatter_nd_sub(of_table, targets[:, None], (true - other) * weighted),
            )

        return tf.reduce_sum(losses * real), gradient

    return loss(hidden, table)
