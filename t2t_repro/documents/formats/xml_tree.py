"""XML as a tree that gives back the file exactly. No entity is declared or fetched."""

import dataclasses
import html
from collections.abc import Iterator
from typing import NoReturn
from xml.parsers import expat

from t2t_repro.documents.parts import MAX_DEPTH, Malformed, too_deep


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


def parse(text: str) -> Node:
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
