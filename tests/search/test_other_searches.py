"""Sampling, the ban on repeats, and ensembles, each against what it is defined to be."""

import functools
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf

from t2t_repro.config import DecodeHParams
from t2t_repro.search.beam_search import beam_search
from t2t_repro.search.constraints import without_repeats
from t2t_repro.text.vocabulary import pad
from tests.random_models import engine_of, random_model, random_sentences
from tests.search.toy_language import exhaustive, found_by, random_language, scorer_of

DRAWS = 4000
SOURCE = [3, 1]


def probabilities(model, source, target):
    """[target, vocabulary], with no cache and no search."""
    return tf.nn.softmax(model((pad([source]), pad([target])))[0]).numpy().astype(float)


@pytest.mark.slow_after_the_first
@pytest.mark.parametrize(("temperature", "top_k"), [(1.0, -1), (0.4, -1), (2.0, 2)])
def test_samples_follow_the_models_own_distribution(temperature, top_k):
    model = random_model(vocab_size=6)

    @functools.cache
    def following(prefix):
        weights = probabilities(model, SOURCE, [*prefix, 1])[-1] ** (1 / temperature)
        weights[: 1 if prefix else 2] = 0
        weights[np.argsort(-weights)[top_k if top_k > 0 else 6 :]] = 0
        return weights / weights.sum()

    expected = {
        (first, second)[: 1 + (second != 1)]: DRAWS
        * following(())[first]
        * following((first,))[second]
        for first in range(2, 6)
        for second in range(1, 6)
    }
    search = DecodeHParams(
        extra_length=0,
        sampling_method="random",
        sampling_temp=temperature,
        sampling_keep_top_k=top_k,
    )
    found = engine_of(model).sample([SOURCE] * DRAWS, [(n,) for n in range(DRAWS)], search)
    counts = Counter(tuple(ids) for [(ids, _)] in found)
    assert all(expected[ids] for ids in counts)
    for ids, mean in expected.items():
        assert abs(counts[ids] - mean) <= 4 * np.sqrt(mean) + 1

    [(ids, score)] = found[0]
    target = [*ids, 1][:2]
    total = np.log(probabilities(model, SOURCE, target)[[0, 1], target]).sum()
    assert score == pytest.approx(total / (7 / 6) ** search.alpha, abs=1e-4)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_no_repeats_finds_what_exhaustive_search_finds(size):
    def has_none(ids):
        ngrams = [tuple(ids[at : at + size]) for at in range(len(ids) - size + 1)]
        return len(set(ngrams)) == len(ngrams)

    def graph():
        start = without_repeats(size, scorer_of(random_language), tf.zeros([4, 0], tf.int32), 4)
        return beam_search(*start, tf.range(4), tf.fill([4], 6), 250, 5.0, n_best=12)

    ranked = [exhaustive(sentence, 6, 5.0) for sentence in range(4)]
    expected = [[pair for pair in own if has_none(pair[0])][:12] for own in ranked]
    assert expected != [own[:12] for own in ranked]
    assert found_by(graph) == expected


def test_an_ensemble_of_unlike_models_has_the_mean_of_their_probabilities():
    members = random_model(), random_model("num_hidden_layers=1,hidden_size=8,pos=rotary")
    engine, sources = engine_of(*members), random_sentences([5, 2])
    search = DecodeHParams(beam_size=3, alpha=0, extra_length=2, return_beams=True)
    for source, beams in zip(sources, engine.search(sources, search), strict=True):
        for ids, score in beams:
            target = [*ids, 1][: len(source) + 2]
            mean = np.mean([probabilities(member, source, target) for member in members], axis=0)
            expected = np.log(mean[range(len(target)), target])
            assert score == pytest.approx(expected.sum(), abs=1e-4)
            assert engine.log_probs([source], [target])[0] == pytest.approx(expected, abs=1e-4)
