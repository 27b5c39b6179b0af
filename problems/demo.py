"""The built-in demo: synthetic pairs, so that training needs no corpus and no network.

They come from a small grammar of English and German that cannot be translated word by word.
German articles and adjectives agree with their noun in gender, number and case; verbs agree with
their subject and choose their object's case; the finite verb is second in a main clause and last
after "dass"; participles and "nicht" move to the end; English needs "do" to negate or ask.
"""

import functools
import random
from pathlib import Path
from typing import NamedTuple

from t2t_repro import registry
from t2t_repro.data.problem import Split, TranslationProblem
from t2t_repro.text.pairs import Pair

MASCULINE, FEMININE, NEUTER, PLURAL = range(4)
NOMINATIVE, ACCUSATIVE, DATIVE = range(3)

# By case, then by gender or plural.
DEFINITE = [
    ["der", "die", "das", "die"],
    ["den", "die", "das", "die"],
    ["dem", "der", "dem", "den"],
]
INDEFINITE = [["ein", "eine", "ein"], ["einen", "eine", "ein"], ["einem", "einer", "einem"]]
ENDING_AFTER_DEFINITE = [["e", "e", "e", "en"], ["en", "e", "e", "en"], ["en", "en", "en", "en"]]
ENDING_OTHERWISE = [["er", "e", "es", "e"], ["en", "e", "es", "e"], ["en", "en", "en", "en"]]

HELD_OUT = 200
TRAINING = 20_000


class Noun(NamedTuple):
    english: str  # singular plural
    german: str  # singular plural
    gender: int


class Verb(NamedTuple):
    english: str  # singular plural participle
    german: str  # singular plural participle
    objects: tuple[tuple[list[Noun], int], ...]  # what each may be, and its case


class Phrase(NamedTuple):
    english: str
    german: str
    plural: bool = False
    definite: bool = True


BEINGS = [
    Noun("man men", "Mann Männer", MASCULINE),
    Noun("teacher teachers", "Lehrer Lehrer", MASCULINE),
    Noun("king kings", "König Könige", MASCULINE),
    Noun("dog dogs", "Hund Hunde", MASCULINE),
    Noun("bird birds", "Vogel Vögel", MASCULINE),
    Noun("woman women", "Frau Frauen", FEMININE),
    Noun("sister sisters", "Schwester Schwestern", FEMININE),
    Noun("cat cats", "Katze Katzen", FEMININE),
    Noun("mouse mice", "Maus Mäuse", FEMININE),
    Noun("child children", "Kind Kinder", NEUTER),
    Noun("girl girls", "Mädchen Mädchen", NEUTER),
    Noun("horse horses", "Pferd Pferde", NEUTER),
]
THINGS = [
    Noun("ball balls", "Ball Bälle", MASCULINE),
    Noun("apple apples", "Apfel Äpfel", MASCULINE),
    Noun("key keys", "Schlüssel Schlüssel", MASCULINE),
    Noun("flower flowers", "Blume Blumen", FEMININE),
    Noun("bag bags", "Tasche Taschen", FEMININE),
    Noun("lamp lamps", "Lampe Lampen", FEMININE),
    Noun("book books", "Buch Bücher", NEUTER),
    Noun("picture pictures", "Bild Bilder", NEUTER),
]
VERBS = [
    Verb("sleeps sleep slept", "schläft schlafen geschlafen", ()),
    Verb("plays play played", "spielt spielen gespielt", ()),
    Verb("sings sing sung", "singt singen gesungen", ()),
    Verb("sees see seen", "sieht sehen gesehen", ((BEINGS + THINGS, ACCUSATIVE),)),
    Verb("finds find found", "findet finden gefunden", ((BEINGS + THINGS, ACCUSATIVE),)),
    Verb("hears hear heard", "hört hören gehört", ((BEINGS, ACCUSATIVE),)),
    Verb("buys buy bought", "kauft kaufen gekauft", ((THINGS, ACCUSATIVE),)),
    Verb("helps help helped", "hilft helfen geholfen", ((BEINGS, DATIVE),)),
    Verb("thanks thank thanked", "dankt danken gedankt", ((BEINGS, DATIVE),)),
    Verb("gives give given", "gibt geben gegeben", ((BEINGS, DATIVE), (THINGS, ACCUSATIVE))),
    Verb("shows show shown", "zeigt zeigen gezeigt", ((BEINGS, DATIVE), (THINGS, ACCUSATIVE))),
]
REPORTING_VERBS = [
    Verb("says say said", "sagt sagen gesagt", ()),
    Verb("knows know known", "weiß wissen gewusst", ()),
    Verb("believes believe believed", "glaubt glauben geglaubt", ()),
]
ADJECTIVES = [("old", "alt"), ("small", "klein"), ("big", "groß"), ("beautiful", "schön")]
OF_BEINGS = [("young", "jung"), ("happy", "glücklich"), ("hungry", "hungrig")]
OF_THINGS = [("red", "rot"), ("green", "grün"), ("new", "neu")]
PLACES = [
    Phrase("in the garden", "im Garten"),
    Phrase("in the kitchen", "in der Küche"),
    Phrase("in the snow", "im Schnee"),
    Phrase("behind the house", "hinter dem Haus"),
]
ADVERBS = [
    Phrase("today", "heute"),
    Phrase("sometimes", "manchmal"),
    Phrase("perhaps", "vielleicht"),
]
NOTHING = Phrase("", "")


