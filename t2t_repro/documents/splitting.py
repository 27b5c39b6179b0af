"""From a segment to its sentences, and the parts between them that stay as they are."""

import itertools
import re
from collections.abc import Iterator, Sequence

from t2t_repro.documents.alphabet import Alphabet
from t2t_repro.documents.parts import (
    Part,
    Role,
    Segment,
    cut,
    joined,
    line_ends,
    markup_of,
    text_of,
)
from t2t_repro.documents.sentence import Sentence, is_space, sentence_of, spaces_apart
from t2t_repro.documents.verbatim import protected
from t2t_repro.documents.words import has_words
from t2t_repro.text.sentences import sentence_starts
from t2t_repro.text.vocabulary import Vocabulary

MAX_STAND_INS = 16  # in a sentence
MAX_MARKS = 200
CUTS = re.compile(r"[.!?;:]\W? |[。！？；]"), re.compile(", |[，、]"), re.compile(" ")  # best first


class Splitter:
    def __init__(self, vocabulary: Vocabulary, language: str, max_length: int) -> None:
        self._vocabulary, self._language = vocabulary, language
        self._room = max(max_length - len(vocabulary.prefix) - 1, 4)
        self.source = Alphabet(vocabulary.source)
        is_shared = vocabulary.target is vocabulary.source
        self.target = self.source if is_shared else Alphabet(vocabulary.target)

    def split(self, segment: Segment) -> Iterator[Part | Sentence]:
        line, parts = segment.line, protected(segment.parts, self.source, segment.line)
        for _, between_stops in itertools.groupby(parts, lambda part: part.role is Role.STOP):
            stretch = list(between_stops)
            for whole in cut(stretch, sentence_starts(text_of(stretch), self._language)):
                for group in self._short_enough(whole):
                    yield from self._sentence(group, line)
                    line += line_ends(markup_of(group))

    def _sentence(self, parts: list[Part], line: int) -> Sequence[Part | Sentence]:
        if not any(has_words(text_of(run)) for run in _runs_of_text(parts)):
            return parts
        head, rest = _edge(spaces_apart(parts), Role.OPEN)
        tail, middle = (backwards[::-1] for backwards in _edge(rest[::-1], Role.CLOSE))
        line += line_ends(markup_of(head))
        return [*head, sentence_of(middle, line, self.source, self.target), *tail]

    def _short_enough(self, parts: list[Part]) -> Iterator[list[Part]]:
        """Halves a sentence that the model cannot take, at punctuation if there is any."""
        text = text_of(parts)
        if not self._is_too_long(parts, text):
            yield parts
            return
        middle, quarter = len(text) // 2, len(text) // 4
        places = ([m.end() for m in c.finditer(text, quarter, 3 * quarter)] for c in CUTS)
        at = min(next(filter(None, places), [middle]), key=lambda place: abs(place - middle))
        halves = cut(parts, [at])
        if not all(halves):
            halves = [parts[: len(parts) // 2], parts[len(parts) // 2 :]]
        for half in halves:
            yield from self._short_enough(half)

    def _is_too_long(self, parts: list[Part], text: str) -> bool:
        if len(parts) == 1 and (parts[0].markup != text or len(text) < 2):
            return False
        words = sum(part.role is Role.WORD for part in parts)
        if words > MAX_STAND_INS or len(parts) > MAX_MARKS or len(text) > 20 * self._room:
            return True
        if len(text.encode()) < self._room:
            return False
        return len(self._vocabulary.source.encode([text])[0]) + 2 * words > self._room


def _runs_of_text(parts: list[Part]) -> Iterator[Iterator[Part]]:
    runs = itertools.groupby(parts, lambda part: part.role is Role.WORD)
    return (run for is_word, run in runs if not is_word)


def _edge(parts: list[Part], inward: Role) -> tuple[list[Part], list[Part]]:
    """What comes before the first word and stays there, and the rest.

    White space just inside a tag goes with the tag.
    """
    edge, inside = list[Part](), list[Part]()
    for at, part in enumerate(parts):
        if part.role in (Role.TEXT, Role.WORD) and not is_space(part):
            return edge, inside + parts[at:]
        if inside and (is_space(part) or part.role in (Role.WRAP, Role.BREAK)):
            both = joined([inside[-1], part][:: 1 if inward is Role.OPEN else -1], Role.EMPTY)
            inside[-1] = inside[-1]._replace(markup=both.markup, inner=both.inner)
        else:
            (inside if inside or part.role is inward else edge).append(part)
    return edge, inside
