"""Where each tag and text of an HTML page starts, by the standard library's parser."""

import re
from html.parser import HTMLParser
from typing import NamedTuple

from t2t_repro.documents.parts import Malformed


class Token(NamedTuple):
    start: int
    line: int
    kind: str  # start, end, text or other
    name: str = ""
    attributes: tuple[tuple[str, str | None], ...] = ()


class Tokenizer(HTMLParser):
    """A token lasts until the next one, so nothing is respelt."""

    def __init__(self, text: str, line: int) -> None:
        super().__init__()
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self._first_line, self.tokens = line, list[Token]()
        self.cut_short_at: int | None = None  # the line of markup that never ends
        try:
            self.feed(text)
        except AssertionError:  # how it refuses `<![nonsense`
            raise Malformed(self.getpos()[0] + line - 1, "this markup cannot be read") from None
        if self.rawdata:  # it waits for the end of a tag, a comment, a script or an entity
            is_text = not self.cdata_elem and not re.match("<[a-zA-Z/!?]", self.rawdata)
            self._note("text" if is_text else "other")
            self.cut_short_at = None if is_text else self.tokens[-1].line

    def _note(self, kind: str, name: str = "", attributes: tuple = ()) -> None:
        line, column = self.getpos()
        if kind != "text" or not self.tokens or self.tokens[-1].kind != "text":
            start = self._line_starts[line - 1] + column
            self.tokens.append(Token(start, line + self._first_line - 1, kind, name, attributes))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._note("start", tag, tuple(attrs))

    handle_startendtag = handle_starttag

    def handle_endtag(self, tag: str) -> None:
        self._note("end", tag)

    def handle_data(self, data: str) -> None:
        self._note("text")

    def handle_comment(self, data: str) -> None:
        self._note("other")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]
