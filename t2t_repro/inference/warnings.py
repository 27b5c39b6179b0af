"""What a user of the decoder, or of `translate`, hears of lines that may be wrong."""

import contextlib
import functools
import math
from collections import Counter
from collections.abc import Iterable, Iterator

from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.config import DecodeHParams
from t2t_repro.inference.requests import Doubt, Request, Result
from t2t_repro.run.directory import Run
from t2t_repro.run.sharing import source_of
from t2t_repro.tasks.translation import Task
from t2t_repro.text.segmentation import MAX_CHARACTERS, sentences_of

MAX_WARNINGS = 10
SAMPLED_SOURCES = 200


class Report:
    """A warning for each doubt, up to `most`, and at the end their counts by kind."""

    def __init__(self, place: str = "", most: float = math.inf, with_sources: bool = False) -> None:
        self._place, self._most, self._with_sources = place, most, with_sources
        self._kinds, self._guesses, self._shown = Counter[str](), set[str](), 0

    def add(self, doubt: Doubt) -> None:
        self._kinds[doubt.kind] += 1
        if self._shown < self._most and doubt.message not in self._guesses:
            self._shown += 1
            ending = f": {doubt.source[:60]!r}" if self._with_sources else "."
            console.warn(f"{self._place}line {doubt.line:,}: {doubt.message}{ending}")
        if doubt.kind == "character":  # one letter must not crowd out the rest
            self._guesses.add(doubt.message)

    def end(self) -> None:
        if total := self._kinds.total():
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in self._kinds.most_common())
            hidden = f" {counted(total - self._shown, 'more doubt')} not shown." * (
                total > self._shown
            )
            console.note(f"{counted(total, 'doubt')}: {kinds}.{hidden}")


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
        report = Report(most=MAX_WARNINGS)
        for results in found:
            for doubt in results[0].doubts:
                report.add(doubt)
            yield results
        report.end()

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
