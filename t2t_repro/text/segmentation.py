"""Where words and sentences begin. In a script with no spaces, each character counts as a word."""

import itertools
import re
import unicodedata
from collections.abc import Iterator

import regex

from t2t_repro.text.languages import language_code
from t2t_repro.text.vocabulary import Side

SCRIPTS = ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan")
UNSPACED = "[" + "".join(rf"\p{{{script}}}" for script in SCRIPTS) + "\u3000-\u303fー\uff00-\uff65]"
LETTER = rf"[[\p{{L}}\p{{M}}]--{UNSPACED}]"
LETTER_OR_DIGIT = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{UNSPACED}]"

INNER_STOP = re.compile(r"[.!?…。！？।؟։።۔]\W{0,50}\w")
CUTS = re.compile(r"[.!?;:]\W? |[。！？；]"), re.compile(", |[，、]"), re.compile(" ")  # best first
QUOTE, OPENING_QUOTES = re.compile(r"[\"“”„«»‘「」『』]|(?<!\w)['’]|['’](?!\w)"), "\"'“„«‘"
MAX_CHARACTERS = 2000  # are looked at together: a run of stops takes quadratic time

SPACED_STOPS, UNSPACED_STOPS, CLOSERS = ".!?…", "。！？", "\"'”“’»)"
SENTENCE_END = re.compile(
    rf"(?<=[{SPACED_STOPS}])\s+|(?<=[{SPACED_STOPS}][{CLOSERS}])\s+|(?<=[{UNSPACED_STOPS}])"
)


def pattern(source: str) -> regex.Pattern[str]:
    """With the difference of sets, which the classes above use."""
    return regex.compile(source, regex.VERSION1)


WORD = pattern(rf"{LETTER_OR_DIGIT}+|\S\p{{M}}*")  # or a punctuation mark
TOKEN = pattern(rf"{LETTER}+|\d+|\S\p{{M}}*")  # the same, but H2O is three
_LANGUAGE = pattern(rf"\p{{L}}[\p{{L}}\p{{M}}]|(?={UNSPACED})\p{{L}}")
_UNSPACED, _JOINS = pattern(UNSPACED), pattern(LETTER_OR_DIGIT)


def has_words(text: str) -> bool:
    """A letter alone, as in `(a)`, is none."""
    return bool(_LANGUAGE.search(text))


def is_unspaced(character: str) -> bool:
    return bool(_UNSPACED.match(character))


def joins(character: str) -> bool:
    """Whether it makes one word with a letter beside it."""
    return bool(_JOINS.match(character))


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def sentences_of(text: str, language: str, in_quotes: bool = False) -> list[tuple[int, int]]:
    """The span of each. What has no word, as a list's number, goes with the sentence after it."""
    starts, previous = [0], 0
    for start in sentence_starts(QUOTE.sub(" ", text) if in_quotes else text, language):
        start -= start > 1 and text[start - 2].isspace() and text[start - 1] in OPENING_QUOTES
        if has_words(text[previous:start]):
            starts.append(start)
        previous = start
    if not has_words(text[starts[-1] :]):
        starts = starts[:-1] or [0]
    return list(itertools.pairwise([*starts, len(text)]))


def halfway(text: str, at_spaces: bool = True) -> int | None:
    """The best place to cut it in two: punctuation near the middle, or else a space there."""
    middle, quarter = len(text) // 2, len(text) // 4
    for cut in CUTS if at_spaces else CUTS[:-1]:
        if places := [match.end() for match in cut.finditer(text, quarter, 3 * quarter)]:
            return min(places, key=lambda place: abs(place - middle))
    return None


def sentence_starts(text: str, language: str) -> list[int]:
    """Where each sentence after the first begins."""
    if not INNER_STOP.search(text):
        return []
    import sentencex

    text = re.sub(r"\s", " ", text)  # it panics at a no-break space after a capital
    starts, at = [], 0
    while at < len(text):
        window = text[at : at + MAX_CHARACTERS]
        found = sentencex.get_sentence_boundaries(language_code(language), window)
        starts += (new := [at + sentence["start_index"] for sentence in found[1:]])
        is_last = at + MAX_CHARACTERS >= len(text)
        at = new[-1] if new and not is_last else at + MAX_CHARACTERS
    return [start for start in starts if text[start - 2 : start] != " ."]  # as in .NET


def split_line(line: str, vocabulary: Side, limit: int) -> Iterator[list[int]]:
    """Parts of at most `limit` ids: sentences, and where one is too long, runs of its words."""
    sentences = SENTENCE_END.split(line)
    for sentence, ids in zip(sentences, vocabulary.encode(sentences), strict=True):
        if len(ids) > limit:
            yield from _pack(vocabulary.encode(sentence.split()), limit)
        elif ids:
            yield ids


def _pack(words: list[list[int]], limit: int) -> Iterator[list[int]]:
    part: list[int] = []
    for word in words:
        for start in range(0, len(word), limit):  # more than once only for an endless word
            cut = word[start : start + limit]
            if len(part) + len(cut) > limit:
                yield part
                part = []
            part += cut
    if part:
        yield part
