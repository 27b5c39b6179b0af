"""A document's bytes as text, and its translation as bytes again."""

import codecs
import contextlib
from typing import BinaryIO, NamedTuple

from t2t_repro.base.errors import UserError
from t2t_repro.documents.formats import Format, module_of
from t2t_repro.documents.parts import line_ends
from t2t_repro.text.files import BAD, codec_name, not_text

MAX_BYTES = 20_000_000
# By their byte-order marks, of which the first begins as the third.
MARKED = "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8"


class DocumentFile(NamedTuple):
    text: str  # with any mark, and its own line ends
    format: Format
    encoding: str  # to write its translation in
    package: bytes = b""  # the zip that the text is from

    def encoded(self, translation: str) -> bytes:
        if self.package:
            return module_of(self.format).packed(translation, self.package)
        if own := getattr(module_of(self.format), "encoded", None):
            return own(translation, self.text, self.encoding)
        return translation.encode(self.encoding)


def read_document(
    stream: BinaryIO, format: Format, name: str, encoding: str | None
) -> DocumentFile:
    if len(content := stream.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise UserError(f"{name} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")
    if unpacked := getattr(module_of(format), "unpacked", None):
        return DocumentFile(unpacked(content, name), format, "utf-8", content)
    marked = next((c for c in MARKED if content.startswith(codecs.encode("\ufeff", c))), None)
    text, module = _decoded(content, codec := marked or "utf-8"), module_of(format)
    if not marked and (BAD in text or "\x1b$" in text):  # ISO 2022 is valid UTF-8 too
        labels = (text[slice(*span)] for span in _declarations(text, format))
        usual = getattr(module, "USUAL_ENCODING", "utf-8")
        label = encoding or next(map(getattr(module, "codec_of", str), labels), usual)
        with contextlib.suppress(UserError):  # a template's CHARSET is none
            text = _decoded(content, codec := codec_name(label))
    if BAD in text:
        raise not_text(f"{name}, line {line_ends(text[: text.index(BAD)]) + 1}", codec)
    if not codec.startswith("utf") and (in_ascii := getattr(module, "in_ascii", None)):
        text = in_ascii(text)
    text = declaring_utf_8(text, format) if marked in (None, "utf-8") else text
    return DocumentFile(text, format, marked or "utf-8")


def _decoded(content: bytes, codec: str) -> str:
    """With BAD for the first fault only, since marking each is slow."""
    try:
        return content.decode(codec)
    except UnicodeDecodeError as error:
        head, rest = content[: error.start], content[error.end :]
        return head.decode(codec, "replace") + BAD + rest.decode(codec, "replace")


def declaring_utf_8(text: str, format: Format) -> str:
    pieces, done = [], 0
    for start, end in _declarations(text, format):
        if text[start:end].lower() != "utf-8":
            pieces += [text[done:start], "UTF-8"]
            done = end
    return "".join(pieces) + text[done:]


def _declarations(text: str, format: Format) -> list[tuple[int, int]]:
    found = own.finditer(text) if (own := getattr(module_of(format), "ENCODING", None)) else ()
    return [match.span(match.lastindex) for match in found if match.lastindex]
