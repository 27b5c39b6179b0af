"""What a person has changed in a translated file, by comparing it with the rows that made it."""

import collections
import dataclasses
import re
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.files import DocumentFile
from t2t_repro.documents.formats import module_of
from t2t_repro.documents.memory.files import entries_in, unit_of
from t2t_repro.documents.parts import (
    Malformed,
    Segment,
    segments_of,
    untranslated,
    with_plain_line_ends,
)
from t2t_repro.documents.projects.state import Record, Row, digest_of, text_of

MIN_LIKENESS, MAX_COMPARED = 60, 1_000_000
TAG = re.compile(r"</?[a-zA-Z][\w-]*/?>")


class Written(NamedTuple):
    """A segment of a translated file."""

    key: str
    text: str
    markup: str  # none in a zip, whose XML changes whenever it is saved
    following: str | None  # up to the next, if neither is within another


class Reading(NamedTuple):
    segments: list[Written]
    frame: str


def is_bilingual(file: DocumentFile) -> bool:
    return hasattr(module_of(file.format), "entries")


def read_back(file: DocumentFile, name: str) -> Reading:
    try:
        skeleton = module_of(file.format).parse(with_plain_line_ends(file.text), None)
    except Malformed as error:
        raise error.in_file(name) from None
    found, between, frame = list[Written](), list[str](), list[str]()
    for item in skeleton:
        inside = [own for own in segments_of([item]) if text_of(own.parts)]
        if not inside:
            between.append(untranslated([item]))
            continue
        if found and found[-1].following is not None:
            found[-1] = found[-1]._replace(following=None if inside[1:] else "".join(between))
        found += (_written(own, bool(file.package), len(inside) == 1) for own in inside)
        frame += between
        between = []
    rest = "".join([*frame, *between])
    if found and all(own.key for own in found):  # a formatter may have sorted and indented it
        return Reading(found, digest_of(" ".join(sorted(re.findall(r"\w+|[^\w\s]", rest)))))
    return Reading(found, digest_of("\n".join(filter(None, map(str.rstrip, rest.split("\n"))))))


def _written(segment: Segment, in_a_zip: bool, is_alone: bool) -> Written:
    markup = "" if in_a_zip else untranslated([segment])
    return Written(segment.key, text_of(segment.parts), markup, "" if is_alone and markup else None)


def paired(
    rows: Sequence[Row], found: Sequence[Written]
) -> Iterator[tuple[Row | None, Written | None]]:
    """By their keys, or else by their places among those that have not changed."""
    by_key = {own.key: own for own in found}
    if len(by_key) == len(found) and all(by_key) and all(row.key for row in rows):
        yield from ((row, by_key.pop(row.key, None)) for row in rows)
        yield from ((None, own) for own in by_key.values())
        return
    in_a_zip = not any(own.markup for own in found)
    ours = [_bare(row.translation) if in_a_zip else row.markup or row.translation for row in rows]
    theirs = [_bare(own.text) if in_a_zip else own.markup for own in found]
    gaps = list(differences(ours, theirs))
    gone = {ours[at] for left, _, is_same in gaps if not is_same for at in left}
    moved = gone & {theirs[at] for _, right, is_same in gaps if not is_same for at in right}
    for left, right, is_same in gaps:
        old = [rows[at] for at in left if is_same or ours[at] not in moved]
        new = [found[at] for at in right if is_same or theirs[at] not in moved]
        yield from [(None, None)] * (len(old) < len(left))
        if len(old) == 1 and new[1:] and None not in (own.following for own in new[:-1]):
            markup = "".join(f"{own.markup}{own.following}" for own in new[:-1]) + new[-1].markup
            new = [Written("", " ".join(own.text for own in new), markup, None)]
        if len(old) == len(new):
            yield from zip(old, new, strict=True)
        elif _bare("".join(row.translation for row in old)) != _bare(
            "".join(own.text for own in new)
        ):
            yield None, None
            yield from _alike(old, new)


def _alike(rows: Sequence[Row], found: Sequence[Written]) -> Iterator[tuple[Row, Written]]:
    """Those that are clearly the likest to each other, beside a segment that was added or cut."""
    from rapidfuzz import fuzz, process

    if rows and found and len(rows) * len(found) <= MAX_COMPARED:
        sides = [row.translation for row in rows], [own.text for own in found]
        scores = process.cdist(*sides, scorer=fuzz.ratio)
        for at, other in enumerate(scores.argmax(axis=1)):
            if scores[at, other] >= MIN_LIKENESS and scores[:, other].argmax() == at:
                yield rows[at], found[other]


