"""A document's bytes. It is written as UTF-8, unless a byte-order mark says otherwise."""

import codecs
import contextlib
from typing import BinaryIO

from t2t_repro.base.errors import UserError
from t2t_repro.documents.formats import Format, module_of
from t2t_repro.documents.parts import line_ends
from t2t_repro.text.encodings import BAD, codec_name, not_text

MAX_BYTES = 20_000_000
MARKED = (
    "utf-32-le",
    "utf-32-be",
    "utf-16-le",
    "utf-16-be",
    "utf-8",
)  # the first begins as the third


def read_document(
    stream: BinaryIO, format: Format, name: str, encoding: str | None
) -> tuple[str, str]:
    """Its text, with any mark and its own line ends, and the encoding to write it in."""
    if len(content := stream.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise UserError(f"{name} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")
    marked = next((c for c in MARKED if content.startswith(codecs.encode("\ufeff", c))), None)
    text = content.decode(codec := marked or "utf-8", "t2t_mark")
    declaration = getattr(module_of(format), "ENCODING", None)
    declared = declaration and declaration.search(text)
    if BAD in text and not marked and (other := encoding or (declared and declared[1])):
        with contextlib.suppress(UserError):  # a template's CHARSET is none
            text = content.decode(codec := codec_name(other), "t2t_mark")
    if BAD in text:
        raise not_text(f"{name}, line {line_ends(text[: text.index(BAD)]) + 1}", codec)
    declared = declaration and declaration.search(text)
    if declared and (marked or "utf-8") == "utf-8" and declared[1].lower() not in ("utf-8", "utf8"):
        text = f"{text[: declared.start(1)]}UTF-8{text[declared.end(1) :]}"
    return text, marked or "utf-8"
