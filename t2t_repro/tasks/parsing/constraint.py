"""Beyond the paper: a search that can only end in a well-formed tree with a leaf for each word."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from t2t_repro.search.beam_search import IMPOSSIBLE, Next, Scorer
from t2t_repro.tasks.parsing.linearization import MAX_WRITTEN_DEPTH, Role
from t2t_repro.text.vocabulary import EOS_ID


class Unfinished(NamedTuple):
    """What each hypothesis has still to write."""

    words: tf.Tensor
    closers: tf.Tensor  # [hypotheses, depth]: the ids that it owes, next first, then zeros
    room: tf.Tensor  # ids left before the length limit


def only_trees(
    roles: Sequence[int], scorer: Scorer, state: Any, inputs: tf.Tensor, limits: tf.Tensor
) -> tuple[Scorer, Any]:
    """The scorer and the hypotheses' first state, with the constraint added to both.

    A tag for each word and the end of sentence always fit the limit, and no constituent is opened
    unless it can be closed too. So every hypothesis can finish.
    """
    role_of, ids = tf.constant(list(roles)), tf.range(len(roles))

    def constrained(last_ids: tf.Tensor, states: Any, encoded: Any) -> tuple[Next, Any]:
        following, state = scorer(last_ids, states[0], encoded)
        last = tf.gather(role_of, last_ids)
        words, closers, room = _after(states[1], last_ids, last)
        depth = tf.math.count_nonzero(closers, axis=1, dtype=tf.int32)

        may_tag = words > 0
        may_open = may_tag & (depth < MAX_WRITTEN_DEPTH) & (room >= words + depth + 3)
        closing = tf.where(last == Role.OPEN.value, -1, closers[:, 0])  # no constituent is empty
        ending = tf.where(depth > 0, closing, tf.where(may_tag, -1, EOS_ID))
        allowed = (
            (may_tag[:, None] & (role_of == Role.TAG.value))
            | (may_open[:, None] & (role_of == Role.OPEN.value))
            | (ids == ending[:, None])
        )
        masked = following._replace(logits=tf.where(allowed, following.logits, IMPOSSIBLE))
        return masked, (state, Unfinished(words, closers, room - 1))

    boundaries = tf.gather(role_of, inputs) == Role.BOUNDARY.value
    words = tf.math.count_nonzero(boundaries, axis=1, dtype=tf.int32) - 1  # less the end
    closers = tf.zeros([tf.size(limits), MAX_WRITTEN_DEPTH], tf.int32)
    return constrained, (state, Unfinished(words, closers, limits))


def _after(before: Unfinished, ids: tf.Tensor, roles: tf.Tensor) -> Unfinished:
    pushed = tf.concat([ids[:, None] + 1, before.closers[:, :-1]], axis=1)
    popped = tf.pad(before.closers[:, 1:], [[0, 0], [0, 1]])
    closers = tf.where(roles[:, None] == Role.CLOSE.value, popped, before.closers)
    return before._replace(
        words=before.words - tf.cast(roles == Role.TAG.value, tf.int32),
        closers=tf.where(roles[:, None] == Role.OPEN.value, pushed, closers),
    )
