"""Plain text, and which of its line ends are within a sentence. Margins and fenced code stay."""

import itertools
import re
from collections.abc import Sequence

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.parts import (
    Part,
    Role,
    Skeleton,
    escaping,
    joined,
    line_ends,
    marked,
    plain,
    skeleton_of,
    text_of,
)
from t2t_repro.text.segmentation import is_unspaced, width

LIST_MARK = r"(?:[-*+•‣◦–—]|#{1,6}|\(?(?:\d{1,3}|[a-z]|[ivx]{2,4})[.)])[ \t]+(?:\[[ xX]\] )?"
# The white space around a line's end, any quoting as in mail, and any list mark.
MARGIN = re.compile(
    rf"(?:\A|(?<![ \t])[ \t]*(?:\r\n?|\n))(?:\s|>(?=[\s>]|\Z))*(?P<mark>{LIST_MARK})?"
)
SENTENCE_END = re.compile(r"[.!?…。！？।؟][\"'”“’»)\]」』]{0,3}$")
USUAL_WIDTHS = range(60, 121)  # at which editors wrap

FENCE = re.compile(r"(^[ \t]*```[^`\n]*$)", re.MULTILINE)


def with_line_ends(parts: Sequence[Part]) -> list[Part]:
    """Text in which each margin is a part: a wrap or a stop."""
    text = text_of(parts)
    margins = list(MARGIN.finditer(text))
    ends = [*(margin.start() for margin in margins[1:]), len(text)]
    paragraphs: list[list[str]] = []  # of lines, which begin with as many spaces as their margins
    for margin, end in zip(margins, ends, strict=True):
        if not paragraphs or margin["mark"] or line_ends(margin[0]) > 1 or margin.end() == end:
            paragraphs.append([])
        indent = len(re.split("[\r\n]", margin[0])[-1])
        paragraphs[-1].append(" " * indent + text[margin.end() : end])
    wraps = [wrap for lines in paragraphs for wrap in (False, *_wraps(lines))]

    def mark(number: int, inside: list[Part]) -> Part:
        if not wraps[number]:
            return joined(inside, Role.STOP)
        start, end = margins[number].span()
        return wrap_between(text[start - 2 : start], joined(inside, Role.WRAP), text[end])

    return marked(parts, [margin.span() for margin in margins], mark)


def wrap_between(before: str, wrap: Part, after: str) -> Part:
    """It stands for a space, except after a word's hyphen and in Chinese or Japanese."""
    in_word = before[-2:-1].isalpha() and before.endswith("-")
    no_space = in_word or (is_unspaced(before[-1:]) and is_unspaced(after))
    return wrap._replace(text="" if no_space else " ")


def _wraps(lines: list[str]) -> list[bool]:
    """For each line but the last, whether a sentence may go on from it."""
    if len(lines) == 1:
        return []
    stops = [bool(SENTENCE_END.search(line[-4:])) for line in lines]
    widest = max(map(width, lines))
    is_a_line_each = len(lines) > 3 and 3 * sum(stops) > 2 * len(lines)
    is_cased = 2 * sum(line.lstrip()[:1].islower() for line in lines) < len(lines)
    sure, full = [], []
    for (line, following), stop in zip(itertools.pairwise(lines), stops, strict=False):
        words, first = line.split() or [""], following.split()[0]
        room = 2 if is_unspaced(first) else 1 + width(first)
        full.append(width(line) + room > 0.9 * widest and widest < USUAL_WIDTHS.stop)
        goes_on = first[0].islower() and (len(words) > 2 or line.endswith("-"))
        if stop or line.endswith(":"):
            sure.append(False)
        elif is_a_line_each:
            sure.append(goes_on and is_cased)
        elif not any(stops):  # a list, unless it is indented or as wide as prose
            is_prose = following[0] == " " or (full[-1] and widest in USUAL_WIDTHS)
            sure.append(goes_on and is_prose)
        else:
            no_case = first[0].isalpha() and first[0].upper() == first[0].lower()
            unfinished = len(words) > 2 and (line[-1] == "," or len(words[-1]) < 4)
            sure.append(goes_on or (full[-1] and (widest in USUAL_WIDTHS or unfinished or no_case)))
    is_wrapped = any(sure) and not is_a_line_each
    return [one or (is_wrapped and other) for one, other in zip(sure, full, strict=True)]


def parse(text: str, languages: Languages | None) -> Skeleton:
    parts = []
    pieces = FENCE.split(text)  # text, a fence, code, a fence, and so on
    for at, piece in enumerate(pieces):
        is_text = at % 4 == 0 or at == len(pieces) - 1
        parts += with_line_ends([plain(piece)]) if is_text else [Part(piece, Role.STOP)]
    return skeleton_of(parts, escaping(str))
