"""The search against slow, obvious searches in Python, over made-up probabilities."""

import numpy as np
import pytest
import tensorflow as tf

from t2t_repro.search.beam_search import beam_search
from tests.search.toy_language import (
    WORDS,
    exhaustive,
    found_by,
    penalty,
    random_language,
    scorer_of,
)


def search(language, limits, beam_size, alpha=0.6, n_best=1, rows_seen=None, **rules):
    def graph():
        states = tf.zeros([len(limits), 0], tf.int32), tf.range(len(limits))
        start = scorer_of(language, rows_seen), *states, tf.constant(limits)
        return beam_search(*start, beam_size, alpha, n_best, **rules)

    return found_by(graph)


def narrow(sentence, limit, beam_size, alpha, most_ends=np.inf):
    """The authors' rules, run to the limit, or until so many of the beam have ended."""
    alive, finished, ends = [([], 0.0)], [], 0
    for length in range(1, limit + 1):
        candidates = [
            ([*ids, next_id], total + random_language(sentence, ids)[next_id])
            for ids, total in alive
            for next_id in ((1, *WORDS) if ids else WORDS)
        ]
        best = sorted(candidates, key=lambda candidate: -candidate[1])[: 2 * beam_size]
        finished += [(ids, total / penalty(length, alpha)) for ids, total in best if ids[-1] == 1]
        alive = [candidate for candidate in best if candidate[0][-1] != 1][:beam_size]
        if (ends := ends + sum(ids[-1] == 1 for ids, _ in best[:beam_size])) >= most_ends:
            break
    cut = [(ids, total / penalty(limit, alpha)) for ids, total in alive]
    return sorted(finished, key=lambda hypothesis: -hypothesis[1]) + cut


@pytest.mark.parametrize("alpha", [0.0, 0.6, 2.0])
@pytest.mark.parametrize("n_best", [1, 3])
def test_a_wide_beam_finds_what_exhaustive_search_finds(alpha, n_best):
    limits = [5, 2, 4, 5, 3, 5]
    expected = [exhaustive(i, limit, alpha)[:n_best] for i, limit in enumerate(limits)]
    assert search(random_language, limits, 162, alpha, n_best) == expected


@pytest.mark.parametrize(("beam_size", "n_best"), [(2, 1), (4, 1), (4, 4)])
def test_stopping_early_changes_no_result(beam_size, n_best):
    limits = [12, 3, 9, 2, 15, 7, 12, 1] * 3
    expected = [narrow(i, limit, beam_size, 1.0)[:n_best] for i, limit in enumerate(limits)]
    assert search(random_language, limits, beam_size, 1.0, n_best) == expected


def test_early_stopping_waits_for_as_many_ends_as_the_beam_is_wide():
    expected = [narrow(i, 15, 3, 2.0, most_ends=3)[:1] for i in range(20)]
    assert expected != [narrow(i, 15, 3, 2.0)[:1] for i in range(20)]
    assert search(random_language, [15] * 20, 3, 2.0, early_stopping=True) == expected


def test_a_beam_of_one_is_greedy():
    for sentence, [(found, _)] in enumerate(search(random_language, [8] * 12, 1, alpha=2.0)):
        ids = []
        while len(ids) < 8 and 1 not in ids:
            scores = random_language(sentence, ids)
            ids.append(max((1, *WORDS) if ids else WORDS, key=scores.__getitem__))
        assert found == ids


@pytest.mark.parametrize("beam_size", [1, 3])
def test_the_output_is_never_empty_or_padding(beam_size):
    def eager_to_stop(sentence, prefix):
        return np.log([0.5, 0.47, 0.02, 0.006, 0.004])

    [[(ids, _)]] = search(eager_to_stop, [6], beam_size)
    assert ids == [2, 1]


@pytest.mark.parametrize("beam_size", [1, 2])
def test_each_sentence_has_its_own_limit_and_then_leaves_the_batch(beam_size):
    def endless(sentence, prefix):
        return np.log([1e-9, 1e-9, 0.5, 0.3, 0.2])

    rows_seen = []
    results = search(endless, [2, 5, 3], beam_size, rows_seen=rows_seen)
    assert [ids for [(ids, _)] in results] == [[2] * 2, [2] * 5, [2] * 3]
    assert rows_seen == [3, 3, 2, 1, 1]


def test_the_search_stops_long_before_the_limit_when_nothing_can_win():
    def certain(sentence, prefix):
        return np.log([1e-4, 0.99, 1e-3, 1e-3, 1e-3] if prefix else [1e-4, 1e-4, 0.99, 1e-3, 1e-3])

    rows_seen = []
    search(certain, [50], 4, rows_seen=rows_seen)
    assert len(rows_seen) == 2
