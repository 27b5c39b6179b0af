"""Faster ways to the same numbers: products, softmaxes, norms, dropout masks and the best few."""

import math
from collections.abc import Callable, Sequence

import keras
import tensorflow as tf  # keras's `shape` spends four ops on each axis
from keras import KerasTensor as Tensor, ops

from t2t_repro.base.runtime import cpu_has_bfloat16

SMALLEST_EXACT = 1e-30  # float32 loses digits below 1e-38

MIN_BLOCK = 16  # with smaller blocks, the plain kernel is as fast
USUAL_BLOCK = 32  # for rows whose width is not known until they come


def project(x: Tensor, kernel: Tensor) -> Tensor:
    """x @ kernel, for x of [batch, length, m] or [rows, m], in the type of x."""
    if len(x.shape) > 2:
        return from_rows(project(as_rows(x), kernel), like=x)
    return ops.matmul(x, ops.cast(kernel, x.dtype))


def softmax(x: Tensor) -> Tensor:
    return tf.reshape(tf.nn.softmax(as_rows(x)), tf.shape(x))


def as_rows(x: Tensor) -> Tensor:
    return tf.reshape(x, (-1, x.shape[-1] or tf.shape(x)[-1]))


def from_rows(rows: Tensor, like: Tensor) -> Tensor:
    return tf.reshape(rows, tf.concat([tf.shape(like)[:-1], rows.shape[-1:]], axis=0))


def add_kernels(layer: keras.layers.Layer, name: str, height: int, *widths: int) -> keras.Variable:
    """Projections of one input share a matrix, and so one product. Each starts as if alone."""

    def side_by_side(shape: Sequence[int], dtype: str | None = None) -> Tensor:
        parts = [keras.initializers.GlorotUniform()((height, width), dtype) for width in widths]
        return ops.concatenate(parts, axis=1)

    return layer.add_weight((height, sum(widths)), side_by_side, name=name)


def seeded_mask(x: tf.Tensor, rate: float, seed: tf.Tensor) -> tf.Tensor:
    """True for the elements of x that dropout keeps. It draws few random bits, which are slow.

    An element's noise is its row's odd number times its column's, modulo 2³². Multiplying by an
    odd number only permutes the odd numbers, so along any row or column the noise is independent.
    """
    shape = tf.shape(x)
    columns = shape[-1]
    count = columns + tf.size(x) // columns
    bits = tf.random.stateless_uniform([count], seed, None, None, tf.uint32)
    odd = tf.bitwise.bitwise_or(bits, 1)
    of_columns, of_rows = odd[:columns], odd[columns:]  # tf.split has no GPU kernel for this type
    return tf.reshape(tf.expand_dims(of_rows, 1) * of_columns >= int(rate * 2**32), shape)


def standardize(x: Tensor, epsilon: float, training: bool) -> Tensor:
    """(x - mean) / deviation, with a written gradient, which takes half of autodiff's ops.

    The fused batch-norm kernel can do the same, but is slower.
    """

    def with_gradient(x: Tensor) -> tuple[Tensor, Callable[..., Tensor]]:
        centred = x - _mean(x)
        inverse_deviation = ops.rsqrt(_mean(ops.square(centred)) + epsilon)
        y = centred * inverse_deviation

        def gradient(upstream: Tensor) -> Tensor:
            return (upstream - _mean(upstream) - y * _mean(upstream * y)) * inverse_deviation

        return y, gradient

    # Only in training: whoever loads an export with a written gradient is warned about it.
    return ops.custom_gradient(with_gradient)(x) if training else with_gradient(x)[0]


def _mean(x: Tensor) -> Tensor:
    return ops.mean(x, axis=-1, keepdims=True)


def softmax_and_normalizer(
    compute_logits: Callable[[], tf.Tensor], ids: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Of logits [rows, vocabulary], given any id for each row that is not very unlikely.

    Any id's logit, less the logarithm of its probability, is the row's logsumexp. So the softmax
    is the only pass, and may overwrite the logits. They are computed again if a probability is too
    small for that. Only oneDNN sums bfloat16 in float32, and so needs no wider copy of them.
    """
    logits = compute_logits()
    if logits.dtype != tf.bfloat16 or not cpu_has_bfloat16():
        logits = tf.cast(logits, tf.float32)
    logit = tf.gather(logits, ids, batch_dims=1)
    with tf.control_dependencies([logit]):
        softmax = tf.nn.softmax(logits)
    probability = tf.cast(tf.gather(softmax, ids, batch_dims=1), tf.float32)
    quick = tf.cast(logit, tf.float32) - tf.math.log(probability)
    normalizer = tf.cond(
        tf.reduce_min(probability) > SMALLEST_EXACT,
        lambda: quick,
        lambda: tf.reduce_logsumexp(tf.cast(compute_logits(), tf.float32), axis=1),
    )
    return softmax, normalizer


def without_a_branch(
    compute_logits: Callable[[], tf.Tensor], ids: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The same, for a GPU, which would wait for the host to choose the branch."""
    logits = tf.cast(compute_logits(), tf.float32)
    softmax = tf.nn.softmax(logits)
    return softmax, tf.reduce_max(logits, axis=1) - tf.math.log(tf.reduce_max(softmax, axis=1))


def without_onednn(
    a: tf.Tensor, b: tf.Tensor, transpose_a: bool = False, transpose_b: bool = False
) -> tf.Tensor:
    """A batched product for shapes that keep changing, as at every step of a search.

    For each new shape oneDNN generates code, which takes 1 ms and 0.6 MB, and each thread keeps the
    last 1,024. TensorFlow gives oneDNN every version of this op but the third.
    """
    if a.dtype == tf.float16:  # for which that has no kernel on a CPU
        return tf.matmul(a, b, transpose_a, transpose_b)
    return tf.raw_ops.BatchMatMulV3(x=a, y=b, Tout=a.dtype, adj_x=transpose_a, adj_y=transpose_b)


def top_k(scores: tf.Tensor, k: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Values and indices along the rows of a matrix, best first, as from `tf.math.top_k`.

    That takes nine times as long for each element as a maximum does. But the k best lie in the k
    blocks with the largest maxima, so it need look only at the maxima, and then at those blocks.
    """
    if (width := scores.shape[1]) is None:
        width, size = tf.shape(scores)[1], USUAL_BLOCK
        missing = tf.maximum(-width % size, k * size - width)
    elif (ideal := math.isqrt(width // k)) < MIN_BLOCK:
        return tf.math.top_k(scores, min(k, width))
    else:
        size = min(range(ideal, 2 * ideal), key=lambda size: -width % size)
        missing = -width % size
    if tf.is_tensor(missing) or missing:
        scores = tf.pad(scores, [[0, 0], [0, missing]], constant_values=-math.inf)
    blocks = tf.reshape(scores, [-1, (width + missing) // size, size])
    chosen = tf.math.top_k(tf.reduce_max(blocks, axis=2), k).indices
    candidates = tf.reshape(tf.gather(blocks, chosen, batch_dims=1), [-1, k * size])
    values, places = tf.math.top_k(candidates, k)
    indices = tf.gather(chosen, places // size, batch_dims=1) * size + places % size
    return values, tf.minimum(indices, width - 1)  # the filling ties with scores of -inf
