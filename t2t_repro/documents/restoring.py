"""From what the model wrote to a sentence with its tags, placeholders and line breaks again."""

import dataclasses
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from t2t_repro.documents.memory import excerpts
from t2t_repro.documents.memory.lookup import Exact, Origin
from t2t_repro.documents.parts import Output, Part, Role, escaping, markup_of, revealed, with_terms
from t2t_repro.documents.placeholders import IN_ORDER
from t2t_repro.documents.segmenting import Sentence
from t2t_repro.inference.alignment import Alignment, best_span
from t2t_repro.inference.phrases import Phrase
from t2t_repro.inference.requests import Doubt, Result
from t2t_repro.text.segmentation import LETTER, UNSPACED, joins, pattern

Placed = tuple[int, Part]  # by its place in a text

GAP = pattern(rf"(?= )|(?<={UNSPACED})(?=\p{{L}})(?={UNSPACED})")
ESCAPED_BYTE = re.compile(r"%[0-9A-F]{2}|(?<=\d)%")
ORDINAL = re.compile(r"\d[^\W\d]{1,3}")
PAUSES = ",;:，、"
PAUSE_WORTH = 10  # characters that a break moves, to follow a comma as it does in the source

NUMBER = r"\d+(?:(?:[.,:'’]|[ \u00a0\u202f](?=\d{3}(?!\d)))\d+)*"
FIGURE = pattern(rf"(?:(?<!\w)[-−+])?\p{{Sc}}?{NUMBER}")
UNBROKEN = pattern(rf"(?:{NUMBER}|{LETTER})+")  # no tag or line's end is put inside one

SPACES = (Role.SPACE, Role.WRAP, Role.BREAK)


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
    """Not if all its tags are around the whole of it, and it is in one cue."""
    elements = _elements(sentence)
    while len(elements) == 1 and (elements[0].start, elements[0].end) == (0, len(sentence.text)):
        elements = elements[0].children
    return bool(elements) or any(part.role is Role.BREAK for _, part in sentence.marks)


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
    going_on = (alignment.tokens[span[0]][0] for c, span in spans.items() if span and not c.last)
    places, spare = {}, next(going_on, end)  # a pair with no tokens stays outside any other
    for child, span in spans.items():
        first, last = (alignment.tokens[span[at]] if span else (spare, spare) for at in (0, -1))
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
        span = range(*found) if found else range(0)
        if (
            child.last
            and ORDINAL.fullmatch(source, max(child.start - 1, 0), child.end)
            and child.start
        ):
            span = _ending_of_an_ordinal(free, alignment)
        elif (
            span
            and _edge(source, child.start, 0) + _edge(source, child.end, 0)
            == child.start + child.end
        ):
            span = _widened(span, free, alignment)
        spans[child] = span
        free[span.start : span.stop] = False
    return spans


def _ending_of_an_ordinal(free: np.ndarray, alignment: Alignment) -> range:
    """For the tags of `19<sup>th</sup>`. If the target has none, they are left around nothing."""
    for at, (start, end) in enumerate(alignment.tokens):
        if free[at] and ORDINAL.fullmatch(alignment.target, max(start - 1, 0), end):
            return range(at, at + 1)
    return range(0)


def _widened(span: range, free: np.ndarray, alignment: Alignment) -> range:
    """To whole words and numbers, as far as those are free."""
    tokens, target, first, last = alignment.tokens, alignment.target, span[0], span[-1]
    start, end = _edge(target, tokens[first][0], 0), _edge(target, tokens[last][1], 1)
    while tokens[first][0] > start and free[first - 1]:
        first -= 1
    while tokens[last][1] < end and free[last + 1]:
        last += 1
    return range(first, last + 1)


def _edge(text: str, at: int, side: int) -> int:
    """The start (0) or the end (1) of the word or number that this place is within, if any."""
    return next((m.span()[side] for m in UNBROKEN.finditer(text) if m.start() < at < m.end()), at)


