"""A model trained on single sentences drops most of a paragraph. The user should hear of it."""

import contextlib
import functools
from collections.abc import Iterable, Iterator

from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.decoding.task import Task
from t2t_repro.decoding.translator import Request
from t2t_repro.run.directory import Run
from t2t_repro.run.sharing import source_of
from t2t_repro.text.sentences import count_sentences

SAMPLED_SOURCES = 200


class Paragraphs:
    """Notices lines with more sentences than nine in ten of the run's development sources."""

    def __init__(self, run: Run, task: Task) -> None:
        self._run, self._task = run, task
        self._language = run.settings.languages[0]

    def watch(self, requests: Iterable[Request], at_once: bool = False) -> Iterator[Request]:
        """The same requests, with one warning: after the last, or `at_once` at the first."""
        count = first = 0
        for request in requests:
            if self._is_paragraph(request.text):
                count, first = count + 1, first or request.line
                if at_once and count == 1:
                    self._warn(count, first)
            yield request
        if count and not at_once:
            self._warn(count, first)

    def _is_paragraph(self, text: str) -> bool:
        if self._task.is_constrained:  # it accounts for every word
            return False
        if (sentences := count_sentences(text, self._language)) < 2 or sentences <= self._usual:
            return False
        [ids] = self._task.vocabulary.encode([text])
        return len(ids) < self._run.settings.hparams.max_length  # a longer one is split

    @functools.cached_property
    def _usual(self) -> int:
        pairs = []
        with contextlib.suppress(UserError, OSError):  # decoding does not need them
            pairs = (source_of(self._run) or self._run).held_out("dev")
        sample = pairs[:: len(pairs) // SAMPLED_SOURCES + 1]
        counts = sorted(count_sentences(source, self._language) for source, _ in sample)
        return max(counts[len(counts) * 9 // 10], 1) if counts else 1

    def _warn(self, count: int, first: int) -> None:
        usual = "single ones" if self._usual == 1 else f"up to {self._usual}"
        console.warn(
            f"several sentences on {counted(count, 'line')}, first on line {first:,}. The model "
            f"was trained on {usual}, and may leave some out. Put each on a line of its own, "
            "or use t2t-translate."
        )
