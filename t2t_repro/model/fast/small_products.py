"""Attention's batched products, kept from oneDNN where its set-up would cost more than it saves.

For each new shape oneDNN generates code, which takes 1 ms and 0.6 MB, and each thread keeps the
last 1,024. Nearly every step of a search has new shapes, as do batches with subword dropout.
"""

import functools
from collections.abc import Callable

import tensorflow as tf

FEW_MULTIPLICATIONS = 2**24  # up to about here, Eigen loses less time than that set-up takes


def without_onednn(
    a: tf.Tensor, b: tf.Tensor, transpose_a: bool = False, transpose_b: bool = False
) -> tf.Tensor:
    """TensorFlow gives oneDNN every version of this op but the third."""
    if a.dtype == tf.float16:  # for which that has no kernel on a CPU
        return tf.matmul(a, b, transpose_a, transpose_b)
    return tf.raw_ops.BatchMatMulV3(x=a, y=b, Tout=a.dtype, adj_x=transpose_a, adj_y=transpose_b)


def by_size(a: tf.Tensor, b: tf.Tensor, transpose_b: bool = False) -> tf.Tensor:
    """`tf.matmul` for operands with the same batch axes, which chooses for its gradient too."""
    columns = tf.shape(b, tf.int64)[-2 if transpose_b else -1]
    small = tf.size(a, tf.int64) * columns <= FEW_MULTIPLICATIONS

    def either(work: Callable) -> tf.Tensor:
        return tf.cond(small, *(functools.partial(work, f) for f in (without_onednn, tf.matmul)))

    @tf.custom_gradient
    def product(a: tf.Tensor, b: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        def gradient(upstream: tf.Tensor, matmul: Callable) -> tuple[tf.Tensor, tf.Tensor]:
            of_b = (upstream, a) if transpose_b else (a, upstream)
            return matmul(upstream, b, False, not transpose_b), matmul(*of_b, True)

        result = either(lambda matmul: matmul(a, b, False, transpose_b))
        return result, lambda upstream: either(functools.partial(gradient, upstream))

    return product(a, b)
