"""Words, also in scripts that put no space between them. There each character counts as one."""

import unicodedata

import regex

SCRIPTS = ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan")
UNSPACED = "[" + "".join(rf"\p{{{script}}}" for script in SCRIPTS) + "\u3000-\u303fー\uff00-\uff65]"
LETTER = rf"[[\p{{L}}\p{{M}}]--{UNSPACED}]"
LETTER_OR_DIGIT = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{UNSPACED}]"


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
