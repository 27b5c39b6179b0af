"""What a translation has to contain: its terms, and the stand-ins for what is not language."""

import functools
from typing import NamedTuple

import numpy as np
import regex

from t2t_repro.documents.alignment import Alignment, best_span
from t2t_repro.documents.glossary import Glossary
from t2t_repro.documents.sentence import Sentence
from t2t_repro.documents.words import LETTER, LETTER_OR_DIGIT, is_unspaced, joins, pattern
from t2t_repro.text.vocabulary import Side

MIN_INFLECTED = 4  # letters in a term that may take an ending
MAX_ENDING = 2


class Phrase(NamedTuple):
    text: str
    start: int  # of what it translates, in the source
    end: int
    is_term: bool

    def find(self, target: str) -> list[tuple[int, int]]:
        return [match.span() for match in _pattern(self.text, self.is_term).finditer(target)]


class Edit(NamedTuple):
    start: int  # in the target
    end: int
    text: str


def phrases_of(sentence: Sentence, glossary: Glossary) -> tuple[Phrase, ...]:
    phrases = [Phrase(s, at, at + len(s), False) for s, (at, _) in sentence.stand_ins.items()]
    for start, end, translation in glossary.find(sentence.text):
        if all(end <= other.start or other.end <= start for other in phrases):
            phrases.append(Phrase(translation, start, end, True))
    return tuple(phrases)


def places_of(missing: list[Phrase], others: list[Phrase], alignment: Alignment) -> list[Edit]:
    """For each phrase, the words that the model wrote in its stead, or else the place for it."""
    target, tokens, edits = alignment.target, alignment.tokens, []
    kept = [span for phrase in others for span in phrase.find(target)]
    free = np.array([all(b <= start or end <= a for start, end in kept) for a, b in tokens])
    for phrase in missing:
        gains = alignment.gains(phrase.start, phrase.end)
        if not (span := best_span(gains, free)):
            edits.append(Edit(len(target), len(target), phrase.text))
            continue
        free[slice(*span)] = False
        start, end = tokens[span[0]][0], tokens[span[1] - 1][1]
        is_sure = gains[slice(*span)].sum() > (-0.25 if phrase.is_term else 0)
        edits.append(Edit(start, end if is_sure else start, phrase.text))
    return edits


def pasted(edits: list[Edit], target: str) -> str:
    for start, end, text in sorted(edits, reverse=True):
        before, after = target[:start], target[end:]
        gaps = (" " * (joins(side) and not is_unspaced(text)) for side in (before[-1:], after[:1]))
        target = f"{before}{next(gaps)}{text}{next(gaps)}{after}"
    return target


def once_each(phrases: tuple[Phrase, ...], target: str) -> str:
    """A second copy of a placeholder would break the program that fills it in."""
    for phrase in phrases:
        for start, end in [] if phrase.is_term else phrase.find(target)[:0:-1]:
            before, after = target[:start], target[end:]
            target = (before if joins(after[:1]) else before.removesuffix(" ")) + after
    return target


def ids_of(text: str, side: Side) -> list[int]:
    """No ids, if the vocabulary cannot spell it."""
    [ids] = side.encode([text])
    if is_unspaced(text) and not side.decode(ids[:1]):  # SentencePiece's space before any text
        ids = ids[1:]
    return ids if side.decode(ids) == text else []


@functools.lru_cache(maxsize=16)
def continuing_ids(side: Side) -> np.ndarray:
    """Whether each id goes on with the word before it."""
    [word] = side.encode(["a"])
    known = len(side.decode(word))
    return np.array([joins(side.decode([*word, i])[known:]) for i in range(len(side))])


@functools.lru_cache(maxsize=4096)
def _pattern(text: str, is_term: bool) -> regex.Pattern[str]:
    """A term may begin a sentence, be in capitals, or have a short ending."""
    spellings = {text, text[0].upper() + text[1:], text.upper()} if is_term else {text}
    may_inflect = is_term and len(text) >= MIN_INFLECTED and text[-1].islower()
    return pattern(
        f"(?<!{LETTER_OR_DIGIT})" * joins(text[0])
        + f"(?:{'|'.join(map(regex.escape, sorted(spellings)))})"
        + f"{LETTER}{{0,{MAX_ENDING}}}" * may_inflect
        + f"(?!{LETTER_OR_DIGIT})" * joins(text[-1])
    )
