"""Translates a document, or keeps a folder's translations up to date."""

import argparse
import contextlib
import dataclasses
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.base.options import PATH, PATHS, TEXT
from t2t_repro.base.storage import OPEN_DESCRIPTORS, atomic_file, claimed, write_atomically
from t2t_repro.convert.locating import ModelOptions
from t2t_repro.data.sources import Sources
from t2t_repro.documents.directions import Direction, asked_in, find_directions
from t2t_repro.documents.document import NO_TERMS
from t2t_repro.documents.files import read_document
from t2t_repro.documents.formats import SUFFIXES, Format, format_of
from t2t_repro.documents.glossary import read_glossaries
from t2t_repro.documents.memory import files as memories
from t2t_repro.documents.projects import review
from t2t_repro.documents.projects.layout import FIELD, STATE, Layout
from t2t_repro.documents.projects.project import Project, Target, keep_a_copy
from t2t_repro.documents.projects.state import State, digest_of, row_of
from t2t_repro.documents.projects.updating import by_segment
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.inference.requests import Doubt
from t2t_repro.inference.warnings import Report
from t2t_repro.run.outputs import OUTPUT, refuse_overwriting
from t2t_repro.text.languages import language_tag

from .command import USER_ERROR, Arguments, Flags, command, each

OUT_OF_DATE = 1


@command
def main(argv: Arguments) -> int:
    parser = Flags("t2t-translate", __doc__)
    parser.add("input", PATH, "the document, or a folder (default: standard input)")
    parser.add(
        "output", OUTPUT, "a file, a folder, or as out/{lang}/{path} (default: standard output)"
    )
    parser.add("format", TEXT, "as html, po, docx or android (default: by the name)")
    parser.add("glossary", each(PATH), "a table of terms and their translations; may be repeated")
    parser.add("memory", PATHS, "past translations, as TMX, PO, XLIFF or a table; may be repeated")
    parser.add("review", OUTPUT, "a .xlsx, .csv, .tsv or .xlf for a person to check")
    parser.add("state", OUTPUT, f"what a project remembers (default: {STATE} in its output)")
    parser.switch("check", "only tell whether a project is out of date, by status 1")
    parser.switch("json", "print the doubts as JSON, with the translation if there is no --output")
    parser.add("output_dir", each(PATH), "the run, or several (default: the one in t2t_train/)")
    parser.add("languages", TEXT, "the source and the targets, as en,de or en,de,fr")
    parser.add_options(Sources, "encoding")
    others = ModelOptions.__dataclass_fields__.keys() - {"output_dir", "languages"}
    parser.add_options(ModelOptions, *others)
    parser.add_options(EngineOptions, quantization="auto")
    flags = parser.parse(argv)
    flags.memory, flags.glossary = memories.uses_of(flags.memory or []), flags.glossary or []
    source = flags.input or Path("/dev/stdin")
    is_project = source.is_dir() or flags.state or flags.check or asked_in(flags.languages)[1:]
    is_project = is_project or FIELD.search(str(flags.output))
    for read in (source, *flags.glossary, *(path for use in flags.memory for path in use)):
        refuse_overwriting(read, None if is_project else flags.output, "--output")
        refuse_overwriting(read, flags.review, "--review")
    if flags.review:
        review.check_name(flags.review)
        if flags.output and flags.review.resolve() == flags.output.resolve():
            raise UserError("--review and --output are the same file. Give another name.")
    return _project(flags) if is_project else _document(flags)


def _directions(flags: argparse.Namespace) -> list[Direction]:
    options, engine = ModelOptions.from_flags(flags), EngineOptions.from_flags(flags)
    return find_directions(options, flags.output_dir or [None], engine)


def _targets(directions: Sequence[Direction], flags: argparse.Namespace) -> list[Target]:
    pairs = [own.pair for own in directions]
    glossaries = read_glossaries(flags.glossary, pairs, flags.encoding)
    uses, targets = memories.by_direction(flags.memory, pairs), []
    for own in directions:
        own.glossary = glossaries.get(own.pair, NO_TERMS)
        memory = memories.open_memory(uses.get(own.pair, []), own.pair, flags.encoding)
        targets.append(Target(own, memory))
    return targets


