"""A search whose results contain given phrases, by dynamic beam allocation.

Hypotheses are put in banks by how much of the phrases they have written, and each bank keeps its
best (Post and Vilar 2018; Hu et al. 2019). So one that has paid for a phrase is not pushed out by
those that have yet to.
"""

from typing import Any

import tensorflow as tf

from t2t_repro.decoding.beam_search import (
    IMPOSSIBLE,
    Candidates,
    Next,
    Scorer,
    Search,
    best_next_ids,
)
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID

NATS_PER_PIECE = 4.0  # what progress is worth, when the beam has no room for every bank
FAR = 1e4  # more than any two scores differ by


class Phrases:
    """A hypothesis's state gains its progress in each phrase, and a sentence's its phrases.

    Phrases are [sentences, phrases, length], and end in padding. Progress counts the ids written,
    and one more once the last word has ended, so that `Rat` is not found in `Ratte`.
    """

    def __init__(self, continues_word: tf.Tensor) -> None:
        self._continues_word = continues_word  # [vocabulary]

    def start(
        self, scorer: Scorer, of_hypotheses: Any, of_sentences: Any, phrases: tf.Tensor
    ) -> tuple[Scorer, Any, Any]:
        def tracking(last_ids: tf.Tensor, states: Any, shared: Any) -> tuple[Next, Any]:
            following, state = scorer(last_ids, states[0], shared[0])
            own = _for_each_hypothesis(shared[1], last_ids)
            return following, (state, self._after(states[1], own, last_ids[:, None])[:, 0])

        return tracking, (of_hypotheses, tf.zeros_like(phrases[:, :, 0])), (of_sentences, phrases)

    def choose(self, search: Search, following: Next, state: Any, wanted: int) -> Candidates:
        sentences, _, length = tf.unstack(tf.shape(search.alive.ids))
        progress = state[1]
        phrases = _for_each_hypothesis(search.sentence_state[1], progress)
        lengths = tf.math.count_nonzero(phrases, axis=2, dtype=tf.int32)

        # The likeliest ids, and the next of each phrase.
        _, best = best_next_ids(following, wanted // 2, may_end=length > 1)
        ids = tf.concat([best, _due(phrases, progress)], axis=1)
        scores = tf.gather(following.logits, ids, batch_dims=1) - following.normalizer[:, None]
        places = tf.range(tf.shape(ids)[1])
        again = tf.reduce_any((ids[:, :, None] == ids[:, None]) & (places[:, None] > places), 2)
        may_end = tf.reduce_all(progress >= lengths, axis=1, keepdims=True) & (length > 1)
        scores = tf.where(again | (ids == PAD_ID) | (ids == EOS_ID) & ~may_end, IMPOSSIBLE, scores)
        scores += tf.reshape(search.alive.scores, [-1, 1])
        banks = tf.reduce_sum(tf.minimum(self._after(progress, phrases, ids), lengths[:, None]), 2)

        ids, scores, banks = (tf.reshape(x, [sentences, -1]) for x in (ids, scores, banks))
        ahead = (banks[:, :, None] == banks[:, None]) & (scores[:, :, None] < scores[:, None])
        ranks = tf.math.count_nonzero(ahead, axis=2, dtype=tf.float32)
        merit = scores + NATS_PER_PIECE * tf.cast(banks, tf.float32) - FAR * ranks
        choice = tf.math.top_k(merit, tf.minimum(wanted, tf.shape(ids)[1])).indices
        ids, scores = (tf.gather(x, choice, batch_dims=1) for x in (ids, scores))
        return Candidates(choice // tf.size(places), ids, scores)

    def _after(self, progress: tf.Tensor, phrases: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        """The progress after each of a hypothesis's ids, [hypotheses, ids, phrases]."""
        lengths = tf.math.count_nonzero(phrases, axis=2, dtype=tf.int32)[:, None]
        due, progress, ids = _due(phrases, progress)[:, None], progress[:, None], ids[:, :, None]
        goes_on = tf.where(progress < lengths, ids == due, ~tf.gather(self._continues_word, ids))
        anew = tf.cast(ids == phrases[:, None, :, 0], tf.int32)
        return tf.where(progress > lengths, progress, tf.where(goes_on, progress + 1, anew))


def _due(phrases: tf.Tensor, progress: tf.Tensor) -> tf.Tensor:
    """The next id of each phrase, or padding if it has been written."""
    return tf.gather(phrases, tf.minimum(progress, tf.shape(phrases)[2] - 1), batch_dims=2)


def _for_each_hypothesis(of_sentences: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    return tf.repeat(of_sentences, tf.shape(rows)[0] // tf.shape(of_sentences)[0], axis=0)
