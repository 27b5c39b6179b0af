"""The search over columns, against the usual one on a model that cannot write the other ids."""

import numpy as np
import pytest
import tensorflow as tf

from t2t_repro.config import DecodeHParams
from t2t_repro.inference.engines.engine import Steering
from t2t_repro.inference.engines.shortlist import Shortlist
from t2t_repro.model.fast.kernels import top_k
from t2t_repro.model.transformer import Transformer
from t2t_repro.text.vocabulary import Prompt
from tests.random_models import engine_of, random_model

SIZE = 40
SHORTLIST = Shortlist([0, 1, 2, 5, 9, 17, 30], np.arange(SIZE, dtype=np.int32))


class Plain(Transformer):
    """It shares no trace with other tests."""


class Masked(Transformer):
    allowed = ()

    def step(self, ids, state):
        logits, state = super().step(ids, state)
        return tf.where(np.isin(range(SIZE), self.allowed), logits, -np.inf), state


def asked(forced=()):
    """With a subword twice, one that is listed anyway, the last id, and a term's."""
    sources = list(map(Prompt(forced=forced).source, [[7, 7, 5, 39], [12], [20, 21, 22, 23, 24]]))
    sources[1].needed = [33, 34]
    return sources


def same(found, expected):
    assert [own.ids for own in found] == [own.ids for own in expected]
    assert [own.score for own in found] == pytest.approx([own.score for own in expected], abs=1e-4)


@pytest.mark.parametrize(
    ("overrides", "settings", "forced"),
    [
        ("num_hidden_layers=1", "allow_unk=false", ()),
        (
            "num_hidden_layers=1,softmax_bias=true,shared_embedding_and_softmax_weights=false",
            "no_repeat_ngram_size=1,min_length=3,early_stopping=true",
            (17,),
        ),
    ],
)
def test_each_sentence_has_the_list_and_its_own_ids_and_none_of_its_neighbours(
    overrides, settings, forced, monkeypatch
):
    monkeypatch.setattr(tf, "function", Eager)
    search = DecodeHParams(return_beams=True, beam_size=3, extra_length=2).overridden(settings)
    sources, masked = asked(forced), random_model(overrides, SIZE, Masked)
    plain = random_model(overrides, SIZE, Plain)
    found = engine_of(plain).search(sources, search, SHORTLIST)
    assert found != engine_of(plain).search(sources, search)
    for source, beams in zip(sources, found, strict=True):
        masked.allowed = [*SHORTLIST.ids, *source, *source.needed]
        same(beams, *engine_of(masked).search([source], search))
    written = {number for beams in found for own in beams for number in own.ids}
    assert written - {*SHORTLIST.ids}


class Eager:
    """In place of tf.function, since a trace would fix the mask."""

    def __init__(self, function, **_):
        self.get_concrete_function = lambda *_: function


def test_a_match_can_be_followed_outside_the_list(monkeypatch):
    monkeypatch.setattr(tf, "function", Eager)
    search, ids = DecodeHParams(extra_length=2), [0, 35, 9, 36, 1]
    wanted = [Steering(source, ids, [0, 1.5, 1.5, 1.5, 1.5]) for source in asked()]
    plain, masked = (random_model("num_hidden_layers=1", SIZE, kind) for kind in (Plain, Masked))
    found = engine_of(plain).search_with_matches(wanted, search, SHORTLIST)
    assert all(35 in best.ids for [best] in found)
    for own, beams in zip(wanted, found, strict=True):
        masked.allowed = [*SHORTLIST.ids, *own.source, *own.source.needed, *ids]
        same(beams, *engine_of(masked).search_with_matches([own], search))


@pytest.mark.parametrize("width", [3, 10, 64, 1000, 1001])
def test_the_best_few_of_a_row_whose_width_is_not_known(width):
    scores = np.random.default_rng(width).normal(size=(5, width)).astype(np.float32)
    best = tf.function(lambda x: top_k(x, 6), [tf.TensorSpec([None, None])], autograph=False)
    values, places = best(scores)
    assert (places[:, :width] == np.argsort(-scores)[:, :6]).numpy().all()
    assert (values[:, width:] == -np.inf).numpy().all()
