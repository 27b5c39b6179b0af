"""Other languages' code within a page, hidden from the page's parser."""

import bisect
import re
from collections.abc import Iterable, Iterator

ASCII = re.compile(r"[\0-\x7f]")


def masked(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Each span becomes one word, of as many characters and bytes."""
    pieces, done = [], 0
    for start, end in spans:
        pieces += [text[done:start], ASCII.sub("x", text[start:end])]
        done = end
    return "".join(pieces) + text[done:]


def stretches(
    spans: list[tuple[int, int]], start: int, end: int
) -> Iterator[tuple[int, int, bool]]:
    """From start to end, each with whether it is code."""
    at = bisect.bisect_right(spans, start, key=lambda span: span[1])
    while start < end:
        first, last = spans[at] if at < len(spans) else (end, end)
        stop = min(last if first <= start else first, end)
        yield start, stop, first <= start
        at, start = at + (first <= start), stop
