"""What a memory has for a text: its translation, or else similar ones to steer the search."""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, Protocol

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.memory import excerpts
from t2t_repro.documents.memory.excerpts import PLACE, Excerpt, Template
from t2t_repro.documents.memory.index import MAX_LENGTH, Unit, words_of
from t2t_repro.documents.parts import escaping
from t2t_repro.inference.matches import Match
from t2t_repro.inference.requests import Request, Result, windows
from t2t_repro.inference.translator import Translator
from t2t_repro.text.conventions import conventions_of
from t2t_repro.text.segmentation import WORD

MATCHES = 2  # each costs the model a pass
SPARE_NAMES = "JHGF"  # for placeholders that only the match has
MIN_SIMILARITY = 0.45

Origin = Literal["model", "memory", "person"]


class Units(Protocol):
    def alike(self, wanted: Excerpt) -> Iterator[Unit]: ...

    def near(self, words: list[str]) -> Iterator[tuple[Unit, list[str]]]: ...


class Exact(NamedTuple):
    template: Template
    has_tags: bool  # or else they have yet to be placed
    origin: Origin
    is_whole: bool = False  # it is of the sentence's whole segment


class Memory:
    """Of one direction. An earlier layer wins, and what a model wrote steers nothing."""

    def __init__(self, languages: Languages, layers: Sequence[tuple[Units, Origin]] = ()) -> None:
        self.languages, self.layers = languages, list(layers)

    def exact(self, sentence: Excerpt, whole: Excerpt | None = None) -> Exact | None:
        for units, origin in self.layers:
            for wanted in filter(None, (whole, sentence)):
                for unit in units.alike(wanted):
                    found = excerpts.adapted(unit.source, unit.target, wanted)
                    if found and (found[1] or wanted is sentence):
                        return Exact(*found, origin, wanted is not sentence)
        return None

    def matches(self, wanted: Excerpt) -> tuple[Match, ...]:
        """The likest by their words' edit distance, with what the model may take from each."""
        from rapidfuzz.distance import Levenshtein

        words, found = words_of(wanted.shape), dict[str, tuple[float, Unit]]()
        for units in (units for units, origin in self.layers if origin != "model"):
            for unit, own in units.near(words):
                similarity = Levenshtein.normalized_similarity(words, own)
                if similarity >= MIN_SIMILARITY:
                    found.setdefault(unit.source, (similarity, unit))
        best = sorted(found.values(), key=lambda own: -own[0])[:MATCHES]
        return tuple(self._match(unit, wanted) for _, unit in best)

    def _match(self, unit: Unit, wanted: Excerpt) -> Match:
        """As the model would have it. Amounts and names that the wanted text lacks are withheld."""
        own = excerpts.excerpt_in(unit.source)
        given = [wanted.codes[number].name for number in wanted.numbers(True)]
        names = dict(
            zip(
                own.numbers(True),
                itertools.chain(given, itertools.cycle(SPARE_NAMES)),
                strict=False,
            )
        )
        remaining = iter(names.values())
        source = re.sub(PLACE, lambda _: next(remaining, ""), own.shape)
        pieces = excerpts.in_pieces(unit.target, own)
        target = " ".join(
            "".join(x if isinstance(x, str) else names.get(x, "") for x in pieces).split()
        )

        ours, theirs = {*WORD.findall(" ".join([wanted.shape, *given]))}, {*WORD.findall(source)}
        differing = {word.lower() for word in theirs} ^ {word.lower() for word in ours}
        has_other_amount = not _amount_words(self.languages[0]).isdisjoint(differing)
        amounts = _amount_words(self.languages[1]) if has_other_amount else frozenset()

        def is_withheld(word: str) -> bool:
            is_copied = (word in theirs and word.isalnum()) or any(map(str.isdigit, word))
            return word not in ours and (is_copied or word.lower() in amounts)

        withheld = tuple(word.span() for word in WORD.finditer(target) if is_withheld(word[0]))
        return Match(" ".join(source.split()), target, withheld)

    def translate(
        self, translator: Translator, requests: Iterable[Request]
    ) -> Iterator[list[Result]]:
        """As the Translator does, for plain lines."""
        for window in windows(requests, lambda request: len(request.text)):
            found = list(map(self._for_a_line, window))
            searched = translator.translate(own for own in found if isinstance(own, Request))
            yield from ([own] if isinstance(own, Result) else next(searched) for own in found)

    def _for_a_line(self, request: Request) -> Request | Result:
        if not 0 < len(text := excerpts.spaced(request.text)) <= MAX_LENGTH:
            return request
        wanted = excerpts.excerpt_of(parts := excerpts.parts_of(text))
        if (exact := self.exact(wanted)) and exact.has_tags:
            return Result(escaping(str)(excerpts.output_of(exact.template, parts, False)))
        return request._replace(matches=self.matches(wanted))


@functools.cache
def _amount_words(language: str) -> frozenset[str]:
    """Numbers, months, units and currencies."""
    own = conventions_of(language)
    numbers = (word for number in range(1, 101) for word in own.in_words(number))
    names = itertools.chain(numbers, own.scales, own.months, own.names, own.symbols)
    return frozenset(name.lower() for name in names if len(name) > 1 or not name.isalpha())
