"""Requests in, results out: one list for each, in order, in bounded memory."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from t2t_repro.base.errors import UserError
from t2t_repro.config import DecodeHParams
from t2t_repro.data.batches import by_tokens
from t2t_repro.decoding.engine import Engine, Hypothesis, Seed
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
Scored = list[tuple[str, float]]  # pieces, each with its log-probability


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

    def translate(
        self, requests: Iterable[Request], with_pieces: bool = False
    ) -> Iterator[list[Result]]:
        """For each request its results, best first. A blank line gets one blank result."""
        for search, alike in itertools.groupby(requests, lambda request: request.search):
            for window in _windows(alike, lambda request: len(request.text)):
                yield from self._translate_window(window, search, with_pieces)

    def score(self, pairs: Iterable[Pair]) -> Iterator[PairScore | None]:
        """For each pair how unlikely its target is, or None if it is too long to tell."""
        for window in _windows(pairs, lambda pair: len(pair[0]) + len(pair[1])):
            yield from self._score_window(window)

    def search(
        self,
        sources: list[list[int]],
        hparams: DecodeHParams,
        progress: Progress | None = None,
        places: Sequence[Seed] = (),
    ) -> list[list[Hypothesis]]:
        """For each source, which ends with the end of sentence, its best hypotheses.

        Samples are drawn by the sources' `places`: a line's number, and then its part's.
        """
        self.task.check_search(hparams)
        if hparams.samples:
            found = self._sample(sources, hparams, places or [(1, 0)] * len(sources))
        else:
            found = self.in_batches(
                lambda rows: self.engine.search([sources[row] for row in rows], hparams),
                [hparams.limit(len(ids)) * hparams.beam_size for ids in sources],
                hparams.batch_tokens,
                progress,
            )
        if not all(beams and math.isfinite(beams[0].score) for beams in found):
            raise UserError(NOT_FINITE)
        return found

    def _sample(
        self, sources: list[list[int]], hparams: DecodeHParams, places: Sequence[Seed]
    ) -> list[list[Hypothesis]]:
        each = hparams.beam_size if hparams.return_beams else 1
        copies = [ids for ids in sources for _ in range(each)]
        seeds = [(hparams.seed, *place, number) for place in places for number in range(each)]
        found = self.in_batches(
            lambda rows: self.engine.sample(
                [copies[r] for r in rows], [seeds[r] for r in rows], hparams
            ),
            [hparams.limit(len(ids)) for ids in copies],
            hparams.batch_tokens,
        )
        return [[*itertools.chain(*found[at : at + each])] for at in range(0, len(found), each)]

    def _translate_window(
        self, window: list[Request], search: DecodeHParams, with_pieces: bool
    ) -> Iterator[list[Result]]:
        texts = [self.task.source(request.text) for request in window]
        parts = [
            self.task.pieces(text, ids, self.max_length, request.line) if ids else []
            for request, text, ids in zip(window, texts, self.vocabulary.encode(texts), strict=True)
        ]
        sources = [[*ids, EOS_ID] for own in parts for ids in own]
        places = [
            (r.line, n) for r, own in zip(window, parts, strict=True) for n in range(len(own))
        ]
        found = self.search(sources, search, places=places)
        scored = (
            self._pieces_scored(sources, found, search) if with_pieces else itertools.repeat([])
        )
        remaining = ([(beam, next(scored)) for beam in beams] for beams in found)
        for request, own in zip(window, parts, strict=True):
            yield self._results(request.text, list(itertools.islice(remaining, len(own))))

    def _pieces_scored(
        self, sources: list[list[int]], found: list[list[Hypothesis]], search: DecodeHParams
    ) -> Iterator[Scored]:
        """Of each hypothesis in turn. One that was cut off has no end of sentence."""
        inputs = [ids for ids, beams in zip(sources, found, strict=True) for _ in beams]
        outputs = [[*beam.ids, EOS_ID] for beams in found for beam in beams]
        pieces = self.vocabulary.target.pieces()
        for source, ids, values in zip(
            inputs, outputs, self._log_probs(inputs, outputs), strict=True
        ):
            yield [(pieces[i], v) for i, v in zip(ids, values, strict=False)][
                : search.limit(len(source))
            ]

    def _score_window(self, pairs: list[Pair]) -> list[PairScore | None]:
        texts = [self.task.source(s) for s, _ in pairs], [self.task.target(t) for _, t in pairs]
        encoded = self.vocabulary.encode(texts[0]), self.vocabulary.target.encode(texts[1])
        found = self._log_probs(*([[*ids, EOS_ID] for ids in side] for side in encoded))
        return [PairScore(-sum(values), len(values)) if values else None for values in found]

    def _log_probs(self, sources: list[list[int]], targets: list[list[int]]) -> list[list[float]]:
        """A pair that is too long gets none."""
        lengths = [max(len(s), len(t)) for s, t in zip(sources, targets, strict=True)]

        def score_batch(rows: list[int]) -> list[list[float]]:
            if lengths[rows[0]] > MAX_SCORED_LENGTH:  # such a pair is alone in its batch
                return [[]]
            found = self.engine.log_probs([sources[r] for r in rows], [targets[r] for r in rows])
            if any(math.isnan(sum(values)) for values in found):
                raise UserError(NOT_FINITE)
            return found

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

    def _results(self, line: str, parts: Sequence[list[tuple[Hypothesis, Scored]]]) -> list[Result]:
        """A line's k-th result is made of its parts' k-th, and has their total score."""
        results = []
        for rank in zip(*parts, strict=False) if parts else [()]:
            written = [self.vocabulary.decode(beam.ids) for beam, _ in rank]
            result = self.task.result(line, written, sum((beam.score for beam, _ in rank), 0.0))
            results.append(result._replace(pieces=tuple(p for _, scored in rank for p in scored)))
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
