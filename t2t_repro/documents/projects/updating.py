"""One file's new translation, made of all that still holds of the old, and of the model's work."""

import collections
import dataclasses
import io
from collections.abc import Callable, Sequence
from typing import NamedTuple

from t2t_repro.base.errors import UserError
from t2t_repro.documents.directions import Direction
from t2t_repro.documents.document import Document
from t2t_repro.documents.files import DocumentFile, read_document
from t2t_repro.documents.formats import module_of
from t2t_repro.documents.memory import excerpts
from t2t_repro.documents.memory.lookup import Memory
from t2t_repro.documents.parts import (
    Malformed,
    Output,
    Role,
    Segment,
    filled,
    markup_of,
    revealed,
    untranslated,
    with_plain_line_ends,
)
from t2t_repro.documents.projects import corrections
from t2t_repro.documents.projects.layout import Job
from t2t_repro.documents.projects.state import Record, Row, digest_of, row_of, text_of
from t2t_repro.documents.restoring import Translation
from t2t_repro.documents.segmenting import Sentence
from t2t_repro.documents.translating import query_of
from t2t_repro.inference.requests import Doubt
from t2t_repro.text.languages import language_tag

SIGNS = "'\"&<|%"  # how a segment writes them shows where it stands


class Update(NamedTuple):
    content: bytes
    file: DocumentFile  # that, as it will be read
    translated: int  # segments
    doubts: list[Doubt]


def by_segment(document: Document) -> dict[Segment | None, list[Sentence]]:
    found = collections.defaultdict(list)
    for sentence in document.sentences:
        found[sentence.segment].append(sentence)
    return found


class Updater:
    """Of one direction. `memory` is for new segments or for old ones, and `given` is --memory."""

    def __init__(
        self,
        direction: Direction,
        memory: Callable[[bool], Memory],
        given: Memory,
        corrected: Sequence[Row],
    ) -> None:
        self._direction, self._memory, self._given = direction, memory, given
        self._corrected = {row.id: row for row in corrected}
        self._tags = language_tag(direction.pair[0]), language_tag(direction.pair[1])

    def update(
        self, job: Job, source: DocumentFile, old: Record, earlier: DocumentFile | None, new: Record
    ) -> Update:
        """Gives the `new` record its rows."""
        has_news = bool(new.memory) and new.memory != old.memory
        is_bilingual = corrections.is_bilingual(source)
        if is_bilingual and earlier:
            source = self._merged(job, source, earlier, old.rows if has_news else [])
        document = self._direction.read(source, str(job.source))
        sentences = by_segment(document)
        segments = [own for own in document.segments if text_of(own.parts)]
        ids = {own: _id_of(own, source) for own in segments}
        if earlier and not is_bilingual and not old.made_from:
            old = _adopted(ids, earlier, job)
        rows = {} if is_bilingual else self._kept(ids, old.rows)
        for segment, row in list(rows.items()) if has_news else ():
            if row.origin != "person" and self._is_in_memory(sentences[segment]):
                del rows[segment]
        newline = "\r\n" if "\r\n" in source.text else "\n"
        kept = {own: _output_of(own, row, source, newline) for own, row in rows.items()}

        asked = [own for s in document.segments if kept.get(s) is None for own in sentences[s]]
        found, before = dict[Sentence, Translation](), {(row.key, row.source) for row in old.rows}
        is_old = {s for s in segments if (s.key, text_of(s.parts)) in before and s not in rows}
        for is_new in (True, False):
            group = [own for own in asked if (own.segment not in is_old) == is_new]
            found |= zip(group, self._translated(group, job, is_new), strict=True)
        outputs: dict[Segment, Output | str] = {**(made := document.outputs(found))}
        outputs |= {own: output for own, output in kept.items() if output is not None}
        for segment in (own for own in segments if kept.get(own) is None):
            own = [found[sentence] for sentence in sentences[segment]]
            if segment not in rows or rows[segment].origin != "person":
                rows[segment] = row_of(segment, made[segment], own)
            elif not own or any(translation.origin != "person" for translation in own):
                outputs[segment] = _without_its_tags(segment, rows[segment])
        new.rows = [dataclasses.replace(rows[s], key=s.key, id=ids[s]) for s in segments]
        for segment, row in zip(segments, new.rows, strict=True):
            markup = "" if source.package else with_plain_line_ends(filled([segment], outputs))
            row.markup = markup * (markup != row.translation)

        content = source.encoded(document.written(outputs))
        file = read_document(io.BytesIO(content), source.format, str(job.output), None)
        if is_bilingual:
            known = [dataclasses.replace(row, id="", markup="") for row in [*new.rows, *old.rows]]
            new.rows = corrections.rows_in(file, str(job.output), self._tags, known)
        else:
            corrections.settle(new, file, str(job.output))
        count = len({sentence.segment for sentence in asked})
        doubts = [doubt for own in found.values() for doubt in own.doubts]
        return Update(content, file, count, doubts + _displaced(old.rows, new.rows, segments))

    def _translated(self, sentences: list[Sentence], job: Job, is_new: bool) -> list[Translation]:
        if not sentences:
            return []
        job.output.parent.mkdir(parents=True, exist_ok=True)
        return self._direction.translate(
            sentences, self._memory(is_new), self._direction.journal(job.output)
        )

    def _kept(self, ids: dict[Segment, str], old: Sequence[Row]) -> dict[Segment, Row]:
        """Each one's own row. One that has moved may have another's, a correction by preference."""
        by_key = {(row.key, row.id): row for row in old if row.key}
        kept = {s: by_key[s.key, own] for s, own in ids.items() if (s.key, own) in by_key}
        taken = {id(row) for row in kept.values()}
        segments, rows = [s for s in ids if s not in kept], [r for r in old if id(r) not in taken]
        sides = [ids[own] for own in segments], [row.id for row in rows]
        for left, right, is_same in corrections.differences(*sides):
            kept |= {segments[a]: rows[b] for a, b in zip(left, right, strict=False) if is_same}
        by_id = {row.id: row for row in old} | self._corrected
        return {own: by_id[ids[own]] for own in segments if ids[own] in by_id} | kept

    def _is_in_memory(self, sentences: list[Sentence]) -> bool:
        found = (query_of(own, True).excerpts for own in sentences)
        return any(own and self._given.exact(*own) for own in found)

    def _merged(
        self, job: Job, source: DocumentFile, earlier: DocumentFile, replaceable: Sequence[Row]
    ) -> DocumentFile:
        known = (row for row in replaceable if self._given.exact(excerpts.excerpt_in(row.source)))
        dropped = {row.entry for row in known}
        dropped -= {row.entry for row in replaceable if row.origin == "person"}
        texts = with_plain_line_ends(source.text), with_plain_line_ends(earlier.text)
        try:
            text = module_of(source.format).merged(*texts, self._tags, dropped)
        except Malformed as error:
            raise error.in_file(str(job.source)) from None
        text = text.replace("\n", "\r\n") if "\r\n" in source.text else text
        return source._replace(text="\ufeff" * source.text.startswith("\ufeff") + text)


