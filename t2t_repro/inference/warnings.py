"""What a user of the decoder, or of `translate`, hears of lines that may be wrong."""

import contextlib
import functools
from collections.abc import Iterable, Iterator

from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.config import DecodeHParams
from t2t_repro.inference.requests import Request, Result
from t2t_repro.run.directory import Run
from t2t_repro.run.sharing import source_of
from t2t_repro.tasks.translation import Task
from t2t_repro.text.segmentation import MAX_CHARACTERS, sentences_of

MAX_WARNINGS = 10
SAMPLED_SOURCES = 200


class Warnings:
    """For one file, or one call. Only the first few doubts are spelled out."""

    def __init__(self, run: Run, task: Task) -> None:
        self._run, self._task, self._has_warned = run, task, False

    def requests(self, lines: Iterable[str], search: DecodeHParams) -> Iterator[Request]:
        """Without repairs, a model of single sentences drops most of a paragraph."""
        source, target = self._run.settings.languages
        for number, text in enumerate(lines, start=1):
            if self._task.max_line_length:
                self._task.check_source(text, f"line {number:,}")
            if not (search.repair or self._has_warned) and self._is_paragraph(text):
                self._has_warned = True
                usual = "single ones" if self._usual == 1 else f"up to {self._usual}"
                console.warn(
                    f"line {number:,} is the first with several sentences. The model was "
                    f"trained on {usual}, and may leave some out. Put each on a line of its own, "
                    "or give repair=true, which needs one best translation."
                )
            yield Request(text, search, number, (source, target))

    def of_results(self, found: Iterable[list[Result]]) -> Iterator[list[Result]]:
        count, printed, guesses = 0, 0, set[str]()
        for results in found:
            for doubt in results[0].doubts:
                count += 1
                if printed < MAX_WARNINGS and doubt.message not in guesses:
                    printed += 1
                    console.warn(f"line {doubt.line:,}: {doubt.message}.")
                if doubt.kind == "character":  # one letter must not crowd out the rest
                    guesses.add(doubt.message)
            yield results
        if count > printed:
            console.warn(f"{counted(count - printed, 'more doubt')} not shown.")

    def _is_paragraph(self, text: str) -> bool:
        if "sentences" not in self._task.checks:
            return False
        count = self._sentences(text)
        return count > 1 and count > self._usual

    def _sentences(self, text: str) -> int:
        return len(sentences_of(text[:MAX_CHARACTERS], self._run.settings.languages[0]))

    @functools.cached_property
    def _usual(self) -> int:
        """The most sentences that nine in ten of the run's development sources have."""
        pairs = []
        with contextlib.suppress(UserError, OSError):  # decoding does not need them
            pairs = (source_of(self._run) or self._run).held_out("dev")
        sample = pairs[:: len(pairs) // SAMPLED_SOURCES + 1]
        counts = sorted(self._sentences(source) for source, _ in sample)
        return counts[len(counts) * 9 // 10] if counts else 1
