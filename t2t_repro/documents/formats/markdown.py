"""CommonMark with GitHub's additions. pulldown-cmark says where everything stands in the file."""

import dataclasses
import functools
import itertools
import re
import unicodedata
from collections import Counter
from html import escape
from typing import Any
from urllib.parse import unquote

import pyromark

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents import parts as skeletons
from t2t_repro.documents.formats import html, site_syntax
from t2t_repro.documents.formats.masking import masked, stretches
from t2t_repro.documents.formats.text import wrap_between
from t2t_repro.documents.parts import (
    Output,
    Part,
    Role,
    Segment,
    Skeleton,
    is_changed,
    joined,
    line_ends,
    word,
)

_ON = pyromark.Options
OPTIONS = _ON.ENABLE_TABLES | _ON.ENABLE_STRIKETHROUGH | _ON.ENABLE_TASKLISTS | _ON.ENABLE_FOOTNOTES

FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\r?\n(?=\S).*?^(\1|\.\.\.)[ \t]*\r?$", re.S | re.M)
DIRECTIVE = re.compile(r"(!!!|\?\?\?\+?|===) [\w\"]|:::")  # a box or tab, in MkDocs and the like
IN_A_QUOTE = re.compile(r"\n[ \t]*>")

EMPHASES = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del"}
SPECIAL = re.compile(r"[\\`*_\[\]<|~{]|&(?=#?\w+;)|(?<!\S)#|\$(?!\d|\s)")
STARTS_BLOCK = re.compile(r"^\s*(?:\d{1,9}(?=[.)](?:\s|$))|(?=[-+=>:]))")


def write(bare: set[str], output: Output) -> str:
    """The signs that the source had `bare` get no backslash, unless that would make markup."""
    if not is_changed(output):
        return skeletons.escaping(str)(output)
    tags = [x for x in output if isinstance(x, Part) and x.role is Role.OPEN and x.name in EMPHASES]
    # `**"this"**` is emphasis between spaces, but not between letters.
    alone = [
        " " if isinstance(x, Part) and x.role in (Role.WRAP, Role.BREAK) else x for x in output
    ]
    events = pyromark.events(_spelt(alone, False, set()), options=OPTIONS) if tags else ()
    found = [name for event in events for name in EMPHASES if event == {"Start": name}]
    as_html = found != [tag.name for tag in tags]
    safe, loose = _spelt(output, as_html, set()), _spelt(output, as_html, bare)
    shown = functools.partial(pyromark.html, options=OPTIONS | _ON.ENABLE_MATH)
    return loose if loose == safe or shown(loose) == shown(safe) else safe


def _spelt(output: Output, as_html: bool, bare: set[str]) -> str:
    pieces, opened, starts_line = [""], list[Part](), True
    for piece in output:
        if isinstance(piece, str):
            markup = SPECIAL.sub(lambda sign: "\\" * (sign[0] not in bare) + sign[0], piece)
            markup = STARTS_BLOCK.sub(r"\g<0>\\", markup) if starts_line else markup
        elif as_html and piece.name in EMPHASES:
            markup = f"<{'/' * (piece.role is Role.CLOSE)}{EMPHASES[piece.name]}>"
        else:
            markup = piece.label if piece.name == "Heading" else piece.markup
            if piece.name in ("Link", "Image") and piece.role is Role.OPEN:
                opened.append(piece)
            elif piece.name in ("Link", "Image") and opened and (label := opened.pop().label):
                markup = f"][{label}]"
            if piece.role is not Role.TEXT and pieces[-1][-1:] + markup[:1] == "![":
                pieces[-1] = pieces[-1][:-1].removesuffix("\\") + "\\!"  # or it would be an image
        pieces += [markup] * bool(markup)
        starts_line = isinstance(piece, Part) and piece.role in (Role.WRAP, Role.BREAK)
    return "".join(pieces)


def parse(text: str, languages: Languages | None) -> Skeleton:
    front = match[0] if (match := FRONT_MATTER.match(text)) else ""
    reader = _Reader(text[len(front) :], languages, 1 + line_ends(front), _Anchors(text))
    skeleton = skeletons.skeleton_of([Part(front, Role.STOP), *reader.parts()], _PROSE)
    return [_with_its_signs(item) if isinstance(item, Segment) else item for item in skeleton]


