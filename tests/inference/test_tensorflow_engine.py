import itertools

import numpy as np
import pytest

from t2t_repro.config import DecodeHParams
from t2t_repro.inference.engines.tensorflow import TensorFlowEngine
from t2t_repro.inference.engines.tracing import TracedGraphs
from tests.model.paper_in_numpy import PaperTransformer, softmax
from tests.random_models import engine_of, random_model, random_sentences


def log_probability(model, source, target):
    """With no cache, and by the NumPy model."""
    logits = PaperTransformer(model).logits(source, target)
    return np.log(softmax(logits))[range(len(target)), target].sum()


@pytest.mark.slow_after_the_first
@pytest.mark.parametrize(
    "overrides",
    [
        "",
        "norm_position=pre,pos=learned,attention_key_channels=8,attention_value_channels=28",
        "attention_radius=2",
    ],
)
def test_cached_search_scores_its_beams_as_the_uncached_model_does(overrides):
    model = random_model(overrides, vocab_size=7)
    sources = random_sentences([6, 2, 4], vocab_size=7)
    hparams = DecodeHParams(beam_size=3, extra_length=4, return_beams=True)
    for source, beams in zip(sources, engine_of(model).search(sources, hparams), strict=True):
        assert len({tuple(beam.ids) for beam in beams}) == 3
        for ids, score in beams:
            target = [*ids, 1][: len(source) + 4]  # one that reached the limit has no end
            penalty = ((5 + len(target)) / 6) ** 0.6
            assert score == pytest.approx(
                log_probability(model, source, target) / penalty, abs=1e-4
            )


def test_cached_greedy_search_is_the_uncached_argmax():
    model = random_model()
    sources = random_sentences([6, 2, 4])
    found = engine_of(model).search(sources, DecodeHParams(beam_size=1, extra_length=5))
    for source, [hypothesis] in zip(sources, found, strict=True):
        ids = []
        while len(ids) < len(source) + 5 and 1 not in ids:
            first = 1 if ids else 2
            ids.append(
                first + PaperTransformer(model).logits(source, [*ids, 0])[-1, first:].argmax()
            )
        assert hypothesis.ids == [i for i in ids if i != 1]


def test_a_wide_beam_finds_the_models_best_sentence():
    model, source = random_model(vocab_size=5), [3, 4, 1]
    hparams = DecodeHParams(beam_size=54, extra_length=1)
    [[found]] = engine_of(model).search([source], hparams)
    everything = [list(w) for n in (1, 2, 3) for w in itertools.product([2, 3, 4], repeat=n)]

    def score(ids):
        return log_probability(model, source, [*ids, 1]) / ((6 + len(ids)) / 6) ** 0.6

    assert found.ids == max(everything, key=score)


@pytest.mark.parametrize("beam_size", [1, 4])
def test_a_sentence_gives_the_same_alone_and_in_any_batch(beam_size):
    engine = engine_of(random_model())
    hparams = DecodeHParams(beam_size=beam_size, extra_length=6, return_beams=True)
    sources = random_sentences([2, 14, 5, 9, 3])
    alone = [engine.search([source], hparams)[0] for source in sources]
    for rows in ([0, 1, 2, 3, 4], [4, 1], [3, 0, 0, 2]):
        for row, beams in zip(
            rows, engine.search([sources[r] for r in rows], hparams), strict=True
        ):
            assert beams == [(ids, pytest.approx(score, abs=1e-4)) for ids, score in alone[row]]


def test_log_probabilities_are_the_numpy_models():
    model = random_model()
    sources, targets = random_sentences([6, 2]), random_sentences([3, 8], seed=1)
    expected = [log_probability(model, *pair) for pair in zip(sources, targets, strict=True)]
    found = engine_of(model).log_probs(sources, targets)
    assert list(map(len, found)) == [3, 8]
    assert list(map(sum, found)) == pytest.approx(expected, 1e-5)


def test_one_graph_serves_every_alpha_length_limit_and_number_of_results():
    model = random_model(vocab_size=7)
    engine, [source] = (
        TensorFlowEngine(TracedGraphs([model], None)),
        random_sentences([4], vocab_size=7),
    )
    for alpha, extra in [(0, 1), (0.7, 3), (2, 6)]:
        search = DecodeHParams(alpha=alpha, extra_length=extra, batch_tokens=100 + extra)
        search.return_beams = bool(alpha)
        [[(ids, score), *_]] = engine.search([source], search)
        target = [*ids, 1][: 4 + extra]
        penalty = ((5 + len(target)) / 6) ** alpha
        assert score == pytest.approx(log_probability(model, source, target) / penalty, abs=1e-4)
    assert len(engine._runner._traced) == 1
