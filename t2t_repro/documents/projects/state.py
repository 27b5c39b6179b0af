"""What a project remembers, in JSON with a line for each segment. docs/formats.md describes it."""

import dataclasses
import hashlib
import io
import json
import os
import zipfile
from collections.abc import Sequence
from pathlib import Path

import pydantic

from t2t_repro.base.errors import UserError
from t2t_repro.base.storage import write_atomically
from t2t_repro.documents.files import DocumentFile
from t2t_repro.documents.memory.excerpts import readable, trimmed
from t2t_repro.documents.memory.lookup import Origin
from t2t_repro.documents.parts import Output, Part, Segment, plain, with_plain_line_ends
from t2t_repro.documents.restoring import Translation

VERSION = 1
LEAST_CERTAIN = -999.0


@dataclasses.dataclass
class Row:
    """A segment and its translation."""

    source: str
    translation: str
    origin: Origin
    key: str = ""
    entry: str = ""  # what names it in a catalogue
    id: str = ""  # of the source as its file spells it
    markup: str = ""  # the translation as its file spells it, if that differs
    score: float = 0.0
    doubts: list[str] = dataclasses.field(default_factory=list)
    revision: int = 0  # of a correction: a later one has a higher

    def correct(self, translation: str, markup: str) -> None:
        self.translation, self.markup = translation, markup * (markup != translation)
        self.origin, self.score, self.doubts = "person", 0.0, []


@dataclasses.dataclass
class Record:
    """Of one translated file. Its strings after the first two are digests."""

    source: str
    language: str
    rows: list[Row] = dataclasses.field(default_factory=list)
    has_other_changes: bool = False  # a person's, which no row holds
    outdated: list[str] = dataclasses.field(default_factory=list)  # digests of former translations
    made_from: str = ""
    memory: str = ""
    seen: str = ""  # the file as it was last written or read
    replaced: str = ""  # the file as it was for an earlier source, or until the new one is in place
    frame: str = ""  # all in it that is no segment


@dataclasses.dataclass
class Contents:
    version: int = VERSION
    files: dict[str, Record] = dataclasses.field(default_factory=dict)
    # By language, the corrections whose sources are gone.
    earlier_corrections: dict[str, list[Row]] = dataclasses.field(default_factory=dict)
    reviews: dict[str, str] = dataclasses.field(default_factory=dict)  # each one's digest


def digest_of(content: str | bytes) -> str:
    """Of a text, whatever its line ends, which git may change."""
    if isinstance(content, str):
        content = with_plain_line_ends(content).encode(errors="replace")
    return hashlib.sha256(content).hexdigest()[:16]


def digest_of_file(file: DocumentFile) -> str:
    """Of all that is in a zip, however it is packed."""
    if not file.package:
        return digest_of(file.text)
    with zipfile.ZipFile(io.BytesIO(file.package)) as archive:
        return digest_of(repr(sorted((own.filename, own.CRC) for own in archive.infolist())))


def text_of(output: Output) -> str:
    parts = [plain(own) if isinstance(own, str) else own for own in output]
    return readable(trimmed(parts)[1])


def row_of(segment: Segment, output: Sequence[Part | str], found: Sequence[Translation]) -> Row:
    """`found` are its sentences' translations."""
    origins = {own.origin for own in found} or {"model"}
    origin: Origin = "model" if "model" in origins else "memory"
    origin = "person" if origins == {"person"} else origin
    score = round(max(min((own.score for own in found), default=0), LEAST_CERTAIN), 2)
    doubts = [doubt.message for own in found for doubt in own.doubts]
    return Row(
        text_of(segment.parts), text_of(output), origin, segment.key, score=score, doubts=doubts
    )


class State:
    """Its paths are relative to its own folder, so a project can move."""

    def __init__(self, path: Path) -> None:
        self.path, self.contents = path, Contents()
        self._saved = (
            with_plain_line_ends(path.read_bytes().decode(errors="replace"))
            if path.exists()
            else ""
        )
        try:
            if self._saved and json.loads(self._saved)["version"] > VERSION:
                raise UserError(f"{path} is from a later release. Upgrade t2t-repro.")
            if self._saved:
                self.contents = pydantic.TypeAdapter(Contents).validate_json(self._saved)
        except (ValueError, KeyError, TypeError) as error:
            where = f", line {error.lineno}," if isinstance(error, json.JSONDecodeError) else ""
            raise UserError(
                f"{path}{where} is damaged. Resolve any merge, or restore it."
            ) from None
        self.files = self.contents.files

    def name_of(self, path: Path) -> str:
        return os.path.relpath(path.resolve(), self.path.resolve().parent)

    def path_of(self, name: str) -> Path:
        return Path(os.path.relpath(self.path.resolve().parent / name))

    def rows(self, language: str) -> list[Row]:
        """The oldest first."""
        rows = [*self.contents.earlier_corrections.get(language, [])]
        rows += (row for own in self.files.values() if own.language == language for row in own.rows)
        return sorted(rows, key=lambda row: row.revision)

    def retire(self, language: str, gone: Sequence[Row], staying: Sequence[Row]) -> None:
        """No correction is forgotten."""
        known = self.contents.earlier_corrections.get(language, [])
        rows = {(own.source, own.translation): own for own in [*known, *gone]}
        for own in staying:
            if own.origin == "person":
                rows.pop((own.source, own.translation), None)
        if kept := [own for own in rows.values() if own.origin == "person"]:
            self.contents.earlier_corrections[language] = kept
        else:
            self.contents.earlier_corrections.pop(language, None)

    def save(self) -> None:
        self.contents.files = self.files = dict(sorted(self.files.items()))
        fields = pydantic.TypeAdapter(Contents).dump_python(self.contents, exclude_defaults=True)
        if (text := _laid_out({"version": VERSION} | fields, "\n") + "\n") != self._saved:
            write_atomically(self.path, text.encode(errors="backslashreplace"))
            self._saved = text


def _laid_out(value: object, margin: str) -> str:
    inner = f"{margin} "
    if isinstance(value, dict) and value:
        members = (
            f"{json.dumps(k, ensure_ascii=False)}: {_laid_out(v, inner)}" for k, v in value.items()
        )
        return f"{{{inner}{f',{inner}'.join(members)}{margin}}}"
    if isinstance(value, list) and value:
        return (
            f"[{inner}{f',{inner}'.join(json.dumps(v, ensure_ascii=False) for v in value)}{margin}]"
        )
    return json.dumps(value, ensure_ascii=False)
