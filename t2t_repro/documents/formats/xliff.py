"""XLIFF 1.2 and 2, as translators' tools save them. What awaits translation gets it, for review."""

import copy
import html
from collections.abc import Callable, Iterator

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.formats import xml
from t2t_repro.documents.formats.entities import text_parts, writer
from t2t_repro.documents.formats.xml import Node, tree_of
from t2t_repro.documents.parts import Malformed, Output, Part, Role, Segment, Skeleton, word
from t2t_repro.text.languages import language_code
from t2t_repro.text.segmentation import has_words

ENCODING = xml.ENCODING
STARTS, ENDS = ("bx", "bpt", "sc", "sm"), ("ex", "ept", "ec", "em")  # pairs that may overlap
LANGUAGES = {"file": ("source-language", "target-language"), "xliff": ("srcLang", "trgLang")}

# Attributes without their prefixes: the standard's, then Trados's, memoQ's and Phrase's.
States = dict[str, str]
AWAITED: States = {"state": "new needs-translation needs-l10n initial"}
CONFIRMED: States = {"state": "translated", "conf": "Translated", "status": "ManuallyConfirmed"}
CLOSED: States = {"state": "reviewed final signed-off", "approved": "yes", "translate": "no"}
CLOSED |= {"locked": "true yes 1 locked", "conf": "ApprovedTranslation ApprovedSignOff"}
CLOSED |= {"status": "Reviewer1Confirmed Proofread", "confirmed": "1 2 3 true"}
FOR_REVIEW = {
    "target": {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"},
    "segment": {"state": "translated", "subState": "t2t:needs-review"},  # before `reviewed`
    "seg": {"conf": "Draft", "origin": "mt", "origin-system": "t2t-repro", "percent": None},
}
WHERE_PRESENT = {"mq:status": "MachineTranslated", "m:trans-origin": "mt"}

Write = Callable[[Output], str]


def parse(text: str, languages: Languages | None) -> Skeleton:
    body = text.lstrip()
    tree = tree_of(body)
    if not (root := tree.find("xliff")):
        raise Malformed(1, "this XML is not XLIFF")
    is_second = root.attributes.get("version", "").startswith("2")
    for node in [root] if is_second else [n for n in root.children if n.name == "file"]:
        _name_languages(node, languages)
    write = writer(text, is_xml=True)
    for unit in _units(root, True):
        (_fill_segments if unit.name == "unit" else _fill_unit)(unit, write)
    return [text[: len(text) - len(body)], *tree.skeleton()]


def _name_languages(node: Node, languages: Languages | None) -> None:
    for attribute, ours in zip(LANGUAGES[node.name], languages or (), strict=False):
        if not (theirs := node.attributes.get(attribute)):
            node.set(attribute, ours)
        elif language_code(theirs) != language_code(ours):
            raise Malformed(node.line, f"{attribute} is {theirs:.20}, but the model's is {ours}")
    if node.name == "xliff" and "trgLang" not in node.attributes:
        raise Malformed(node.line, "XLIFF 2 needs a trgLang. Add it, or give --languages")


def _units(node: Node, wanted: bool) -> Iterator[Node]:
    wanted = node.attributes.get("translate", "yes" if wanted else "no") != "no"
    if node.name in ("trans-unit", "unit"):
        yield from [node] * wanted
        return
    for child in node.children:
        yield from _units(child, wanted)


def _fill_unit(unit: Node, write: Write) -> None:
    """XLIFF 1.2. Trados keeps each segment's state in a record beside the target."""
    if not (source := unit.find("seg-source") or unit.find("source")):
        return
    old = unit.find("target")
    target, wanted = old or source.like("target"), _segments(source)
    records = {node.attributes.get("id"): node for node in unit.walk() if node.name == "seg"}
    if not wanted or (target.text() and not _segments(target)):
        if not _awaits(source, target, [unit, target], _has(AWAITED, [target])):
            return
        if target.text() not in ("", source.text()):  # nothing that a person wrote is lost
            at = unit.children.index(target) + 1
            unit.children.insert(
                at, target.like("alt-trans", target.like("target", *target.children))
            )
        _fill(target, source, set(), write)
    else:
        filled = target if _segments(target) else _hollow(source)
        found, count = _segments(filled), 0
        for mid, segment in wanted.items():
            record, own = (
                records.get(mid.replace("_x0020_", " ")),
                found.get(mid) or _hollow(segment),
            )
            if _awaits(segment, own, [unit, target, segment, *filter(None, [record])], False):
                filled.children += [] if mid in found else [Node("#text", 0, start=" "), own]
                _fill(own, segment, set(), write)
                _mark(record)
                count += 1
        if not count:
            return
        target.open().children = filled.children
    _mark(None if records else target)
    for name in WHERE_PRESENT.keys() & unit.attributes.keys():
        unit.set(name, WHERE_PRESENT[name])
    if not old:
        _insert(target, source, unit)


def _fill_segments(unit: Node, write: Write) -> None:
    """XLIFF 2. A stretch that is not to be translated may go on into the next segment."""
    kept, earlier = set[str](), []
    for segment in unit.children:
        if not (source := segment.find("source")):
            continue
        target = (old := segment.find("target")) or source.like("target")
        is_awaited = _has(AWAITED, [segment])
        if segment.name != "segment" or not _awaits(source, target, [unit, segment], is_awaited):
            list(_parts(source, kept))
            continue
        if target.text() not in ("", source.text()):
            text = Node("#text", 0, start=html.escape(f"Earlier target: {target.text()}", False))
            earlier.append(unit.like("note", text))
        _fill(target, source, kept, write)
        _mark(segment)
        if not old:
            _insert(target, source, segment)
    if earlier and not unit.find("notes"):
        later = ("originalData", "segment", "ignorable")
        at = next(at for at, child in enumerate(unit.children) if child.name in later)
        unit.children.insert(at, unit.like("notes"))
    if earlier and (notes := unit.find("notes")):
        notes.open().children += earlier


def _awaits(source: Node, target: Node, owners: list[Node], is_awaited: bool) -> bool:
    """A target that is empty, or a copy of its source that nobody has confirmed."""
    if _has(CLOSED, owners):
        return False
    if not target.text():
        return bool(source.text()) or not any(n.name[0] != "#" for n in target.children)
    is_copy = target.text() == source.text() and has_words(source.text())
    return is_awaited or (is_copy and not _has(CONFIRMED, owners))


def _has(states: States, nodes: list[Node]) -> bool:
    attributes = (pair for node in nodes for pair in node.attributes.items())
    return any(v in states.get(name.rpartition(":")[2], "").split() for name, v in attributes)


def _segments(parent: Node) -> dict[str, Node]:
    marks = (n for n in parent.walk() if n.name == "mrk" and n.attributes.get("mtype") == "seg")
    return {mark.attributes.get("mid", f"#{at}"): mark for at, mark in enumerate(marks)}


def _hollow(source: Node) -> Node:
    """With what is between its segments, and nothing in them."""
    hollow = copy.copy(source)
    is_segment = source.attributes.get("mtype") == "seg"
    hollow.children = [] if is_segment else list(map(_hollow, source.children))
    return hollow


def _fill(target: Node, source: Node, kept: set[str], write: Write) -> None:
    target.open().segment = Segment(list(_parts(source, kept)), source.line, write)


def _mark(node: Node | None) -> None:
    for name, value in FOR_REVIEW[node.name].items() if node else ():
        assert node
        node.set(name, value)


def _insert(target: Node, source: Node, parent: Node) -> None:
    at = parent.children.index(source)
    margin = [n for n in parent.children[max(at - 1, 0) : at] if n.markup().isspace()]
    parent.children[at + 1 : at + 1] = [*margin, target]
    if space := source.attributes.get("xml:space"):
        target.set("xml:space", space)


def _parts(parent: Node, kept: set[str]) -> Iterator[Part]:
    """`kept` has the ids of the open `<sm translate="no">`, and is brought up to date."""
    for node in parent.children:
        attributes = node.attributes
        is_kept = attributes.get("translate") == "no" or attributes.get("mtype") == "protected"
        is_kept |= attributes.get("mtype") == "x-sdl-deleted"
        if node.name == "#other":
            continue
        markup = html.escape(node.start, False) if node.name == "#cdata" else node.markup()
        if node.name == "sm" and is_kept:
            kept.add(attributes.get("id", ""))
        if kept:
            kept -= {attributes.get("startRef")} if node.name == "em" else set()
            yield word(markup)
        elif node.name in ("#text", "#cdata"):
            yield from text_parts(markup)
        elif node.name in ("g", "pc", "mrk") and node.end and not is_kept:
            stop = [Part("", Role.STOP)] * (attributes.get("mtype") == "seg")
            yield from [Part(node.start, Role.OPEN, name=node.name), *stop, *_parts(node, kept)]
            yield from [*stop, Part(node.end, Role.CLOSE, name=node.name)]
        elif node.name in (*STARTS, *ENDS):
            name = next((attributes[a] for a in ("startRef", "rid", "id") if a in attributes), "")
            role = Role.OPEN if node.name in STARTS else Role.CLOSE
            yield Part(markup, role, name=f"#{name}", unpaired=Role.EMPTY)
        elif node.name == "mrk" and not node.end:  # a bookmark
            yield Part(markup, Role.EMPTY)
        else:
            yield word(markup)
