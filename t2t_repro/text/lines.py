"""The one line reader. Every command reads text through it."""

import codecs
import gzip
import io
import unicodedata
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from t2t_repro.errors import UserError

GZIP_MAGIC = b"\x1f\x8b"
BYTE_ORDER_MARKS = {  # UTF-32's begins with UTF-16's, so it goes first
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# A text with a carriage return and no line feed in this many characters has CR line ends.
LOOKAHEAD = 1 << 20
# Strict decoding would fail a whole buffer at a time. Marking bad bytes with a character that no
# text contains lets the error name their line.
NOT_TEXT = "\0"
codecs.register_error("t2t_mark", lambda error: (NOT_TEXT, error.end))


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a file, as `stream_lines` gives them."""
    with path.open("rb") as file:
        yield from stream_lines(file, str(path))


def stream_lines(stream: BinaryIO, name: str) -> Iterator[str]:
    """Lines without their ends, with accents composed (NFC).

    The text is UTF-8, or UTF-16 or UTF-32 with a byte-order mark, and may be gzipped. Lines end
    with LF or CRLF; a carriage return alone ends them only if there is no LF. U+2028, U+0085
    and form feeds never do, because they would shift one side of a corpus against the other.
    """
    try:
        head, stream = _peek(stream)
        if head.startswith(GZIP_MAGIC):
            head, stream = _peek(gzip.GzipFile(fileobj=stream))  # type: ignore[arg-type]
        encoding = next((e for m, e in BYTE_ORDER_MARKS.items() if head.startswith(m)), "utf-8")
        text = io.TextIOWrapper(stream, encoding, errors="t2t_mark", newline="\n")
        for number, line in enumerate(_split(text), start=1):
            if NOT_TEXT in line:
                raise UserError(
                    f"{name}, line {number}: this is not {encoding.upper()} text, or has a NUL. "
                    "Save the file as UTF-8; from Windows-1252, `iconv -f cp1252 -t utf-8` does it."
                )
            # Joined files have a byte-order mark wherever one of them began.
            yield unicodedata.normalize("NFC", line.removeprefix("\ufeff"))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{name} is a damaged gzip file ({error}). Fetch it again.") from None


def _split(text: io.TextIOWrapper) -> Iterator[str]:
    first = text.readline(LOOKAHEAD)
    if first.endswith("\r"):
        first += text.readline(1)  # it may be half of a CRLF
    if "\r" in first and not first.endswith("\n"):
        *lines, rest = first.split("\r")
        yield from lines
        while chunk := text.read(LOOKAHEAD):
            *lines, rest = (rest + chunk).split("\r")
            yield from lines
        if rest:
            yield rest
        return
    line = first if first.endswith("\n") else first + text.readline()
    while line:
        if line != "\ufeff":  # a byte-order mark alone is an empty file
            yield line.removesuffix("\n").rstrip("\r")
        line = text.readline()


def _peek(stream: BinaryIO) -> tuple[bytes, BinaryIO]:
    """The first bytes, and a stream that starts with them again. Pipes cannot seek."""
    if not (head := stream.read(1)):
        return head, io.BytesIO()  # a terminal would wait for another Ctrl-D
    if any(mark.startswith(head) for mark in (GZIP_MAGIC, *BYTE_ORDER_MARKS)):
        head += stream.read(3)  # only then: someone at a keyboard may have typed less
    return head, io.BufferedReader(_Rewound(head, stream))


class _Rewound(io.RawIOBase):
    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head = io.BytesIO(head)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        # Not readinto1, which waits for more even when it has a whole line to give.
        data = self._head.read(len(buffer)) or self._rest.read1(len(buffer))  # type: ignore[attr-defined]
        buffer[: len(data)] = data
        return len(data)
