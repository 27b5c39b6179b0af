"""Beyond the paper: searches that must begin, end, contain or be as told, or may not repeat."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from t2t_repro.search.beam_search import (
    IMPOSSIBLE,
    Candidates,
    Next,
    Scorer,
    Search,
    best_next_ids,
    likeliest,
)
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID, pad

NATS_PER_PIECE = 4.0  # what progress is worth, when the beam has no room for every bank
FAR = 1e4  # more than any two scores differ by


def without_repeats(size: int, scorer: Scorer, state: Any, count: tf.Tensor) -> tuple[Scorer, Any]:
    """No `size` subwords in a row may come twice. Each hypothesis's state gains its ids."""

    def constrained(last_ids: tf.Tensor, states: Any, shared: Any) -> tuple[Next, Any]:
        following, own = scorer(last_ids, states[0], shared)
        history = tf.concat([states[1], last_ids[:, None]], axis=1)
        padded = tf.pad(history, [[0, 0], [size - 1, 0]])  # n-grams with padding match no others
        starts = tf.range(tf.shape(history)[1])
        ngrams = tf.gather(padded, starts[:, None] + tf.range(size), axis=1)
        places = tf.where(tf.reduce_all(ngrams[:, :, :-1] == ngrams[:, -1:, 1:], axis=2))
        ids = tf.cast(tf.gather_nd(ngrams[:, :, -1], places), tf.int64)
        banned, never = tf.stack([places[:, 0], ids], 1), tf.fill(tf.shape(ids), IMPOSSIBLE)
        logits = tf.tensor_scatter_nd_update(following.logits, banned, never)
        return following._replace(logits=logits), (own, history)

    return constrained, (state, tf.zeros([count, 0], tf.int32))


class Script(NamedTuple):
    """What each sentence's hypotheses must write, whatever the model says. That costs nothing."""

    first_ids: tf.Tensor  # [sentences, length], padded
    last_steps: tf.Tensor  # [sentences]: where the end is forced, counted from 1; 0 for nowhere


def scripted(
    script: Script, min_length: int, scorer: Scorer, of_hypotheses: Any, of_sentences: Any
) -> tuple[Scorer, Any, Any]:
    """Unless it is forced, no end comes before `min_length` ids, or straight after the first."""

    def constrained(last_ids: tf.Tensor, states: Any, shared: Any) -> tuple[Next, Any]:
        (logits, normalizer), own = scorer(last_ids, states[0], shared[0])
        first_ids, last_steps = (for_each_hypothesis(x, last_ids) for x in shared[1])
        written, size = states[1], logits.shape[1] or tf.shape(logits)[1]
        due = _due(first_ids[:, None], written[:, None])[:, 0]
        due = tf.where(written + 1 == last_steps, EOS_ID, due)
        forced = tf.math.count_nonzero(first_ids, 1, dtype=tf.int32)
        is_early, is_due = written < tf.maximum(forced + 1, min_length), due != PAD_ID

        def changed() -> Next:
            no_end = tf.one_hot(tf.where(is_early, EOS_ID, -1), size, IMPOSSIBLE, 0.0)
            only = tf.one_hot(due, size, 0.0, IMPOSSIBLE)
            chosen = tf.where(is_due[:, None], only, logits + no_end)
            return Next(chosen, tf.where(is_due, 0.0, normalizer))

        following = tf.cond(
            tf.reduce_any(is_early | is_due), changed, lambda: Next(logits, normalizer)
        )
        return following, (own, written + 1)

    script = script._replace(first_ids=tf.pad(script.first_ids, [[0, 0], [0, 1]]))
    return constrained, (of_hypotheses, tf.zeros_like(script.last_steps)), (of_sentences, script)


def only_among(
    choices: Sequence[Sequence[int]], scorer: Scorer, state: Any, inputs: tf.Tensor, _: tf.Tensor
) -> tuple[Scorer, Any]:
    """A hypothesis can only become one of the `choices`, each of which has its end of sentence.

    Its state gains its length, and which of them it has agreed with so far.
    """
    by_step = tf.constant(pad([[PAD_ID, *ids, PAD_ID] for ids in choices]).T)

    def constrained(last_ids: tf.Tensor, states: Any, shared: Any) -> tuple[Next, Any]:
        following, own = scorer(last_ids, states[0], shared)
        step = tf.minimum(states[1][0], by_step.shape[0] - 2)
        agreeing = states[2] & (last_ids[:, None] == by_step[step])
        rows, columns = tf.unstack(tf.cast(tf.where(agreeing), tf.int32), axis=1)
        places = tf.stack([rows, tf.gather(by_step[step + 1], columns)], axis=1)
        allowed = tf.scatter_nd(places, tf.ones_like(rows), tf.shape(following.logits)) > 0
        logits = tf.ensure_shape(
            tf.where(allowed, following.logits, IMPOSSIBLE), following.logits.shape
        )
        return following._replace(logits=logits), (own, states[1] + 1, agreeing)

    count = tf.shape(inputs)[0]
    return constrained, (state, tf.zeros([count], tf.int32), tf.ones([count, len(choices)], bool))


