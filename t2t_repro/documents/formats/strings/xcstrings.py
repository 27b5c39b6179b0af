"""Xcode's string catalogues, which hold every language. Each string gains the target."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.formats.strings import json as json_strings, plurals
from t2t_repro.documents.formats.strings.trees import Edit, Member, edited
from t2t_repro.documents.parts import Entry, Malformed, Part, Segment, Skeleton, untranslated
from t2t_repro.text.languages import language_code

SLOT = re.compile(r"\\u0000(\d+)")

encoded = json_strings.encoded


def parse(text: str, languages: Languages | None) -> Skeleton:
    if not languages:
        raise Malformed(1, "a catalogue needs the target's name. Give --languages")
    escape, edits = json_strings.escaper(text), []
    for string, source, target in _strings(text, languages):
        if not _units(target) and (wanted := _Localization(string, languages, escape)).add(source):
            edits.append(_with(text, string, languages[1], wanted.tree, wanted.segments))
    return edited(text, edits)


def entries(text: str, languages: Languages) -> Iterator[Entry]:
    for string, source, target in _strings(text, languages):
        sources = _units(source)
        for path, unit in _units(target).items():
            own = sources.get(path) or sources.get(
                re.sub(r"\w+/stringUnit$", "other/stringUnit", path)
            )
            if own:
                original, translation = (_parts(side["value"]) for side in (own, unit))
                is_draft = unit.get("state") != "translated"
                yield Entry(string.key, original, translation, string.line, is_draft, string.key)


def merged(text: str, earlier: str, languages: Languages, dropped: Collection[str]) -> str:
    """With the `earlier` file's translations of the strings that are still the same."""
    known = {own.key: (source, target) for own, source, target in _strings(earlier, languages)}
    edits = []
    for string, source, target in _strings(text, languages):
        was, translation = known.get(string.key, (None, None))
        if (
            was == source
            and _units(translation)
            and translation != target
            and string.key not in dropped
        ):
            edits.append(_with(text, string, languages[1], translation, []))
    return untranslated(edited(text, edits))


def _parts(value: str) -> Sequence[Part]:
    escape = json_strings.escaper("")
    return json_strings.message(escape(value), 0, "", "", None, escape).parts


def _child(member: Member | None, key: str) -> Member | None:
    return next((own for own in member.children if own.key == key), None) if member else None


def _strings(text: str, languages: Languages) -> Iterator[tuple[Member, Any, Any]]:
    """Each with its two localizations. The key is the source, if no other is given."""
    root = json_strings.tree_of(text)
    strings, language = _child(root, "strings"), _child(root, "sourceLanguage")
    if not strings or not language or not language.text:
        raise Malformed(1, "a string catalogue has a sourceLanguage and strings")
    if language_code(language.text) != language_code(languages[0]):
        fault = f"sourceLanguage is {language.text:.20}, but the model's is {languages[0]}"
        raise Malformed(language.line, fault)
    for string in strings.children:
        try:
            fields = json.loads(text[slice(*string.span)])
            found = fields.get("localizations", {})
            source, target = found.get(language.text), found.get(languages[1])
        except (ValueError, AttributeError):
            raise Malformed(string.line, "this is not a string as Xcode writes it") from None
        if fields.get("shouldTranslate") is not False and fields.get("extractionState") != "stale":
            yield string, source or {"stringUnit": {"value": string.key}}, target


def _units(tree: Any, path: str = "") -> dict[str, dict[str, str]]:
    if not isinstance(tree, dict):
        return {}
    if isinstance(tree.get("value"), str):
        return {path: tree} if tree["value"] else {}
    return {k: v for key, own in tree.items() for k, v in _units(own, f"{path}/{key}").items()}


class _Localization:
    """A copy of the source's, whose values are the numbers of segments."""

    def __init__(self, string: Member, languages: Languages, escape: Callable[[str], str]) -> None:
        self._string, self._languages, self._escape = string, languages, escape
        self.segments: list[Segment] = []
        self.tree: Any = None

    def add(self, source: Any) -> bool:
        self.tree = self._copy(source, "")
        return bool(_units(source))

    def _copy(self, tree: Any, number: str, key: str = "") -> Any:
        if not isinstance(tree, dict):
            return tree
        if isinstance(value := tree.get("value"), str):
            about = self._string.line, self._string.key, number, None, self._escape
            self.segments.append(json_strings.message(self._escape(value), *about))
            return {"state": "needs_review", "value": f"\0{len(self.segments) - 1}"}
        if key == "plural" and "other" in tree:
            has_count = bool(plurals.count_in(json.dumps(tree.get("one"))))
            forms = sorted(plurals.forms(tree, has_count, self._languages, False))
            return {own.category: self._copy(tree[own.made_from], own.number) for own in forms}
        return {name: self._copy(own, number, name) for name, own in tree.items()}


def _with(text: str, string: Member, language: str, tree: Any, segments: list[Segment]) -> Edit:
    """In Xcode's own layout, and in its order of keys."""
    parent, key = _child(string, "localizations"), language
    if not parent:
        parent, key, tree = string, "localizations", {language: tree}
    newline = "\r\n" if "\r\n" in text[:100] else "\n"
    margin = newline + "  " * (3 if parent is string else 4)
    written = json.dumps(tree, ensure_ascii=False, indent=2, separators=(",", " : "))
    pieces = SLOT.split(f"{json.dumps(key)} : {written}".replace("\n", margin))
    member = [segments[int(own)] if at % 2 else own for at, own in enumerate(pieces)]
    if old := _child(parent, key):
        return Edit(old.start, old.end, member)
    if later := next((own for own in parent.children if own.key > key), None):
        return Edit(later.start, later.start, [*member, f",{margin}"])
    if parent.children:
        return Edit(parent.children[-1].end, parent.children[-1].end, [f",{margin}", *member])
    return Edit(*parent.span, ["{", margin, *member, margin[:-2], "}"])
