"""The files of --memory as units, and their index in the user's cache."""

import contextlib
import hashlib
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from t2t_repro.base import __version__, console
from t2t_repro.base.cache import cached
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.data.readers.corpus import Corpus, Languages
from t2t_repro.data.readers.formats import directions_named, first_row, names_both, open_corpora
from t2t_repro.data.readers.tmx import UNITS_SAMPLED, read_tmx
from t2t_repro.data.sources import digest_of, listed
from t2t_repro.documents.files import DocumentFile, read_document
from t2t_repro.documents.formats import SUFFIXES, module_of
from t2t_repro.documents.memory.excerpts import lacks_a_placeholder, readable, spaced, trimmed
from t2t_repro.documents.memory.index import Index, Unit
from t2t_repro.documents.memory.lookup import Memory
from t2t_repro.documents.parts import Entry, Malformed, Part, Role, with_plain_line_ends
from t2t_repro.run.directory import Run
from t2t_repro.text.files import File, files_under
from t2t_repro.text.languages import language_code, language_tag

BILINGUAL = ("po", "xliff", "xcstrings")
TABLES = (".csv", ".tsv", ".xlsx", ".jsonl")  # that are read in a folder of catalogues
INDEXES_KEPT = 64
REVISION = 2  # of what an index holds
GUARD = re.compile(r"\A'(?='*[-=+@])")  # keeps a spreadsheet from taking a cell for a formula
CONTROLS = re.compile("[\0-\x08\x0e-\x1f\ufeff\ud800-\udfff]")

Use = Sequence[Path]  # of the flag: a file, a folder, or two aligned files


def uses_of(flags: Sequence[str]) -> list[Use]:
    uses = [listed(own, "memory") for own in flags]
    for path in (path for use in uses for path in use):
        if not path.is_file() and not path.is_dir():
            raise UserError(f"--memory: {path} is no file or folder.")
    return list(uses)


def digest(uses: Sequence[Use]) -> str:
    return digest_of(file for use in uses for path in use for file in files_under(path))


def by_direction(uses: Sequence[Use], pairs: Sequence[Languages]) -> dict[Languages, list[Use]]:
    """Among several directions, a file is for those whose languages it names."""
    found: dict[Languages, list[Use]] = {}
    for use in uses:
        fitting = pairs if len(pairs) == 1 else directions_named(pairs, lambda p: _names(use, p))  # noqa: B023
        if not fitting:
            raise UserError(f"--memory: {use[0]} names none of the directions that are in use.")
        for pair in fitting:
            found.setdefault(pair, []).append(use)
    return found


def open_memory(uses: Sequence[Use], languages: Languages, encoding: str | None) -> Memory:
    return Memory(languages, [(_index(use, languages, encoding), "memory") for use in uses])


def memory_of_run(uses: Sequence[Use], run: Run, encoding: str | None = None) -> Memory:
    if run.settings.task != "translation":
        raise UserError(f"a memory is for translation, and {run.path} is for {run.settings.task}.")
    return open_memory(uses, run.pairs()[0], encoding)


def _index(use: Use, languages: Languages, encoding: str | None) -> Index:
    def build(folder: Path) -> None:
        folder.chmod(0o700)  # it holds the user's text
        console.note(f"Indexing {name}, once, into {folder.parent}.")
        (index := Index(languages, folder)).add(_units(use, languages, encoding))
        if not len(index):
            raise UserError(f"--memory: {name} has no confirmed translation.")

    name = ",".join(map(str, use))
    names = [file.name for path in use for file in files_under(path)]
    about = __version__, REVISION, version("tantivy"), digest([use]), names, languages, encoding
    key = hashlib.sha256(repr(about).encode()).hexdigest()[:24]
    with cached("memories", key, build, INDEXES_KEPT) as folder:
        index = Index(languages, folder)
    console.note(f"{name} has {counted(len(index), 'unit')}, with those cut into sentences.")
    return index


def _kinds(use: Use) -> tuple[list[Path], list[Path]]:
    """The files that are read one by one, and the paths that the corpus readers take together."""
    files = [file for path in use for file in files_under(path)]
    alone = [f for f in files if SUFFIXES.get(f.suffix.lower()) in BILINGUAL or _is_tmx(f)]
    if alone and any(map(Path.is_dir, use)):
        return alone, [file for file in files if file.suffix.lower() in TABLES]
    return alone, [path for path in use if path not in alone]


def _is_tmx(path: Path) -> bool:
    return ".tmx" in path.name.lower() and path.suffix.lower() != ".zip"


