"""A vocabulary with no bytes to fall back on, and a model that knows only a few words."""

import io
import re
import string

import numpy as np
import pytest
import sentencepiece

from t2t_repro.config import DecodeHParams
from t2t_repro.inference.engines.engine import Hypothesis
from t2t_repro.inference.requests import Request
from t2t_repro.inference.translator import Translator
from t2t_repro.tasks.translation import Task
from t2t_repro.text.mapped import MappedSide, MappedVocabulary

KNOWN = f"{string.ascii_letters}{string.digits}.,!'äöéèêàîâжена"
WORDS = {
    "öl",
    "österreich",
    "ärzte",
    "äpfel",
    "pfel",
    "coeur",
    "oeufs",
    "Oeufs",
    "Noel",
    "mais",
    "à",
    "Strasse",
}
WORDS |= {"manana", "Lodz", "bialy", "zlq", "hi", "înainte", "жена"}


@pytest.fixture(scope="module")
def vocabulary():
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([" ".join(KNOWN)]),
        model_writer=(model := io.BytesIO()),
        model_type="char",
        character_coverage=1.0,
        **{"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "minloglevel": 2},
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    side = MappedSide(model.getvalue(), processor.id_to_piece([*range(len(processor))]))
    return MappedVocabulary.of(side, side).changed(prefix=[])


class Meaning:
    """It means to write one text. What it cannot spell comes out as the unknown subword."""

    parallel_batches, can_constrain = 1, False

    def __init__(self, side, text):
        self.side, self.text = side, text

    def search(self, sources, hparams, shortlist=None):
        return [[Hypothesis(self.side.encode([self.text])[0], -1.0)] for _ in sources]

    def log_probs(self, sources, targets):
        words = (re.findall(r"\w+", self.side.decode(ids)) for ids in targets)
        return [[float(len(WORDS.intersection(own)))] for own in words]

    def attention(self, sources, targets):
        return [np.eye(len(t), len(s))[None] for s, t in zip(sources, targets, strict=True)]


@pytest.fixture
def translate(vocabulary):
    def translate(source, meant, language="de", repair=True):
        translator = Translator(Meaning(vocabulary.target, meant), Task(vocabulary), 256)
        request = Request(source, DecodeHParams(repair=repair), languages=("en", language))
        [[result]] = translator.translate([request])
        return result.text, " ".join(d.message for d in result.doubts if d.kind == "character")

    return translate


@pytest.mark.parametrize(
    ("language", "meant"),
    [
        ("de", "In Österreich."),
        ("de", "Äpfel, Ärzte, Änderungen und Öffentlichkeit."),
        ("fr", "Son cœur, à Noël."),
        ("fr", "Œufs. Six œufs et du maïs."),
        ("de", "Öl"),
        ("fr", "À demain"),
        ("es", "Hasta mañana."),
        ("pl", "Ten biały kot."),
        ("ro", "Înainte de toate."),
        ("ru", "Жена"),
    ],
)
def test_a_word_of_the_targets_language_gets_its_letters_back(translate, language, meant):
    assert translate("Some text", meant, language) == (meant, "")


@pytest.mark.parametrize(
    ("language", "meant"),
    [("de", "Straße"), ("de", "Änderungsgurke"), ("xx", "Öl")],
)
def test_a_letter_of_an_unlisted_or_tiny_word_is_called_a_guess(translate, language, meant):
    text, doubts = translate("Some text", meant, language)
    assert (text, "is a guess" in doubts) == (meant, True)


def test_where_two_letters_have_one_spelling_that_is_written(translate):
    assert translate("Badly", "Bardzo źlq.", "pl")[0] == "Bardzo zlq."


@pytest.mark.parametrize(
    ("source", "meant", "expected"),
    [
        ("Dvořák met Peña.", "Peña traf Dvořák.", None),
        ("Of Šimon's book.", "Von Šimons Buch.", None),
        ("In 北京!", "In 北京!", None),
        ("Is a < b", "Ist a < b", None),
        ("It is ~5", "Es ist ~5", None),
        ("The piñata.", "Die Piñata.", None),
        ("We need 2³ or 10⁶ m2 of Acme™", "Acme™ braucht 2³ oder 10⁶ m2", None),
        ("A 👩\u200d⚕ here", "A 👩\u200d⚕ hier", None),
        ("Ås is in Austria.", "Ås ist in Österreich.", None),
        ("Zoë and Zoë.", "Zoë und Zoë.", None),
        ("The hotel is Días.", "Das Hotel ist Días.", None),
        ("It is naïve.", "Es ist naiv.", None),
    ],
)
def test_a_word_of_the_source_is_copied_with_no_doubt(translate, source, meant, expected):
    assert translate(source, meant) == (expected or meant, "")


@pytest.mark.parametrize(
    ("source", "meant", "language", "expected"),
    [
        ("He met Muñoz.", "Er traf Muoz.", "de", "Er traf Muñoz."),
        ("Ål has oil.", "Ål hat Öl.", "de", None),
        ("It is 5 ¥ or 6 ₹ now", "Es sind 6 ₹ oder 5 ¥ nun", "de", None),
        ("See you tomorrow 😀", "À demain", "fr", "À demain 😀"),
        ("He said 'hi'.", "Er sagte ‚hi.", "de", "Er sagte hi."),
    ],
)
def test_a_copy_takes_no_other_words_place_and_is_doubted_if_unsure(
    translate, source, meant, language, expected
):
    text, doubts = translate(source, meant, language)
    assert (text, bool(doubts)) == (expected or meant, True)


@pytest.mark.parametrize(
    ("source", "meant", "expected"),
    [("Thanks! 😀", "Danke!", "Danke! 😀"), ("In 北京 now", "In nun", "In 北京 nun")],
)
def test_what_the_model_cannot_read_and_drops_is_pasted_in(translate, source, meant, expected):
    text, doubts = translate(source, meant)
    assert (text, "pasted in" in doubts) == (expected, True)


def test_a_gap_that_nothing_fits_is_named_and_without_repairs_all_are_left_out(translate):
    assert translate("A b", "Ein ☃ hier") == (
        "Ein hier",
        "a character that the model cannot write is left out",
    )
    assert translate("Oil", "Öl in Österreich", repair=False) == ("l in sterreich", "")
