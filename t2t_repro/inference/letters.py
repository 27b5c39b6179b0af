"""Letters that a published vocabulary lacks. T5's has no Ö, œ or ñ, and writes "unknown" for them.

A word that the source had is copied from there. Any other is looked up among the language's words.
Failing that, the model chooses a letter, by how likely it finds the word with that spelled out.
"""

import functools
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import regex

from t2t_repro.inference.phrases import MAX_ENDING, Phrase
from t2t_repro.text.languages import language_code, letters_of
from t2t_repro.text.mapped import MappedSide
from t2t_repro.text.vocabulary import alphabet_of

GAP = "\ufffc"  # stands for the unknown subword in a text
# SentencePiece turns these into plain characters, so that 2³ would come back as 23.
FLATTENED = r"\w*[\p{No}™℠]+\w*"
QUOTE = regex.compile(r"(?<!\w)\p{Quotation_Mark}|\p{Quotation_Mark}(?!\w)")
MAX_DRIFT = 0.6  # of a sentence's length: a lone gap further from a symbol is not its copy
MAX_WORD = 40  # letters on either side of a gap
MIN_STEM = 5  # letters after a gap, for a word to be known by its beginning
COMMON = 2000  # of a language's words with accents, for a tiny one to be no guess
MAX_GUESSES = 8  # in a sentence

Likelihoods = Callable[[list[str]], list[float]]  # of some translations of the sentence


class Word(NamedTuple):
    """Of the source, with a character that the model cannot read or write."""

    text: str
    start: int
    copied: str  # as the model would copy it, with gaps

    @property
    def is_unreadable(self) -> bool:
        return not self.copied.strip(f"{GAP} ")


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
            if word.is_unreadable
        )

    def with_gaps(self, ids: list[int]) -> str:
        return self._sides[1].decode(ids, GAP)

    def filled(
        self, text: str, source: str, language: str, likelihoods: Likelihoods
    ) -> tuple[str, list[str]]:
        """The text with as many gaps filled as can be, and what in it is a guess."""
        text, guesses = _copied(text, source, self._words(source))
        for at in reversed([at for at, c in enumerate(text) if c == GAP][:MAX_GUESSES]):
            before, after = text[:at], text[at + 1 :]
            fitting = {c: way for c, way in self._choices(language) if _fits(c, before, after)}
            is_inside = before[-1:].isalpha() and after[:1].isalpha()
            if is_inside:  # trained on damaged text, a model may lose an accent that it has
                accents = (c for c in letters_of(language) if c > "z" and _fits(c, before, after))
                fitting = {c: c for c in accents if c in self._writable} | fitting
            may_be_quote = not is_inside and len(QUOTE.findall(text)) < len(QUOTE.findall(source))
            letter, is_sure = _looked_up(before, after, list(fitting), language)
            is_sure &= not may_be_quote or bool(
                regex.search(r"\p{L}{3}", f"{before[-3:]}{after[:3]}")
            )
            if fitting and (not letter or (may_be_quote and not is_sure)):
                fitting |= {GAP: ""} if may_be_quote else {}
                letter = _likeliest(before, after, fitting, likelihoods)
            text = f"{before}{letter or GAP}{after}"
            guesses += [letter] if letter not in ("", GAP) and not is_sure else []
        return text, guesses

    def _words(self, source: str) -> list[Word]:
        if not (unknown := set(source) - self._known):
            return []
        lacking = {c for c in unknown if GAP in self._as_copied(c)}
        pattern = rf"{FLATTENED}|[\p{{L}}\p{{M}}\p{{Cf}}{regex.escape(''.join(sorted(lacking)))}]+"
        found = (match for match in regex.finditer(pattern, source) if unknown & {*match[0]})
        words = (Word(match[0], match.start(), self._as_copied(match[0])) for match in found)
        return [w for w in words if GAP in w.copied or regex.fullmatch(FLATTENED, w.text)]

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


