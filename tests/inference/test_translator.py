"""Text handling, around an engine that copies its input."""

import itertools
import time

import pytest

from t2t_repro.config import DecodeHParams
from t2t_repro.inference.engines.engine import Hypothesis
from t2t_repro.inference.requests import WINDOW_LINES, Request, requests
from t2t_repro.inference.translator import Translator
from t2t_repro.tasks.translation import Task
from t2t_repro.text.vocabulary import Shared


class Letters(Shared):
    def encode(self, texts):
        return [[ord(letter) for letter in " ".join(text.split())] for text in texts]

    def decode(self, ids):
        return "".join(map(chr, ids))


class Copier:
    parallel_batches, can_constrain = 1, False

    def __init__(self):
        self.batches = []

    def search(self, sources, hparams, shortlist=None):
        self.batches.append([len(source) for source in sources])
        return [[Hypothesis(list(source[:-1]), -1.0)] for source in sources]

    def log_probs(self, sources, targets):
        pairs = zip(sources, targets, strict=True)
        return [[-len(source), *[0.0] * (len(target) - 1)] for source, target in pairs]


@pytest.fixture
def engine():
    return Copier()


@pytest.fixture
def translator(engine):
    return Translator(engine, Task(Letters()), max_length=20)


def best(translator, lines, **settings):
    return (
        beams[0].text for beams in translator.translate(requests(lines, DecodeHParams(**settings)))
    )


def test_lines_are_batched_by_length_and_come_back_in_order(translator, engine):
    lines = ["a" * n for n in (3, 19, 1, 9, 4, 9, 2)]
    assert list(best(translator, lines, beam_size=2, extra_length=0, batch_tokens=40)) == lines
    assert engine.batches == [[20], [10, 10], [5, 4, 3, 2]]


@pytest.mark.parametrize(("tokens", "sizes"), [(40, [1, 2, 2, 2]), (4000, [3, 4])])
def test_parallel_batches_share_the_memory_and_the_work(engine, tokens, sizes):
    engine.parallel_batches, lines = 2, [letter * 9 for letter in "abcdefg"]
    translator = Translator(engine, Task(Letters()), max_length=20)
    assert list(best(translator, lines, beam_size=1, extra_length=0, batch_tokens=tokens)) == lines
    assert sorted(map(len, engine.batches)) == sizes


def test_a_failed_batch_ends_the_search_without_the_batches_that_wait(engine):
    def fail(sources, hparams, shortlist):
        calls.append(sources)
        time.sleep(0.01)
        raise MemoryError

    engine.search, engine.parallel_batches, calls = fail, 2, []
    translator = Translator(engine, Task(Letters()), max_length=20)
    with pytest.raises(MemoryError):
        list(best(translator, ["a"] * 1000, batch_tokens=1))
    assert len(calls) < 1000


def test_each_request_gets_its_own_search_and_is_named_by_its_own_line(translator, engine):
    alone, together = DecodeHParams(batch_tokens=1), DecodeHParams()
    asked = [("a", alone, 1), ("b", alone, 2), ("c", together, 3), ("d " * 11, together, 40)]
    results = list(translator.translate(itertools.starmap(Request, asked)))
    assert [beams[0].text[0] for beams in results] == list("abcd")
    assert list(map(len, engine.batches)) == [1, 1, 2]
    assert [doubt.line for [result] in results for doubt in result.doubts] == [40]


def test_blank_lines_stay_blank_without_the_model(translator, engine):
    assert list(best(translator, ["", "a", " \t ", ""])) == ["", "a", "", ""]
    assert engine.batches == [[2]]


def test_endless_input_is_read_a_window_at_a_time(translator):
    numbers = itertools.count()
    assert next(best(translator, map(str, numbers))) == "0"
    assert next(numbers) == WINDOW_LINES


def test_a_long_line_is_cut_at_sentence_ends_with_a_doubt(translator, engine):
    long = "It rains. Does it snow? No, it hails."
    assert list(best(translator, ["a", long, "b"])) == ["a", long, "b"]
    assert engine.batches == [[14, 14, 10, 2, 2]]
    [[result]] = translator.translate([Request(long, DecodeHParams())])
    assert "the line has 38 tokens" in result.doubts[0].message


@pytest.mark.parametrize("line", ["word " * 5000, "x" * 50_000], ids=["words", "letters"])
@pytest.mark.parametrize("repair", [False, True])
def test_a_huge_line_loses_nothing_and_never_exceeds_max_length(translator, engine, line, repair):
    [result] = best(translator, [line], repair=repair)
    assert result.replace(" ", "") == line.replace(" ", "")
    assert max(map(max, engine.batches)) <= 20


def test_scores_keep_their_order_and_a_huge_pair_gets_none(translator):
    pairs = [("a", "bb"), ("x" * 5000, "y"), ("ccc", "")]
    scores = [own and (own.cross_entropy, own.tokens) for own in translator.score(pairs)]
    assert scores == [(2.0, 3), None, (4.0, 1)]
