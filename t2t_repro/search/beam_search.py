"""Section 6.1: the one beam search, as a TensorFlow graph.

Every decision is made for each sentence alone, and a sentence leaves the batch once it is
decided. So its result does not depend on its neighbours, and they do not wait for it.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import tensorflow as tf

from t2t_repro.model.fast.kernels import top_k
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID

IMPOSSIBLE = float("-inf")
Alpha: TypeAlias = tf.Tensor | float
Penalty = Callable[[tf.Tensor], tf.Tensor]  # of a length


class Next(NamedTuple):
    """The log-probabilities of each hypothesis's next id, as `logits - normalizer`.

    They are kept apart so that only the best few need be subtracted from.
    """

    logits: tf.Tensor  # [hypotheses, vocabulary]
    normalizer: tf.Tensor  # [hypotheses]


# (last ids, state of each hypothesis, state of each sentence) -> (what comes next, new state of
# each hypothesis). The states are nests of tensors whose first axis is hypotheses or sentences;
# a sentence's hypotheses are neighbours.
Scorer = Callable[[tf.Tensor, Any, Any], tuple[Next, Any]]
# (scorer, first state of each hypothesis, inputs, limits) -> the first two, wrapped: the scorer
# gives forbidden ids IMPOSSIBLE, and the constraint's state is kept beside the model's.
Constraint = Callable[[Scorer, Any, tf.Tensor, tf.Tensor], tuple[Scorer, Any]]


class Candidates(NamedTuple):
    """Each sentence's longer hypotheses, [sentences, candidates], in order of preference."""

    parents: tf.Tensor  # places in the sentence's beam
    ids: tf.Tensor
    scores: tf.Tensor


class Beams(NamedTuple):
    """Each sentence's hypotheses, best first. An unfilled place scores IMPOSSIBLE."""

    ids: tf.Tensor  # [sentences, beams, length]
    scores: tf.Tensor  # [sentences, beams]


class Search(NamedTuple):
    """The sentences that are still undecided."""

    rows: tf.Tensor  # [sentences]: their places in the batch that was given
    limits: tf.Tensor  # [sentences]
    alive: Beams  # begin with the start id; scored by log-probability
    finished: Beams  # padded to the longest limit; scored with the length penalty
    ended: tf.Tensor  # [sentences]: how many hypotheses have left the beam by ending
    sentence_state: Any


# (the search, what comes next, state of each hypothesis, how many) -> the candidates
Chooser = Callable[[Search, Next, Any, int], Candidates]