def _beside_its_number(at: int, follows: bool, alignment: Alignment) -> int | None:
    """The second 10 of the source is the second of the target, however each is written."""

    def alike(text: str, digits: str) -> list[tuple[int, int]]:
        return [m.span() for m in FIGURE.finditer(text) if re.sub(r"\D", "", m[0]) == digits]

    for own in FIGURE.finditer(alignment.source):
        if own.span()[follows] == at:
            digits = re.sub(r"\D", "", own[0])
            here, there = alike(alignment.source, digits), alike(alignment.target, digits)
            return there[here.index(own.span())][follows] if len(here) == len(there) else None
    return None


def _beside_its_word(at: int, parent: Element, tokens: range, alignment: Alignment) -> int:
    """After the word that it touches, or else before the next."""
    source, target = alignment.source, alignment.target
    if not tokens:
        return 0
    in_word = joins(source[at - 1 : at]) and joins(source[at : at + 1])
    follows = source[at - 1 : at] not in ' (["“„' and not in_word
    if (place := _beside_its_number(at, follows, alignment)) is not None:
        return place
    if not source[parent.start : at].strip():
        return 0
    if not source[at : parent.end].strip():
        return len(target)
    if target.startswith(source[:at]) and (in_word or _edge(target, at, 0) == at):
        return at
    free = np.array([place in tokens for place in range(len(alignment.tokens))])
    span = best_span(alignment.gains(at - follows, at - follows + 1), free)
    assert span
    place = alignment.tokens[span[1] - 1][1] if follows else alignment.tokens[span[0]][0]
    return _edge(target, place, follows)


def placed_breaks(sentence: Sentence, alignment: Alignment, tags: list[Placed]) -> list[Placed]:
    """No break comes to lie deeper inside tags than it was."""
    breaks = [(at, part) for at, part in sentence.marks if part.role in (Role.WRAP, Role.BREAK)]
    if not breaks:
        return []
    target, taken = alignment.target, {at for at, part in tags if part.role is Role.SPACE}
    taken |= {at for match in UNBROKEN.finditer(target) for at in range(*match.span())}
    gaps = [gap.start() for gap in GAP.finditer(target) if gap.start() not in taken]
    if len(gaps) < len(breaks):
        breaks = [(at, part) for at, part in breaks if part.role is Role.BREAK]
    placed = []
    for number, (at, part) in enumerate(breaks):
        ideal, depth = at * len(target) / len(sentence.text), _depth(sentence.marks, at)
        if part.role is Role.BREAK:
            ideal = _parting(at, ideal, alignment)
        worth = PAUSE_WORTH * (sentence.text[at - 1] in PAUSES)
        leaving_enough = gaps[: max(len(gaps) - (len(breaks) - number - 1), 1)]
        choices = [
            (abs(gap - ideal) - worth * (target[gap - 1] in PAUSES), gap)
            for gap in leaving_enough
            if _depth(tags, gap) <= depth
        ]
        if choices or part.role is Role.BREAK:
            _, chosen = min(choices, default=(0, len(target)))
            placed.append((chosen, part))
            gaps = [gap for gap in gaps if gap > chosen]
    return placed


def _parting(at: int, ideal: float, alignment: Alignment) -> float:
    """Where the fewest words change sides. It is the `ideal` if the alignment does not tell."""
    gains = alignment.gains(0, at)
    if not len(gains) or gains.max() <= 0 or gains.min() >= 0:
        return ideal
    return alignment.tokens[int(np.cumsum(gains).argmax())][1]


def _depth(marks: list[Placed], place: int) -> int:
    roles = [part.role for at, part in marks if at <= place]
    return roles.count(Role.OPEN) - roles.count(Role.CLOSE)


class Translation(NamedTuple):
    output: Output
    doubts: list[Doubt]
    source: str  # as the model read it
    target: str  # and wrote it
    origin: Origin = "model"
    score: float = 0.0  # the search's
    is_whole: bool = False  # the output is that of the sentence's whole segment


