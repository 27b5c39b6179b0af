"""XLIFF 1.2 and 2, as translators' tools save them. What awaits translation gets it, for review."""

import copy
import html
from collections.abc import Callable, Collection, Iterator

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.formats import xml
from t2t_repro.documents.formats.entities import text_parts, writer
from t2t_repro.documents.formats.xml import Node, tree_of
from t2t_repro.documents.parts import Entry, Malformed, Output, Part, Role, Segment, Skeleton, word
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
DRAFT: States = {
    "state-qualifier": "mt-suggestion",
    "subState": "t2t:needs-review",
    "conf": "Draft",
}
STATES = {"awaited": AWAITED, "confirmed": CONFIRMED, "closed": CLOSED, "draft": DRAFT}
FOR_REVIEW: dict[str, dict[str, str | None]] = {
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


def entries(text: str, languages: Languages) -> Iterator[Entry]:
    tree = tree_of(text.lstrip())
    for node in tree.walk():
        if node.name in LANGUAGES and any(map(node.get, LANGUAGES[node.name])):
            _name_languages(node, languages)
    for key, unit in _keyed(tree).items():
        records = {node.get("id"): node for node in unit.walk() if node.name == "seg"}
        for holder in [own for own in unit.children if own.name == "segment"] or [unit]:
            source, target = (
                holder.find("seg-source") or holder.find("source"),
                holder.find("target"),
            )
            if not source or not target or _awaits(source, target, _state(unit, holder, target)):
                continue
            found = _segments(target)
            pairs = [
                (s, found[mid], records.get(mid))
                for mid, s in _segments(source).items()
                if mid in found
            ]
            for one, other, record in pairs or [(source, target, None)]:
                marks = _state(holder, target, *filter(None, [record]))
                is_draft = "draft" in marks and "closed" not in marks
                is_draft &= holder != unit or "confirmed" not in marks  # in 2.0, ours are too
                original, translation = (list(_parts(own, set())) for own in (one, other))
                yield Entry(key, original, translation, one.line, is_draft, unit.get("resname"))


def merged(text: str, earlier: str, languages: Languages, dropped: Collection[str]) -> str:
    """With the `earlier` file's units, where their sources are still the same."""
    tree, known = tree_of(text.lstrip()), _keyed(tree_of(earlier.lstrip()))
    for key, unit in _keyed(tree).items():
        if (old := known.get(key)) and key not in dropped:
            unit.start, unit.children, unit.end = old.start, old.children, old.end
    return text[: len(text) - len(text.lstrip())] + tree.markup()


def _keyed(tree: Node) -> dict[str, Node]:
    """By their files, their ids and their sources."""
    if not (root := tree.find("xliff")):
        raise Malformed(1, "this XML is not XLIFF")
    keyed = {}
    for file in root.children:
        for unit in _units(file, True):
            holders = [unit, *(own for own in unit.children if own.name == "segment")]
            sources = (source.text() for own in holders if (source := own.find("source")))
            keyed["\4".join([file.get("original") or file.get("id"), unit.get("id"), *sources])] = (
                unit
            )
    return keyed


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
    state = _state(unit, target)
    if not wanted or (target.text() and not _segments(target)):
        if not _awaits(source, target, state):
            return
        _keep_earlier(source, target, unit)
        _fill(target, source, set(), write)
    else:
        found = _segments(target)
        is_complete = wanted.keys() <= found.keys()
        filled = target if is_complete else _hollow(source, found)
        found = _segments(filled)
        states = {
            mid: state | _state(own, *filter(None, [records.get(mid.replace("_x0020_", " "))]))
            for mid, own in wanted.items()
        }
        # The target's state speaks of its empty segments, if it has any.
        due = [m for m in wanted if _awaits(wanted[m], found[m], states[m] - {"awaited"})]
        if not due and (due := [m for m in wanted if _awaits(wanted[m], found[m], states[m])]):
            _keep_earlier(source, target, unit)
        if not due:
            return
        for mid in due:
            _fill(found[mid], wanted[mid], set(), write)
            _mark(records.get(mid.replace("_x0020_", " ")))
        target.open().children = filled.children
    _mark(None if records else target)
    for name in WHERE_PRESENT.keys() & unit.attributes.keys():
        unit.set(name, WHERE_PRESENT[name])
    if not old:
        _insert(target, source, unit)


def _fill_segments(unit: Node, write: Write) -> None:
    """XLIFF 2. A stretch that is not to be translated may go on into the next segment."""
    kept, earlier, of_unit = set[str](), [], _state(unit)
    for segment in unit.children:
        if not (source := segment.find("source")):
            continue
        target = (old := segment.find("target")) or source.like("target")
        if segment.name != "segment" or not _awaits(source, target, of_unit | _state(segment)):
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


def _keep_earlier(source: Node, target: Node, unit: Node) -> None:
    """Nothing that a person may have written is lost."""
    if target.text() not in ("", source.text()):
        earlier = target.like(
            "target", Node("#text", 0, start="".join(map(Node.markup, target.children)))
        )
        unit.children.insert(unit.children.index(target) + 1, target.like("alt-trans", earlier))


def _awaits(source: Node, target: Node, state: set[str]) -> bool:
    """A target that is empty, or a copy of its source that nobody has confirmed."""
    if "closed" in state:
        return False
    if not target.text():
        return bool(source.text()) or not any(n.name[0] != "#" for n in target.children)
    is_copy = target.text() == source.text() and has_words(source.text())
    return "awaited" in state or (is_copy and "confirmed" not in state)


def _state(*nodes: Node) -> set[str]:
    return {
        state
        for node in nodes
        for name, value in node.attributes.items()
        for state, values in STATES.items()
        if value in values.get(name.rpartition(":")[2], "").split()
    }


def _segments(parent: Node) -> dict[str, Node]:
    marks = (n for n in parent.walk() if n.name == "mrk" and n.attributes.get("mtype") == "seg")
    return {mark.attributes.get("mid", f"#{at}"): mark for at, mark in enumerate(marks)}


def _hollow(source: Node, present: dict[str, Node]) -> Node:
    """With what is between its segments. Those are empty, unless they are `present`."""
    hollow = copy.copy(source)
    if source.name == "mrk" and source.attributes.get("mtype") == "seg":
        hollow.children = []
        return present.get(source.attributes.get("mid", ""), hollow)
    hollow.children = [_hollow(child, present) for child in source.children]
    return hollow


def _fill(target: Node, source: Node, kept: set[str], write: Write) -> None:
    target.open().segment = Segment(list(_parts(source, kept)), source.line, write)


def _mark(node: Node | None) -> None:
    if node:
        for name, value in FOR_REVIEW[node.name].items():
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
