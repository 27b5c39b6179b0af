"""Translates a document: its paragraphs, with their markup, placeholders and your own terms."""

import argparse
import contextlib
import dataclasses
import json
import sys
from pathlib import Path

from t2t_repro.base import console
from t2t_repro.base.options import PATH, TEXT
from t2t_repro.base.storage import atomic_file
from t2t_repro.convert.locating import ModelOptions
from t2t_repro.data.sources import Sources
from t2t_repro.documents.document import DocumentReader, TranslatedDocument, read_document
from t2t_repro.documents.formats import format_of
from t2t_repro.documents.glossary import Glossary, read_glossary
from t2t_repro.documents.translating import DocumentJob
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.inference.translator import Translator
from t2t_repro.run.outputs import OUTPUT, refuse_overwriting

from .command import Arguments, Flags, command


@command
def main(argv: Arguments) -> None:
    parser = Flags("t2t-translate", __doc__)
    parser.add("input", PATH, "the document (default: standard input)")
    parser.add("output", OUTPUT, "its translation (default: standard output)")
    parser.add("format", TEXT, "text, html, markdown, po, xliff or srt (default: by the name)")
    parser.add("glossary", PATH, "a table of terms and their translations")
    parser.switch("json", "print the doubts as JSON, with the translation if there is no --output")
    parser.add("languages", TEXT, "source and target, as en,de, if the run does not name them")
    parser.add_options(Sources, "encoding")
    parser.add_options(ModelOptions)
    parser.add_options(EngineOptions)
    flags = parser.parse(argv)
    for read in filter(None, (flags.input or Path("/dev/stdin"), flags.glossary)):
        refuse_overwriting(read, flags.output, "--output")

    options = ModelOptions.from_flags(flags)
    run, checkpoint = options.find()
    engine, reader = EngineOptions.from_flags(flags), DocumentReader(run, flags.languages)
    engine.check(search := options.search(run, repairing=True, languages=reader.languages))
    glossary = Glossary()
    if flags.glossary:
        glossary = read_glossary(flags.glossary, reader.languages, flags.encoding)
    name = str(flags.input or "standard input")
    format = flags.format or format_of(str(flags.input or flags.output or ""))
    if not flags.input and sys.stdin.isatty():
        console.note("Type or paste the text. Ctrl-D on a line of its own ends it.")
    with (
        flags.input.open("rb") if flags.input else contextlib.nullcontext(sys.stdin.buffer) as file
    ):
        text, encoding = read_document(file, format, name, flags.encoding)
    document = reader.read(text, format, name)

    with atomic_file(flags.output) if flags.output else contextlib.nullcontext() as output:
        translator = Translator.open([(run, checkpoint)], engine, in_bulk=True)
        job = DocumentJob(translator, search, glossary, reader.languages)
        with console.counting("Translating", len(document.sentences), "sentence") as progress:
            result = document.translated(job.translate(document.sentences, progress))
        if output or not flags.json:
            (output or sys.stdout.buffer).write(result.text.encode(encoding))
            sys.stdout.flush()
    _report(result, name, flags)


def _report(result: TranslatedDocument, name: str, flags: argparse.Namespace) -> None:
    if flags.json:
        fields: dict = {} if flags.output else {"translation": result.text}
        fields["doubts"] = [dataclasses.asdict(doubt) for doubt in result.doubts]
        print(json.dumps(fields, ensure_ascii=False, indent=2))
        return
    for doubt in result.doubts:
        console.warn(f"{name}, line {doubt.line}: {doubt.message}: {doubt.source[:60]!r}")