_PROSE = functools.partial(write, set())


def _with_its_signs(segment: Segment) -> Segment:
    if segment.write is not _PROSE:
        return segment
    plain = (part.text for part in segment.parts if part.markup == part.text)
    return dataclasses.replace(segment, write=functools.partial(write, {*"".join(plain)}))


class _Anchors:
    """A heading's id comes from its text. So one that the file links to is given its old id."""

    LINK = re.compile(r"(?:\]\(<?|\]: *<?|href=[\"']?)[\w./-]{0,200}#([^\s()<>\"'\]]{1,500})")
    # Hugo leaves HTML out, and GitHub shows the braces.
    TAKES_IDS = re.compile(r"\A\+\+\+|\{\{[<%]|^#.*\{#[\w-]+\} *\r?$", re.MULTILINE)

    def __init__(self, text: str) -> None:
        self._wanted, self._seen = dict[str, list[str]](), Counter[str]()
        for name in sorted({*map(unquote, self.LINK.findall(text))}):
            self._wanted.setdefault(self._key(name), []).append(name)
        self._takes_ids = bool(self._wanted and self.TAKES_IDS.search(text))

    def of(self, heading: str) -> str:
        """The second of two alike has a 1 after its id."""
        if re.search(r"\{:? ?#", heading):  # it has one of its own
            return ""
        self._seen[key := self._key(heading)] += 1
        names = self._wanted.pop(f"{key}{self._seen[key] - 1 or ''}", [])
        if self._takes_ids and len(names) == 1 and re.fullmatch(r"[\w-]+", names[0]):
            return f" {{#{names[0]}}}"
        return "".join(f'<a id="{escape(name)}"></a>' for name in names)

    @staticmethod
    def _key(text: str) -> str:
        """What all generators keep of a heading."""
        return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.lower())))


