"""Any number of sentences through an engine: sorted by length, and batched by tokens."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from t2t_repro.base.console import Advance
from t2t_repro.base.errors import UserError
from t2t_repro.config import MAX_SCORED_LENGTH, DecodeHParams
from t2t_repro.inference.engines.engine import (
    Engine,
    Hypothesis,
    Ids,
    PhraseConstraint,
    Seed,
    Steering,
)
from t2t_repro.inference.engines.shortlist import Shortlist
from t2t_repro.text.vocabulary import forced_of

SCORE_BATCH_TOKENS = 2048
NOT_FINITE = (
    "the model's scores are not finite: its weights are so large that they overflow, as when "
    "training has diverged. Use an earlier checkpoint."
)

Item = TypeVar("Item")
ShortlistFor = Callable[[Ids], Shortlist | None]


class Batches:
    """The methods of `Engine`, with results in the order of their sources.

    The ids that a source forces are in no target here, and in no result.
    """

    def __init__(
        self,
        engine: Engine,
        parallel: int,
        tag_last: bool = False,
        shortlist_for: ShortlistFor | None = None,
    ) -> None:
        """`tag_last` is the model's `source_tag_last`."""
        self._shortlist_for = shortlist_for or (lambda _: None)
        self._engine, self._parallel, self._tag_last = engine, parallel, tag_last
        self.can_constrain = engine.can_constrain

    def search(
        self, sources: Sequence[Ids], hparams: DecodeHParams, progress: Advance | None = None
    ) -> list[list[Hypothesis]]:
        return self._search(self._engine.search, sources, sources, hparams, progress)

    def search_with_matches(
        self, wanted: Sequence[Steering], hparams: DecodeHParams, progress: Advance | None = None
    ) -> list[list[Hypothesis]]:
        sources = [own.source for own in wanted]
        return self._search(self._engine.search_with_matches, wanted, sources, hparams, progress)

    def search_with_phrases(
        self, wanted: Sequence[PhraseConstraint], continues_word: np.ndarray, hparams: DecodeHParams
    ) -> list[list[Hypothesis]]:
        def search(rows: list[int]) -> list[list[Hypothesis]]:
            batch = [wanted[row].after(len(forced_of(wanted[row].source))) for row in rows]
            return self._engine.search_with_phrases(batch, continues_word, hparams)

        costs = [own.limit * hparams.beam_size for own in wanted]
        found = self._map(search, costs, hparams.batch_tokens)
        return _unforced([own.source for own in wanted], found)

    def sample(
        self, sources: Sequence[Ids], places: Sequence[Seed], hparams: DecodeHParams
    ) -> list[list[Hypothesis]]:
        """A source's place, which is its line's number and its part's, is in its samples' seeds."""
        each = hparams.beam_size if hparams.return_beams else 1
        copies = [ids for ids in sources for _ in range(each)]
        seeds = [(hparams.seed, *place, number) for place in places for number in range(each)]
        found = self._map(
            lambda rows: self._engine.sample(
                [copies[row] for row in rows], [seeds[row] for row in rows], hparams
            ),
            [hparams.limit(len(ids)) for ids in copies],
            hparams.batch_tokens,
        )
        starts = range(0, len(found), each)
        found = [[*itertools.chain(*found[at : at + each])] for at in starts]
        return _unforced(sources, _finite(found))

    def log_probs(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[list[float]]:
        """A pair that is too long gets none."""
        targets = _forced(sources, targets)
        lengths = [max(len(s), len(t)) for s, t in zip(sources, targets, strict=True)]

        def score(rows: list[int]) -> list[list[float]]:
            if lengths[rows[0]] > MAX_SCORED_LENGTH:  # such a pair is alone in its batch
                return [[]]
            found = self._engine.log_probs([sources[r] for r in rows], [targets[r] for r in rows])
            if any(math.isnan(sum(values)) for values in found):
                raise UserError(NOT_FINITE)
            return [own[len(forced_of(sources[r])) :] for r, own in zip(rows, found, strict=True)]

        return self._map(score, lengths, SCORE_BATCH_TOKENS)

    def attention(
        self,
        sources: Sequence[Ids],
        targets: Sequence[Ids],
        read: Callable[[int, np.ndarray], Item],
    ) -> list[Item]:
        """What `read` makes of each pair's number and weights. The weights are not kept."""
        targets = _forced(sources, targets)

        def own(row: int, weights: np.ndarray) -> Item:
            weights = np.roll(weights, 1, axis=2) if self._tag_last else weights
            return read(row, weights[:, len(forced_of(sources[row])) :])

        def attend(rows: list[int]) -> list[Item]:
            found = self._engine.attention([sources[r] for r in rows], [targets[r] for r in rows])
            return list(map(own, rows, found))

        lengths = [max(len(s), len(t)) for s, t in zip(sources, targets, strict=True)]
        return self._map(attend, lengths, SCORE_BATCH_TOKENS)

    def _search(
        self,
        search: Callable[[list[Item], DecodeHParams, Shortlist | None], list[list[Hypothesis]]],
        wanted: Sequence[Item],
        sources: Sequence[Ids],
        hparams: DecodeHParams,
        progress: Advance | None,
    ) -> list[list[Hypothesis]]:
        """A batch has one shortlist, or none."""
        lists = list(map(self._shortlist_for, sources))
        found = self._map(
            lambda rows: search([wanted[row] for row in rows], hparams, lists[rows[0]]),
            [hparams.limit(len(ids)) * hparams.beam_size for ids in sources],
            hparams.batch_tokens,
            progress,
            lists,
        )
        return _unforced(sources, _finite(found))

    def _map(
        self,
        work: Callable[[list[int]], list[Item]],
        costs: list[int],
        budget: int,
        progress: Advance | None = None,
        kinds: Sequence[Hashable] | None = None,
    ) -> list[Item]:
        """Each row's result. Batches that run at the same time share the budget, and the rows.

        Rows of different `kinds` are never in one batch.
        """
        threads = self._parallel
        even_share = max(costs, default=0) * math.ceil(len(costs) / threads)
        alike = defaultdict(list)
        for row, kind in enumerate(kinds or [None] * len(costs)):
            alike[kind].append(row)
        batches = [
            [rows[place] for place in batch]
            for rows in alike.values()
            for batch in by_tokens([costs[row] for row in rows], min(budget // threads, even_share))
        ]
        pool, found = ThreadPoolExecutor(threads), dict[int, Item]()
        try:
            results = (pool.map if min(threads, len(batches)) > 1 else map)(work, batches)
            for rows, items in zip(batches, results, strict=True):
                found.update(zip(rows, items, strict=True))
                if progress:
                    progress(len(rows))
        finally:
            pool.shutdown(cancel_futures=True)
        return [found[row] for row in range(len(costs))]


def by_tokens(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Indices, longest first, in batches of at most `budget` padded tokens (or one sentence)."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    start = 0
    while start < len(order):
        rows = max(1, budget // lengths[order[start]])
        yield order[start : start + rows]
        start += rows


def _forced(sources: Sequence[Ids], targets: Sequence[Ids]) -> list[Ids]:
    return [[*forced_of(source), *ids] for source, ids in zip(sources, targets, strict=True)]


def _unforced(sources: Sequence[Ids], found: list[list[Hypothesis]]) -> list[list[Hypothesis]]:
    return [
        [beam._replace(ids=beam.ids[len(forced_of(source)) :]) for beam in beams]
        for source, beams in zip(sources, found, strict=True)
    ]


def _finite(found: list[list[Hypothesis]]) -> list[list[Hypothesis]]:
    if not all(beams and math.isfinite(beams[0].score) for beams in found):
        raise UserError(NOT_FINITE)
    return found
