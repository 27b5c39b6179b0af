import tensorflow as tf
from hypothesis import given, settings, strategies as st

from t2t_repro.convert.saved_model.tokenizers import graph_tokenizer
from t2t_repro.text.characters import CharacterVocabulary

PAIRS = [("<x> щит", "ɕː i t"), ("<x> тщи ▁", "t ɕː i"), ("ит", "i t")] * 2
LINES = CharacterVocabulary.learn(PAIRS, ["<x>"])
RUNNING = CharacterVocabulary.learn([(".", "a é\n海")], keeps_lines=True)
ODD = [
    "می\u200cخواهم",
    "ภาษา\u200bไทย",
    "👩\u200d🔬 ▁ co\u00adop",
    "ﬁ ½ <pad> <0x41>",
    "i t",
    "i tt",
]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(st.characters(codec="utf-8")))
def test_running_text_comes_back_exactly(text):
    assert RUNNING.decode(RUNNING.encode([text])[0]) == text


def test_any_script_comes_back_and_symbols_stay_whole():
    assert list(map(LINES.decode, LINES.encode(ODD))) == ODD
    assert list(map(len, LINES.encode(["ɕː i t", "щит", "<x> щит", " ", "ɕː ю"]))) == [
        3,
        3,
        4,
        0,
        5,
    ]
    assert len({*LINES.pieces()}) == len(LINES)


def test_words_are_not_taken_for_symbols():
    pairs = [("the small house stands there", "das kleine Haus steht dort")] * 9
    assert CharacterVocabulary.learn(pairs).spaced == {}


def test_the_graph_has_the_same_ids_and_the_same_text():
    texts = [*ODD, "<x> щит", "<x> t i", "<x>", "", "a é 海"]
    for vocabulary in (LINES, RUNNING):
        ids = (tokenizer := graph_tokenizer(vocabulary)).tokenize(tf.constant(texts))
        assert ids.to_list() == vocabulary.encode(texts)
        spelt = [own.decode().split() for own in tokenizer.detokenize(ids).numpy()]
        assert spelt == [vocabulary.decode(own).split() for own in ids.to_list()]