def ending_in_the_beam(search: Search, following: Next, state: Any, wanted: int) -> Candidates:
    """As in transformers and CTranslate2, a candidate may end only if it would fit in the beam."""
    found = likeliest(search, following, state, wanted)
    is_outside = tf.range(tf.shape(found.ids)[1]) >= (wanted + 1) // 2
    return found._replace(
        scores=tf.where(is_outside & (found.ids == EOS_ID), IMPOSSIBLE, found.scores)
    )


class Rules(NamedTuple):
    """Of each sentence. All end in padding."""

    phrases: tf.Tensor  # [sentences, phrases, length]
    deadlines: tf.Tensor  # [sentences, phrases]
    banned: tf.Tensor  # [sentences, ids]


class Phrases:
    """Dynamic beam allocation (Post and Vilar 2018; Hu et al. 2019).

    Hypotheses are put in banks by how much of the phrases they have written, and each bank keeps
    its best. So one that has paid for a phrase is not pushed out by those that have yet to.

    A hypothesis's state gains its progress in each phrase, and a sentence's its rules.
    Progress counts the ids written, and one more once the last word has ended, so that `Rat` is
    not found in `Ratte`.
    """

    def __init__(self, continues_word: tf.Tensor) -> None:
        self._continues_word = continues_word  # [vocabulary]

    def start(
        self, scorer: Scorer, of_hypotheses: Any, of_sentences: Any, rules: Rules
    ) -> tuple[Scorer, Any, Any]:
        def tracking(last_ids: tf.Tensor, states: Any, shared: Any) -> tuple[Next, Any]:
            following, state = scorer(last_ids, states[0], shared[0])
            own = for_each_hypothesis(shared[1].phrases, last_ids)
            return following, (state, self._after(states[1], own, last_ids[:, None])[:, 0])

        return tracking, (of_hypotheses, tf.zeros_like(rules.deadlines)), (of_sentences, rules)

    def choose(self, search: Search, following: Next, state: Any, wanted: int) -> Candidates:
        sentences, _, length = tf.unstack(tf.shape(search.alive.ids))
        progress = state[1]
        phrases, deadlines, banned = (
            for_each_hypothesis(x, progress) for x in search.sentence_state[1]
        )
        lengths = tf.math.count_nonzero(phrases, axis=2, dtype=tf.int32)

        # The next id of each phrase, and the likeliest.
        _, best = best_next_ids(following, wanted // 2, may_end=length > 1)
        ids = tf.concat([_due(phrases, progress), best], axis=1)
        places = tf.range(tf.shape(ids)[1])
        after = tf.minimum(self._after(progress, phrases, ids), lengths[:, None])
        banks = tf.reduce_sum(after, axis=2)

        again = tf.reduce_any((ids[:, :, None] == ids[:, None]) & (places[:, None] > places), 2)
        is_due = places < tf.shape(progress)[1]
        is_banned = tf.reduce_any(ids[:, :, None] == banned[:, None], axis=2) & ~is_due
        is_owed = (length > deadlines) & (progress < lengths)
        is_late = tf.reduce_any(is_owed, 1, keepdims=True) & ~tf.reduce_any(
            after > progress[:, None], 2
        )
        may_end = tf.reduce_all(progress >= lengths, axis=1, keepdims=True) & (length > 1)
        forbidden = again | is_banned | is_late | (ids == PAD_ID) | (ids == EOS_ID) & ~may_end
        scores = tf.gather(following.logits, ids, batch_dims=1) - following.normalizer[:, None]
        scores = tf.where(forbidden, IMPOSSIBLE, scores) + tf.reshape(search.alive.scores, [-1, 1])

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


def for_each_hypothesis(of_sentences: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    return tf.repeat(of_sentences, tf.shape(rows)[0] // tf.shape(of_sentences)[0], axis=0)
