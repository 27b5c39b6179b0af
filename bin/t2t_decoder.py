"""Translates or parses with a trained run: one line out for each line in."""

import argparse
import contextlib
import io
import itertools
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.base.options import PATH
from t2t_repro.base.storage import whole_file
from t2t_repro.config import DecodeHParams
from t2t_repro.data.sources import Sources
from t2t_repro.decoding.paragraphs import Paragraphs
from t2t_repro.decoding.task import Result
from t2t_repro.decoding.translator import MAX_SCORED_LENGTH, Request, Translator, requests
from t2t_repro.loading.engines import EngineOptions, check_devices, check_engine, load_translator
from t2t_repro.loading.ensembles import EnsembleOptions
from t2t_repro.loading.outputs import OUTPUT, refuse_overwriting
from t2t_repro.text.lines import read_lines, stream_lines
from t2t_repro.text.pairs import read_tab_separated

from .command import Arguments, command
from .flags import Flags


@command
def main(argv: Arguments) -> None:
    parser = Flags("t2t-decoder", __doc__)
    parser.add_options(EnsembleOptions)
    parser.add_options(EngineOptions)
    parser.add("decode_from_file", PATH, "one sentence a line (default: standard input)")
    parser.add("decode_to_file", OUTPUT, "where the results go (default: standard output)")
    parser.switch("decode_interactive", "answer each line at once (default on a terminal)")
    parser.add("score_file", PATH, "lines of source TAB target: print each one's loss per token")
    parser.add_options(Sources, "encoding")
    parser.switch("tokenize", "a parser's input is raw text, not yet split into Penn tokens")
    flags = parser.parse(argv)
    source, encoding = _check_files(flags), flags.encoding

    options = EnsembleOptions.from_flags(flags)
    (run, checkpoint), *others = options.members()
    check_engine(flags.engine, hparams := options.search(run))
    task = registry.task_of(run)
    task.check_search(hparams)
    prepare = task.tokenizer() if flags.tokenize else str
    if flags.score_file and source and source.is_file():
        for number, (_, target) in enumerate(read_tab_separated(source, encoding), start=1):
            task.check_target(target, str(source), number)
    if flags.score_file and flags.decode_hparams:
        console.warn("--decode_hparams has no effect with --score_file, which does not search.")
    interactive = flags.decode_interactive or (not source and sys.stdin.isatty())
    to_file = whole_file(flags.decode_to_file) if flags.decode_to_file else None
    with to_file or contextlib.nullcontext(sys.stdout.buffer) as output:
        engine = flags.engine, flags.quantization, not interactive
        search = None if flags.score_file else hparams
        check_devices(flags.engine)
        translator = load_translator(run, checkpoint, *engine, others, only_search=search)
        paragraphs = Paragraphs(run, task)
        if flags.score_file:
            results = _scores(translator, flags.score_file, encoding)
        elif interactive:
            lines = map(prepare, _conversation(run.settings.languages[0], encoding))
            results = _answers(translator, paragraphs.watch(requests(lines, hparams), at_once=True))
        else:
            lines = map(prepare, read_lines(source, encoding) if source else _piped(encoding))
            found = translator.translate(paragraphs.watch(requests(lines, hparams)))
            if task.is_constrained and not hparams.constrained:
                found = _reporting_repairs(found)
            results = (_format(beams, hparams) for beams in found)
        for result in _counted(results) if source and to_file else results:
            output.write(f"{result}\n".encode())
            output.flush()


def _check_files(flags: argparse.Namespace) -> Path | None:
    """The input file, if any. What is wrong with the files is refused before the model loads."""
    modes = ["decode_from_file", "score_file", "decode_interactive"]
    if len(given := [f"--{mode}" for mode in modes if getattr(flags, mode)]) > 1:
        raise UserError(f"{given[0]} and {given[1]} exclude each other. Give one.")
    if flags.tokenize and flags.score_file:
        raise UserError("--tokenize is only for sentences to parse, not for --score_file.")
    source = flags.decode_from_file or flags.score_file
    refuse_overwriting(source or Path("/dev/stdin"), flags.decode_to_file, "--decode_to_file")
    if source and not (source.is_fifo() or source.is_char_device()):  # a pipe can be read only once
        for _ in (read_tab_separated if flags.score_file else read_lines)(source, flags.encoding):
            pass
    return source


def _piped(encoding: str | None) -> Iterator[str]:
    return stream_lines(sys.stdin.buffer, "standard input", encoding)


def _conversation(language: str, encoding: str | None) -> Iterator[str]:
    console.note("Type a sentence and press Enter. Ctrl-D ends.")
    on_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    return _typed(f"{language}> ", encoding) if on_terminal else _piped(encoding)


def _answers(translator: Translator, typed: Iterable[Request]) -> Iterator[str]:
    for request in typed:
        (beams,) = translator.translate([request])
        if picture := translator.task.picture(beams[0]):
            console.note(picture)
        yield _format(beams, request.search)


def _reporting_repairs(found: Iterable[list[Result]]) -> Iterator[list[Result]]:
    repaired = trees = 0
    for beams in found:
        repaired += beams[0].repaired
        trees += bool(beams[0].text)
        yield beams
    console.note(f"Repaired {repaired:,} of {counted(trees, 'tree')}.")


def _typed(prompt: str, encoding: str | None) -> Iterator[str]:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401  (gives `input` its arrow keys and history)
    assert isinstance(sys.stdin, io.TextIOWrapper)
    sys.stdin.reconfigure(encoding="utf-8", errors="surrogateescape")
    with contextlib.suppress(EOFError):
        while True:
            typed = f"{input(prompt)}\n".encode(errors="surrogateescape")
            yield from stream_lines(io.BytesIO(typed), "the terminal", encoding)
    print()


def _scores(translator: Translator, file: Path, encoding: str | None) -> Iterator[str]:
    pairs, to_score = itertools.tee(read_tab_separated(file, encoding))
    for number, (score, pair) in enumerate(zip(translator.score(to_score), pairs, strict=True), 1):
        if score is None:
            console.warn(f"{file}, line {number} has over {MAX_SCORED_LENGTH:,} tokens: no score.")
            yield "nan"
        else:
            yield f"{score.cross_entropy / score.tokens:.6f}" if "".join(pair).strip() else ""


def _format(beams: list[Result], hparams: DecodeHParams) -> str:
    """Beams are separated by tabs, and so is each from its score. Blank stays blank."""
    if beams == [Result("")]:
        return ""
    scored = hparams.write_beam_scores
    return "\t".join(f"{beam.text}\t{beam.score:.2f}" if scored else beam.text for beam in beams)


def _counted(results: Iterable[str]) -> Iterator[str]:
    with console.progress("Decoding") as report:
        for count, result in enumerate(results, start=1):
            report(None, counted(count, "line"))
            yield result
