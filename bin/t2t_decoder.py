"""Translates, parses or continues text with a trained run: one line out for each line in."""

import argparse
import contextlib
import functools
import io
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.base.options import PATH, PATHS
from t2t_repro.base.storage import atomic_file
from t2t_repro.config import MAX_SCORED_LENGTH, DecodeHParams
from t2t_repro.convert.locating import EnsembleOptions
from t2t_repro.data.sources import Sources
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.inference.requests import Request, Result
from t2t_repro.inference.translator import Translator
from t2t_repro.inference.warnings import Warnings
from t2t_repro.run.directory import Run
from t2t_repro.run.outputs import OUTPUT, refuse_overwriting
from t2t_repro.tasks.translation import Task
from t2t_repro.text.lines import read_lines, stream_lines
from t2t_repro.text.pairs import Pair, read_tab_separated

from .command import Arguments, Flags, command

if TYPE_CHECKING:
    from t2t_repro.documents.memory.lookup import Memory

Translate = Callable[[Iterable[Request]], Iterator[list[Result]]]


@command
def main(argv: Arguments) -> None:
    parser = Flags("t2t-decoder", __doc__)
    parser.add_options(EnsembleOptions)
    parser.add_options(EngineOptions)
    parser.add("decode_from_file", PATH, "one sentence a line (default: standard input)")
    parser.add("decode_to_file", OUTPUT, "where the results go (default: standard output)")
    parser.switch("decode_interactive", "answer each line at once (default on a terminal)")
    parser.add("score_file", PATH, "lines of source TAB target: print each one's loss per token")
    parser.add("memory", PATHS, "past translations, as TMX, PO, XLIFF or a table; may be repeated")
    parser.add_options(Sources, "encoding")
    parser.switch("tokenize", "a parser's input is raw text, not yet split into Penn tokens")
    flags = parser.parse(argv)
    source, encoding = _check_files(flags), flags.encoding

    options = EnsembleOptions.from_flags(flags)
    members, engine = options.members(), EngineOptions.from_flags(flags)
    run = members[0][0]
    engine.check(search := options.search(run, repairing=True))
    task = registry.task_of(run)
    task.check_search(search)
    prepare = task.tokenizer() if flags.tokenize else task.from_line
    if source and not (source.is_fifo() or source.is_char_device()):  # a pipe is read only once
        _check_content(flags, task, prepare)
    if flags.score_file and flags.decode_hparams:
        console.warn("--decode_hparams has no effect with --score_file, which does not search.")
    memory = _memory(flags, run, search) if flags.memory else None
    interactive = flags.decode_interactive or (not source and sys.stdin.isatty())
    to_file = atomic_file(flags.decode_to_file) if flags.decode_to_file else None
    with to_file or contextlib.nullcontext(sys.stdout.buffer) as output:
        translator = Translator.open(members, engine, in_bulk=not interactive)
        warnings = Warnings(run, task)
        translate = (
            functools.partial(memory.translate, translator) if memory else translator.translate
        )
        if flags.score_file:
            results = _scores(translator, flags.score_file, encoding)
        elif interactive:
            lines = map(prepare, _conversation(run.settings.languages[0], encoding))
            results = _answers(translate, task, warnings, warnings.requests(lines, search))
        else:
            lines = map(prepare, read_lines(source, encoding) if source else _piped(encoding))
            found = warnings.of_results(translate(warnings.requests(lines, search)))
            if task.writes_trees and not search.constrained:
                found = _reporting_repairs(found)
            results = (_format(beams, search, task) for beams in found)
        for result in _counted(results) if source and to_file else results:
            output.write(f"{result}\n".encode())
            output.flush()


