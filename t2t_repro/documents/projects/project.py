"""A run over a project: take in people's corrections, then remake what is out of date.

The state is saved before any file is replaced, so a kill at any moment loses no correction.
"""

import collections
import functools
import itertools
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.base.storage import write_atomically
from t2t_repro.documents.directions import Direction
from t2t_repro.documents.files import DocumentFile, read_document
from t2t_repro.documents.formats import SUFFIXES, Format
from t2t_repro.documents.memory.excerpts import lacks_a_placeholder
from t2t_repro.documents.memory.index import Index, Unit
from t2t_repro.documents.memory.lookup import Memory
from t2t_repro.documents.projects import corrections
from t2t_repro.documents.projects.layout import Job
from t2t_repro.documents.projects.state import Record, Row, State, digest_of, digest_of_file
from t2t_repro.documents.projects.updating import Updater
from t2t_repro.inference.requests import Doubt

WORK_PER_SAVE = 10  # in time: a large state is saved for several files at once


class Target(NamedTuple):
    direction: Direction
    memory: Memory  # of --memory


class Made(NamedTuple):
    job: Job
    content: bytes
    was: bytes | None
    keeps_a_copy: bool
    replaced: Record | None


class Project:
    def __init__(
        self, state: State, jobs: Sequence[Job], memory: str, encoding: str | None
    ) -> None:
        """`memory` is the digest of any --memory."""
        self._state, self._jobs, self._memory, self._encoding = state, jobs, memory, encoding
        self.failures = dict[Path, str]()  # by the output
        self._waiting, self._due = list[Made](), 0.0
        names, languages = ({state.name_of(j.output) for j in jobs}, {j.language for j in jobs})
        self._revision = max(
            (row.revision for own in languages for row in state.rows(own)), default=0
        )
        self._orphans = {
            name: record
            for name, record in state.files.items()
            if name not in names and record.language in languages
            if not state.path_of(record.source).exists()
        }
        self._moved = {
            (record.language, Path(name).suffix, likeness): name
            for name, record in self._orphans.items()
            for likeness in (record.made_from, Path(record.source).name)
        }

    def out_of_date(self) -> Iterator[tuple[Job, str]]:
        """Each with its reason. This needs no model, and writes nothing."""
        for job in self._jobs:
            try:
                if reason := self._reason(job):
                    yield job, reason
            except (UserError, OSError) as error:
                self._fail(job.output, error)

    def update(self, targets: Mapping[str, Target]) -> Iterator[tuple[Job, list[Doubt]]]:
        self._take_corrections(targets)
        updaters = {name: self._updater(name, own) for name, own in targets.items()}
        try:
            for job, _ in self.out_of_date():
                try:
                    if job.output not in self.failures:
                        yield job, self._remake(job, updaters[job.language])
                except (UserError, OSError) as error:
                    self._fail(job.output, error)
                if time.monotonic() >= self._due:
                    self._save(targets)
        finally:
            self._save(targets)
        gone = collections.defaultdict[str, list[Row]](list)
        for name, record in self._orphans.items():
            if (path := self._state.path_of(name)).exists():
                console.warn(f"{path} has no source any more. You can delete it.")
            else:
                gone[record.language] += self._state.files.pop(name).rows
        for language, rows in gone.items():
            self._state.retire(language, rows, [row for _, row in self.rows(language)])
        self._state.save()

    def rows(self, language: str) -> Iterator[tuple[str, Row]]:
        """Each with the name of its source."""
        for name, record in self._state.files.items():
            if record.language == language and name not in self._orphans:
                source = str(self._state.path_of(record.source))
                yield from ((source, row) for row in record.rows)

    def _reason(self, job: Job) -> str:
        record = self._state.files.get(self._state.name_of(job.output))
        if not job.output.exists():
            return "is missing"
        if not record or not record.made_from:
            return "is not known to the project"
        if record.made_from != digest_of_file(self._read(job.source, job.format)):
            return f"is older than {job.source}"
        if self._memory and self._memory != record.memory:
            return "is older than the memory"
        is_unwritten = record.replaced and record.replaced == digest_of(job.output.read_bytes())
        return "is an earlier version" if is_unwritten else ""

    def _take_corrections(self, targets: Mapping[str, Target]) -> None:
        """From all files first, since each correction is for them all."""
        found = {self._state.name_of(job.output): (job.output, job.format) for job in self._jobs}
        for name in self._orphans:
            found[name] = (
                (path := self._state.path_of(name)),
                SUFFIXES.get(path.suffix.lower(), "text"),
            )
        for name, (path, format) in found.items():
            record = self._state.files.get(name)
            if not record or not record.made_from or record.language not in targets:
                continue
            try:
                if not path.exists():
                    record.has_other_changes = False
                elif record.replaced != digest_of(path.read_bytes()):
                    self._take_from(
                        record, self._read(path, format), path, targets[record.language]
                    )
            except (UserError, OSError) as error:
                self._fail(path, error)

    def _take_from(self, record: Record, file: DocumentFile, path: Path, target: Target) -> None:
        if record.seen == (seen := digest_of_file(file)):
            return
        before = {(row.key, row.source, row.translation, row.origin) for row in record.rows}
        corrections.take_corrections(record, file, str(path), target.direction.pair)
        new = [row for row in record.rows if row.origin == "person"]
        new = [row for row in new if (row.key, row.source, row.translation, "person") not in before]
        record.seen, self._revision = seen, self._revision + 1
        for row in new:
            row.revision = self._revision
            if lacks_a_placeholder(row.source, row.translation):
                console.warn(f"{path}: {row.translation!r:.80} lacks a placeholder of its source.")
        if new:
            console.note(f"{path} has {counted(len(new), 'new correction')}.")

    def _updater(self, language: str, target: Target) -> Updater:
        def index_of(rows: Iterable[Row]) -> Index:
            (index := Index(pair)).add(Unit(row.source, row.translation, row.key) for row in rows)
            return index

        @functools.cache
        def others() -> Index:
            return index_of(row for row in rows if row.origin != "person")

        @functools.cache
        def memory(is_new: bool) -> Memory:
            """A segment that stays must not take a correction that was made for another."""
            people = index_of(corrected if is_new else earlier)
            return Memory(pair, [(people, "person"), *target.memory.layers, (others(), "model")])

        rows, pair = self._state.rows(language), target.direction.pair
        corrected = [row for row in rows if row.origin == "person"]
        earlier = self._state.contents.earlier_corrections.get(language, [])
        return Updater(target.direction, memory, target.memory, corrected)

    def _remake(self, job: Job, updater: Updater) -> list[Doubt]:
        name, source = self._state.name_of(job.output), self._read(job.source, job.format)
        was = job.output.read_bytes() if job.output.exists() else None
        own = self._state.files.get(name)
        if own and own.language != job.language:
            raise UserError(f"{job.output} is for {own.language}. Put {{lang}} in --output.")
        if (
            own
            and own.source != (named := self._state.name_of(job.source))
            and self._state.path_of(own.source).exists()
        ):
            raise UserError(f"{job.output} is the translation of {own.source}, not of {named}.")
        if own and own.has_other_changes and not source.package:
            raise UserError(
                f"{job.output} is out of date, but has changes that are no translation of a "
                "segment. Undo those or make them in the source, or move the file away and "
                "compare it with the new one."
            )
        place, old = (job.output, own) if own or was is not None else self._moved_from(job, source)
        earlier = self._read(place, job.format) if place.exists() and place.stat().st_size else None
        is_read = own and own.seen and earlier and own.seen == digest_of_file(earlier)
        if own and own.seen and was and not is_read and own.replaced != digest_of(was):
            raise UserError(f"{job.output} has just changed. Run the command again.")
        new = Record(
            self._state.name_of(job.source), job.language, made_from=digest_of_file(source)
        )
        new.memory = self._memory or (old.memory if old else "")
        update = updater.update(job, source, old or Record("", ""), earlier, new)
        new.seen = digest_of_file(update.file)
        new.replaced = digest_of(was) if was not in (None, update.content) else ""
        self._state.files[name] = new
        if own:
            new.outdated = corrections.outdated(own.rows, new.rows) or own.outdated
            self._state.retire(job.language, own.rows, new.rows)
        keeps_a_copy = bool(was) and (not own or not own.made_from or own.has_other_changes)
        total = counted(len(new.rows), "segment")
        self._waiting.append(Made(job, update.content, was, keeps_a_copy, own))
        console.note(f"{job.output}: translated {update.translated:,} of {total}.")
        return update.doubts

    def _moved_from(self, job: Job, source: DocumentFile) -> tuple[Path, Record | None]:
        """A file whose source is gone, and had the same text or the same name."""
        for likeness in (digest_of_file(source), job.source.name):
            if name := self._moved.get((job.language, job.output.suffix, likeness)):
                return self._state.path_of(name), self._orphans[name]
        return job.output, None

    def _save(self, targets: Mapping[str, Target]) -> None:
        began = time.monotonic()
        waiting, self._waiting = self._waiting, []
        for job, _, was, keeps_a_copy, _ in waiting:
            if keeps_a_copy and was:
                keep_a_copy(job.output, was)
        self._state.save()
        self._due = time.monotonic() + WORK_PER_SAVE * (time.monotonic() - began)
        for job, content, was, _, replaced in waiting:
            try:
                if (job.output.read_bytes() if job.output.exists() else None) != was:
                    raise UserError(f"{job.output} has just changed. Run the command again.")
                job.output.parent.mkdir(parents=True, exist_ok=True)
                if content != was:
                    write_atomically(job.output, content)
                record = self._state.files[self._state.name_of(job.output)]
                if not replaced or replaced.made_from == record.made_from:
                    record.replaced = ""
                targets[job.language].direction.journal(job.output).remove()
            except (UserError, OSError) as error:
                self._fail(job.output, error)
                name = self._state.name_of(job.output)
                self._state.files[name] = replaced or Record(
                    self._state.files[name].source, job.language
                )

    def _read(self, path: Path, format: Format) -> DocumentFile:
        with path.open("rb") as file:
            return read_document(file, format, str(path), self._encoding)

    def _fail(self, output: Path, error: Exception) -> None:
        message = (
            f"{error.filename}: {error.strerror}." if isinstance(error, OSError) else str(error)
        )
        if message not in self.failures.values():
            console.note(f"error: {message}")
        self.failures[output] = message


def keep_a_copy(path: Path, content: bytes) -> None:
    """Of a file that may hold a person's work."""
    names = (path.with_name(f"{path.name}{f'.{n}' * (n > 1)}.bak") for n in itertools.count(1))
    write_atomically(copy := next(own for own in names if not own.exists()), content)
    console.note(f"The earlier {path} is kept as {copy.name}.")
