"""CommonMark with GitHub's additions. pulldown-cmark says where everything stands in the file."""

import re
from typing import Any

import pyromark

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents import parts as skeletons
from t2t_repro.documents.formats import html
from t2t_repro.documents.formats.entities import writer
from t2t_repro.documents.formats.html import Tokenizer
from t2t_repro.documents.formats.text import wrap_between
from t2t_repro.documents.parts import Output, Part, Role, Skeleton, joined, line_ends, word

_ON = pyromark.Options
OPTIONS = _ON.ENABLE_TABLES | _ON.ENABLE_STRIKETHROUGH | _ON.ENABLE_TASKLISTS | _ON.ENABLE_GFM
OPTIONS |= _ON.ENABLE_FOOTNOTES | _ON.ENABLE_MATH | _ON.ENABLE_HEADING_ATTRIBUTES

FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\r?\n(?=\S).*?^(\1|\.\.\.)[ \t]*\r?$", re.S | re.M)
DIRECTIVE = re.compile(r"(!!!|\?\?\?\+?|===) [\w\"]|:::")  # a box or tab, in MkDocs and the like

EMPHASES = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del"}
SPECIAL = re.compile(r"[\\`*_\[\]<|~{]|&(?=#?\w+;)|(?<!\S)#|\$(?!\d|\s)")
STARTS_BLOCK = re.compile(r"^\s*(?:\d{1,9}(?=[.)](?:\s|$))|(?=[-+=>:]))")


def write(output: Output) -> str:
    text = _spelt(output, as_html=False)
    tags = [x for x in output if isinstance(x, Part) and x.role is Role.OPEN and x.name in EMPHASES]
    if not tags or str not in map(type, output):
        return text
    # `**"this"**` is emphasis between spaces, but not between letters.
    alone = [
        " " if isinstance(x, Part) and x.role in (Role.WRAP, Role.BREAK) else x for x in output
    ]
    events = pyromark.events(_spelt(alone, as_html=False), options=OPTIONS)
    found = [name for event in events for name in EMPHASES if event == {"Start": name}]
    return text if found == [tag.name for tag in tags] else _spelt(output, as_html=True)


def _spelt(output: Output, as_html: bool) -> str:
    is_changed, text, opened = str in map(type, output), "", list[Part]()
    starts_line = True
    for piece in output:
        if isinstance(piece, str):
            escaped = SPECIAL.sub(r"\\\g<0>", piece)
            text += STARTS_BLOCK.sub(r"\g<0>\\", escaped) if starts_line else escaped
        elif as_html and piece.name in EMPHASES:
            text += f"<{'/' * (piece.role is Role.CLOSE)}{EMPHASES[piece.name]}>"
        else:
            markup = piece.markup
            if piece.name in ("Link", "Image") and piece.role is Role.OPEN:
                opened.append(piece)
            elif piece.name in ("Link", "Image") and (label := opened.pop().label) and is_changed:
                markup = f"][{label}]"
            if is_changed and piece.role is not Role.TEXT and text[-1:] + markup[:1] == "![":
                text = text[:-1].removesuffix("\\") + "\\!"  # or the link would be an image
            text += markup
        starts_line = isinstance(piece, Part) and piece.role in (Role.WRAP, Role.BREAK)
    return text


def parse(text: str, languages: Languages | None) -> Skeleton:
    front = match[0] if (match := FRONT_MATTER.match(text)) else ""
    reader = _Reader(text[len(front) :].encode(), languages, 1 + line_ends(front))
    return skeletons.skeleton_of([Part(front, Role.STOP), *reader.parts()], write)


