"""Requests in, results out: one list for each, in order, in bounded memory."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from t2t_repro.base.errors import UserError
from t2t_repro.config import DecodeHParams
from t2t_repro.data.batches import by_tokens
from t2t_repro.decoding.engine import Engine, Hypothesis
from t2t_repro.decoding.task import Result, Task
from t2t_repro.text.pairs import Pair
from t2t_repro.text.vocabulary import EOS_ID

# Input is sorted by length within windows of this size.
WINDOW_LINES = 4096
WINDOW_CHARACTERS = 1 << 20
SCORE_BATCH_TOKENS = 2048
MAX_SCORED_LENGTH = 2048  # a pair cannot be scored in pieces, and attention's memory is quadratic
NOT_FINITE = (
    "the model's scores are not finite: its weights are so large that they overflow, as when "
    "training has diverged. Use an earlier checkpoint."
)

Item = TypeVar("Item")
Progress = Callable[[int, int], None]  # so many done, of so many


class Request(NamedTuple):
    text: str
    search: DecodeHParams
    line: int  # for warnings


def requests(lines: Iterable[str], search: DecodeHParams) -> Iterator[Request]:
    return (Request(text, search, line) for line, text in enumerate(lines, start=1))


class PairScore(NamedTuple):
    cross_entropy: float  # summed over the target, in nats
    tokens: int  # of the target, with its end of sentence


class Translator:
    def __init__(self, engine: Engine, task: Task, max_length: int) -> None:
        self.engine = engine
        self.task = task
        self.vocabulary = task.vocabulary
        self.max_length = max_length
        self.parallel_batches = engine.parallel_batches

    def translate(self, requests: Iterable[Request]) -> Iterator[list[Result]]:
        """For each request its results, best first. A blank line gets one blank result."""
        for search, alike in itertools.groupby(requests, lambda request: request.search):
            for window in _windows(alike, lambda request: len(request.text)):
                sources = [self.task.source(request.text) for request in window]
                encoded = zip(window, sources, self.vocabulary.encode(sources), strict=True)
                pieces = [
                    self.task.pieces(source, ids, self.max_length, request.line) if ids else []
                    for request, source, ids in encoded
                ]
                found = iter(self.search([[*ids, EOS_ID] for own in pieces for ids in own], search))
                for request, own in zip(window, pieces, strict=True):
                    yield self._results(request.text, list(itertools.islice(found, len(own))))

    def score(self, pairs: Iterable[Pair]) -> Iterator[PairScore | None]:
        """For each pair how unlikely its target is, or None if it is too long to tell."""
        for window in _windows(pairs, lambda pair: len(pair[0]) + len(pair[1])):
            yield from self._score_window(window)

    def search(
        self, sources: list[list[int]], hparams: DecodeHParams, progress: Progress | None = None
    ) -> list[list[Hypothesis]]:
        """For each source, which ends with the end of sentence, its best hypotheses."""
        costs = [hparams.limit(len(ids)) * hparams.beam_size for ids in sources]
        found = self.in_batches(
            lambda rows: self.engine.search([sources[row] for row in rows], hparams),
            costs,
            hparams.batch_tokens,
            progress,
        )
        if not all(beams and math.isfinite(beams[0].score) for beams in found):
            raise UserError(NOT_FINITE)
        return found

    def _score_window(self, pairs: list[Pair]) -> list[PairScore | None]:
        texts = [self.task.source(s) for s, _ in pairs], [self.task.target(t) for _, t in pairs]
        encoded = self.vocabulary.encode(texts[0]), self.vocabulary.target.encode(texts[1])
        sources, targets = ([[*ids, EOS_ID] for ids in side] for side in encoded)
        lengths = [max(len(s), len(t)) for s, t in zip(sources, targets, strict=True)]

        def score_batch(rows: list[int]) -> list[PairScore | None]:
            if lengths[rows[0]] > MAX_SCORED_LENGTH:  # such a pair is alone in its batch
                return [None]
            batch = [sources[row] for row in rows], [targets[row] for row in rows]
            losses = self.engine.cross_entropy(*batch)
            if any(map(math.isnan, losses)):
                raise UserError(NOT_FINITE)
            totals = zip(losses, batch[1], strict=True)
            return [PairScore(total, len(target)) for total, target in totals]

        return self.in_batches(score_batch, lengths, SCORE_BATCH_TOKENS)

    def in_batches(
        self,
        work: Callable[[list[int]], list[Item]],
        costs: list[int],
        budget: int,
        progress: Progress | None = None,
    ) -> list[Item]:
        """Each row's result. Batches that run at the same time share the budget, and the rows."""
        threads = self.parallel_batches
        even_share = max(costs, default=0) * math.ceil(len(costs) / threads)
        batches = list(by_tokens(costs, min(budget // threads, even_share)))
        pool, found = ThreadPoolExecutor(threads), dict[int, Item]()
        try:
            results = (pool.map if min(threads, len(batches)) > 1 else map)(work, batches)
            for rows, items in zip(batches, results, strict=True):
                found.update(zip(rows, items, strict=True))
                if progress:
                    progress(len(found), len(costs))
        finally:
            pool.shutdown(cancel_futures=True)
        return [found[row] for row in range(len(costs))]

    def _results(self, line: str, pieces: Sequence[list[Hypothesis]]) -> list[Result]:
        """A line's k-th result is made of its pieces' k-th, and has their total score."""
        results = []
        for rank in zip(*pieces, strict=False) if pieces else [()]:
            written = [self.vocabulary.decode(ids) for ids, _ in rank]
            results.append(self.task.result(line, written, sum((score for _, score in rank), 0.0)))
        return results


def _windows(items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    window: list[Item] = []
    characters = 0
    for item in items:
        window.append(item)
        characters += size(item)
        if len(window) == WINDOW_LINES or characters >= WINDOW_CHARACTERS:
            yield window
            window, characters = [], 0
    if window:
        yield window
