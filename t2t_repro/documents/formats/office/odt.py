"""OpenDocument text."""

import itertools
import re
from collections.abc import Iterator

import langcodes

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.formats.office import package, runs
from t2t_repro.documents.formats.office.runs import Atom, Style
from t2t_repro.documents.formats.xml import Node
from t2t_repro.documents.parts import Role, Skeleton

MEMBERS = r"(.*/)?(content|styles)\.xml"
RANGE = re.compile(r"(.+?)(?:-mark)?-(start|end)")
ROLES = {"tab": Role.STOP, "line-break": Role.BREAK}
BESIDE_THE_TEXT = ("note", "annotation")
UNSEEN = re.compile(r"rsid|language|country|script|rfc-language")  # properties of a style
LOOKS = {"font-weight": "b", "font-style": "i", "text-underline-style": "u"}
NO_STYLE = Style("", "", "")

packed = package.packed


def unpacked(content: bytes, name: str) -> str:
    return package.text_in(content, name, MEMBERS, "an .odt file without a password")


def parse(text: str, languages: Languages | None) -> Skeleton:
    trees, numbers = package.trees_in(text), itertools.count(1)
    for tree in trees.values():
        looks = {}
        for node in tree.walk():
            if node.name == "automatic-styles":
                looks = {
                    own.get("name"): _look(own) for own in node.children if own.name == "style"
                }
            elif languages:
                _set_language(node, languages[1])
        _visit(tree, looks, numbers)
    return list(package.skeleton_of(trees))


def _look(style: Node) -> dict[str, str]:
    """LibreOffice makes a style for each sitting at the keyboard, and those all look the same."""
    found = {"parent": parent} if (parent := style.get("parent-style-name")) else {}
    for node in style.children:
        found |= {
            k.partition(":")[2]: v for k, v in node.attributes.items() if not UNSEEN.search(k)
        }
    return found


def _set_language(node: Node, tag: str) -> None:
    if node.name == "default-style" and (properties := node.find("text-properties")):
        properties.attributes.setdefault("fo:language", "")
    elif node.name == "text-properties" and node.attributes.get("fo:language", "zxx") != "zxx":
        likely = (
            langcodes.Language.get(tag, False).maximize() if langcodes.tag_is_valid(tag) else None
        )
        node.set("fo:language", tag.partition("-")[0])
        node.set("fo:country", (likely and likely.territory) or "none")


def _visit(node: Node, looks: dict[str, dict[str, str]], numbers: Iterator[int]) -> None:
    """A cell that has a value only shows it."""
    if node.name == "tracked-changes" or node.get("value-type") not in ("", "string"):
        return
    number = next(numbers) if node.name in ("p", "h") else 0
    for child in [] if node.get("formula") else node.children:
        _visit(child, looks, numbers)
    if number:
        runs.fill(node, list(_atoms(node, NO_STYLE, looks)), number)


def _atoms(parent: Node, style: Style, looks: dict[str, dict[str, str]]) -> Iterator[Atom]:
    for node in parent.children:
        if node.name in ("#text", "#cdata"):
            yield Atom(Role.TEXT, re.sub(r"[ \t\r\n]+", " ", node.content()), style=style)
        elif node.name == "span":
            yield from _atoms(node, _within(style, node, looks), looks)
        elif node.name in ("a", "meta") and node.end and node.tag.startswith("text:"):
            yield Atom(Role.OPEN, [node.start], "hyperlink")
            yield from _atoms(node, style, looks)
            yield Atom(Role.CLOSE, [node.end], "hyperlink")
        elif node.name != "#other":
            yield _object(node, style)


def _object(node: Node, style: Style) -> Atom:
    xml = [style.opening, *node.skeleton(), style.closing]
    if node.name == "s":
        return Atom(Role.TEXT, xml, "space", style, " ")
    edge, name = (
        RANGE.fullmatch(node.name),
        node.get("name") or node.get("id") or node.get("change-id"),
    )
    if edge or (node.name == "annotation" and name):
        role = Role.CLOSE if edge and edge[2] == "end" else Role.OPEN
        return Atom(role, xml, f"{edge[1] if edge else node.name}#{name}")
    is_field = node.tag.startswith("text:") and node.name not in BESIDE_THE_TEXT and node.text()
    return Atom(ROLES.get(node.name, Role.WORD if is_field else Role.EMPTY), xml, node.name)


def _within(outer: Style, span: Node, looks: dict[str, dict[str, str]]) -> Style:
    look = looks.get(name := span.get("style-name"), {"parent": name})
    if not look or not span.end:
        return outer
    position = look.get("text-position", "0")
    name = runs.name_of({LOOKS[own]: look[own] for own in LOOKS.keys() & look.keys()})
    name = "sub" if position.startswith(("sub", "-")) else name if position[0] == "0" else "sup"
    key = outer.key + repr(sorted(look.items()))
    return Style(name, outer.opening + span.start, span.end + outer.closing, key)