class _Reader:
    """What lies between two events, such as `](url)` or `> `, goes with the markup before it."""

    def __init__(
        self, text: str, languages: Languages | None, line: int, anchors: _Anchors
    ) -> None:
        spans = site_syntax.spans(text)
        self._content, self._masked, self._line = text.encode(), masked(text, spans), line
        edges = itertools.pairwise([0, *itertools.chain(*spans)])
        in_bytes = itertools.accumulate(len(text[start:end].encode()) for start, end in edges)
        self._syntax = list(zip(in_bytes, in_bytes, strict=True))
        self._html, self._anchors = html.Reader(text, languages), anchors
        self._inline_html = html.Reader(text, languages)
        self._parts, self._done = [Part("", Role.STOP)], 0
        self._images: list[tuple[int, int]] = []  # the first part and the line of those now open
        self._skipping = ""  # until the end of this element
        self._heading: list[str] = []  # the text since the last began
        self._is_title = False  # the line's end is a stop

    def parts(self) -> list[Part]:
        for event, span in pyromark.events_with_range(self._masked, options=OPTIONS):
            kind, detail = _named(event)
            name, detail = _named(detail) if kind in ("Start", "End") else (kind, detail)
            if not self._skips(kind, name, detail, span["end"]):
                self._read(kind, name, detail, span["start"], span["end"])
        self._reach(len(self._content))
        return self._parts

    def _skips(self, kind: str, name: str, detail: Any, end: int) -> bool:
        """Whether the event is within code, an autolink or HTML that is kept."""
        if not (awaited := self._skipping):
            return self._html.is_keeping and name != "HtmlBlock"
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
            goes_on, self._is_title = None if self._is_title else goes_on, False
            part = Part(self._take(end), goes_on or Role.STOP)
            self._parts.append(wrap_between(self._parts[-1].text, part, after) if goes_on else part)
        elif kind == "End" and name in (*EMPHASES, "Link", "Image"):
            end += 2 * (name in ("Link", "Image") and self._content[end - 1 : end + 2] == b"][]")
            self._parts.append(Part(self._take(end), Role.CLOSE, name=name))
            if name == "Image":
                self._close_image()
        elif kind == "End" or name == "Html":
            if name == "Heading" and (anchor := self._anchors.of("".join(self._heading))):
                self._parts.append(Part("", Role.EMPTY, name=name, label=anchor))
            self._parts.append(Part("", Role.STOP))
        else:
            self._start(kind, name, detail, start, end)

    def _start(self, kind: str, name: str, detail: Any, start: int, end: int) -> None:
        self._reach(start)
        if name in ("Code", "FootnoteReference"):
            role = Role.EMPTY if name == "FootnoteReference" else Role.WORD
            self._parts.append(joined([word(markup := self._take(end))], role))
            self._heading.append(markup)
        elif name == "HtmlBlock":
            self._html_block(end)
        elif name == "InlineHtml":
            self._html_tag(end)
        elif name == "Link" and detail["link_type"] in ("Autolink", "Email"):
            self._parts.append(word(""))
            self._skipping = name
        elif name in (*EMPHASES, "Link", "Image"):
            self._images += [(len(self._parts), self._line)] * (name == "Image")
            if len(self._images) > skeletons.MAX_DEPTH:
                raise skeletons.too_deep(self._line)
            self._parts.append(Part("", Role.OPEN, name=name))
            if name in ("Link", "Image") and detail["link_type"] in ("Shortcut", "Collapsed"):
                label = (
                    self._content[start:end].decode().removesuffix("[]")[1 + (name == "Image") : -1]
                )
                self._parts[-1] = self._parts[-1]._replace(label=" ".join(label.split()))
        else:
            self._parts.append(Part("", Role.STOP))
            self._skipping, self._heading, self._is_title = name * (name == "CodeBlock"), [], False

    def _text(self, text: str, start: int, end: int) -> None:
        is_escaped = start > self._done and self._content[start - 1 : start] == b"\\"
        self._reach(start - is_escaped)
        if is_escaped:
            self._parts.append(Part(self._take(start + 1), Role.TEXT, text[0]))
        if self._parts[-1].role in (Role.STOP, Role.WRAP) and DIRECTIVE.match(text):
            self._parts.append(Part(self._take(end), Role.STOP))
        pieces = list(stretches(self._syntax, self._done, end))
        for first, last, is_syntax in pieces:
            markup = self._take(last)
            if is_syntax:
                before, after = (
                    self._content[max(first - 9, 0) : first],
                    self._content[last : last + 9],
                )
                self._parts.append(site_syntax.part_of(markup, before, after))
                self._is_title |= markup.startswith("[!")
                self._heading.append(markup)
            else:
                self._parts.append(
                    Part(markup, Role.TEXT, markup if pieces[1:] else text[is_escaped:])
                )
                self._heading.append(self._parts[-1].text)

    def _html_block(self, end: int) -> None:
        line, markup = self._line, self._take(end)
        parts = self._html.parts(markup, line)
        self._html.forget()
        is_quoted = IN_A_QUOTE.search(markup)  # those signs are not its text
        inner = () if is_quoted else skeletons.skeleton_of(parts, self._html.write, line)
        self._parts.append(Part(markup, Role.STOP, inner=inner))
        self._skipping = "HtmlBlock"

    def _html_tag(self, end: int) -> None:
        line, markup = self._line, self._take(end)
        parts = [part for part in self._inline_html.parts(markup, line) if part.markup]
        if self._inline_html.is_keeping and parts[-1].role is Role.WORD:
            self._skipping = f"</{parts[-1].name}>"
        self._inline_html.forget(all_too=True)
        if component := site_syntax.COMPONENT.match(markup):
            role = Role.CLOSE if component[1] else Role.WORD if markup.endswith("/>") else Role.OPEN
            whole = joined(parts, Role.WORD if self._skipping else role)
            parts = [whole._replace(name=component[2], unpaired=Role.WORD)]
        self._parts += parts

    def _close_image(self) -> None:
        """Its description is a segment of its own."""
        at, line = self._images.pop()
        whole = self._parts[at:]
        inner = [_with_its_signs(Segment(whole, line, _PROSE))]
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
