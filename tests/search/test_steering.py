"""A memory's rewards, against the same arithmetic in plain Python."""

import numpy as np
import tensorflow as tf

from t2t_repro.config import REWARDED_NGRAM as LONGEST
from t2t_repro.inference.engines.engine import Steering
from t2t_repro.inference.matches import Asked, Match, steerings
from t2t_repro.search.beam_search import Next
from t2t_repro.search.steering import Matches, steered
from tests.documents.toy_models import Characters


def test_each_id_gains_by_its_longest_ngram_and_becomes_at_most_certain():
    rng = np.random.default_rng(0)
    ids, logits = [0, 3, 4, 5, 6, 7, 1, 0, 5, 4, 1], rng.normal(size=9).astype("float32")
    rewards, firsts = [0, *[0.5] * 6, 0, *[2.8] * 3], [ids.index(own) for own in ids]
    model = Next(tf.constant([logits]), tf.reduce_logsumexp([logits], axis=1))
    matches = Matches(*(tf.constant([own]) for own in (ids, rewards, firsts)))
    scorer, state, shared = steered(matches, lambda *_: (model, ()), (), ())
    written = []
    for last in (0, 3, 4, 5, 6, 8, 5):
        written.append(last)
        following, state = scorer(tf.constant([last]), state, shared)
        gains = np.zeros(9)
        for at, own in enumerate(ids):
            sizes = range(min(LONGEST, at + 1, len(written) + 1))
            count = sum(ids[at - size : at] == written[len(written) - size :] for size in sizes)
            share = 1 if count == len(written) + 1 else count / LONGEST  # from the very start
            gains[own] = max(gains[own], rewards[at] * share)
        in_numpy = [Steering([], ids, rewards).gains([*written[1:], own])[-1] for own in range(9)]
        np.testing.assert_allclose(in_numpy, gains)
        expected = np.minimum(logits - np.log(np.exp(logits).sum()) + gains, 0)
        np.testing.assert_allclose(
            (following.logits - following.normalizer)[0], expected, atol=1e-5
        )


def test_a_subword_earns_what_the_model_lacks_after_the_matchs_own_source():
    def log_probs(sources, targets):
        assert (sources, targets) == ([[ord("a"), 1]], [[*b"x y z", 1]])
        return [[-0.5, 0, -3, 0, -99, -1]]

    vocabulary = Characters()
    asked = Asked([7, 1], vocabulary.prompt("")[0], [Match("a", "x y z", ((2, 3),))])
    [found] = steerings([asked], vocabulary, log_probs)
    assert found == ([7, 1], [0, *b"x y z", 1], [0, 1.5, 0, 0, 1, 13, 2])
