"""Two models as one, for a direction that neither has: as German to French, through English."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from t2t_repro.base.console import Advance
from t2t_repro.config import DecodeHParams
from t2t_repro.inference.alignment import Alignment, best_span
from t2t_repro.inference.phrases import Phrase
from t2t_repro.inference.requests import Request, Result
from t2t_repro.inference.translator import Translator

Pair = tuple[str, str]
Step = tuple[int, Pair]  # a model's place among those that are given, and one of its directions


def routes(offers: Sequence[Sequence[Pair]], code: Callable[[str], str]) -> dict[Pair, list[Step]]:
    """By the `code` of each language: one step where a model has the pair, and else two.

    A model of fewer directions comes before one of more, and English is the first pivot to try.
    """
    code, direct = functools.cache(code), dict[str, dict[str, Step]]()
    found: dict[Pair, list[Step]] = {}
    for at, pairs in enumerate(offers):
        for pair in pairs:
            steps = found.setdefault((code(pair[0]), code(pair[1])), [(at, pair)])
            if len(pairs) < len(offers[steps[0][0]]):
                steps[0] = at, pair
    for (source, target), [step] in found.items():
        direct.setdefault(source, {})[target] = step
    for source, first in direct.items():
        for via in sorted(first.keys() & direct.keys(), key=lambda own: (own != "en", own)):
            for target in sorted(direct[via].keys() - first.keys() - {source}):
                found.setdefault((source, target), [first[via], direct[via][target]])
    return found


class Leg(NamedTuple):
    translator: Translator
    search: DecodeHParams
    languages: tuple[str, str]


class Pivot:
    """It has what documents ask of a Translator. A request's search is for the second leg."""

    def __init__(self, first: Leg, second: Leg) -> None:
        self._first, self._second = first, second
        self.can_constrain = second.translator.can_constrain

    def translate(
        self, requests: Iterable[Request], progress: Advance | None = None
    ) -> Iterator[list[Result]]:
        """Placeholders go through both legs. Terms and matches wait for the last language."""
        requests, (translator, search, languages) = list(requests), self._first
        there = [
            own._replace(
                search=search,
                languages=languages,
                matches=(),
                phrases=tuple(phrase for phrase in own.phrases if not phrase.is_term),
            )
            for own in requests
        ]
        halves = list(zip(there, (beams[0] for beams in translator.translate(there)), strict=True))
        with_terms = [
            h for h, own in zip(halves, requests, strict=True) if h[0].phrases != own.phrases
        ]
        alignments = iter(translator.align(with_terms))
        onward = []
        for own, (asked, half) in zip(requests, halves, strict=True):
            has_terms = asked.phrases != own.phrases
            alignment = next(alignments) if has_terms else Alignment(own.text, half.text)
            phrases = tuple(_moved(phrase, alignment) for phrase in own.phrases)
            onward.append(
                own._replace(text=half.text, languages=self._second.languages, phrases=phrases)
            )
        found = self._second.translator.translate(onward, progress=progress)
        for (asked, half), second, results in zip(halves, onward, found, strict=True):
            yield [_joined(asked, half, second, result) for result in results]

    def align(self, found: Sequence[tuple[Request, Result]]) -> list[Alignment]:
        legs = [(result.via, result) for _, result in found if result.via]
        first = self._first.translator.align([via[:2] for via, _ in legs])
        second = self._second.translator.align([(via[2], result) for via, result in legs])
        both = map(Alignment.then, first, second)
        return [next(both) if r.via else Alignment(asked.text, r.text) for asked, r in found]


def _moved(phrase: Phrase, alignment: Alignment) -> Phrase:
    """To where the first leg has put what it translates."""
    if copies := [] if phrase.is_term else phrase.find(alignment.target):
        return phrase._replace(start=copies[0][0], end=copies[0][1])
    tokens, gains = alignment.tokens, alignment.gains(phrase.start, phrase.end)
    if not (span := best_span(gains, np.ones(len(tokens), bool))):
        return phrase._replace(start=0, end=len(alignment.target))
    return phrase._replace(start=tokens[span[0]][0], end=tokens[span[1] - 1][1])


def _joined(asked: Request, half: Result, second: Request, result: Result) -> Result:
    """The doubts of both legs are of the whole way."""
    doubts = [
        replace(d, source=asked.text, translation=result.text) for d in half.doubts + result.doubts
    ]
    return result._replace(
        score=half.score + result.score,
        doubts=tuple(dict.fromkeys(doubts)),
        via=(asked, half, second),
    )
