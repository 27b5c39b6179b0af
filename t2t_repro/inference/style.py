"""Text in capitals, and invisible characters: a model knows neither."""

import re
from collections.abc import Container

import numpy as np
import regex

from t2t_repro.inference.alignment import Alignment, best_span
from t2t_repro.text.languages import language_code
from t2t_repro.text.vocabulary import Side

# Soft hyphens, spaces of no width and marks of direction. Joiners are letters in some scripts.
INVISIBLE = re.compile("[\xad\u034f\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_WORD = r"\p{Lu}[\p{Lu}\p{M}]*+(?:['’]\p{Lu}++)?(?![\p{L}\d])"
CAPITALS = regex.compile(rf"(?<![\p{{L}}\d]){_WORD}(?:\P{{L}}++{_WORD})*+")
UNUSUAL = regex.compile(rf"{INVISIBLE.pattern}|\p{{Lu}}{{2}}")  # other text needs nothing here
CASELESS = regex.compile(r"\p{Lo}")
LONG_WORD = regex.compile(r"\p{L}{4}")
MIN_RUN = 4  # words: fewer among small letters may be acronyms, or a program's keywords

Span = tuple[int, int]


def shouted(text: str) -> list[Span]:
    """All of a text in capitals, or its long runs of them, and a label such as `WARNING:`."""
    runs = [(m, len(m[0].split()), LONG_WORD.search(m[0])) for m in CAPITALS.finditer(text)]
    if text.isupper() and not CASELESS.search(text):
        return [(0, len(text))] * any(has_long or words > 2 for _, words, has_long in runs)
    return [
        match.span()
        for match, words, has_long in runs
        if has_long
        and (words >= MIN_RUN or (not match.start() and text[match.end() :][:1] in (":", "!")))
    ]


def in_ordinary_case(text: str, spans: list[Span], side: Side, kept: Container[str] = ()) -> str:
    """Each word in the case that takes the fewest subwords, which is its usual one.

    The text keeps its length.
    """
    letters = list(text)
    for start, end in spans:
        for number, match in enumerate(regex.compile(_WORD).finditer(text, start, end)):
            if match[0] not in kept:
                small = "".join(letter.lower()[0] for letter in match[0])
                forms = [small, match[0][0] + small[1:], match[0]]
                is_first = not number and not start
                forms = forms[
                    is_first
                    or text[max(match.start() - 2, 0) : match.start()] in (". ", "! ", "? ") :
                ]
                sizes = list(map(len, side.encode(forms)))
                letters[match.start() : match.end()] = forms[sizes.index(min(sizes))]
    return "".join(letters)


def as_read(text: str, side: Side) -> str:
    return in_ordinary_case(text, shouted(text), side)


def in_capitals(text: str, language: str) -> str:
    has_dotted_i = language_code(language) in ("tr", "az")
    return (text.replace("i", "İ") if has_dotted_i else text).upper()


def with_capitals(spans: list[Span], alignment: Alignment, language: str) -> str:
    """The translation, with capitals for the words that come from those spans."""
    target, tokens, edits = alignment.target, alignment.tokens, []
    free = np.ones(len(tokens), bool)
    for span in spans:
        if found := best_span(alignment.gains(*span), free):
            free[slice(*found)] = False
            edits.append((tokens[found[0]][0], tokens[found[1] - 1][1]))
    for start, end in sorted(edits, reverse=True):
        target = target[:start] + in_capitals(target[start:end], language) + target[end:]
    return target
