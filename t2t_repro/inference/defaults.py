"""Which searches repair by default, and what the user hears of lines that may be wrong."""

import contextlib
import functools
from collections.abc import Iterable, Iterator
from typing import Any

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.config import DecodeHParams
from t2t_repro.inference.requests import Request, Result
from t2t_repro.run.directory import Run
from t2t_repro.run.sharing import source_of
from t2t_repro.tasks.translation import Task
from t2t_repro.text.languages import are_languages, english_name, language_code
from t2t_repro.text.segmentation import MAX_CHARACTERS, sentences_of
from t2t_repro.text.vocabulary_kinds import target_tags

MAX_WARNINGS = 10
SAMPLED_SOURCES = 200


def search_of(run: Run, changes: dict[str, Any], repair: bool = False) -> DecodeHParams:
    """The run's search with the user's changes. `repair` is the default for one best translation."""
    search = run.settings.hparams.decoding().updated(changes)
    if "repair" not in changes:
        search.repair = repair and search.gives_one_best
    elif search.repair and not search.gives_one_best:
        raise UserError(
            "repair=true is for one best translation. N-best lists, scores and samples are always "
            "the model's own."
        )
    elif search.repair and not registry.task_class(run).checks:
        raise UserError(f"repair=true is for translation, and not for {run.settings.task}.")
    return search


def translates(run: Run, languages: tuple[str, str] | None = None) -> bool:
    """Whether it is between two real languages, unlike a summariser or a spelling corrector."""
    settings = run.settings
    for source, target in [languages or settings.languages, *settings.tags.values()]:
        if not are_languages([source, target]) or language_code(source) == language_code(target):
            return False
    return settings.task == "translation" and not _has_own_prefix(run)


def _has_own_prefix(run: Run) -> bool:
    """One that is neither a tag for the target's language, nor T5's prompt for the pair."""
    settings = run.settings
    if settings.vocabulary_kind != "mapped":
        return False
    vocabulary = run.untagged_vocabulary()
    names = vocabulary.source.pieces()
    prefix = vocabulary.source.decode([i for i in vocabulary.prefix if not target_tags([names[i]])])
    usual = "translate {} to {}:".format(*map(english_name, settings.languages))
    return prefix not in ("", usual, *map(str.strip, settings.prompts.values()))


class Warnings:
    """For one file, or one call. Only the first few doubts are spelled out."""

    def __init__(self, run: Run, task: Task) -> None:
        self._run, self._task, self._has_warned = run, task, False

    def of_requests(self, requests: Iterable[Request]) -> Iterator[Request]:
        """The same. Without repairs, a model of single sentences drops most of a paragraph."""
        for request in requests:
            self._task.check_source(request.text, f"line {request.line:,}")
            if not (request.search.repair or self._has_warned) and self._is_paragraph(request.text):
                self._has_warned = True
                usual = "single ones" if self._usual == 1 else f"up to {self._usual}"
                console.warn(
                    f"line {request.line:,} is the first with several sentences. The model was "
                    f"trained on {usual}, and may leave some out. Put each on a line of its own, "
                    "or ask for one translation, with repair=true."
                )
            yield request

    def of_results(self, found: Iterable[list[Result]]) -> Iterator[list[Result]]:
        count = 0
        for results in found:
            for doubt in results[0].doubts:
                count += 1
                if count <= MAX_WARNINGS:
                    console.warn(f"line {doubt.line:,}: {doubt.message}.")
            yield results
        if count > MAX_WARNINGS:
            more = counted(count - MAX_WARNINGS, "more doubt")
            console.warn(f"{more}. t2t-translate --json lists every doubt.")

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
