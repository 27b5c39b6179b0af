"""From the paths in a files flag to corpora: which files belong together, in which languages."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.data.mixing import usual_tag
from t2t_repro.data.readers import aligned, labels
from t2t_repro.data.readers.aligned import language_suffix, read_two_files
from t2t_repro.data.readers.corpus import Corpus, Languages
from t2t_repro.data.readers.json_lines import first_keys, read_json_lines
from t2t_repro.data.readers.spreadsheets import csv_table, read_workbook, sheets_of, tsv_table
from t2t_repro.data.readers.tables import read_table
from t2t_repro.data.readers.tmx import read_tmx
from t2t_repro.text.files import ASIDE, File, decoded, files_under
from t2t_repro.text.languages import language_code
from t2t_repro.text.lines import read_lines

SUFFIXES = {".csv": "csv", ".tsv": "tsv", ".tmx": "tmx", ".sgm": "sgml", ".sgml": "sgml"}
SUFFIXES |= dict.fromkeys([".jsonl", ".ndjson", ".json"], "json")

ONE_SIDED = ("text", "sgml")

Opener = Callable[[Sequence[Path], Languages | None], list[Corpus]]


def open_corpora(
    paths: Sequence[Path], encoding: str | None, wanted: Languages | None, lists: bool = False
) -> Iterator[Corpus]:
    """A folder or a zip stands for the files in it. With `lists`, JSON may have those."""
    contents = list(map(files_in, paths))
    in_container = any(len(files) > 1 for files in contents)
    files = [file for own in contents for file in (_by_language(own, wanted) if wanted else own)]
    formats = [_format(file, encoding) for file in files]
    if len(files) == 2 and formats[0] == formats[1] and formats[0] in ONE_SIDED:
        if in_container and not wanted:
            raise labels.choice_needed(str(paths[0]), list(map(language_suffix, files)), None)
        yield read_two_files(files[0], files[1], formats[0] == "sgml", encoding, wanted)
        return
    if len(files) > 1 and any(kind in ONE_SIDED for kind in formats):
        found = ", ".join(f"{file} ({kind})" for file, kind in zip(files, formats, strict=True))
        raise UserError(
            f"cannot tell which of these belong together: {found:.400}. Give two aligned files "
            "of one kind as source,target, and the flag again for each further corpus."
        )
    for file, kind in zip(files, formats, strict=True):
        for corpus in _read(file, kind, encoding, wanted, lists):
            wanted = wanted or corpus.languages
            yield corpus


def first_row(path: Path, encoding: str | None) -> Sequence[str]:
    """The cells that may head the columns of its first file, or the keys of that's first record."""
    match _format(file := files_in(path)[0], encoding):
        case "json":
            return first_keys(file, encoding)
        case "xlsx":
            table = next(filter(None, sheets_of(file).values()), None)
        case "csv":
            table = csv_table(file, encoding, None)
        case kind:
            table = tsv_table(file, encoding) if kind == "tsv" else None
    return next((row.cells for row in table.sample() if row.filled > 1), ()) if table else ()


def _read(
    file: File, kind: str, encoding: str | None, wanted: Languages | None, lists: bool
) -> list[Corpus]:
    match kind:
        case "xlsx":
            return read_workbook(file, wanted)
        case "tmx":
            return [read_tmx(file, encoding, wanted)]
        case "json":
            return [read_json_lines(file, encoding, wanted, lists)]
        case "csv":
            return [read_table(csv_table(file, encoding, wanted), wanted)]
        case "tsv":
            return [read_table(tsv_table(file, encoding), wanted)]
    list(itertools.islice(read_lines(file, encoding), 200))  # refuses what is not text at all
    raise UserError(
        f"{file} seems to hold one language: it has no columns separated by tabs. Give it with "
        "its translation, as train.en,train.de. If it is CSV, name it .csv."
    )


def files_in(path: Path) -> list[File]:
    inside = (p for p in files_under(path) if p == path or not ASIDE.search(p.name))
    if not (files := [file for each in inside for file in File(each).contents()]):
        raise UserError(f"{path} has no file of text in it.")
    return files


