"""The one line reader. Every command reads text through it."""

import io
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from t2t_repro.base.errors import UserError
from t2t_repro.text.files import BAD, File, decoded, encoding_of, not_text, unpacked

MAX_LINE = 10_000_000  # characters: several long novels
# A text with a carriage return and no line feed in this many characters has CR line ends.
LOOKAHEAD = 1 << 20


def read_lines(file: Path | File, encoding: str | None = None) -> Iterator[str]:
    """Lines without their ends, with accents composed (NFC).

    Lines end with LF or CRLF; a carriage return alone ends them only if there is no LF. U+2028,
    U+0085 and form feeds never do, because they would shift one side of a corpus against the other.
    """
    file = file if isinstance(file, File) else File(file)
    encoding = encoding_of(file, encoding)
    with file.open() as stream:
        yield from _checked(decoded(stream, encoding), str(file))


def stream_lines(stream: BinaryIO, name: str, encoding: str | None = None) -> Iterator[str]:
    """The same, from a pipe or a terminal."""
    yield from _checked(decoded(unpacked(stream, name), encoding), name)


def too_long(place: str, what: str = "line") -> UserError:
    return UserError(
        f"{place}: the {what} is longer than the limit of {MAX_LINE:,} characters. "
        "Split it into sentences."
    )


def _checked(text: io.TextIOWrapper, name: str) -> Iterator[str]:
    for number, line in enumerate(_split(text), start=1):
        if BAD in line:
            raise not_text(f"{name}, line {number}", text.encoding)
        if len(line) > MAX_LINE:
            raise too_long(f"{name}, line {number}")
        # Joined files have a byte-order mark wherever one of them began.
        yield unicodedata.normalize("NFC", line.removeprefix("\ufeff"))


def _split(text: io.TextIOWrapper) -> Iterator[str]:
    """Gives up on a line soon after it passes MAX_LINE."""
    first = text.readline(LOOKAHEAD)
    if first.endswith("\r"):
        first += text.readline(1)  # it may be half of a CRLF
    if "\r" in first and not first.endswith("\n"):
        *lines, rest = first.split("\r")
        yield from lines
        while len(rest) <= MAX_LINE and (chunk := text.read(LOOKAHEAD)):
            *lines, rest = (rest + chunk).split("\r")
            yield from lines
        if rest:
            yield rest
        return
    most = MAX_LINE + LOOKAHEAD
    line = first if first.endswith("\n") else first + text.readline(most)
    while line:
        if line != "\ufeff":  # a byte-order mark alone is an empty file
            yield line if len(line) >= most else line.removesuffix("\n").rstrip("\r")
        line = text.readline(most)
