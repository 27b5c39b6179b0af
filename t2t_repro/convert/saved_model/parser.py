"""The SavedModel of a parser: from tokenised sentences to bracketed trees."""

from typing import Any

import tensorflow as tf

from t2t_repro.config import DecodeHParams
from t2t_repro.convert.saved_model.servables import Servable, normalized
from t2t_repro.model.transformer import Transformer
from t2t_repro.tasks.parsing.linearization import SYMBOL, UNKNOWN_TAG, Role, roles
from t2t_repro.tasks.parsing.trees import (
    ASCII_SPACE,
    ESCAPES,
    LAST_BACKSLASH,
    ROOT,
    SYMBOL_START,
    UNESCAPES,
)
from t2t_repro.tasks.translation import Task
from t2t_repro.text.vocabulary import INVISIBLE


class TextToTree(Servable):
    """Does in the graph what the Parsing task does in Python."""

    def __init__(
        self, model: Transformer, hparams: DecodeHParams, task: Task, *others: Any
    ) -> None:
        super().__init__(model, hparams, task, *others)
        forms = {"open": " ({}", "close": ")", "tag": " ({} "}
        symbols = map(SYMBOL.fullmatch, task.vocabulary.pieces())
        self._spelling = tf.constant([forms[s[1]].format(s[2]) if s else "" for s in symbols])
        self._is_tag = tf.constant([role == Role.TAG for role in roles(task.vocabulary)])

    def _serve(self, text: tf.Tensor) -> dict[str, tf.Tensor]:
        text = tf.strings.regex_replace(normalized(text), f"[{ASCII_SPACE}]+", " ")
        words = tf.strings.split(tf.strings.regex_replace(text, "^ | $", ""), " ")
        words = tf.ragged.boolean_mask(words, tf.strings.length(words) > 0)
        leaves = tf.strings.regex_replace(_replace_all(words, ESCAPES), r"\\$", LAST_BACKSLASH)
        read = tf.strings.regex_replace(
            _replace_all(words, UNESCAPES), rf"[\p{{Z}}\p{{Cc}}▁{INVISIBLE}]", "_"
        )
        read = tf.strings.regex_replace(read, SYMBOL_START, r"_\1")
        ids = self.tokenizer.tokenize(tf.strings.reduce_join(read, axis=1, separator=" "))

        count, lengths = tf.size(text, tf.int64), ids.row_lengths()
        rows = tf.where((lengths > 0) & (lengths <= self._longest))[:, 0]
        found = self.search(tf.gather(ids, rows))
        flat = tf.strings.reduce_join(tf.strings.join([f" ({UNKNOWN_TAG} ", leaves, ")"]), axis=1)
        trees = tf.stack(
            [
                tf.tensor_scatter_nd_update(
                    flat, rows[:, None], self._spelt(beam, tf.gather(leaves, rows))
                )
                for beam in found.ids
            ],
            axis=1,
        )
        rooted = tf.where(trees == "", "", tf.strings.join([f"({ROOT}", trees, ")"]))
        return self.outputs(
            text=rooted, scores=tf.math.unsorted_segment_sum(found.scores, rows, count)
        )

    def _spelt(self, symbols: tf.RaggedTensor, words: tf.RaggedTensor) -> tf.Tensor:
        """A beam that the search could not fill has no symbols, and so stays blank."""
        words = tf.ragged.boolean_mask(words, symbols.row_lengths() > 0)
        places = tf.where(tf.gather(self._is_tag, symbols.values))
        spelt = tf.gather(self._spelling, symbols.values)
        leaves = tf.strings.join([tf.gather_nd(spelt, places), words.values, ")"])
        return tf.strings.reduce_join(
            symbols.with_values(tf.tensor_scatter_nd_update(spelt, places, leaves)), axis=1
        )


def _replace_all(words: tf.RaggedTensor, replacements: dict[str, str]) -> tf.RaggedTensor:
    for old, new in replacements.items():
        words = tf.strings.regex_replace(words, rf"\Q{old}\E", new.replace("\\", r"\\"))
    return words