class Clause(NamedTuple):
    """A clause in the parts that the sentence types put in different orders."""

    subject: Phrase
    verb: Phrase  # the finite one
    rest: Phrase


def sentence(rng: random.Random) -> tuple[str, str]:
    kind = rng.choice(["plain", "plain", "adverb", "question", "report"])
    subject, verb, rest = _clause(rng, question=kind == "question")
    english = [subject.english, verb.english, rest.english]
    german = [subject.german, verb.german, rest.german]
    if kind == "adverb":
        adverb = rng.choice(ADVERBS)
        english = [adverb.english, *english]
        german = [adverb.german, verb.german, subject.german, rest.german]
    elif kind == "question":
        english = [verb.english, subject.english, rest.english]
        german = [verb.german, subject.german, rest.german]
    elif kind == "report":
        speaker, says = _noun_phrase(rng, BEINGS, NOMINATIVE), rng.choice(REPORTING_VERBS)
        english = [speaker.english, says.english.split()[speaker.plural], "that", *english]
        opening = f"{speaker.german} {says.german.split()[speaker.plural]}, dass"
        german = [opening, subject.german, rest.german, verb.german]
    mark = "?" if kind == "question" else "."
    return _write(english, mark), _write(german, mark)


def _clause(rng: random.Random, question: bool) -> Clause:
    subject, verb = _noun_phrase(rng, BEINGS, NOMINATIVE), rng.choice(VERBS)
    objects = [_noun_phrase(rng, nouns, case) for nouns, case in verb.objects]
    place = rng.choice(PLACES) if rng.random() < 0.3 else NOTHING
    perfect = rng.random() < 0.3
    # An indefinite object would need "kein" instead of "nicht".
    negated = rng.random() < 0.3 and not question and all(o.definite for o in objects)

    english_forms, german_forms = verb.english.split(), verb.german.split()
    number = subject.plural
    if perfect:
        finite = Phrase(("has", "have")[number], ("hat", "haben")[number])
        main = Phrase(english_forms[2], german_forms[2])
    elif negated or question:
        finite = Phrase(("does", "do")[number], german_forms[number])
        main = Phrase(english_forms[1], "")
    else:
        finite, main = Phrase(english_forms[number], german_forms[number]), NOTHING
    negation = Phrase("not", "nicht") if negated else NOTHING
    english = " ".join(part.english for part in (negation, main, *objects, place))
    german = " ".join(part.german for part in (*objects, negation, place, main))
    return Clause(subject, finite, Phrase(english, german))


def _noun_phrase(rng: random.Random, nouns: list[Noun], case: int) -> Phrase:
    noun = rng.choice(nouns)
    plural, definite = rng.random() < 0.35, rng.random() < 0.6
    form = PLURAL if plural else noun.gender
    english, german = noun.english.split()[plural], noun.german.split()[plural]
    if plural and case == DATIVE and not german.endswith("n"):
        german += "n"
    if rng.random() < 0.5:
        adjective, stem = rng.choice(ADJECTIVES + (OF_BEINGS if noun in BEINGS else OF_THINGS))
        ending = (ENDING_AFTER_DEFINITE if definite else ENDING_OTHERWISE)[case][form]
        english, german = f"{adjective} {english}", f"{stem}{ending} {german}"
    if definite:
        english, german = f"the {english}", f"{DEFINITE[case][form]} {german}"
    elif not plural:
        article = "an" if english[0] in "aeiou" else "a"
        english, german = f"{article} {english}", f"{INDEFINITE[case][form]} {german}"
    return Phrase(english, german, plural, definite)


def _write(parts: list[str], mark: str) -> str:
    text = " ".join(" ".join(parts).split())
    return text[0].upper() + text[1:] + mark


@registry.register_problem
class DemoEnde(TranslationProblem):
    """Synthetic English-German from a small grammar; needs no download."""

    languages = ("en", "de")
    vocab_size = 800
    synthetic = True

    def generate_samples(self, data_dir: Path, tmp_dir: Path, split: Split) -> list[Pair]:
        pairs = _distinct_pairs()
        dev, test, train = pairs[:HELD_OUT], pairs[HELD_OUT : 2 * HELD_OUT], pairs[2 * HELD_OUT :]
        return {"train": train, "dev": dev, "test": test}[split]


@functools.cache
def _distinct_pairs() -> list[Pair]:
    """No English sentence occurs twice, so the held-out ones are unseen in training."""
    rng = random.Random(2017)
    pairs: dict[str, str] = {}
    while len(pairs) < TRAINING + 2 * HELD_OUT:
        pairs.setdefault(*sentence(rng))
    shuffled = list(pairs.items())
    rng.shuffle(shuffled)  # the common short sentences were all drawn early
    return shuffled
