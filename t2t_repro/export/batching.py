"""Batching inside the graph, so that a request of any size takes bounded memory."""

from typing import NamedTuple

import tensorflow as tf

from t2t_repro.config import DecodeHParams
from t2t_repro.decoding.tensorflow_engine import search_graph
from t2t_repro.model.transformer import Transformer
from t2t_repro.text.vocabulary import EOS_ID


class Found(NamedTuple):
    ids: tf.Tensor  # [sources, beams, length], padded with zeros
    scores: tf.Tensor  # [sources, beams]


def search_in_batches(
    model: Transformer, hparams: DecodeHParams, sources: tf.RaggedTensor
) -> Found:
    """Makes the batches of `data.batches.by_tokens`, so even the rounding is the decoder's."""
    lengths = tf.cast(sources.row_lengths(), tf.int32)
    count, order = tf.size(lengths), tf.argsort(lengths, direction="DESCENDING", stable=True)
    limits = lengths + 1 + hparams.extra_length
    beams = hparams.beam_size if hparams.return_beams else 1
    width = tf.maximum(tf.reduce_max(limits), 1)

    def one_batch(start: tf.Tensor, found: Found) -> tuple[tf.Tensor, Found]:
        size = tf.maximum(hparams.batch_tokens // (limits[order[start]] * hparams.beam_size), 1)
        rows = order[start : start + size]
        inputs = tf.pad(tf.gather(sources, rows).to_tensor(), [[0, 0], [0, 1]])
        inputs += tf.one_hot(tf.gather(lengths, rows), tf.shape(inputs)[1], EOS_ID, 0)
        ids, scores = search_graph(model, hparams, inputs)
        ids = tf.pad(ids, [[0, 0], [0, 0], [0, width - tf.shape(ids)[2]]])
        return start + size, Found(
            tf.tensor_scatter_nd_update(found.ids, rows[:, None], ids),
            tf.tensor_scatter_nd_update(found.scores, rows[:, None], scores),
        )

    nothing = Found(tf.zeros([count, beams, width], tf.int32), tf.zeros([count, beams]))
    return tf.while_loop(
        lambda start, _: start < count, one_batch, (0, nothing), parallel_iterations=1
    )[1]
