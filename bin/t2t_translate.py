"""Translates a document: its paragraphs, with their markup, placeholders and your own terms."""

import argparse
import contextlib
import dataclasses
import itertools
import json
import sys
from pathlib import Path

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.base.options import PATH, TEXT
from t2t_repro.base.storage import OPEN_DESCRIPTORS, atomic_file
from t2t_repro.convert.locating import ModelOptions, checked
from t2t_repro.data.readers import labels
from t2t_repro.data.sources import Sources
from t2t_repro.documents.document import DocumentReader, TranslatedDocument, read_document
from t2t_repro.documents.formats import SUFFIXES, Format, format_of
from t2t_repro.documents.glossary import read_glossary
from t2t_repro.documents.journal import Journal
from t2t_repro.documents.translating import DocumentJob
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.inference.pivot import Leg, Pivot, routes
from t2t_repro.inference.translator import Translator
from t2t_repro.inference.warnings import Report
from t2t_repro.run.directory import Members
from t2t_repro.run.outputs import OUTPUT, refuse_overwriting
from t2t_repro.text.languages import fitting, language_tag

from .command import Arguments, Flags, command, each


@command
def main(argv: Arguments) -> None:
    parser = Flags("t2t-translate", __doc__)
    parser.add("input", PATH, "the document (default: standard input)")
    parser.add("output", OUTPUT, "its translation (default: standard output)")
    parser.add("format", TEXT, "text, html, markdown, po, xliff or srt (default: by the name)")
    parser.add("glossary", each(PATH), "a table of terms and their translations; may be repeated")
    parser.switch("json", "print the doubts as JSON, with the translation if there is no --output")
    parser.add(
        "output_dir", each(PATH), "the run, or two to pivot (default: the one in t2t_train/)"
    )
    parser.add_options(Sources, "encoding")
    parser.add_options(ModelOptions, *ModelOptions.__dataclass_fields__.keys() - {"output_dir"})
    parser.add_options(EngineOptions)
    flags = parser.parse(argv)
    source, tables = flags.input or Path("/dev/stdin"), flags.glossary or []
    for read in (source, *tables):
        refuse_overwriting(read, flags.output, "--output")

    options, engine = ModelOptions.from_flags(flags), EngineOptions.from_flags(flags)
    members = _find(options, flags.output_dir or [None])
    runs = [run for run, _ in members]
    reader = DocumentReader(runs[0])
    languages = labels.named([runs[0].settings.languages[0], runs[-1].settings.languages[1]])
    searches = [options.search(run, repairing=True) for run in runs]
    engine.check(searches[0])
    glossary = read_glossary(tables, languages, flags.encoding)
    name = str(flags.input or "standard input")
    format = flags.format or _format(flags.input, flags.output)
    if not flags.input and sys.stdin.isatty():
        console.note("Type or paste the text. Ctrl-D on a line of its own ends it.")
    with (
        flags.input.open("rb") if flags.input else contextlib.nullcontext(sys.stdin.buffer) as file
    ):
        read_file = read_document(file, format, name, flags.encoding)
    document = reader.read(read_file.text, format, name, languages, glossary)
    if not document.sentences:
        console.note(f"Nothing in {name} awaited translation.")
    journal = None
    if _is_a_file(source) and flags.output and _is_a_file(flags.output):
        models = [(run.settings, checkpoint.digest()) for run, checkpoint in members]
        journal = Journal(flags.output, (models, engine.name, engine.quantization, searches))

    with atomic_file(flags.output) if flags.output else contextlib.nullcontext() as output:
        legs = [
            Leg(Translator.open([member], engine, in_bulk=True), search, member[0].pairs()[0])
            for member, search in zip(members, searches, strict=True)
        ]
        translator = Pivot(*legs) if legs[1:] else legs[0].translator
        if glossary and not translator.can_constrain:
            console.note(
                "CTranslate2's search cannot be constrained. A term that is in none of its "
                "hypotheses is pasted over the words that translate it, and named."
            )
        job = DocumentJob(translator, searches[-1])
        with console.counting("Translating", len(document.sentences), "sentence") as progress:
            result = document.translated(job.translate(document.sentences, progress, journal))
        if output or not flags.json:
            (output or sys.stdout.buffer).write(read_file.encoded(result.text))
            sys.stdout.flush()
    if journal:
        journal.remove()
    _report(result, name, flags)


def _format(source: Path | None, output: Path | None) -> Format:
    """Standard input is text, unless the output's name says otherwise."""
    if source:
        return format_of(str(source))
    return SUFFIXES.get(output.suffix.lower() if output else "", "text")


def _is_a_file(path: Path) -> bool:
    """Or will be one. Nothing is stored for a pipe or a device."""
    return path.is_file() and not str(path).startswith(OPEN_DESCRIPTORS) if path.exists() else True


def _find(options: ModelOptions, paths: list[Path | None]) -> Members:
    """The model for the document's languages, or the two of a pivot."""
    if len(paths) == 1:
        return checked([dataclasses.replace(options, output_dir=paths[0]).find()])
    if len(paths) > 2:
        raise UserError("--output_dir may be given twice, to pivot, and no more often.")
    found = [dataclasses.replace(options, output_dir=p, languages=None).find() for p in paths]
    known = routes([[*filter(labels.named, run.pairs())] for run, _ in found], language_tag)
    if asked := Sources(languages=options.languages).language_pair():
        both = itertools.product(
            *(
                fitting(name, {*side})
                for name, side in zip(asked, zip(*known, strict=True), strict=False)
            )
        )
        choices = [pair for pair in both if pair in known]
    else:
        choices = [pair for pair, steps in known.items() if steps[1:]]
    if len(choices) != 1:
        pairs = ", ".join(map(" to ".join, choices or known)) or "no languages that they name"
        raise UserError(f"the two runs translate {pairs:.300}. Choose one pair with --languages.")
    if len(steps := known[choices[0]]) > 1:
        via = language_tag(steps[0][1][1])
        console.note("Pivoting: {} to {}, through {}.".format(*choices[0], via))
    return [(found[at][0].directed(pair), found[at][1]) for at, pair in steps]


def _report(result: TranslatedDocument, name: str, flags: argparse.Namespace) -> None:
    if flags.json:
        fields: dict = {} if flags.output else {"translation": result.text}
        fields["doubts"] = [dataclasses.asdict(doubt) for doubt in result.doubts]
        print(json.dumps(fields, ensure_ascii=False, indent=2))
        return
    report = Report(f"{name}, ", with_sources=True)
    for doubt in result.doubts:
        report.add(doubt)
    report.end()
