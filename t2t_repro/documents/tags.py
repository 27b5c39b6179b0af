"""Putting a sentence's tags around the words that translate theirs. They stay well formed."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from t2t_repro.documents.alignment import Alignment, best_span
from t2t_repro.documents.parts import Part, Role
from t2t_repro.documents.sentence import Sentence
from t2t_repro.documents.words import joins

Placed = tuple[int, Part]  # by its place in a text


@dataclasses.dataclass(eq=False)
class Element:
    """One of its tags may be in another sentence. An empty element has only the first."""

    first: Part | None
    last: Part | None
    start: int
    end: int
    children: list["Element"]

    @property
    def is_empty(self) -> bool:
        return bool(self.first and self.first.role is not Role.OPEN)


def needs_alignment(sentence: Sentence) -> bool:
    """Not if all its tags are around the whole of it."""
    elements = _elements(sentence)
    while len(elements) == 1 and (elements[0].start, elements[0].end) == (0, len(sentence.text)):
        elements = elements[0].children
    return bool(elements)


def placed_tags(sentence: Sentence, alignment: Alignment) -> list[Placed]:
    whole = Element(None, None, 0, len(sentence.text), _elements(sentence))
    return list(_within(whole, range(len(alignment.tokens)), 0, alignment))


def _elements(sentence: Sentence) -> list[Element]:
    size = len(sentence.text)
    opened = [Element(None, None, 0, size, [])]
    for at, part in sentence.marks:
        if part.role is Role.OPEN:
            opened[-1].children.append(element := Element(part, None, at, size, []))
            opened.append(element)
        elif part.role is Role.CLOSE and len(opened) > 1:
            element = opened.pop()
            element.last, element.end = part, at
        elif part.role is Role.CLOSE:
            opened[0].children = [Element(None, part, 0, at, opened[0].children)]
        elif part.role in (Role.EMPTY, Role.SPACE):
            opened[-1].children.append(Element(part, None, at, at, []))
    return opened[0].children


def _within(parent: Element, tokens: range, start: int, alignment: Alignment) -> Iterator[Placed]:
    """The tags inside an element that has been given these tokens, from this place on."""
    end = alignment.tokens[tokens[-1]][1] if tokens else start
    spans = _spans(parent, tokens, alignment)
    places = {}
    for child, span in spans.items():
        first, last = (alignment.tokens[span[at]] if span else (end, end) for at in (0, -1))
        places[child] = (first[0], last[1]) if span or child.first else (start, start)
    for child in (child for child in parent.children if child.is_empty):
        at = min(max(_beside_its_word(child.start, parent, tokens, alignment), start), end)
        at = next((b for other in spans for a, b in [places[other]] if a < at < b), at)
        places[child] = at, at
    for child in sorted(parent.children, key=places.__getitem__):
        first_at, last_at = places[child]
        yield from [(first_at, child.first)] if child.first else []
        yield from _within(child, spans[child], first_at, alignment) if child.children else []
        yield from [(last_at, child.last)] if child.last else []


def _spans(parent: Element, tokens: range, alignment: Alignment) -> dict[Element, range]:
    """Each pair's tokens. Those that reach into another sentence choose first, then the short."""
    source, spans = alignment.source, {}
    free = np.array([at in tokens for at in range(len(alignment.tokens))])
    pairs = [child for child in parent.children if not child.is_empty]
    for child in sorted(pairs, key=lambda c: (bool(c.first and c.last), c.end - c.start)):
        around = source[parent.start : child.start] + source[child.end : parent.end]
        start = tokens.start if not child.first or not around.strip() else None
        end = tokens.stop if not child.last or not around.strip() else None
        found = best_span(alignment.gains(child.start, child.end), free, start, end)
        spans[child] = span = range(*found) if found else range(0)
        free[span.start : span.stop] = False
    return spans


def _beside_its_word(at: int, parent: Element, tokens: range, alignment: Alignment) -> int:
    """After the word that it touches, or else before the next."""
    source, target = alignment.source, alignment.target
    if not source[parent.start : at].strip() or not tokens:
        return 0
    if not source[at : parent.end].strip():
        return len(target)
    in_word = joins(source[at - 1]) and joins(source[at])
    splits_word = not in_word and joins(target[at - 1 : at]) and joins(target[at : at + 1])
    if target.startswith(source[:at]) and not splits_word:
        return at
    follows = source[at - 1] not in ' (["“„' and not in_word
    free = np.array([place in tokens for place in range(len(alignment.tokens))])
    span = best_span(alignment.gains(at - follows, at - follows + 1), free)
    assert span
    return alignment.tokens[span[1] - 1][1] if follows else alignment.tokens[span[0]][0]