def likeliest(search: Search, following: Next, _: Any, wanted: int) -> Candidates:
    sentences, beams, length = tf.unstack(tf.shape(search.alive.ids))
    scores, ids = best_next_ids(following, wanted, may_end=length > 1)
    each = tf.shape(ids)[1]
    scores = tf.reshape(scores + tf.reshape(search.alive.scores, [-1, 1]), [sentences, -1])
    scores, choice = tf.math.top_k(scores, tf.minimum(wanted, beams * each))
    ids = tf.gather(tf.reshape(ids, [sentences, -1]), choice, batch_dims=1)
    return Candidates(choice // each, ids, scores)


def length_penalty(length: tf.Tensor, alpha: Alpha, offset: int = 5) -> tf.Tensor:
    """Wu et al. 2016. The length counts the end of sentence."""
    return ((offset + tf.cast(length, tf.float32)) / (offset + 1.0)) ** alpha


def beam_search(
    scorer: Scorer,
    hypothesis_state: Any,
    sentence_state: Any,
    limits: tf.Tensor,
    beam_size: int,
    alpha: Alpha,
    n_best: tf.Tensor | int = 1,
    length_offset: int = 5,
    early_stopping: bool = False,
    choose: Chooser = likeliest,
) -> Beams:
    """The `n_best` hypotheses of each sentence, of at most `limits` ids, padded with zeros.

    Both states start with one row for each sentence. A hypothesis that reaches its limit without
    an end of sentence is returned only after all that did end. A beam of 1 is greedy search.
    With `early_stopping`, a sentence is also decided once `beam_size` hypotheses have ended.
    """
    count = tf.size(limits)
    penalty = functools.partial(length_penalty, alpha=alpha, offset=length_offset)
    nothing = Beams(
        tf.zeros([count, n_best, tf.maximum(tf.reduce_max(limits), 1)], tf.int32),
        tf.fill([count, n_best], IMPOSSIBLE),
    )
    # A sentence starts as one hypothesis, and widens to the beam's size at the first step.
    start = Beams(tf.fill([count, 1, 1], PAD_ID), tf.zeros([count, 1]))
    search = Search(tf.range(count), limits, start, nothing, tf.zeros_like(limits), sentence_state)

    def step(search: Search, state: Any, results: Beams) -> tuple[Search, Any, Beams]:
        last_ids = tf.reshape(search.alive.ids[:, :, -1], [-1])
        following, state = scorer(last_ids, state, search.sentence_state)
        # Of 2 * beam_size candidates at most half end, which leaves a full beam alive. Greedy
        # search has one candidate, and so stops at the first end of sentence.
        candidates = choose(search, following, state, 2 * beam_size if beam_size > 1 else 1)
        search, parents = _advance(search, candidates, beam_size, penalty)
        decided = _is_decided(search, penalty) | (early_stopping & (search.ended >= beam_size))
        search, parents, results = tf.cond(
            tf.reduce_any(decided),
            lambda: _retire(search, parents, results, decided, penalty),
            lambda: (search, parents, results),
        )
        return search, _gather(state, tf.reshape(parents, [-1])), results

    of_search = _any_size(search)._replace(sentence_state=_any_rows(sentence_state))
    shapes = of_search, _any_rows(hypothesis_state), _any_size(nothing)
    _, _, results = tf.while_loop(
        lambda search, *_: tf.size(search.rows) > 0,
        step,
        (search, hypothesis_state, nothing),
        shape_invariants=shapes,
    )
    return results


def _advance(
    search: Search, candidates: Candidates, beam_size: int, penalty: Penalty
) -> tuple[Search, tf.Tensor]:
    """Adds one id. Also returns the row of each new hypothesis's parent, [sentences, beams]."""
    sentences, beams, length = tf.unstack(tf.shape(search.alive.ids))
    parents, ids, scores = candidates
    prefixes = tf.gather(search.alive.ids, parents, batch_dims=1)
    sequences = tf.concat([prefixes, ids[:, :, None]], axis=2)

    ends = ids == EOS_ID
    ended = Beams(sequences, tf.where(ends, scores / penalty(length), IMPOSSIBLE))
    pool = _join(search.finished, ended)
    finished = _take(pool, tf.math.top_k(pool.scores, tf.shape(search.finished.scores)[1]).indices)

    going_on = Beams(sequences, tf.where(ends, IMPOSSIBLE, scores))
    kept = _first_filled(going_on, tf.minimum(beam_size, tf.shape(scores)[1]))
    parents = tf.gather(parents, kept, batch_dims=1) + tf.range(sentences)[:, None] * beams
    count = tf.math.count_nonzero(ended.scores[:, :beam_size] > IMPOSSIBLE, 1, dtype=tf.int32)
    alive = _take(going_on, kept)
    return search._replace(alive=alive, finished=finished, ended=search.ended + count), parents


def best_next_ids(following: Next, count: int, may_end: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each hypothesis's best ids. Padding is never one, and an output is never empty."""
    logits, ids = top_k(following.logits, count + 2)  # the two may be among them
    forbidden = (ids == PAD_ID) | ((ids == EOS_ID) & ~may_end)
    return tf.where(forbidden, IMPOSSIBLE, logits - following.normalizer[:, None]), ids


def _is_decided(search: Search, penalty: Penalty) -> tf.Tensor:
    """Whether a sentence is at its limit, or no live hypothesis can still enter its n best."""
    best_possible = tf.reduce_max(search.alive.scores, axis=1) / penalty(search.limits)
    at_limit = tf.shape(search.alive.ids)[2] > search.limits
    return at_limit | (search.finished.scores[:, -1] >= best_possible)


def _retire(
    search: Search, parents: tf.Tensor, results: Beams, decided: tf.Tensor, penalty: Penalty
) -> tuple[Search, tf.Tensor, Beams]:
    """Moves the decided sentences from the search to the results."""
    leaving, staying = tf.where(decided)[:, 0], tf.where(~decided)[:, 0]
    alive, finished = _gather((search.alive, search.finished), leaving)
    length = tf.shape(alive.ids)[2] - 1
    pool = _join(finished, alive._replace(scores=alive.scores / penalty(length)))
    best = _take(pool, _first_filled(pool, tf.shape(finished.scores)[1]))
    rows = tf.gather(search.rows, leaving)[:, None]
    results = tf.nest.map_structure(
        lambda all_rows, new: tf.tensor_scatter_nd_update(all_rows, rows, new), results, best
    )
    return _gather(search, staying), tf.gather(parents, staying), results


def _join(finished: Beams, growing: Beams) -> Beams:
    """Both sets of hypotheses, in the form of the finished ones."""
    ids = growing.ids[:, :, 1:]
    ids = tf.pad(ids, [[0, 0], [0, 0], [0, tf.shape(finished.ids)[2] - tf.shape(ids)[2]]])
    return Beams(tf.concat([finished.ids, ids], 1), tf.concat([finished.scores, growing.scores], 1))


def _first_filled(beams: Beams, count: tf.Tensor) -> tf.Tensor:
    """top_k is stable, so this takes the filled places in their order."""
    return tf.math.top_k(tf.cast(beams.scores > IMPOSSIBLE, tf.float32), count).indices


def _take(beams: Beams, indices: tf.Tensor) -> Beams:
    return Beams(*(tf.gather(field, indices, batch_dims=1) for field in beams))


def _gather(nest: Any, rows: tf.Tensor) -> Any:
    return tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), nest)


def _any_size(nest: Any) -> Any:
    return tf.nest.map_structure(lambda t: tf.TensorShape([None] * t.shape.rank), nest)


def _any_rows(nest: Any) -> Any:
    """A state's empty axes grow. The others keep their sizes, and layers are faster for that."""
    return tf.nest.map_structure(
        lambda t: tf.TensorShape([None, *(size or None for size in t.shape[1:])]), nest
    )
