"""Letters that a published vocabulary lacks. T5's has no Ö, œ or ñ, and writes "unknown" for them.

A word that the source had is copied from there. In any other word, the model chooses among the
letters of the language, by how likely it finds the word when the letter is spelled out.
"""

import functools
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import regex

from t2t_repro.inference.phrases import Phrase
from t2t_repro.text.languages import letters_of
from t2t_repro.text.vocabulary import alphabet_of
from t2t_repro.text.vocabulary_kinds import MappedSide

GAP = "\ufffc"  # stands for the unknown subword in a text
LONE_GAP = regex.compile(rf"(?<![\p{{L}}{GAP}]){GAP}+(?![\p{{L}}{GAP}])")
MAX_GUESSES = 8  # in a sentence

Likelihoods = Callable[[list[str]], list[float]]  # of some translations of the sentence


class Word(NamedTuple):
    """Of the source, with a character that the model cannot read or write."""

    text: str
    start: int
    copied: str  # as the model would copy it, with gaps


class Speller:
    def __init__(self, source: MappedSide, target: MappedSide) -> None:
        self._sides = source, target
        self._writable, readable = ({*alphabet_of(side), " "} for side in (target, source))
        self._known = self._writable & readable
        self._choices = functools.cache(self._find_choices)

    def phrases(self, source: str) -> tuple[Phrase, ...]:
        """The words of which the model can read nothing. It cannot have translated those."""
        return tuple(
            Phrase(word.text, word.start, word.start + len(word.text), "character")
            for word in self._words(source)
            if not word.copied.strip(GAP)
        )

    def with_gaps(self, ids: list[int]) -> str:
        return self._sides[1].decode(ids, GAP)

    def filled(
        self, text: str, source: str, language: str, likelihoods: Likelihoods
    ) -> tuple[str, list[str]]:
        """The text with as many gaps filled as can be, and the letters that are guesses."""
        text, guesses = _copied(text, self._words(source)), list[str]()
        for at in reversed([at for at, c in enumerate(text) if c == GAP][:MAX_GUESSES]):
            before, after, choices = text[:at], text[at + 1 :], dict[str, str]()
            for letter, spelling in self._choices(language):
                if _fits(letter, before, after):  # of two with one spelling, that alone is sure
                    choices[spelling] = spelling if spelling in choices else letter
            if choices:
                texts = [f"{before}{spelling}{after}".replace(GAP, "") for spelling in choices]
                _, letter = max(zip(likelihoods(texts), choices.values(), strict=True))
                text = f"{before}{letter}{after}"
                guesses.insert(0, letter)
        return text, guesses

    def _words(self, source: str) -> list[Word]:
        if not (unknown := set(source) - self._known):
            return []
        lacking = {c for c in unknown if GAP in self._as_copied(c)}
        pattern = rf"[\p{{L}}\p{{M}}{regex.escape(''.join(sorted(lacking)))}]+"
        words = (m for m in regex.finditer(pattern, source) if lacking.intersection(m[0]))
        return [Word(m[0], m.start(), self._as_copied(m[0])) for m in words]

    def _as_copied(self, text: str) -> str:
        for side in self._sides:
            text = side.decode(side.encode([text])[0], GAP)
        return text

    def _find_choices(self, language: str) -> list[tuple[str, str]]:
        """Each letter that the model cannot write, with a spelling that it can."""
        from anyascii import anyascii

        choices = []
        for small in letters_of(language) or sorted(filter(str.islower, self._writable)):
            for letter in dict.fromkeys([small, small.upper()]):
                spellings = (
                    letter.lower(),
                    unicodedata.normalize("NFD", letter)[0],
                    anyascii(letter),
                )
                spelling = next(filter(self._writable.issuperset, spellings), "")
                if spelling and len(letter) == 1 and letter not in self._writable:
                    choices.append((letter, spelling))
        return choices


def _copied(text: str, words: list[Word]) -> str:
    """With those words as the source had them, wherever the model has copied them."""
    for word in sorted(words, key=lambda word: -len(word.copied)):
        bare = word.copied.replace(GAP, "")
        if not bare:
            text = LONE_GAP.sub(lambda _, word=word: word.text, text, count=1)
            continue
        forms = [rf"(?<![\p{{L}}{GAP}]){regex.escape(word.copied)}"]
        if len(bare) >= (2 if word.text[0].isupper() else 4):  # it may leave out the gaps
            forms.append(rf"(?<![\p{{L}}{GAP}]){regex.escape(bare)}(?![\p{{L}}{GAP}])")
        for form in forms if word.text not in text else ():
            text, count = regex.subn(form, lambda _, word=word: word.text, text)
            if count:
                break
    return text


def _fits(letter: str, before: str, after: str) -> bool:
    """Whether it has the script of its neighbours, and a case that can stand between them."""
    neighbours = [c for c in before[-1:] + after[:1] if c.isalpha()]
    if any(_script(c) != _script(letter) for c in neighbours):
        return False
    if not neighbours:  # a word of one letter, as French's À
        return letter.isupper() and before.rstrip()[-1:] in ("", *'.!?:«"“')
    if not before[-1:].isalpha():
        return letter.isupper() or bool(before.strip())
    return letter.isupper() == (before[-2:] + after[:1]).isupper()


def _script(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]