def _units(use: Use, languages: Languages, encoding: str | None) -> Iterator[Unit]:
    """Of a folder's catalogues, those in other languages are passed over."""
    alone, together = _kinds(use)
    for file in alone:
        if file not in use and not _names([file], languages):
            continue
        if _is_tmx(file):
            yield from _of_corpus(read_tmx(File(file), encoding, languages, with_codes=True), {})
        else:
            with file.open("rb") as stream:
                read = read_document(stream, SUFFIXES[file.suffix.lower()], str(file), encoding)
            entries = entries_in(read, str(file), languages)
            yield from (
                own for own in (unit_of(e) for e in entries if not e.is_draft) if all(own[:2])
            )
    for corpus in open_corpora(together, encoding, languages) if together else ():
        yield from _of_corpus(corpus, _keys_in(together, languages, encoding))


def _keys_in(paths: Sequence[Path], languages: Languages, encoding: str | None) -> dict[int, str]:
    """Of a review, by line."""
    if paths[1:] or "origin" not in (heads := first_row(paths[0], encoding)) or "key" not in heads:
        return {}
    corpora = open_corpora(paths, encoding, (language_tag(languages[0]), "key"))
    with contextlib.suppress(UserError):
        return {e.line: GUARD.sub("", e.target or "") for own in corpora for e in own.entries()}
    return {}


def _of_corpus(corpus: Corpus, keys: Mapping[int, str]) -> Iterator[Unit]:
    faults = 0
    for entry in corpus.entries():
        faults += bool(entry.fault)
        sides = (GUARD.sub("", CONTROLS.sub("", side or "")) for side in entry[1:3])
        source, target = map(spaced, sides)
        if keys and target and lacks_a_placeholder(source, target):
            console.warn(
                f"{corpus.name}, line {entry.line} lacks a placeholder, so it only steers."
            )
        if source and target and not entry.fault:
            yield Unit(source, target, keys.get(entry.line, ""))
    if faults:
        console.warn(f"{corpus.name}: left out {counted(faults, 'row')} that cannot be used.")


def entries_in(file: DocumentFile, name: str, languages: Languages) -> list[Entry]:
    text, tags = with_plain_line_ends(file.text), tuple(map(language_tag, languages))
    try:
        return list(module_of(file.format).entries(text, tags))
    except Malformed as error:
        raise error.in_file(name) from None


def unit_of(entry: Entry) -> Unit:
    """XLIFF's own elements become plain tags, which any format's can stand for."""
    numbers = dict[str, int]()

    def side(parts: Sequence[Part]) -> str:
        pieces, opened = list[Part | str](), list[int]()
        for part in trimmed(parts)[1]:
            if part.role in (Role.TEXT, Role.STOP, Role.WRAP) or not part.markup.startswith("<"):
                pieces.append(part)
            elif part.role is Role.CLOSE:
                pieces.append(f"</g{opened.pop()}>" if opened else "")
            else:
                number = numbers.setdefault(part.markup, len(numbers) + 1)
                opened += [number] * (part.role is Role.OPEN)
                pieces.append(f"<g{number}>" if part.role is Role.OPEN else f"<x{number}/>")
        return CONTROLS.sub("", readable(pieces))

    return Unit(side(entry.source), side(entry.target), entry.context)


def _names(use: Use, pair: Languages) -> bool:
    """A PO file names only its target, and is taken to be from English."""
    alone, together = _kinds(use)
    for file in alone:
        if _is_tmx(file) and _has_units(file, pair):
            return True
        with file.open("rb") as stream:
            head = stream.read(1 << 16).replace(b"\0", b"").decode(errors="replace")
        source = re.search(r'(?:source-language=|srcLang=|sourceLanguage" *: *)["\']([\w-]+)', head)
        targets = re.findall(r'(?:target-language=["\']|trgLang=["\']|"Language: *)([\w-]+)', head)
        targets += re.findall(r'"([\w-]+)" *: *\{\s*"(?:stringUnit|variations)', head)
        is_source = language_code(source[1] if source else "en") == language_code(pair[0])
        if is_source and language_code(pair[1]) in {*map(language_code, targets)} - {
            language_code(pair[0])
        }:
            return True
    return bool(together) and names_both(together, pair)


def _has_units(tmx: Path, pair: Languages) -> bool:
    entries = itertools.islice(read_tmx(File(tmx), None, pair).entries(), UNITS_SAMPLED)
    try:
        return any(own.source and own.target for own in entries)
    except UserError:
        return False
