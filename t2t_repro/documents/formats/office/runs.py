"""A paragraph of runs as one segment, however a word processor happened to split it.

Its usual style needs no tags. Any other is a pair, and the runs are made anew around the words.
"""

import collections
import functools
import html
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from t2t_repro.documents.formats.entities import NOT_XML
from t2t_repro.documents.formats.xml import Node
from t2t_repro.documents.parts import (
    HIDDEN,
    Output,
    Part,
    Role,
    Segment,
    Skeleton,
    escaping,
    hidden,
    markup_of,
    plain,
    segments_of,
    untranslated,
)

BETWEEN = "\4"  # a style's opening and its closing
OFF = ("0", "false", "none", "normal")
SEPARATORS = re.compile(r"([\t\r\n]+)")


class Style(NamedTuple):
    name: str  # as a reviewer sees it: b, i, sup
    opening: str  # the XML before a run's text
    closing: str
    key: str = ""  # the same for styles that look the same, and empty for none at all


class Atom(NamedTuple):
    """Some text, or else XML. That has a name, unless it only holds the paragraph's settings."""

    role: Role
    content: Skeleton | str
    name: str = ""
    style: Style | None = None
    text: str = ""  # what a reader sees of the XML


def text_atoms(text: str, style: Style) -> Iterator[Atom]:
    """A cell's line ends and tabs are in its text."""
    for at, piece in enumerate(SEPARATORS.split(text)):
        if at % 2:
            xml = style.opening + piece.replace("\r", "&#13;") + style.closing
            yield Atom(Role.BREAK if piece == "\n" else Role.STOP, [xml], "br", style)
        elif piece:
            yield Atom(Role.TEXT, piece, style=style)


def name_of(settings: Mapping[str, str]) -> str:
    """Of a style, by whether it is bold, italic or underlined."""
    return "".join(own for own in "biu" if settings.get(own, "0") not in OFF) or "style"


def xml_of(atom: Atom) -> Skeleton:
    if isinstance(atom.content, str) and atom.style:
        return [atom.style.opening, html.escape(atom.content, False), atom.style.closing]
    return atom.content


def fill(
    node: Node, atoms: Sequence[Atom], number: int, escape: Callable[[str], str] = str
) -> None:
    """Gives the paragraph its segment, if it has text. `number` stands for its line."""
    sizes, styles = collections.Counter[str](), dict[str, Style]()
    for atom in atoms:
        if isinstance(atom.content, str) and atom.style:
            sizes[atom.style.key] += len(atom.content.strip())
            styles.setdefault(atom.style.key, atom.style)
    if not sizes.total():
        return
    usual = styles["" if sizes[""] else sizes.most_common(1)[0][0]]
    parts = list(_parts(_with_breaks(atoms), usual, styles))
    before = "".join(child.markup() for child in node.children)
    write = functools.partial(_write, markup_of(parts), before, usual, escape)
    node.segment = Segment(parts, number, write)


def _with_breaks(atoms: Sequence[Atom]) -> Iterator[Atom]:
    """A sentence goes on across a line break only if the next line begins in lower case."""
    for at, atom in enumerate(atoms):
        if atom.role is Role.BREAK:
            after = atoms[min(at + 1, len(atoms) - 1)].content
            goes_on = isinstance(after, str) and after.lstrip()[:1].islower()
            atom = atom._replace(text=" ") if goes_on else atom._replace(role=Role.STOP)
        yield atom


def _parts(atoms: Iterable[Atom], usual: Style, styles: dict[str, Style]) -> list[Part]:
    parts, current = list[Part](), usual
    numbers, opened = dict[str, dict[str, int]](), dict[str, list[str]]()

    def label(name: str, xml: str) -> str:
        alike = numbers.setdefault(name := name.partition("#")[0], {})
        number = alike.setdefault(xml, len(alike) + 1)
        return f"{name}{number}" if number > 1 else name

    def change_to(style: Style) -> None:
        nonlocal current
        if (style := styles.get(style.key, usual)) == current:
            return
        for own, role, slash in ((current, Role.CLOSE, "/"), (style, Role.OPEN, "")):
            if own != usual:
                xml = own.opening + BETWEEN + own.closing
                parts.append(Part(hidden(slash + label(own.name, xml), xml), role, name=own.name))
        current = style

    for atom in atoms:
        if atom.style or atom.role in (Role.OPEN, Role.CLOSE, Role.STOP):
            change_to(atom.style or usual)
        if isinstance(atom.content, str):
            is_more = parts and parts[-1].markup == parts[-1].text
            parts.append(plain((parts.pop().text if is_more else "") + atom.content))
            continue
        xml = untranslated(atom.content)
        if atom.role is Role.OPEN:
            opened.setdefault(atom.name, []).append(name := label(atom.name, xml))
        elif atom.role is Role.CLOSE:
            name = "/" + (opened.get(atom.name) or [label(atom.name, xml)]).pop()
        else:
            name = atom.name and f"{label(atom.name, xml)}/"
        head, tail = hidden(name, "\0").split("\0")
        inner = [head, *atom.content, tail] if any(segments_of(atom.content)) else ()
        unpaired = Role.EMPTY if "#" in atom.name else Role.STOP  # a range, or an element
        text = "Word" if atom.role is Role.WORD else atom.text
        parts.append(Part(head + xml + tail, atom.role, text, atom.name, unpaired, inner=inner))
    change_to(usual)
    return parts


def _write(
    source: str, before: str, usual: Style, escape: Callable[[str], str], output: Output
) -> str:
    written = escaping(lambda text: NOT_XML.sub("", text))(output)
    if written == source:
        return before
    pieces, styles, result = HIDDEN.split(written), [usual[1:3]], list[str]()

    def add(xml: str, opening: str, closing: str) -> None:
        """Neighbours in one style are one run."""
        if result[-3::2] == [opening, closing]:
            result[-2] += xml
        elif xml:
            result.extend([opening, xml, closing])

    for text, name, xml in zip(pieces[::3], [*pieces[1::3], ""], [*pieces[2::3], ""], strict=True):
        add(escape(html.escape(text, False)), *styles[-1])
        opening, is_style, closing = xml.partition(BETWEEN)
        if is_style:
            styles = (styles[:-1] or styles) if name[0] == "/" else [*styles, (opening, closing)]
        elif (
            usual.opening
            and (text := xml.removeprefix(usual.opening)) != xml
            and re.fullmatch(f"[^<]*{re.escape(usual.closing)}", text)
        ):
            add(text.removesuffix(usual.closing), *usual[1:3])
        else:
            add(xml, "", "")
    return "".join(result)
