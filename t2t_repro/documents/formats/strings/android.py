"""Android's string resources, with arrays and plurals."""

import html
import itertools
import re
from collections.abc import Iterator

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.formats import xml
from t2t_repro.documents.formats.entities import ENTITY_OR_SPACES, NOT_XML
from t2t_repro.documents.formats.strings import messages
from t2t_repro.documents.formats.strings.trees import Member, Messages, edited, margin_before
from t2t_repro.documents.formats.xml import Node, tree_of
from t2t_repro.documents.parts import (
    Malformed,
    Output,
    Part,
    Role,
    Skeleton,
    markup_of,
    unescaped,
    word,
)

ENCODING = xml.ENCODING
REFERENCE = re.compile(r"[@?][\w.:*+]+(/[\w.]+)?")
SPELLINGS = str.maketrans(messages.SPELLINGS | {"'": "\\'", '"': '\\"'})
CDATA = "<![CDATA[", "]]>"
ESCAPE = re.compile(rf"(\\&(?:quot|apos);|{messages.ESCAPE.pattern[1:]}")
IN_XML = re.compile(f"({ESCAPE.pattern[1:-1]}|{ENTITY_OR_SPACES.pattern[1:]}")
IN_CDATA = re.compile(rf"({messages.ESCAPE.pattern[1:-1]}|\s{{2,}}|[\t\r\n])", re.ASCII)


def parse(text: str, languages: Languages | None) -> Skeleton:
    margin = len(text) - len(text.lstrip())
    tree, nodes = tree_of(text[margin:]), dict[int, Node]()
    if not (root := tree.find("resources")):
        raise Malformed(1, "this XML is not Android's <resources>. For XLIFF, give --format=xliff")

    def members(parent: Node, at: int) -> Iterator[Member]:
        at += len(parent.start)
        places = itertools.count()
        for node in parent.children:
            start, at = at, at + len(node.markup())
            is_text = node.name == "string" or (node.name == "item" and parent is not root)
            is_text |= node.name == "item" and node.get("type") == "string"
            is_list = node.name in ("plurals", "string-array") and parent is root
            if node.get("translatable") == "false" or not (is_text or is_list):
                continue
            key = node.get("quantity") or node.get("name") or str(next(places))
            span = start + len(node.start), at - len(node.end)
            member = Member(key, start, at, node.line, span, separator=margin_before(text, start))
            nodes[start] = node
            if is_list:
                member.children = list(members(node, start))
            elif not REFERENCE.fullmatch(node.text()):
                member.text = node.content()
            yield member

    def read(member: Member, key: str, number: str) -> Skeleton:
        node = nodes[member.start]
        doubled = messages.percent_in(node.content()) * (node.get("formatted") != "false")
        parts = _without_quotes(list(_parts(node)))
        return [messages.segment_of(parts, node.line, key, _write, number, doubled)]

    before = tree.start + "".join(map(Node.markup, tree.children[: tree.children.index(root)]))
    found = list(members(root, margin + len(before)))
    return edited(text, list(Messages(text, languages, read).edits(found)))


def _parts(parent: Node) -> Iterator[Part]:
    for node in parent.children:
        if node.name in ("#text", "#cdata"):
            yield from unescaped(node.start, IN_XML if node.name == "#text" else IN_CDATA, _meaning)
        elif node.name == "#other":
            yield Part(node.start, Role.STOP if node.start in CDATA else Role.EMPTY)
        elif node.name == "g" or not node.end:  # <xliff:g> is not to be translated
            is_stop = re.fullmatch(messages.BLOCK, node.start)
            yield Part(node.start, Role.STOP) if is_stop else word(node.markup())
        elif re.fullmatch(messages.BLOCK, node.start):
            yield from [Part(node.start, Role.STOP), *_parts(node), Part(node.end, Role.STOP)]
        else:
            yield Part(node.start, Role.OPEN, name=node.name)
            yield from [*_parts(node), Part(node.end, Role.CLOSE, name=node.name)]


def _meaning(markup: str) -> str:
    if markup.isspace():
        return " "
    return html.unescape(markup.lstrip("\\")) if "&" in markup[:-1] else messages.meaning(markup)


def _without_quotes(parts: list[Part]) -> list[Part]:
    """Those around the whole string only keep its spaces."""
    if not re.fullmatch(r'(?s)"(?:[^"\\]|\\.)*+"', markup_of(parts)):
        return parts
    parts[0] = Part(parts[0].markup[1:], Role.TEXT, parts[0].text[1:])
    parts[-1] = Part(parts[-1].markup[:-1], Role.TEXT, parts[-1].text[:-1])
    return [Part('"', Role.STOP), *(own for own in parts if own.markup), Part('"', Role.STOP)]


def _write(output: Output) -> str:
    pieces, in_cdata = list[str](), False
    for piece in output:
        if isinstance(piece, Part):
            opens, closes = map(piece.markup.rfind, CDATA)
            in_cdata = opens > closes or (in_cdata and closes < 0)
            pieces.append(piece.markup)
            continue
        text = re.sub(r"\A[@?]", r"\\\g<0>", NOT_XML.sub("", piece).translate(SPELLINGS))
        pieces.append(text.replace("]]>", "]] >") if in_cdata else html.escape(text, False))
    return "".join(pieces)
