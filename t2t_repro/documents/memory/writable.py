"""A memory that a server's clients add to: JSON Lines, such as {"en": "Yes", "de": "Ja"}."""

import fcntl
import json
import os
import threading
from collections.abc import Iterator
from pathlib import Path

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.memory.excerpts import Excerpt, lacks_a_placeholder, spaced
from t2t_repro.documents.memory.files import CONTROLS
from t2t_repro.documents.memory.index import Index, Unit
from t2t_repro.text.languages import language_tag

MAX_BYTES = 100_000_000


class WritableMemory:
    """Several servers may share the file: each reads what is new before it looks anything up."""

    def __init__(self, path: Path) -> None:
        if path.suffix != ".jsonl":
            raise UserError(f"--writable_memory: {path} must be named .jsonl.")
        os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
        self._path, self._lock = path, threading.Lock()
        self._indexes, self._read = dict[Languages, Index](), (0, 0)  # the file's number, its size
        self.index(("", ""))

    def add(self, languages: Languages, unit: Unit) -> None:
        row = dict(zip(map(language_tag, languages), map(_clean, unit[:2]), strict=True))
        if not all(row.values()):
            raise UserError("a suggestion needs a text and its translation.")
        if lacks_a_placeholder(*row.values()):
            raise UserError("the translation lacks a placeholder that its source has.")
        with self._path.open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if (size := file.seek(0, os.SEEK_END)) > MAX_BYTES:
                raise UserError(f"the memory has reached its limit of {MAX_BYTES // 10**6} MB.")
            is_open = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
            file.write(("\n" * bool(is_open) + json.dumps(row, ensure_ascii=False) + "\n").encode())
            file.flush()
            os.fsync(file.fileno())

    def index(self, languages: Languages) -> Index | None:
        with self._lock:
            self._catch_up()
            return self._indexes.get(languages)

    def _catch_up(self) -> None:
        """A file that an editor has replaced or shortened is read again."""
        status = self._path.stat() if self._path.exists() else None
        now = (status.st_ino, status.st_size) if status else (0, 0)
        if now[0] != self._read[0] or now[1] < self._read[1]:
            self._indexes, self._read = {}, (now[0], 0)
        if now == self._read:
            return
        with self._path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            file.seek(self._read[1])
            lines, self._read = file.read().splitlines(), (now[0], file.tell())
        added: dict[Languages, list[Unit]] = {}
        for line in filter(bytes.strip, lines):
            try:
                (source, text), (target, translation), *_ = json.loads(line).items()
                if all((unit := Unit(_clean(text), _clean(translation)))[:2]):
                    added.setdefault((source, target), []).append(unit)
            except (ValueError, AttributeError, TypeError):
                console.warn(f"{self._path} has a line that is not two languages' texts.")
        for languages, units in added.items():
            if languages not in self._indexes:
                self._indexes[languages] = Index(languages)
            self._indexes[languages].add(units)


class Suggestions:
    """One direction of it, as a layer of a memory."""

    def __init__(self, memory: WritableMemory, languages: Languages) -> None:
        self._memory, self._languages = memory, languages

    def alike(self, wanted: Excerpt) -> Iterator[Unit]:
        index = self._index()
        return index.alike(wanted) if index else iter(())

    def near(self, words: list[str]) -> Iterator[tuple[Unit, list[str]]]:
        index = self._index()
        return index.near(words) if index else iter(())

    def _index(self) -> Index | None:
        source, target = map(language_tag, self._languages)
        return self._memory.index((source, target))


def _clean(text: str) -> str:
    return spaced(CONTROLS.sub("", text))