def _by_language(files: list[File], wanted: Languages) -> list[File]:
    """The two aligned files among others, as in OPUS's zips, if only those two can be meant."""
    suffixes = [language_suffix(file) for file in files]
    places = [place for place in labels.find(suffixes, wanted) if place is not None]
    if len(places) == 2 and all(suffixes.count(suffixes[place]) == 1 for place in places):
        if others := [str(file) for place, file in enumerate(files) if place not in places]:
            console.warn(
                f"left out, as neither {wanted[0]} nor {wanted[1]}: {', '.join(others):.400}."
            )
        return [files[place] for place in places]
    return files


def _format(file: File, encoding: str | None) -> str:
    """By the suffix if that is a format's, and else by how the text begins."""
    if file.is_office_document():
        return "xlsx"
    if file.suffix in SUFFIXES:
        return SUFFIXES[file.suffix]
    with file.open() as stream:
        # Only ASCII signs matter here, and without their NULs, those of UTF-16 are the same.
        head = decoded(stream, None).read(1 << 16).replace("\0", "").lstrip("\ufeff \r\n")
    if aligned.START.match(head) or (head.startswith("<?xml") and "<mteval" in head):
        return "sgml"
    if head.startswith(("<?xml", "<tmx", "<!DOCTYPE tmx")):
        return "tmx"
    if re.match(r'\{\s*"[^"]*"\s*:', head):
        return "json"
    lines = list(itertools.islice(filter(str.strip, re.split("[\r\n]", head)), 200))
    with_tabs = sum("\t" in line.strip() for line in lines)
    return "tsv" if with_tabs > len(lines) / 2 else "text"


def names_both(paths: Sequence[Path], pair: Languages) -> bool:
    try:
        return all(corpus.languages for corpus in open_corpora(paths, None, pair))
    except UserError:
        return False


def directions_named(
    pairs: Sequence[Languages], names: Callable[[Languages], bool]
) -> list[Languages]:
    """A model may have 40,000 directions, so once one fits, only the languages are tried."""
    likeliest = sorted(pairs, key=lambda pair: "en" not in map(language_code, pair))
    if not (known := next(filter(names, likeliest), None)):
        return []
    every = {name for pair in pairs for name in pair}
    named = {name for name in every if any(names((own, name)) for own in known if own != name)}
    return [pair for pair in pairs if (named | {*known}).issuperset(pair) and names(pair)]


def language_of(tag: str) -> str | None:
    return labels.understand(tag.strip("<>2")).language


def named_by(tag: str, wanted: Languages | None, reverse: bool) -> Languages | None:
    """The sides of a corpus whose target is the language that the tag names, as `<2fr>` does."""
    if not (wanted and (named := language_of(tag))):
        return None
    source, target = wanted[:: -1 if reverse else 1]
    source = target if named == labels.understand(source).language else source
    return (named, source) if reverse else (source, named)


def open_for_training(
    use: list[Path], tag: str, wanted: Languages | None, reverse: bool, opened: Opener
) -> list[Corpus]:
    for choice in [*filter(None, [named_by(tag, wanted, reverse)]), wanted, None] if tag else []:
        with contextlib.suppress(UserError):
            corpora = opened(use, choice)
            if all(corpus.languages for corpus in corpora):
                return corpora
    return opened(use, wanted)


def open_held_out(
    use: list[Path], preferred: str, tags: dict[str, Languages | None], opened: Opener
) -> tuple[list[Corpus], str]:
    """With the `preferred` tag, the usual one or another: the first whose languages it has."""
    errors = []
    for tag in dict.fromkeys([preferred, usual_tag(tags), *tags]):
        try:
            return opened(use, tags[tag]), tag
        except UserError as error:
            errors.append(error)
    raise errors[0]


def preferred_tags(tags: Sequence[str], count: int) -> Sequence[str]:
    """For so many held-out sets. They follow the corpora only if each of those has a tag."""
    return tags if count == len(tags) and all(tags) else [usual_tag(tags)] * count
