"""What the Translator asks of an engine: ids in, ids out."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from t2t_repro.config import REWARDED_NGRAM, DecodeHParams
from t2t_repro.inference.engines.shortlist import Shortlist
from t2t_repro.text.vocabulary import PAD_ID

Ids = Sequence[int]
Seed = tuple[int, ...]


class Hypothesis(NamedTuple):
    ids: list[int]  # without the end of sentence
    score: float  # log-probability divided by the length penalty


class PhraseConstraint(NamedTuple):
    """A source whose translation must contain some phrases."""

    source: Ids
    phrases: Sequence[Ids]
    deadlines: Sequence[int]  # each phrase must begin after at most so many ids
    banned: Ids  # except within a phrase
    limit: int  # of the translation's length

    def after(self, count: int) -> "PhraseConstraint":
        """For a translation that begins with so many other ids."""
        return self._replace(
            deadlines=[d + count for d in self.deadlines], limit=self.limit + count
        )


class Steering(NamedTuple):
    """A source whose translation is rewarded for going on as these ids do."""

    source: Ids
    ids: Ids  # several translations, each between padding and an end of sentence
    rewards: Sequence[float]  # of each id

    def gains(self, target: Ids) -> list[float]:
        """Of each of its ids, as `search/steering.py` gives them."""
        ids, runs, found = np.array(self.ids), np.full(len(self.ids), REWARDED_NGRAM), []
        for last, own in itertools.pairwise([PAD_ID, *target]):
            runs = np.concatenate([[0], np.where(ids == last, runs + 1, 0)[:-1]])
            earned = np.minimum((runs + 1) / REWARDED_NGRAM, 1) * self.rewards
            found.append(float(earned.max(where=ids == own, initial=0)))
        return found


class Engine(Protocol):
    """Takes a batch in each call. The ids given to it end with the end of sentence.

    A search begins with the ids that its source forces, and its hypotheses include them.
    """

    parallel_batches: int  # how many calls should run at once, each from a thread
    can_constrain: bool  # whether it has `search_with_phrases`

    def search(
        self, sources: Sequence[Ids], hparams: DecodeHParams, shortlist: Shortlist | None = None
    ) -> list[list[Hypothesis]]:
        """For each source, the best hypothesis, or with `return_beams` all of them."""

    def search_with_phrases(
        self, wanted: Sequence[PhraseConstraint], continues_word: np.ndarray, hparams: DecodeHParams
    ) -> list[list[Hypothesis]]:
        """As `search`. A phrase does not count if an id that `continues_word` follows it."""

    def search_with_matches(
        self, wanted: Sequence[Steering], hparams: DecodeHParams, shortlist: Shortlist | None = None
    ) -> list[list[Hypothesis]]:
        """As `search`, with what means the engine has."""

    def sample(
        self, sources: Sequence[Ids], seeds: Sequence[Seed], hparams: DecodeHParams
    ) -> list[list[Hypothesis]]:
        """For each source one hypothesis, which is drawn by its own seed alone."""

    def log_probs(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[list[float]]:
        """For each pair, that of each id of the target, given the source and the ids before it."""

    def attention(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[np.ndarray]:
        """For each pair, [some decoder layers, target, source]: the mean of each layer's heads.

        Row t is from the step that writes target[t]. The last layer is always there.
        """


def graph_name(graph: str, settings: dict[str, object], arguments: Sequence[object]) -> str:
    """Calls with the same name can share a trace."""
    return f"{graph} {settings} {[argument is not None for argument in arguments]}"