class _Reader:
    """What lies between two events, such as `](url)` or `> `, goes with the markup before it."""

    def __init__(self, content: bytes, languages: Languages | None, line: int) -> None:
        self._content, self._languages, self._line = content, languages, line
        self._parts, self._done = [Part("", Role.STOP)], 0
        self._images: list[tuple[int, int]] = []  # the first part and the line of those now open
        self._skipping = ""  # until the end of this element

    def parts(self) -> list[Part]:
        for event, span in pyromark.events_with_range(self._content.decode(), options=OPTIONS):
            kind, detail = _named(event)
            name, detail = _named(detail) if kind in ("Start", "End") else (kind, detail)
            if not self._skips(kind, name, detail, span["end"]):
                self._read(kind, name, detail, span["start"], span["end"])
        self._reach(len(self._content))
        return self._parts

    def _skips(self, kind: str, name: str, detail: Any, end: int) -> bool:
        """Whether the event is within code, an autolink or HTML that is kept."""
        if not (awaited := self._skipping):
            return False
        is_block = kind in ("Start", "End") and name not in (*EMPHASES, "Link", "Image")
        if (kind, name) == ("End", awaited) or (kind == "InlineHtml" and detail.lower() == awaited):
            self._reach(end)
            self._skipping = ""
        elif is_block:
            self._skipping = ""
        return not is_block or name == awaited

    def _read(self, kind: str, name: str, detail: Any, start: int, end: int) -> None:
        if kind == "Text":
            self._text(detail, start, end)
        elif kind in ("SoftBreak", "HardBreak"):
            after = self._content[end : end + 100].decode(errors="ignore").lstrip(" \t>")[:1]
            goes_on = Role.WRAP if kind == "SoftBreak" else Role.BREAK if after.islower() else None
            part = Part(self._take(end), goes_on or Role.STOP)
            self._parts.append(wrap_between(self._parts[-1].text, part, after) if goes_on else part)
        elif kind == "End" and name in (*EMPHASES, "Link", "Image"):
            self._parts.append(Part(self._take(end), Role.CLOSE, name=name))
            if name == "Image":
                self._close_image()
        elif kind == "End" or name == "Html":
            self._parts.append(Part("", Role.STOP))
        else:
            self._start(kind, name, detail, start, end)

    def _start(self, kind: str, name: str, detail: Any, start: int, end: int) -> None:
        self._reach(start)
        if name in ("Code", "InlineMath", "DisplayMath", "FootnoteReference"):
            role = Role.EMPTY if name == "FootnoteReference" else Role.WORD
            self._parts.append(joined([word(self._take(end))], role))
        elif name in ("InlineHtml", "HtmlBlock"):
            self._html(end, is_block=name == "HtmlBlock")
        elif name == "Link" and detail["link_type"] in ("Autolink", "Email"):
            self._parts.append(word(""))
            self._skipping = name
        elif name in (*EMPHASES, "Link", "Image"):
            self._images += [(len(self._parts), self._line)] * (name == "Image")
            if len(self._images) > skeletons.MAX_DEPTH:
                raise skeletons.too_deep(self._line)
            self._parts.append(Part("", Role.OPEN, name=name))
            if name in ("Link", "Image") and detail["link_type"] in ("Shortcut", "Collapsed"):
                self._parts[-1] = self._parts[-1]._replace(label=detail["id"])
        else:
            self._parts.append(Part("", Role.STOP))
            self._skipping = name * (name == "CodeBlock")

    def _text(self, text: str, start: int, end: int) -> None:
        is_escaped = start > self._done and self._content[start - 1 : start] == b"\\"
        self._reach(start - is_escaped)
        if is_escaped:
            self._parts.append(Part(self._take(start + 1), Role.TEXT, text[0]))
        if self._parts[-1].role in (Role.STOP, Role.WRAP) and DIRECTIVE.match(text):
            self._parts.append(Part(self._take(end), Role.STOP))
        elif markup := self._take(end):
            self._parts.append(Part(markup, Role.TEXT, text[is_escaped:]))

    def _html(self, end: int, is_block: bool) -> None:
        line, markup = self._line, self._take(end)
        parts = html.parts_of(markup, Tokenizer(markup, line).tokens, self._languages)
        if is_block:
            is_quoted = re.search(r"\n\s*>", markup)  # those signs are not its text
            inner = () if is_quoted else skeletons.skeleton_of(parts, writer(markup), line)
            self._parts.append(Part(markup, Role.STOP, inner=inner))
            self._skipping = "HtmlBlock"
        else:
            self._parts += [part for part in parts if part.markup]
            if parts[-1].role is Role.WORD and parts[-1].name not in html.VOID:
                self._skipping = f"</{parts[-1].name}>"

    def _close_image(self) -> None:
        """Its description is a segment of its own."""
        at, line = self._images.pop()
        whole = self._parts[at:]
        inner = [skeletons.Segment(whole, line, write)]
        self._parts[at:] = [Part(skeletons.markup_of(whole), Role.EMPTY, inner=inner)]

    def _reach(self, place: int) -> None:
        if gap := self._take(place):
            last = self._parts[-1]
            if last.role is Role.TEXT or last.inner:
                self._parts.append(Part(gap, Role.STOP if last.role is Role.STOP else Role.EMPTY))
            else:
                self._parts[-1] = last._replace(markup=last.markup + gap)

    def _take(self, end: int) -> str:
        markup = self._content[self._done : end].decode()
        self._done, self._line = max(self._done, end), self._line + line_ends(markup)
        return markup


def _named(event: Any) -> tuple[str, Any]:
    return (event, None) if isinstance(event, str) else next(iter(event.items()))
