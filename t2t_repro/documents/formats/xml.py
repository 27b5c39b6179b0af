"""XML as a tree that gives its file back exactly, and whose elements can take a segment."""

import dataclasses
import html
import re
from collections.abc import Iterator
from typing import NoReturn
from xml.parsers import expat

from t2t_repro.documents.parts import LINE_END, MAX_DEPTH, Malformed, Segment, too_deep

ENCODING = re.compile(r"\A\W{0,9}<\?xml[^>]*encoding\s*=\s*[\"']([\w.-]+)")
ATTRIBUTE = re.compile(r"""(?<!\s)\s++([^\s=]++)\s*+=\s*+(?:"[^"]*+"|'[^']*+')""")


@dataclasses.dataclass(eq=False)
class Node:
    """An element, or else `#text`, `#cdata` or `#other`, which have only a start."""

    name: str  # without a prefix
    line: int
    attributes: dict[str, str] = dataclasses.field(default_factory=dict)
    start: str = ""
    children: list["Node"] = dataclasses.field(default_factory=list)
    end: str = ""
    segment: Segment | None = None  # in place of its children
    value: tuple[str, Segment] | None = None  # in place of that attribute's

    @property
    def tag(self) -> str:
        """Its name with any prefix."""
        return self.start[1:].split()[0].rstrip("/>")

    def text(self) -> str:
        """Of all that is within it, on one line."""
        return " ".join(self.content().split())

    def content(self) -> str:
        """The same, with its own white space."""
        texts = (n for n in self.walk() if n.name in ("#text", "#cdata"))
        pieces = ((n.name, LINE_END.sub("\n", n.start)) for n in texts)
        return "".join(html.unescape(own) if name == "#text" else own for name, own in pieces)

    def get(self, name: str) -> str:
        """An attribute, whatever its prefix."""
        return next((v for k, v in self.attributes.items() if k.rpartition(":")[2] == name), "")

    def fill(self, name: str, segment: Segment) -> None:
        """The attribute's value will be what the segment writes."""
        self.value = name, segment

    def skeleton(self) -> Iterator[str | Segment]:
        if self.value:
            found = next(own for own in ATTRIBUTE.finditer(self.start) if own[1] == self.value[0])
            yield from (f'{self.start[: found.end(1)]}="', self.value[1], '"')
        yield self.start[found.end() :] if self.value else self.start
        for child in [] if self.segment else self.children:
            yield from child.skeleton()
        yield self.segment or ""
        yield self.end

    def open(self) -> "Node":
        """`<a/>` becomes `<a></a>`, so that it can have content."""
        if not self.end:
            self.start, self.end = f"{self.start[:-2].rstrip()}>", f"</{self.tag}>"
        return self

    def like(self, name: str, *children: "Node") -> "Node":
        """A new element with the same namespaces."""
        tag = self.tag.removesuffix(self.name) + name
        declared = (own[0] for own in ATTRIBUTE.finditer(self.start) if own[1].startswith("xmlns"))
        return Node(name, self.line, {}, f"<{tag}{''.join(declared)}>", [*children], f"</{tag}>")

    def markup(self) -> str:
        return self.start + "".join(child.markup() for child in self.children) + self.end

    def find(self, name: str) -> "Node | None":
        return next((child for child in self.children if child.name == name), None)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def set(self, name: str, value: str | None) -> None:
        """Changes, adds or removes an attribute."""
        found = [*ATTRIBUTE.finditer(self.start, 1 + len(self.tag))]
        last = found[-1].end() if found else 1 + len(self.tag)
        start, end = next((match.span() for match in found if match[1] == name), (last, last))
        written = "" if value is None else f' {name}="{html.escape(value)}"'
        self.start = self.start[:start] + written + self.start[end:]
        self.attributes[name] = value or ""


def tree_of(text: str) -> Node:
    """The whole file, as a node without a name. No entity is declared or fetched."""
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
