import itertools
import math
import random

import nltk
import numpy as np
import pytest
import tensorflow as tf

from t2t_repro.config import DecodeHParams
from t2t_repro.inference.engines.tensorflow import TensorFlowEngine
from t2t_repro.inference.requests import requests
from t2t_repro.inference.translator import Translator
from t2t_repro.search.beam_search import Next, beam_search
from t2t_repro.tasks.parsing.constraint import only_trees
from t2t_repro.tasks.parsing.linearization import Role, in_vocabulary_order, linearize, rebuild
from t2t_repro.tasks.parsing.model import next_word_states
from t2t_repro.tasks.parsing.task import Parsing
from t2t_repro.text.vocabulary import SentencePieceVocabulary
from tests.random_models import random_model

SYMBOLS = {f"<{kind}:{label}>" for kind in ("open", "close") for label in ("S", "NP")}
SYMBOLS |= {"<tag:,>", '<tag:">'}
WORDS = [
    "the",
    "dogs",
    "(",
    "f(x)",
    "-RRB-",
    "<tag:,>",
    "▁",
    "\u200b",
    "a\u2009b",
    "猫",
    "\x07",
    "\u0301",
]


@pytest.fixture(scope="module")
def vocabulary():
    return SentencePieceVocabulary.learn(["the dogs bark"], 300, in_vocabulary_order(SYMBOLS))


def parser(vocabulary, overrides=""):
    task = Parsing(vocabulary)
    model = random_model(f"num_hidden_layers=1,{overrides}", kind=lambda h, _: task.model(h))
    return model, Translator(TensorFlowEngine.of_models([model], task), task, 32)


@pytest.mark.slow_after_the_first
@pytest.mark.parametrize(
    "search",
    [
        "beam_size=1,extra_length=250",
        "beam_size=5,extra_length=7,alpha=2",
        "beam_size=21,extra_length=0",
    ],
)
def test_random_weights_give_a_valid_tree_over_any_words_with_no_repair(vocabulary, search):
    model, parse = parser(vocabulary)
    hparams, rng = DecodeHParams(return_beams=True).overridden(search), random.Random(0)
    for seed in range(6):
        for weight in model.trainable_weights:
            weight.assign(np.random.default_rng(seed).normal(0, 1, weight.shape))
        sentences = [rng.choices(WORDS, k=length) for length in (1, 1, 2, 3, 7, 40)]
        for words, beams in zip(
            sentences, parse.translate(requests(map(" ".join, sentences), hparams)), strict=True
        ):
            leaves = [word.replace("(", "-LRB-").replace(")", "-RRB-") for word in words]
            for beam in beams:
                assert nltk.Tree.fromstring(beam.text, leaf_pattern="[^() ]+").leaves() == leaves
                assert not beam.is_mended_tree
                assert math.isfinite(beam.score)


def test_the_constraint_allows_exactly_the_trees_that_fit_the_limit():
    names = ["", "", "▁w", "<open:A>", "<close:A>", "<open:B>", "<close:B>", "<tag:T>"]
    kinds = [0, Role.BOUNDARY, Role.BOUNDARY, *[Role.OPEN, Role.CLOSE] * 2, Role.TAG]
    every = (" ".join(s) for n in range(7) for s in itertools.product(names[3:], repeat=n))
    expected = {text for text in every if linearize(rebuild(text, ["x", "y"])) == text}

    def indifferent(last_ids, state, encoded):
        return Next(tf.zeros([tf.size(last_ids), len(names)]), tf.ones([tf.size(last_ids)])), state

    limits = tf.constant([7])  # six symbols, and the end of sentence
    start = only_trees(list(map(int, kinds)), indifferent, (), tf.constant([[2, 2, 1]]), limits)
    found = beam_search(*start, (), limits, beam_size=99, alpha=0.0, n_best=99)
    texts = [" ".join(names[i] for i in ids).strip() for ids in found.ids[0][found.scores[0] > -99]]
    assert sorted(texts) == sorted(expected)
    assert len(expected) > 20


def test_the_decoder_is_fed_the_first_piece_of_the_next_word_and_then_the_end():
    kinds = [Role.OTHER, Role.BOUNDARY, Role.BOUNDARY, Role.OTHER]
    memory = np.arange(1, 7, dtype="float32").reshape(1, 6, 1)
    states = next_word_states(
        np.array([[2, 3, 3, 2, 1, 0]]), memory, np.array([[0, 0, 1, 2, 3]]), kinds
    )
    assert np.ravel(states).tolist() == [1, 1, 4, 5, 0]


def test_with_the_next_word_fed_the_search_scores_as_training_does(vocabulary):
    _, parse = parser(vocabulary, "feed_next_word=true")
    lines = ["the dogs bark", "dogs", "barking dogs bark the dogs"]
    hparams = DecodeHParams(beam_size=3, alpha=0, extra_length=6, return_beams=True)
    for line, beams in zip(lines, parse.translate(requests(lines, hparams)), strict=True):
        scores = [-score.cross_entropy for score in parse.score((line, b.text) for b in beams)]
        assert scores == pytest.approx([beam.score for beam in beams], abs=1e-3)


def test_an_unknown_label_keeps_its_role(vocabulary):
    [ids] = vocabulary.encode([Parsing(vocabulary).target("(NEW (NEW word))")])
    assert vocabulary.decode(ids) == "<open:X> <tag:XX> <close:X>"


def test_a_sentence_past_the_limit_gets_a_flat_tree_and_a_doubt(vocabulary, monkeypatch):
    monkeypatch.setattr(Parsing, "max_line_length", 3)
    asked = requests(["the dogs bark", " "], DecodeHParams())
    [[flat], [blank]] = parser(vocabulary)[1].translate(asked)
    assert (flat.text, blank.text) == ("(TOP (XX the) (XX dogs) (XX bark))", "")
    assert [doubt.kind for doubt in flat.doubts] == ["long"]