def _displaced(old: Sequence[Row], new: Sequence[Row], segments: Sequence[Segment]) -> list[Doubt]:
    """Where the source of a correction has changed, a person should look again."""
    from rapidfuzz import fuzz, process

    staying, known = {row.source for row in new}, {row.source for row in old}
    changed = {row.source: row for row in new if row.source not in known}
    lines, doubts = {text_of(own.parts): own.line for own in segments}, []
    sources = list(changed)
    for row in (row for row in old if row.origin == "person" and row.source not in staying):
        found = process.extractOne(row.source, sources, scorer=fuzz.ratio, score_cutoff=50)
        if found and row.translation not in (own := changed[found[0]]).translation:
            message = f"a person had “{row.translation}” for its earlier source"
            own.doubts = [*own.doubts, message]
            doubts.append(
                Doubt(lines.get(own.source, 1), "corrected", message, own.source, own.translation)
            )
    return doubts


def _id_of(segment: Segment, file: DocumentFile) -> str:
    """A translation's markup may stand wherever this is the same."""
    if file.package:
        return digest_of(f"{file.format} {revealed(markup_of(segment.parts))}")[:10]
    about = [file.format, untranslated([segment]), segment.write([segment.parts[0], SIGNS])]
    about += [part.number for part in segment.parts if part.number]
    return digest_of(" ".join(about))[:10]


def _output_of(segment: Segment, row: Row, file: DocumentFile, newline: str) -> Output | str | None:
    """None if a zip's tags cannot be told from the row."""
    if not file.package:
        return (row.markup or row.translation).replace("\n", newline)
    if row.translation == row.source:
        return segment.parts
    wanted, parts = excerpts.whole(segment)
    found = excerpts.adapted(wanted.text, row.translation, wanted)
    if not found or not found[1]:
        return None
    before, _, after = excerpts.trimmed(segment.parts)
    inside = excerpts.output_of(found[0], parts, False)
    return [
        *before,
        *(corrections.TAG.sub("", x) if isinstance(x, str) else x for x in inside),
        *after,
    ]


def _without_its_tags(segment: Segment, row: Row) -> Output:
    """A person's words in the usual style, and after them any fields, notes and pictures."""
    before, inside, after = excerpts.trimmed(segment.parts)
    objects = [part for part in inside if part.role is not Role.TEXT]
    return [
        *before,
        corrections.TAG.sub("", row.translation.replace("<br/>", " ")),
        *objects,
        *after,
    ]


def _adopted(ids: dict[Segment, str], earlier: DocumentFile, job: Job) -> Record:
    """A translation from before the project began is a person's, if keys tell what is what."""
    if not all(segment.key for segment in ids):
        raise UserError(
            f"{job.output} was not written by this project, so it is not overwritten. Move it away."
        )
    found = {own.key: own for own in corrections.read_back(earlier, str(job.output)).segments}
    rows = []
    for segment in (own for own in ids if own.key in found):
        rows.append(row := Row(text_of(segment.parts), "", "person", segment.key, id=ids[segment]))
        row.correct(found[segment.key].text, found[segment.key].markup)
    return Record("", job.language, rows)
