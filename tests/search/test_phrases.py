"""The search for phrases against exhaustive search, over made-up probabilities."""

import numpy as np
import pytest
import tensorflow as tf

from t2t_repro.search.beam_search import beam_search
from t2t_repro.search.constraints import Phrases, Rules
from tests.search.toy_language import exhaustive, found_by, random_language, scorer_of

LIMIT = 6
SENTENCES = 6


def search(phrases, beam_size, deadline=LIMIT, banned=0, continuing=()):
    """Each sentence's best hypothesis."""
    padded = np.pad(tf.ragged.constant(phrases).to_tensor(), [(0, 0), (0, 1)])
    each = padded, [deadline] * len(phrases), [banned]
    rules = Rules(*(tf.constant(np.int32([rule] * SENTENCES)) for rule in each))

    def graph():
        banks = Phrases(tf.constant(np.isin(range(5), continuing)))
        states = tf.zeros([SENTENCES, 0], tf.int32), tf.range(SENTENCES)
        start = banks.start(scorer_of(random_language), *states, rules)
        return beam_search(*start, tf.fill([SENTENCES], LIMIT), beam_size, 0.6, choose=banks.choose)

    return [best for [best] in found_by(graph)]


def best_where(condition):
    found = (exhaustive(sentence, LIMIT, 0.6) for sentence in range(SENTENCES))
    return [next(pair for pair in ranked if condition(spelt(pair[0]))) for ranked in found]


def spelt(ids):
    return "".join(map(str, ids))


@pytest.mark.slow_after_the_first
@pytest.mark.parametrize("phrases", [[[4, 2]], [[3], [4, 2]], [[2, 3], [3, 4]]])
def test_a_wide_beam_finds_the_best_sentence_that_has_the_phrases(phrases):
    expected = best_where(lambda ids: all(spelt(phrase) in ids for phrase in phrases))
    assert expected != best_where(bool)
    assert search(phrases, 250) == expected


def test_a_narrow_beam_still_writes_them():
    for ids, _ in search([[4, 2], [3]], 3):
        assert "42" in spelt(ids)
        assert "3" in spelt(ids)


def test_a_phrase_does_not_count_as_the_start_of_a_longer_word():
    expected = best_where(lambda ids: any(f"2{following}" in ids for following in "123"))
    assert expected != best_where(lambda ids: "2" in ids)
    assert search([[2]], 250, continuing=[4]) == expected


def test_a_banned_id_is_left_out_and_a_deadline_is_kept():
    assert search([[4]], 250, banned=3) == best_where(lambda ids: "4" in ids and "3" not in ids)
    assert search([[4]], 250, deadline=0) == best_where(lambda ids: ids.startswith("4"))