def _check_files(flags: argparse.Namespace) -> Path | None:
    """The input file, if any."""
    modes = ["decode_from_file", "score_file", "decode_interactive"]
    if len(given := [f"--{mode}" for mode in modes if getattr(flags, mode)]) > 1:
        raise UserError(f"{given[0]} and {given[1]} exclude each other. Give one.")
    if flags.tokenize and flags.score_file:
        raise UserError("--tokenize is only for sentences to parse, not for --score_file.")
    source = flags.decode_from_file or flags.score_file
    refuse_overwriting(source or Path("/dev/stdin"), flags.decode_to_file, "--decode_to_file")
    return source


def _memory(flags: argparse.Namespace, run: Run, search: DecodeHParams) -> "Memory":
    from t2t_repro.documents.memory.files import memory_of_run, uses_of

    if flags.score_file or search.return_beams or search.samples or search.write_beam_scores:
        raise UserError("--memory is for one best translation, not for lists, samples or scores.")
    for path in itertools.chain(*(uses := uses_of(flags.memory))):
        refuse_overwriting(path, flags.decode_to_file, "--decode_to_file")
    return memory_of_run(uses, run, flags.encoding)


def _check_content(flags: argparse.Namespace, task: Task, prepare: Callable[[str], str]) -> None:
    """What is wrong in a file is refused before the model loads."""
    if file := flags.score_file:
        for number, (_, target) in enumerate(_pairs(task, file, flags.encoding), start=1):
            task.check_target(target, str(file), number)
        return
    for number, line in enumerate(read_lines(flags.decode_from_file, flags.encoding), start=1):
        task.check_source(prepare(line), f"{flags.decode_from_file}, line {number:,}")


def _piped(encoding: str | None) -> Iterator[str]:
    return stream_lines(sys.stdin.buffer, "standard input", encoding)


def _conversation(language: str, encoding: str | None) -> Iterator[str]:
    console.note("Type a sentence and press Enter. Ctrl-D ends.")
    on_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    return _typed(f"{language}> ", encoding) if on_terminal else _piped(encoding)


def _answers(
    translate: Translate, task: Task, warnings: Warnings, typed: Iterable[Request]
) -> Iterator[str]:
    for request in typed:
        [beams] = warnings.of_results(translate([request]))
        if picture := task.picture(beams[0].text, beams[0].is_mended_tree):
            console.note(picture)
        yield _format(beams, request.search, task)


def _reporting_repairs(found: Iterable[list[Result]]) -> Iterator[list[Result]]:
    repaired = trees = 0
    for beams in found:
        repaired += beams[0].is_mended_tree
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


def _pairs(task: Task, file: Path, encoding: str | None) -> Iterator[Pair]:
    """A language model's line is a text, with or without a prompt and a tab before it."""
    if not task.continues:
        return read_tab_separated(file, encoding)
    parts = (line.split("\t", 1) for line in read_lines(file, encoding))
    return ((task.from_line("".join(prompt)), task.from_line(text)) for *prompt, text in parts)


def _scores(translator: Translator, file: Path, encoding: str | None) -> Iterator[str]:
    pairs, to_score = itertools.tee(_pairs(translator.task, file, encoding))
    for number, (score, pair) in enumerate(zip(translator.score(to_score), pairs, strict=True), 1):
        if not "".join(pair).strip() or (translator.task.continues and not pair[1]):
            yield ""
        elif score is None:
            console.warn(f"{file}, line {number} has over {MAX_SCORED_LENGTH:,} tokens: no score.")
            yield "nan"
        else:
            yield f"{score.cross_entropy / score.tokens:.6f}"


def _format(beams: list[Result], hparams: DecodeHParams, task: Task) -> str:
    """Beams are separated by tabs, and so is each from its score. Blank stays blank."""
    if beams == [Result("")]:
        return ""
    form = "{}\t{:.2f}" if hparams.write_beam_scores else "{}"
    return "\t".join(form.format(task.to_line(beam.text), beam.score) for beam in beams)


def _counted(results: Iterable[str]) -> Iterator[str]:
    with console.progress("Decoding") as report:
        for count, result in enumerate(results, start=1):
            report(None, counted(count, "line"))
            yield result
