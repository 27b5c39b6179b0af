import random
import unicodedata

import pytest
import tensorflow_text

from t2t_repro.base.errors import UserError
from t2t_repro.text.vocabulary import SentencePieceVocabulary

CORPUS = ["Der Bär isst süße Äpfel.", "The bear eats sweet apples."] * 5
AWKWARD = ["½ m² ﬁ", "猫 🐈 한국어", "<pad> </s> <unk> <0x41>", "Tiếng Việt", "„Ja“ – «oui»"]


@pytest.fixture(scope="module")
def vocabulary():
    return SentencePieceVocabulary.learn(CORPUS, 300)


@pytest.mark.parametrize("text", CORPUS[:2] + AWKWARD)
def test_any_text_comes_back_unchanged_and_uses_no_reserved_id(vocabulary, text):
    [ids] = vocabulary.encode([text])
    assert vocabulary.decode(ids) == text
    assert min(ids) > 2
    assert vocabulary.encode([unicodedata.normalize("NFD", text)]) == [ids]


def test_random_text_comes_back_unchanged(vocabulary):
    rng = random.Random(0)
    printable = [c for c in map(chr, range(0x21, 0x1FA00)) if c.isprintable() and c != "▁"]
    starters = [c for c in printable if unicodedata.category(c)[0] != "M"]
    for _ in range(500):
        words = ["".join(rng.choices(starters, k=rng.randint(1, 4))) for _ in range(3)]
        text = unicodedata.normalize("NFC", " ".join([*words, rng.choice(CORPUS)]))
        assert vocabulary.decode(vocabulary.encode([text])[0]) == text


def test_white_space_and_invisible_characters_are_normalised(vocabulary):
    messy = "\ufeff Der\tBä\u00adr \u00a0isst\u2028süße\x85Äpfel.\x07\r"
    assert vocabulary.encode([messy, " \u200b\t"]) == [*vocabulary.encode(CORPUS[:1]), []]


def test_no_id_decodes_to_a_line_break_or_tab(vocabulary):
    [word] = vocabulary.encode(["Der"])
    for piece in range(len(vocabulary)):
        text = vocabulary.decode([*word, piece, *word])
        assert len(text.splitlines()) == len(text.split("\t")) == 1


def test_tensorflow_text_reads_the_same_file_the_same_way(vocabulary):
    texts = [*AWKWARD, unicodedata.normalize("NFD", " süße\u00a0Äpfel ")]
    in_graph = tensorflow_text.SentencepieceTokenizer(vocabulary.to_bytes())
    assert in_graph.tokenize(texts).to_list() == vocabulary.encode(texts)


def test_the_same_text_gives_the_same_file(vocabulary):
    assert len(vocabulary) == 300
    assert SentencePieceVocabulary.learn(CORPUS, 300).to_bytes() == vocabulary.to_bytes()


@pytest.mark.parametrize("size", [1, 100])
def test_a_size_below_the_alphabet_names_one_that_fits(size):
    with pytest.raises(UserError, match=r"Use at least 2\d\d"):
        SentencePieceVocabulary.learn(CORPUS, size)


def test_an_alphabet_too_large_for_the_size_keeps_its_commonest_and_spells_the_rest_in_bytes():
    rare = [chr(0x5000 + n) for n in range(2000)]
    texts = [f"The cat 的是{a}了{b}" for a, b in zip(rare[::2], rare[1::2], strict=True)]
    vocabulary = SentencePieceVocabulary.learn(texts, 600)
    assert len(vocabulary) <= 600
    assert {"▁cat", "了"} <= {*vocabulary.pieces()}
    assert rare[-1] not in vocabulary.pieces()
    assert list(map(vocabulary.decode, vocabulary.encode(texts))) == texts