def _looked_up(before: str, after: str, letters: list[str], language: str) -> tuple[str, bool]:
    """The letter of the commonest word that fits, and whether it is whole, and long or common."""
    if not letters:
        return "", False
    head = regex.findall(rf"(?r)[\p{{L}}{GAP}]*\Z", before[-MAX_WORD:])[0].lower()
    tail = regex.findall(rf"\A[\p{{L}}{GAP}]*", after[:MAX_WORD])[0].lower()
    small = {letter.lower(): letter for letter in reversed(letters)}
    for end in [f"{tail}\n", *(tail[:size] for size in range(len(tail), MIN_STEM - 1, -1))]:
        pattern = f"\n{head}([{''.join(small)}]){end}".replace(GAP, r"[^\0-z]")
        if found := regex.search(pattern, _accented_words(language)):
            is_common = found.string.count("\n", 0, found.start()) < COMMON
            return small[found[1]], end.endswith("\n") and (len(head + tail) > 2 or is_common)
    return "", False


@functools.cache
def _accented_words(language: str) -> str:
    """Each on a line, the commonest first."""
    import wordfreq

    is_listed = (code := language_code(language)) in wordfreq.available_languages()
    words = wordfreq.iter_wordlist(code) if is_listed else ()
    return "\n".join(["", *(word for word in words if not word.isascii()), ""])


def _likeliest(before: str, after: str, spellings: dict[str, str], likelihoods: Likelihoods) -> str:
    choices = dict[str, str]()
    for letter, spelling in spellings.items():  # of two with one spelling, that alone is sure
        choices[spelling] = spelling if spelling in choices else letter
    texts = [f"{before}{spelling}{after}".replace(GAP, "") for spelling in choices]
    return max(zip(likelihoods(texts), choices.values(), strict=True))[1]


def _copied(text: str, source: str, words: list[Word]) -> tuple[str, list[str]]:
    """With each word as the source had it, where the model has copied it. And the unsure ones."""
    matches = []
    for word in words:
        theirs = _neighbours(source, word.start, word.start + len(word.text))
        for found in _copies(word, source).finditer(text):
            ours = _neighbours(text, *found.span())
            agreement = sum(one == other for one, other in zip(ours, theirs, strict=True))
            drift = abs(word.start / len(source) - found.start() / len(text))
            if agreement or drift < MAX_DRIFT or not word.is_unreadable:
                matches.append((drift - agreement, found.start(), len(found[0]), word))
    chosen: dict[int, tuple[int, Word]] = {}
    for *_, start, size, word in sorted(matches):
        if start not in chosen and word not in (taken for _, taken in chosen.values()):
            chosen[start] = size, word
    unsure = []
    for start, (size, word) in sorted(chosen.items(), reverse=True):
        has_rival = any(at == start and other.text != word.text for *_, at, _, other in matches)
        is_shared = any(at not in chosen and other == word for *_, at, _, other in matches)
        written = text[start : start + size]
        if has_rival or is_shared or len(written) != len(word.copied):
            unsure.append(word.text)
        copy = word.text[0].upper() + word.text[1:] if written[0].isupper() else word.text
        text = f"{text[:start]}{copy}{text[start + size :]}"
    return text, unsure


def _copies(word: Word, source: str) -> regex.Pattern[str]:
    """A copy may have an ending, or lack its gaps. In a short word, either would be chance."""
    bare = word.copied.replace(GAP, "")
    forms = [word.copied, bare] if len(bare) >= 4 and bare not in source else [word.copied]
    edge = rf"[\p{{L}}{GAP}]" if GAP in word.copied else r"\w"
    ending = rf"\p{{L}}{{0,{MAX_ENDING if len(bare) >= 3 else 0}}}"
    return regex.compile(
        rf"(?i)(?<!{edge})(?:{'|'.join(map(regex.escape, forms))})(?={ending}(?!{edge}))"
    )


def _neighbours(text: str, start: int, end: int) -> tuple[list[str], list[str]]:
    return text[:start].split()[-1:], text[end:].split()[:1]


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