def _document(flags: argparse.Namespace) -> int:
    directions = _directions(flags)
    name, format = (
        str(flags.input or "standard input"),
        flags.format or _format(flags.input, flags.output),
    )
    [(direction, memory)] = _targets(directions, flags)
    if not flags.input and sys.stdin.isatty():
        console.note("Type or paste the text. Ctrl-D on a line of its own ends it.")
    with (
        flags.input.open("rb") if flags.input else contextlib.nullcontext(sys.stdin.buffer) as file
    ):
        source = read_document(file, format, name, flags.encoding)
    if source.package and not flags.output and (flags.json or sys.stdout.isatty()):
        raise UserError(f"the translation of {name} is no text. Give --output.")
    if not (document := direction.read(source, name)).sentences:
        console.note(f"Nothing in {name} awaited translation.")
    is_stored = (
        _is_a_file(flags.input or Path("/dev/stdin")) and flags.output and _is_a_file(flags.output)
    )
    journal = direction.journal(flags.output) if is_stored else None

    with contextlib.ExitStack() as stack:
        output, table = (
            own and stack.enter_context(atomic_file(own)) for own in (flags.output, flags.review)
        )
        found = direction.translate(document.sentences, memory if memory.layers else None, journal)
        result = document.translated(found)
        if table:
            known = dict(zip(document.sentences, found, strict=True))
            outputs, sentences = document.outputs(known), by_segment(document)
            rows = (
                row_of(s, outputs[s], [known[own] for own in sentences[s]])
                for s in document.segments
                if sentences[s]
            )
            table.write(
                content := review.review_of(
                    flags.review, ((name, row) for row in rows), direction.pair
                )
            )
            if flags.review.is_file() and (was := flags.review.read_bytes()) != content:
                keep_a_copy(flags.review, was)
        if output or not flags.json:
            (output or sys.stdout.buffer).write(source.encoded(result.text))
            sys.stdout.flush()
    if journal:
        journal.remove()
    if flags.json:
        fields: dict = {} if flags.output else {"translation": result.text}
        _print_json(fields | {"doubts": list(map(dataclasses.asdict, result.doubts))})
    else:
        _report(name, result.doubts)
    return 0


def _format(source: Path | None, output: Path | None) -> Format:
    """Standard input is text, unless the output's name says otherwise."""
    if source:
        return format_of(str(source))
    return SUFFIXES.get(output.suffix.lower() if output else "", "text")


def _is_a_file(path: Path) -> bool:
    """Or will be one. Nothing is stored for a pipe or a device."""
    return path.is_file() and not str(path).startswith(OPEN_DESCRIPTORS) if path.exists() else True


def _project(flags: argparse.Namespace) -> int:
    if not flags.input or not flags.output:
        raise UserError(
            "a folder, several languages, --state and --check need --input and --output."
        )
    directions = [] if flags.check and flags.languages else _directions(flags)
    names = [own.partition(",")[2].strip() for own in asked_in(flags.languages) if own]
    names = names or [language_tag(directions[0].pair[1])]
    layout = Layout(flags.input, flags.output, names)
    path = flags.state or layout.folder / STATE
    memory = memories.digest(flags.memory)[:16] if flags.memory else ""

    def opened() -> tuple[State, Project]:
        state = State(path)
        own = [*map(state.path_of, [*state.files, *state.contents.reviews]), path, *flags.glossary]
        own += [file for use in flags.memory for file in use]
        jobs = layout.jobs(flags.format, {file.resolve() for file in own})
        return state, Project(state, jobs, memory, flags.encoding)

    if flags.check:
        return _check(opened()[1], flags)
    if flags.review and names[1:] and "{lang}" not in str(flags.review):
        raise UserError("with several languages, --review needs {lang} in it.")
    targets = dict(zip(names, _targets(directions, flags), strict=True))
    reviews = {
        name: Path(str(flags.review).replace("{lang}", name)) for name in names if flags.review
    }
    opened()  # any mistake is refused before a folder is made
    if others := layout.left_out:
        console.note(f"Left out {counted(len(others), 'other file')}, such as {others[0]}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with claimed(path.parent, folder=True):
        state, project = opened()
        for file in (file for file in reviews.values() if file.exists()):
            if state.contents.reviews.get(state.name_of(file)) != digest_of(file.read_bytes()):
                raise UserError(f"{file} may hold a person's work. Give --review another name.")
        doubts, count = list[dict](), 0
        for job, own in project.update(targets):
            doubts += ({"file": str(job.output), **dataclasses.asdict(doubt)} for doubt in own)
            count += 1
            _report(str(job.source), [] if flags.json else own)
        for name, file in reviews.items():
            content = review.review_of(file, project.rows(name), targets[name].direction.pair)
            state.contents.reviews[state.name_of(file)] = digest_of(content)
            state.save()
            write_atomically(file, content)
    if flags.json:
        _print_json({"doubts": doubts, "errors": [*dict.fromkeys(project.failures.values())]})
    failed = f" {counted(len(project.failures), 'file')} failed." * bool(project.failures)
    console.note(
        f"Updated {counted(count, 'file')}.{failed}" if count or failed else "All is up to date."
    )
    return USER_ERROR * bool(project.failures)


def _check(project: Project, flags: argparse.Namespace) -> int:
    if flags.review:
        raise UserError("--check writes nothing. Leave out --review.")
    found = {str(job.output): reason for job, reason in project.out_of_date()}
    if flags.json:
        _print_json({"out_of_date": found, "errors": [*dict.fromkeys(project.failures.values())]})
    else:
        print("".join(f"{name} {reason}.\n" for name, reason in found.items()), end="")
    if not found and not project.failures:
        console.note("All is up to date.")
    return USER_ERROR if project.failures else OUT_OF_DATE * bool(found)


def _print_json(fields: dict) -> None:
    print(json.dumps(fields, ensure_ascii=False, indent=2))


def _report(name: str, doubts: Iterable[Doubt]) -> None:
    report = Report(f"{name}, ", with_sources=True)
    for doubt in doubts:
        report.add(doubt)
    report.end()