def differences(
    ours: Sequence[Hashable], theirs: Sequence[Hashable]
) -> Iterator[tuple[range, range, bool]]:
    """Stretches of both in turn, and whether they are the same."""
    from rapidfuzz.distance import Indel

    numbers = dict[Hashable, int]()
    sides = ([numbers.setdefault(own, len(numbers)) for own in side] for side in (ours, theirs))
    left = right = 0
    for block in Indel.editops(*sides).as_matching_blocks():
        yield range(left, block.a), range(right, block.b), False
        left, right = block.a + block.size, block.b + block.size
        yield range(block.a, left), range(block.b, right), True


def _bare(text: str) -> str:
    return "".join(TAG.sub("", text).split())


def settle(record: Record, file: DocumentFile, name: str) -> None:
    """For a file that is about to be written: its rows become what it will be read back as."""
    if file.package:
        return
    found, record.frame = read_back(file, name)
    for row, own in paired(record.rows, found):
        if row and own:
            row.markup = own.markup * (own.markup != row.translation)


def take_corrections(record: Record, file: DocumentFile, name: str, languages: Languages) -> None:
    """Brings the record up to date with its file."""
    if is_bilingual(file):
        record.rows = rows_in(file, name, languages, record.rows)
        return
    found, frame = read_back(file, name)
    record.has_other_changes = bool(file.package) or frame != record.frame
    pairs = list(paired(record.rows, found))
    # What has left one place and come to another was moved, and translates nothing there.
    left = {row.translation for row, own in pairs if row and not (own and _is_same(row, own))}
    for row, own in pairs:
        if not row or not own:
            record.has_other_changes = True
        elif _is_same(row, own):
            row.markup = own.markup * (own.markup != row.translation)
        elif digest_of(f"{row.key} {_plain(own.text)}")[:8] in record.outdated:
            record.has_other_changes, record.made_from = True, "an earlier source"
        elif own.text in left and not file.package:
            record.has_other_changes = True
        else:
            row.correct(
                _with_tags_of(row.translation, own.text) if file.package else own.text, own.markup
            )


def outdated(old: Sequence[Row], new: Sequence[Row]) -> list[str]:
    """Translations of sources that have changed. An editor left open may bring one back."""
    sources = {row.source for row in new}
    gone = (row for row in old if row.source not in sources and row.origin != "person")
    return sorted({digest_of(f"{row.key} {_plain(row.translation)}")[:8] for row in gone})


def _is_same(row: Row, found: Written) -> bool:
    if not found.markup:
        return _plain(found.text) == _plain(row.translation)
    return found.markup == (row.markup or row.translation) or found.text == row.translation


def _plain(text: str) -> str:
    return re.sub(r"[ \n]+", " ", TAG.sub("", text)).strip()


def _with_tags_of(earlier: str, text: str) -> str:
    """A file's tags are numbered in its own order, and a row's in its source's."""
    old, new = TAG.findall(earlier), TAG.findall(text)
    if [re.sub(r"\d", "", own) for own in old] != [re.sub(r"\d", "", own) for own in new]:
        return text
    return TAG.sub(lambda _: old.pop(0), text)


def rows_in(file: DocumentFile, name: str, languages: Languages, known: Sequence[Row]) -> list[Row]:
    """Of a file with both languages. All but the drafts that are `known` is a person's."""
    drafts = collections.defaultdict(list)
    for row in known:
        drafts[row.source].append(row)
    rows = []
    for entry in entries_in(file, name, languages):
        source, target, context = unit_of(entry)
        alike = drafts[source] or drafts[text_of(entry.source)]
        same = (
            own
            for own in alike
            if _plain(own.translation) in map(_plain, (target, text_of(entry.target)))
        )
        own = next((own for own in same if entry.is_draft or own.origin == "person"), None)
        row = own or Row("", "", "person")
        rows.append(
            dataclasses.replace(
                row, source=source, translation=target, key=context, entry=entry.key
            )
        )
    return rows
