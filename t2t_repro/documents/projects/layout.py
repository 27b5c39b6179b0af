"""Which files a project has, and where each one's translation goes."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from t2t_repro.base.errors import UserError
from t2t_repro.documents.formats import SUFFIXES, Format, format_of, module_of
from t2t_repro.run.outputs import output_path
from t2t_repro.text.files import files_under
from t2t_repro.text.languages import is_language

FIELD = re.compile(r"\{(\w*)\}")
NAME_PARTS = re.compile(r"(?<![a-zA-Z])[a-z]{2,3}(?:[-_][A-Z]\w{1,3})?(?![a-zA-Z])")
FIELDS = ("lang", "path", "dir", "name", "stem", "ext")
STATE = ".t2t-translate.json"
LEFT_BY_EDITORS = ("~$", "#")


class Job(NamedTuple):
    source: Path
    output: Path
    language: str
    format: Format


class Layout:
    def __init__(self, source: Path, output: Path, languages: Sequence[str]) -> None:
        """An output with no `{lang}` or no name is a folder, and gets those that it needs."""
        source.stat()
        fields = {*FIELD.findall(pattern := str(output))}
        if unknown := fields - {*FIELDS}:
            raise UserError(f"--output: {{{unknown.pop()}}} is none of {', '.join(FIELDS)}.")
        self.folder = Path(FIELD.split(pattern)[0] + "_").parent if fields else output
        is_folder = not fields & {"path", "name", "stem"} and (source.is_dir() or not output.suffix)
        if languages[1:] and "lang" not in fields:
            if not is_folder:
                raise UserError("with several languages, --output needs {lang} in it.")
            pattern += "/{lang}"
        if not fields and not is_folder:
            self.folder = output.parent
        self._source, self._languages, self.left_out = source, languages, list[Path]()
        self._pattern = pattern + "/{path}" * is_folder

    def jobs(self, format: Format | None, outputs: Collection[Path]) -> list[Job]:
        """Translations may lie among their sources. `outputs` are those that are known."""
        if format:
            module_of(format)
        if not self._source.is_dir():
            found = {self._source: format or format_of(str(self._source))}
        else:
            files = [f for f in files_under(self._source) if not f.name.startswith(LEFT_BY_EDITORS)]
            kinds = {file: SUFFIXES.get(file.suffix.lower()) for file in files}
            found = {file: own for file, own in kinds.items() if own and format in (None, own)}
            self.left_out = [file for file in files if file not in found and file.suffix != ".bak"]
        jobs = [
            Job(f, self._output(f, own), own, kind)
            for f, kind in found.items()
            for own in self._languages
        ]
        taken = {*outputs, *(job.output.resolve() for job in jobs)}
        names = {own for file in found for own in NAME_PARTS.findall(str(file))}
        for language in filter(is_language, names) if "{lang}" in self._pattern else ():
            others = ((file, self._output(file, language)) for file in found)
            taken |= {own.resolve() for file, own in others if own in found and own != file}
        if any(job.output.resolve() == job.source.resolve() for job in jobs):
            raise UserError(
                "--output would overwrite the input. Give another folder, or use {lang}."
            )
        if not (jobs := [job for job in jobs if job.source.resolve() not in taken]):
            raise UserError(f"{self._source} has no file to translate.")
        owners: dict[Path, Job] = {}
        for job in jobs:
            if (other := owners.setdefault(output_path(job.output), job)) is not job:
                raise UserError(f"{other.source} and {job.source} would both become {job.output}.")
        return jobs

    def _output(self, file: Path, language: str) -> Path:
        path = file.relative_to(self._source) if self._source.is_dir() else Path(file.name)
        path = path.with_suffix(".po") if path.suffix == ".pot" else path
        values = language, path, path.parent, path.name, path.stem, path.suffix
        named = dict(zip(FIELDS, map(str, values), strict=True))
        return Path(FIELD.sub(lambda field: named[field[1]], self._pattern))
