"""A workbook's strings. Those that formulas name stay, or results would change."""

import fnmatch
import html
import re
from collections.abc import Iterator, Sequence

from t2t_repro.documents.formats.entities import NOT_XML
from t2t_repro.documents.formats.office import runs
from t2t_repro.documents.formats.office.runs import Atom, Style
from t2t_repro.documents.formats.xml import Node
from t2t_repro.documents.parts import Output, Role, Segment, escaping, plain

FORMULAS = {"f", "formula", "formula1", "formula2", "definedName", "calculatedColumnFormula"}
FORMULAS |= {"totalsRowFormula"}
NAMING = {"filter": "val", "customFilter": "val", "cacheField": "name", "cfRule": "text"}
NAMING |= {"tableColumn": "totalsRowLabel", "s": "v"}
LITERAL = re.compile(r'"((?:[^"]|"")*+)"|\[@?((?:[^\[\]\']|\'.)++)\]')  # or a table's column
SEARCHES = re.compile(r"\b(SEARCH|FIND|SUBSTITUTE|LEFT|RIGHT|MID)\(")  # for part of a cell
REFERABLE = ("sheet", "definedName")
MAX_PATTERNS = 200
ESCAPE = re.compile(r"(_x[0-9A-Fa-f]{4}_)")
MARGINS = re.compile("(odd|even|first)(Header|Footer)")
MARGIN_CODE = re.compile(r'(&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|.))')


class Workbook:
    def __init__(self, trees: Sequence[Node], numbers: Iterator[int]) -> None:
        self._nodes = [node for tree in trees for node in tree.walk() if node.name[:1] != "#"]
        self._numbers, self._headings = numbers, dict[str, str]()
        named = {own.casefold() for node in self._nodes for own in _named_by(node) if own}
        patterns = sorted(own for own in named if {*own} & {*"*?"} and own.strip("*?"))[
            :MAX_PATTERNS
        ]
        if any(node.name == "f" and "INDIRECT(" in node.content() for node in self._nodes):
            named |= {own.get("name").casefold() for own in self._nodes if own.name in REFERABLE}
        self._named = named
        self._patterns = re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)")

    def fill(self) -> None:
        columns = [node for node in self._nodes if node.name == "tableColumn"]
        headings = {node.get("name") for node in columns}
        strings = [node for node in self._nodes if _is_a_string(node)]
        # A table's column and its first cell must agree, or Excel calls the file damaged.
        self._named |= {_text(own).casefold() for own in strings if not _is_plain(own)} & {
            own.casefold() for own in headings
        }
        self._headings = {own.casefold(): own for own in headings}
        for node in strings:
            if node.name != "text" and self._is_named(_text(node)):
                continue
            if node.name != "text" and _text(node) in headings and (inner := node.find("t")):
                inner.segment = self._heading(_text(node))
            else:
                runs.fill(node, list(_atoms(node)), next(self._numbers), _escaped)
        for node in columns:
            if not self._is_named(name := node.get("name")) and not ESCAPE.search(name):
                node.fill("name", self._heading(name))
        for node in self._nodes:
            if MARGINS.fullmatch(node.name):
                runs.fill(node, list(_margin(node.content())), next(self._numbers), _doubled)
        if any(node.name == "c" and node.get("t") == "str" for node in self._nodes):
            for node in self._nodes:  # a formula's stored text may be a copy of a cell's
                if node.name == "calcPr":
                    node.set("fullCalcOnLoad", "1")

    def _is_named(self, text: str) -> bool:
        return text.casefold() in self._named or bool(self._patterns.match(text.casefold()))

    def _heading(self, name: str) -> Segment:
        """No two columns may have one name."""

        def write(output: Output) -> str:
            text = escaping(lambda own: NOT_XML.sub("", own))(output)
            is_free = self._headings.setdefault(text.casefold(), name) == name
            return html.escape(text if is_free else f"{text} ({name})")

        return Segment([plain(name)], next(self._numbers), write, key=f"column {name}")


def _named_by(node: Node) -> Iterator[str]:
    if node.name in NAMING:
        yield node.get(NAMING[node.name])
    elif node.name in FORMULAS:
        for text, column in LITERAL.findall(node.content()):
            text = text.replace('""', '"').lstrip("<>=")
            yield from [text, re.sub("'(.)", r"\1", column)]
            yield f"*{text}*" * bool(SEARCHES.search(node.content()))
            yield from map(str.strip, text.split(",")) if node.name == "formula1" else []


def _is_a_string(node: Node) -> bool:
    """Shared, within a cell, or a note's."""
    return node.name in ("si", "is", "text") and bool(node.find("t") or node.find("r"))


def _is_plain(string: Node) -> bool:
    return not string.find("r") and not ESCAPE.search(_text(string))


def _text(string: Node) -> str:
    holders = [string, *(own for own in string.children if own.name == "r")]
    return "".join(text.content() for own in holders if (text := own.find("t")))


def _atoms(string: Node) -> Iterator[Atom]:
    """Readings of the source's words are left out."""
    for node in string.children:
        if text := node if node.name == "t" else node.find("t") if node.name == "r" else None:
            properties = node.find("rPr") or Node("", 0)
            start, end = (node.start + properties.markup(), node.end) if node != text else ("", "")
            names = {own.name: own.get("val") for own in properties.children}
            opening, closing = f'{start}<{text.tag} xml:space="preserve">', f"</{text.tag}>{end}"
            style = Style(runs.name_of(names), opening, closing, properties.markup())
            yield from _cell_atoms(text.content(), style)
        elif node.name == "phoneticPr":
            yield Atom(Role.STOP, [node.markup()])


def _cell_atoms(text: str, style: Style) -> Iterator[Atom]:
    """A cell has one `t` or several runs, so what is not text stays within the same element."""
    for at, piece in enumerate(ESCAPE.split(text)):
        if at % 2:
            yield Atom(Role.STOP, [style.opening + piece + style.closing], "code", style)
        else:
            yield from runs.text_atoms(piece, style)


def _escaped(text: str) -> str:
    return ESCAPE.sub(r"_x005F\1", text)


def _margin(text: str) -> Iterator[Atom]:
    """A page's header, as in `&LDraft&RPage &P`."""
    for at, piece in enumerate(MARGIN_CODE.split(text)):
        if at % 2 == 0 or piece == "&&":
            yield from runs.text_atoms(piece[at % 2 :], Style("", "", ""))
        else:
            role = Role.WORD if piece[1] in "PNDTFAZ" else Role.STOP
            yield Atom(role, [html.escape(piece, False)], "code")


def _doubled(text: str) -> str:
    return text.replace("&amp;", "&amp;&amp;")
