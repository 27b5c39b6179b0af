"""Phrases that a translation has to contain: finding them, searching with them, pasting them in."""

import functools
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import regex

from t2t_repro.inference.alignment import Alignment, best_span
from t2t_repro.inference.engines.engine import PhraseConstraint
from t2t_repro.text.segmentation import LETTER, LETTER_OR_DIGIT, is_unspaced, joins, pattern
from t2t_repro.text.vocabulary import PAD_ID, Side

MIN_INFLECTED = 4  # letters in a term that may take an ending
MAX_ENDING = 2
SLACK = 6  # subwords by which a constrained sentence may grow, beyond its phrases
# The gain above which a pasted phrase takes the place of the words that it is aligned with.
REPLACES_ABOVE = {"term": -0.25, "placeholder": 0, "character": math.inf}


class Phrase(NamedTuple):
    text: str
    start: int  # of what it translates, in the source
    end: int
    kind: Literal[
        "term", "placeholder", "character"
    ]  # the last is a word that the model cannot read
    label: str = ""  # how a doubt names it, if not by its text

    @property
    def is_term(self) -> bool:
        return self.kind == "term"

    def find(self, target: str) -> list[tuple[int, int]]:
        return [match.span() for match in _pattern(self.text, self.is_term).finditer(target)]


class Edit(NamedTuple):
    start: int  # in the target
    end: int
    text: str


def places_of(missing: list[Phrase], others: list[Phrase], alignment: Alignment) -> list[Edit]:
    """For each phrase, the words that the model wrote in its stead, or else the place for it."""
    target, tokens, edits = alignment.target, alignment.tokens, []
    kept = [span for phrase in others for span in phrase.find(target)]
    free = np.array([all(b <= start or end <= a for start, end in kept) for a, b in tokens])
    for phrase in missing:
        gains = alignment.gains(phrase.start, phrase.end)
        is_last = phrase.kind == "character" and phrase.end == len(alignment.source.rstrip())
        if is_last or not (span := best_span(gains, free)):
            edits.append(Edit(len(target), len(target), phrase.text))
            continue
        free[slice(*span)] = False
        start, end = tokens[span[0]][0], tokens[span[1] - 1][1]
        is_sure = gains[slice(*span)].sum() > REPLACES_ABOVE[phrase.kind]
        edits.append(Edit(start, end if is_sure else start, phrase.text))
    return edits


def edited(edits: list[Edit], target: str) -> str:
    """Of edits that overlap, the last is made."""
    limit = len(target)
    for start, end, text in sorted(edits, reverse=True):
        if end <= limit:
            target, limit = f"{target[:start]}{text}{target[end:]}", start
    return target


def pasted(edits: list[Edit], target: str) -> str:
    for start, end, text in sorted(edits, reverse=True):
        before, after = target[:start], target[end:]
        follows_stop = before[-1:] in [*".!?"] and not after
        left = " " if follows_stop or (joins(before[-1:]) and not is_unspaced(text)) else ""
        right = " " if joins(after[:1]) and (not is_unspaced(text) or before[-1:] == " ") else ""
        target = f"{before}{left}{text}{right}{after}"
    return target


def constraint_for(
    source: list[int], target: str, phrases: Sequence[Phrase], edits: list[Edit], side: Side
) -> PhraseConstraint:
    """Left to itself, a model would write its own word and add the term somewhere else.

    So each phrase that a free search's `target` lacks is due about where its edit would put it.
    """
    spelt = {phrase.text: ids for phrase in phrases if (ids := ids_of(phrase.text, side))}
    [free] = side.encode([target])
    limit = len(free) + sum(len(spelt.get(edit.text, ())) + 1 for edit in edits) + SLACK
    deadlines, banned = dict.fromkeys(spelt, limit), [PAD_ID]
    for start, end, text in sorted(edits, reverse=True):
        if text in spelt:
            before = pasted([edit for edit in edits if edit.start < start], target[:start]).strip()
            deadlines[text] = len(side.encode([before])[0]) + SLACK // 2
        words = side.encode(target[start:end].split())
        banned += [ids[0] for ids in words if ids and free.count(ids[0]) == 1]
    return PhraseConstraint(source, [*spelt.values()], [*deadlines.values()], banned, limit)


def once_each(phrases: tuple[Phrase, ...], target: str) -> str:
    """A second copy of a placeholder would break the program that fills it in."""
    for phrase in phrases:
        for start, end in phrase.find(target)[:0:-1] if phrase.kind == "placeholder" else []:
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
    before = f"(?<!{LETTER_OR_DIGIT})" if joins(text[0]) else ""
    ending = f"{LETTER}{{0,{MAX_ENDING}}}" if may_inflect else ""
    after = f"(?!{LETTER_OR_DIGIT})" if joins(text[-1]) else ""
    return pattern(f"{before}(?:{'|'.join(map(regex.escape, sorted(spellings)))}){ending}{after}")
