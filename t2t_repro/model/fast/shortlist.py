"""Beyond the paper: a search's output layer, cut down to the subwords that a sentence may need.

The search then works with columns in place of ids. The first columns are the ids that all sentences
share, and the rest are each sentence's own. So a sentence's neighbours have no part in its list.
"""

import math
from typing import Any

import tensorflow as tf

from t2t_repro.model.fast.cache import Cache
from t2t_repro.model.fast.kernels import as_rows, without_onednn
from t2t_repro.text.vocabulary import PAD_ID

STATE = "shortlist"  # its key among the sentences' states


class Columns:
    """The whole vocabulary, in which a column is an id."""

    def columns_of(self, ids: tf.Tensor) -> tf.Tensor:
        """Of [sentences, length] ids, which must be in the sentences' lists."""
        return ids

    def ids_of(self, columns: tf.Tensor) -> tf.Tensor:
        """The first axis is that of the sentences."""
        return columns

    def start(self, model: Any, inputs: tf.Tensor) -> Cache:
        return model.start(inputs)

    def step(self, model: Any, columns: tf.Tensor, state: Cache) -> tuple[tf.Tensor, Cache]:
        return model.step(columns, state)


class Shortlist(Columns):
    def __init__(self, shared: tf.Tensor, own: tf.Tensor) -> None:
        """`shared` is in order, from padding, the end and the unknown id. `own` may have any."""
        places = tf.range(tf.shape(own)[1])
        is_repeat = tf.reduce_any((own[:, :, None] == own[:, None]) & (places[:, None] > places), 2)
        self._shared = shared
        self._own = tf.where(is_repeat | (self._among_shared(own) >= 0), PAD_ID, own)

    def columns_of(self, ids: tf.Tensor) -> tf.Tensor:
        own = tf.argmax(ids[:, :, None] == self._own[:, None], axis=2, output_type=tf.int32)
        shared = self._among_shared(ids)
        return tf.where(shared >= 0, shared, tf.size(self._shared) + own)

    def ids_of(self, columns: tf.Tensor) -> tf.Tensor:
        return self._ids(columns, self._own)

    def start(self, model: Any, inputs: tf.Tensor) -> Cache:
        state, table = model.start(inputs), tf.convert_to_tensor(model.softmax.table)
        self._rows, rows = (
            tf.cast(tf.gather(table, ids), model.compute_dtype) for ids in (self._shared, self._own)
        )
        self._biases, biases = None, tf.where(self._own == PAD_ID, -math.inf, 0.0)
        if model.hparams.softmax_bias:
            self._biases = tf.gather(model.softmax.bias, self._shared)
            biases += tf.gather(model.softmax.bias, self._own)
        state.of_sentences[STATE] = self._own, rows, biases
        return state

    def step(self, model: Any, columns: tf.Tensor, state: Cache) -> tuple[tf.Tensor, Cache]:
        own, rows, biases = state.of_sentences[STATE]
        sentences = tf.shape(own)[0]

        def logits(hidden: tf.Tensor) -> tf.Tensor:
            shared = tf.cast(tf.matmul(as_rows(hidden), self._rows, transpose_b=True), tf.float32)
            by_sentence = tf.reshape(hidden, [sentences, -1, hidden.shape[-1]])
            others = tf.cast(without_onednn(by_sentence, rows, transpose_b=True), tf.float32)
            parts = [shared if self._biases is None else shared + self._biases]
            return tf.concat([*parts, as_rows(others + biases[:, None])], axis=1)[:, None]

        ids = tf.reshape(self._ids(tf.reshape(columns, [sentences, -1]), own), [-1])
        return model.step(ids, Cache(state.of_hypotheses, state.of_sentences, logits))

    def _ids(self, columns: tf.Tensor, own: tf.Tensor) -> tf.Tensor:
        count = tf.size(self._shared)
        shared = tf.gather(self._shared, tf.minimum(columns, count - 1))
        others = tf.gather(own, tf.maximum(columns - count, 0), batch_dims=1)
        return tf.where(columns < count, shared, others)

    def _among_shared(self, ids: tf.Tensor) -> tf.Tensor:
        """Each one's column, or -1."""
        places = tf.searchsorted(self._shared[:-1], tf.reshape(ids, [-1]))
        places = tf.reshape(places, tf.shape(ids))
        return tf.where(tf.gather(self._shared, places) == ids, places, -1)
