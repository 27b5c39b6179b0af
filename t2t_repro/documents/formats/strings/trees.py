"""Nested keys and values, in JSON, YAML or XML: which are messages, and which make a plural."""

import dataclasses
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.formats.strings import plurals
from t2t_repro.documents.parts import Segment, Skeleton

PLURAL_KEY = re.compile(rf"(.*[_.]|)({'|'.join(plurals.CATEGORIES)})")
MESSAGE_KEYS = ("message", "defaultMessage")  # Chrome's and FormatJS's, beside a description
ABOUT_A_MESSAGE = {"description", "placeholders", "id", "context"}
SEPARATOR = re.compile(r"(?:(?:\s*+(?:/\*.{0,500}?\*/|//.*))*\s*+,)?\s*+")
OTHER = re.compile(r"other(?=[\"']?\s*:)|(?<=quantity=[\"'])other")
ANCHOR = re.compile(r"(?<=:)\s+&\S+")  # of YAML


@dataclasses.dataclass
class Member:
    key: str  # or its place in a list
    start: int  # with its key
    end: int
    line: int
    span: tuple[int, int]  # of its value
    text: str | None = None  # if that is a string
    children: list["Member"] = dataclasses.field(default_factory=list)
    separator: str = ""  # what would stand before a sibling


class Edit(NamedTuple):
    start: int
    end: int
    skeleton: Skeleton


# (a member that is a string, its keys from the root, the number of its plural) -> its value
Read: TypeAlias = Callable[[Member, str, str], Skeleton]


def edited(text: str, edits: Sequence[Edit]) -> Skeleton:
    skeleton, done = list[str | Segment](), 0
    for start, end, own in sorted(edits, key=lambda edit: edit[:2]):
        skeleton += [text[done:start], *own]
        done = end
    return [*skeleton, text[done:]]


def margin_before(text: str, at: int) -> str:
    """The line end and the indentation, or else a space."""
    found = re.search(r"\r?\n[ \t]*\Z", text[max(at - 200, 0) : at])
    return found[0] if found else " "


class Messages:
    def __init__(self, text: str, languages: Languages | None, read: Read) -> None:
        self._text, self._languages, self._read = text, languages, read

    def edits(self, members: Sequence[Member], path: str = "") -> Iterator[Edit]:
        """Keys that begin with @ describe others, as in ARB."""
        keys = {own.key for own in members}
        if keys & {*MESSAGE_KEYS} and keys - {*MESSAGE_KEYS} <= ABOUT_A_MESSAGE:
            members = [own for own in members if own.key in MESSAGE_KEYS]
        in_plurals = set()
        for stem, group in self._plurals(members).items():
            in_plurals |= {own.start for own in group.values()}
            yield from self._plural(group, path + stem, "ordinal" in stem)
        for own in members:
            if own.key.startswith("@") or own.key == "$schema" or own.start in in_plurals:
                continue
            if own.text is not None:
                yield Edit(*own.span, self._read(own, path + own.key, ""))
            yield from self.edits(own.children, f"{path}{own.key}.")

    def _plurals(self, members: Sequence[Member]) -> dict[str, dict[str, Member]]:
        """As `one` and `other`, or `day_one` and `day_other`. An `other` may be just a word."""
        groups: dict[str, dict[str, Member]] = {}
        for own in members:
            if own.text is not None and (key := PLURAL_KEY.fullmatch(own.key)):
                groups.setdefault(key[1], {})[key[2]] = own

        def is_plural(stem: str, group: dict[str, Member]) -> bool:
            if "other" not in group or not (stem or len(group) == len(members)):
                return False
            own = (
                plurals.categories_of(self._languages[0], "ordinal" in stem)
                if self._languages
                else {*group}
            )
            has_all = len(group) > 1 and group.keys() - {"zero"} == own - {"zero"}
            has_a_count = bool(plurals.COUNT.search(group["other"].text or ""))
            return has_all or (has_a_count and group.keys() <= own | {"zero"})

        return {stem: group for stem, group in groups.items() if is_plural(stem, group)}

    def _plural(self, group: dict[str, Member], path: str, ordinal: bool) -> Iterator[Edit]:
        """New forms come before `other`, which always stays."""
        text, other = self._text, group["other"]
        has_count = "one" in group and bool(plurals.count_in(group["one"].text or ""))
        wanted = plurals.forms(group, has_count, self._languages, ordinal)
        for category, origin, number in wanted:
            value = self._read(group[origin], path + category, number)
            if category in group:
                yield Edit(*group[category].span, value)
                continue
            head, tail = text[other.start : other.span[0]], text[other.span[1] : other.end]
            head = ANCHOR.sub("", OTHER.sub(category, head, count=1))
            yield Edit(other.start, other.start, [head, *value, tail + other.separator])
        for category in group.keys() - {form.category for form in wanted}:
            start, end = group[category].start, group[category].end
            if start < other.start:
                end += len((SEPARATOR.match(text, end) or [""])[0])
            else:
                before = text[max(start - 500, 0) : start]
                start -= len(before) - len(before.rstrip().removesuffix(","))
            yield Edit(start, end, [])