def recalled(sentence: Sentence, exact: Exact) -> Translation:
    """From a memory, which has its tags."""
    segment = sentence.segment
    assert segment
    if exact.is_whole:
        before, _, after = excerpts.trimmed(segment.parts)
        inside = excerpts.output_of(exact.template, excerpts.whole(segment)[1], segment.has_lines)
        output = [*before, *inside, *after]
    else:
        output = excerpts.output_of(exact.template, sentence.parts, segment.has_lines)
    return Translation(output, [], sentence.text, shown(output), exact.origin, 0, exact.is_whole)


def restored(
    sentence: Sentence, result: Result, alignment: Alignment | None, exact: Exact | None = None
) -> Translation:
    """The result has each placeholder once."""
    if exact and exact.has_tags:
        return recalled(sentence, exact)
    target, faults = result.text, [(doubt.kind, doubt.message) for doubt in result.doubts]
    output: Output
    if target == sentence.text:
        output = sentence.parts
    elif sentence.marks or sentence.placeholders:
        woven = _woven(sentence, target, alignment or Alignment(sentence.text, target))
        if (output := _in_order(sentence, woven)) != woven:
            faults.append(("placeholder", "placeholders without names had to keep their order"))
        if _positional(output) != _positional(sentence.parts):  # within tags, which cannot swap
            output = sentence.parts
            faults.append(("placeholder", "the source is kept, for its placeholders' order"))
    else:
        output = [target]
    output = with_terms(output)
    doubts = [
        Doubt(sentence.line, kind, message, shown(sentence.parts), shown(output))
        for kind, message in faults
    ]
    origin = exact.origin if exact else "model"
    return Translation(output, doubts, sentence.text, target, origin, result.score)


def shown(output: Output) -> str:
    """On one line, for a message."""
    pieces = [x.text if isinstance(x, Part) and x.role in SPACES else x for x in output]
    return " ".join(revealed(escaping(str)(pieces)).split())


def _woven(sentence: Sentence, target: str, alignment: Alignment) -> list[Part | str]:
    tags = placed_tags(sentence, alignment)
    events = [
        (at, part, int(part.role in SPACES and target[at : at + 1] == " "))  # what it replaces
        for at, part in [*tags, *placed_breaks(sentence, alignment, tags)]
    ]
    # A no-break space stays only where there is a space.
    events = [(at, part, size) for at, part, size in events if size or part.text in ("", " ")]
    for name, (_, part) in sentence.placeholders.items():
        [(at, end), *_] = Phrase(name, 0, 0, "placeholder").find(target) or [(len(target),) * 2]
        events.append((at, part, end - at))
    output: list[Part | str] = []
    done = 0
    for at, part, size in sorted(events, key=lambda event: event[0]):
        output += [target[done:at], part]
        done = max(done, at + size)
    return [piece for piece in [*output, target[done:]] if piece]


def _in_order(sentence: Sentence, output: list[Part | str]) -> list[Part | str]:
    """A program fills in `%s` and `{}` from left to right, wherever the model would put them."""
    placed = [*sentence.marks, *sentence.placeholders.values()]
    wanted = [part for _, part in sorted(placed, key=lambda x: x[0]) if _is_positional(part)]
    if len(wanted) < 2 or markup_of(wanted) == escaping(str)([*filter(_is_positional, output)]):
        return output
    remaining = iter(wanted)
    return [next(remaining) if _is_positional(piece) else piece for piece in output]


def _positional(output: Output) -> list[str]:
    """Not the `%C3` of an address, nor the `50%` of a style."""
    parts = (x for x in output if isinstance(x, Part) and x.role is not Role.TEXT)
    markups = (ESCAPED_BYTE.sub("", revealed(part.markup)) for part in parts)
    return [own for markup in markups for own in IN_ORDER.findall(markup)]


def _is_positional(piece: Part | str) -> bool:
    moves_alone = isinstance(piece, Part) and piece.role in (Role.WORD, Role.EMPTY, Role.SPACE)
    return isinstance(piece, Part) and moves_alone and bool(IN_ORDER.search(revealed(piece.markup)))
