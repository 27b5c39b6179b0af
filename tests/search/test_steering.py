"""A memory's rewards, against the same arithmetic in plain Python."""

import numpy as np
import tensorflow as tf

from t2t_repro.search.beam_search import Next
from t2t_repro.search.steering import LONGEST, Matches, steered


def test_each_id_gains_its_best_reward_for_each_ngram_and_the_result_is_a_distribution():
    rng = np.random.default_rng(0)
    ids, logits = [0, 3, 4, 5, 6, 7, 1, 0, 5, 4, 1], rng.normal(size=9).astype("float32")
    rewards, firsts = [0, *[0.5] * 6, 0, *[0.8] * 3], [ids.index(own) for own in ids]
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
            gains[own] = max(gains[own], rewards[at] * count)
        expected = logits + gains - np.log(np.exp(logits + gains).sum())
        np.testing.assert_allclose(
            (following.logits - following.normalizer)[0], expected, atol=1e-5
        )
