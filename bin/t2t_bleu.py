"""Scores a translation against references: sacreBLEU, chrF, and BLEU by the paper's method."""

import argparse
import itertools
import json
from collections.abc import Iterator
from pathlib import Path

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.base.options import PATH, TEXT
from t2t_repro.base.storage import write_atomically
from t2t_repro.data.sources import Sources
from t2t_repro.metrics import Scores, significance
from t2t_repro.metrics.bleu import BLEU, OriginalBleu, Row, Scorer, chunks, tokenizer_of_script
from t2t_repro.run.outputs import OUTPUT, refuse_overwriting
from t2t_repro.text.lines import read_lines
from t2t_repro.text.pairs import side_by_side

from .command import TOKENIZER, Arguments, Flags, command

REFERENCE = PATH._replace(accept=lambda path: [PATH.accept(path)], repeated=True)
VARIANTS = {"both": ["uncased", "cased"], "uncased": ["uncased"], "cased": ["cased"]}


@command
def main(argv: Arguments) -> None:
    parser = Flags("t2t-bleu", __doc__)
    parser.add("translation", PATH, "the system's output: raw text, one sentence a line")
    parser.add("reference", REFERENCE, "a reference, in the same form; repeat it for several")
    parser.add("baseline", PATH, "another system's output: is the difference significant?")
    parser.add("source", PATH, "the text that was translated, for --report")
    parser.add("report", OUTPUT, "an HTML page to write, of where the translation goes wrong")
    parser.add("language", TEXT, "of both, which chooses the tokenisers", "de")
    parser.add("tokenize", TOKENIZER, "sacreBLEU's tokeniser, as 13a, intl, zh, ja-mecab or char")
    parser.add("bleu_variant", TEXT, "tensor2tensor's lines: cased, uncased or both", "both")
    parser.add_options(Sources, "encoding")
    parser.switch("json", "print one JSON object")
    flags = parser.parse(argv)
    if not flags.translation or not flags.reference:
        parser.error("both --translation and --reference are needed")
    if flags.bleu_variant not in VARIANTS:
        parser.error("--bleu_variant is cased, uncased or both")
    if bool(flags.source) != bool(flags.report):
        parser.error("--source and --report go together")

    files = [flags.translation, *flags.reference]
    names, comparison = [flags.baseline] * bool(flags.baseline) + files, {}
    read = [flags.source] * bool(flags.source) + names
    lines = side_by_side(*(read_lines(file, flags.encoding) for file in read), names=read)
    if flags.report:
        lines = _reported(flags, read, list(itertools.islice(lines, significance.MAX_LINES + 1)))
    if flags.baseline and (held := list(itertools.islice(lines, significance.MAX_LINES + 1))):
        comparison, lines = _compared(flags, held), (row[1:] for row in held)
    text = chunks(lines)
    if not (first := next(text, None)):
        raise UserError(f"{files[0]} and {files[1]} are empty: nothing to score.")
    sample = [row[1] for row in first]
    scorer = Scorer(flags.language, flags.tokenize, sample)
    # tensor2tensor's BLEU would take a whole clause of Chinese for one word.
    lacks_spaces = tokenizer_of_script(sample)
    variants = [] if flags.json or lacks_spaces else VARIANTS[flags.bleu_variant]
    originals = {variant: OriginalBleu(cased=variant == "cased") for variant in variants}
    for rows in itertools.chain([first], text):
        scorer.add(rows)
        for original in originals.values():
            original.add(rows)

    scores = scorer.scores()
    if flags.json:
        print(json.dumps({"sacrebleu": scores.pop("bleu"), **scores, **comparison}))
        return
    print(BLEU.template.format(**scores))
    for variant, original in originals.items():
        print(f"BLEU_{variant} = {original.score():6.2f}")
    if comparison:
        print(significance.describe(comparison))
    if lacks_spaces:
        console.note("tensor2tensor's BLEU_ lines are left out: they need spaces between words.")


def _reported(flags: argparse.Namespace, files: list[Path], rows: list[Row]) -> Iterator[Row]:
    """Writes the page, and gives the rows without their sources."""
    from t2t_repro.analysis.error_report import ErrorReport, System, language_of

    for file in files:
        refuse_overwriting(file, flags.report, "--report")
    if not 0 < len(rows) <= significance.MAX_LINES:
        raise UserError(f"a report takes 1 to {significance.MAX_LINES:,} lines.")
    sources, *columns = zip(*rows, strict=True)
    count = 1 + bool(flags.baseline)
    systems = [*map(System, (file.name for file in files[1:]), columns[:count])]
    languages = language_of(flags.source, sources), flags.language
    report = ErrorReport(sources, systems, columns[count:], languages, flags.tokenize)
    write_atomically(flags.report, report.page().encode())
    console.note(f"Saved the report as {flags.report}.")
    return (row[1:] for row in rows)


def _compared(flags: argparse.Namespace, rows: list[Row]) -> Scores:
    baseline, translations, *references = zip(*rows, strict=True)
    return significance.paired_bootstrap(
        translations, baseline, references, flags.language, flags.tokenize
    )
