"""Batching inside the graph, so that the search's memory does not grow with the request."""

from typing import NamedTuple

import keras
import tensorflow as tf

from t2t_repro.base.runtime import MIN_SEARCHES
from t2t_repro.config import DecodeHParams
from t2t_repro.model.transformer import Transformer
from t2t_repro.search.beam_search import Constraint
from t2t_repro.search.graphs import Graphs
from t2t_repro.text.vocabulary import EOS_ID


class Found(NamedTuple):
    ids: list[tf.RaggedTensor]  # for each beam, [sources, length], without the end of sentence
    scores: tf.Tensor  # [sources, beams]


def search_in_batches(
    model: Transformer,
    constraint: Constraint | None,
    hparams: DecodeHParams,
    sources: tf.RaggedTensor,
) -> Found:
    """Makes the batches of the Translator on a CPU, and searches two at a time."""
    lengths = tf.cast(sources.row_lengths(), tf.int32)
    count, order = tf.size(lengths), tf.argsort(lengths, direction="DESCENDING", stable=True)
    costs = hparams.limit(lengths + 1) * hparams.beam_size
    even_share = tf.reduce_max(costs) * ((count + MIN_SEARCHES - 1) // MIN_SEARCHES)
    budget = tf.minimum(hparams.batch_tokens // MIN_SEARCHES, even_share)
    beams = hparams.beam_size if hparams.return_beams else 1
    graphs = Graphs([model], constraint, hparams)

    def one_batch(start: tf.Tensor, so_far: list[tf.TensorArray]) -> tuple:
        size = tf.maximum(budget // costs[order[start]], 1)
        rows = order[start : start + size]
        inputs = tf.pad(tf.gather(sources, rows).to_tensor(), [[0, 0], [0, 1]])
        inputs += tf.one_hot(tf.gather(lengths, rows), tf.shape(inputs)[1], EOS_ID, 0)
        ids, scores = graphs.search(inputs, hparams.alpha, hparams.extra_length, beams)
        parts = ids[ids > EOS_ID], tf.math.count_nonzero(ids > EOS_ID, axis=2), scores
        appended = zip(so_far, parts, strict=True)
        return start + size, [a.write(a.size(), tf.reshape(part, [-1])) for a, part in appended]

    empty = [_growing_vector(dtype) for dtype in (tf.int32, tf.int64, tf.float32)]
    # TensorFlow runs a loop's iterations side by side only if they read no variable.
    with keras.StatelessScope([(w, tf.identity(w.value)) for w in model.trainable_weights]):
        _, filled = tf.while_loop(
            lambda start, _: start < count,
            one_batch,
            (0, empty),
            parallel_iterations=MIN_SEARCHES,
        )
    ids, id_counts, scores = (vector.concat() for vector in filled)
    hypotheses = tf.RaggedTensor.from_row_lengths(ids, id_counts, validate=False)
    places = tf.math.invert_permutation(order)
    return Found(
        [tf.gather(hypotheses, places * beams + beam) for beam in range(beams)],
        tf.gather(tf.reshape(scores, [-1, beams]), places),
    )


def _growing_vector(dtype: tf.DType) -> tf.TensorArray:
    array = tf.TensorArray(dtype, 0, dynamic_size=True, infer_shape=False, element_shape=[None])
    return array.write(0, tf.zeros([0], dtype))  # `concat` fails on an array with no element
