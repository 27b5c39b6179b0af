"""XLIFF 1.2 and 2. A unit without a translation gets one, marked for review."""

import dataclasses
import html
import re
from collections.abc import Callable, Iterator
from typing import NoReturn
from xml.parsers import expat

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.formats.entities import text_parts, writer
from t2t_repro.documents.parts import (
    MAX_DEPTH,
    Malformed,
    Output,
    Part,
    Role,
    Segment,
    Skeleton,
    too_deep,
    word,
)
from t2t_repro.text.languages import language_code

ENCODING = re.compile(r"\A\W{0,9}<\?xml[^>]*encoding\s*=\s*[\"']([\w.-]+)")
STARTS, ENDS = ("bx", "bpt", "sc", "sm"), ("ex", "ept", "ec", "em")  # pairs that may overlap
LANGUAGES = {"file": ("source-language", "target-language"), "xliff": ("srcLang", "trgLang")}


@dataclasses.dataclass(eq=False)
class Node:
    """An element, or else `#text`, `#cdata` or `#other`, which have only a start."""

    name: str  # without a prefix
    line: int
    attributes: dict[str, str] = dataclasses.field(default_factory=dict)
    start: str = ""
    children: list["Node"] = dataclasses.field(default_factory=list)
    end: str = ""

    def markup(self) -> str:
        return self.start + "".join(child.markup() for child in self.children) + self.end

    def find(self, name: str) -> "Node | None":
        return next((child for child in self.children if child.name == name), None)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def set(self, name: str, value: str) -> None:
        """Changes or adds an attribute."""
        kept = [
            f'{key}="{html.escape(text)}"' for key, text in self.attributes.items() if key != name
        ]
        head = self.start[:-1].removesuffix("/")
        tail = self.start[len(head) :]
        if name in self.attributes:
            head = " ".join([head.split()[0], *kept])
        self.start = f'{head.rstrip()} {name}="{html.escape(value)}"{tail}'
        self.attributes[name] = value


def tree_of(text: str) -> Node:
    """It gives back the file exactly. No entity is declared or fetched."""
    """The whole file, as a node without a name."""
    parser, content = expat.ParserCreate("utf-8"), text.encode()
    opened = [Node("", 1)]
    places: list[tuple[int, Node, str]] = [(0, opened[0], "start")]  # each lasts until the next
    in_cdata = False

    def add(name: str, attributes: dict[str, str] | None = None) -> Node:
        opened[-1].children.append(node := Node(name, parser.CurrentLineNumber, attributes or {}))
        places.append((parser.CurrentByteIndex, node, "start"))
        return node

    def start(tag: str, attributes: dict[str, str]) -> None:
        opened.append(add(tag.rpartition(":")[2], attributes))
        if len(opened) > MAX_DEPTH + 1:
            raise too_deep(parser.CurrentLineNumber)

    def characters(_: str) -> None:
        name = "#cdata" if in_cdata else "#text"
        if places[-1][1].name != name:
            add(name)

    def cdata() -> None:
        nonlocal in_cdata
        in_cdata = not in_cdata
        add("#other")

    def entity(name: str, *_: object) -> NoReturn:
        fault = f"entities such as &{name:.40}; are not expanded. Write the text itself"
        raise Malformed(parser.CurrentLineNumber, fault)

    parser.StartElementHandler, parser.CharacterDataHandler = start, characters
    parser.EndElementHandler = lambda _: places.append(
        (parser.CurrentByteIndex, opened.pop(), "end")
    )
    parser.StartCdataSectionHandler = parser.EndCdataSectionHandler = cdata
    parser.CommentHandler = lambda _: add("#other")
    parser.ProcessingInstructionHandler = lambda *_: add("#other")
    parser.EntityDeclHandler = parser.SkippedEntityHandler = entity
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        fault = f"this is not well-formed XML ({expat.ErrorString(error.code)})"
        raise Malformed(error.lineno, fault) from None
    ends = [*(at for at, _, _ in places[1:]), len(content)]
    for (at, node, field), end in zip(places, ends, strict=True):
        setattr(node, field, content[at:end].decode())
    return opened[0]


def parse(text: str, languages: Languages | None) -> Skeleton:
    body = text.lstrip()
    tree = tree_of(body)
    if not (root := tree.find("xliff")):
        raise Malformed(1, "this XML is not XLIFF")
    is_second = root.attributes.get("version", "").startswith("2")
    for node in [root] if is_second else [n for n in root.children if n.name == "file"]:
        _name_languages(node, languages)
    return [text[: len(text) - len(body)], *_skeleton(tree, True, writer(text))]


def _name_languages(node: Node, languages: Languages | None) -> None:
    for attribute, ours in zip(LANGUAGES[node.name], languages or (), strict=False):
        if not (theirs := node.attributes.get(attribute)):
            node.set(attribute, ours)
        elif language_code(theirs) != language_code(ours):
            raise Malformed(node.line, f"{attribute} is {theirs:.20}, but the model's is {ours}")
    if node.name == "xliff" and "trgLang" not in node.attributes:
        raise Malformed(node.line, "XLIFF 2 needs a trgLang. Add it, or give --languages")


def _skeleton(node: Node, wanted: bool, write: Callable[[Output], str]) -> Iterator[str | Segment]:
    wanted = node.attributes.get("translate", "yes" if wanted else "no") != "no"
    source, target = node.find("seg-source") or node.find("source"), node.find("target")
    is_empty = not target or all(n.name == "#text" and n.start.isspace() for n in target.children)
    if not (wanted and is_empty and source and node.name in ("trans-unit", "segment")):
        yield node.start
        for child in node.children:
            yield from _skeleton(child, wanted, write)
        yield node.end
        return
    if not target:
        tag = source.start[1:].split()[0].rstrip("/>").removesuffix(source.name) + "target"
        target = Node("target", source.line, start=f"<{tag}>")
        at = node.children.index(source)
        margin = [n for n in node.children[max(at - 1, 0) : at] if n.markup().isspace()]
        node.children[at + 1 : at + 1] = [*margin, target]
        if space := source.attributes.get("xml:space"):
            target.set("xml:space", space)
    if node.name == "segment":
        node.set("state", "translated")  # which is before `reviewed`
        node.set("subState", "t2t:needs-review")
    else:
        target.set("state", "needs-review-translation")
    yield node.start
    for child in node.children:
        if child is target:
            yield re.sub(r"\s*/>$", ">", child.start)
            yield Segment(list(_parts(source)), source.line, write)
            yield f"</{child.start[1:].split()[0].rstrip('/>')}>"
        else:
            yield child.markup()
    yield node.end


def _parts(parent: Node) -> Iterator[Part]:
    for node in parent.children:
        attributes = node.attributes
        is_kept = attributes.get("translate") == "no" or attributes.get("mtype") == "protected"
        if node.name in ("#text", "#cdata"):
            yield from text_parts(
                node.start if node.name == "#text" else html.escape(node.start, False)
            )
        elif node.name in ("g", "pc", "mrk") and node.end and not is_kept:
            stop = [Part("", Role.STOP)] * (attributes.get("mtype") == "seg")
            yield from [Part(node.start, Role.OPEN, name=node.name), *stop, *_parts(node), *stop]
            yield Part(node.end, Role.CLOSE, name=node.name)
        elif node.name in (*STARTS, *ENDS):
            name = next((attributes[a] for a in ("startRef", "rid", "id") if a in attributes), "")
            role = Role.OPEN if node.name in STARTS else Role.CLOSE
            yield Part(node.markup(), role, name=f"#{name}", unpaired=Role.EMPTY)
        elif node.name != "#other":
            yield word(node.markup())
