"""The subwords that a model is likely to write in one direction. A search may skip the others."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np

from t2t_repro.text.vocabulary import PAD_ID, Source, Vocabulary


class Shortlist:
    def __init__(self, ids: Iterable[int], copies: np.ndarray) -> None:
        """`copies` is what `copies_in` gives."""
        self.ids, self.copies = np.array(sorted({*ids}), np.int32), copies

    def own(self, source: Sequence[int]) -> list[int]:
        """What a sentence adds to the list: its own subwords, and those of its terms."""
        needed = source.needed if isinstance(source, Source) else ()
        return [*self.copies[list(source)].tolist(), *needed]

    def covers(self, source: Sequence[int]) -> bool:
        return self._members.issuperset(self.own(source))

    @functools.cached_property
    def _members(self) -> frozenset[int]:
        return frozenset(self.ids.tolist())


def copies_in(vocabulary: Vocabulary) -> np.ndarray:
    """For each of the source's ids, the target's for the same subword, or else padding."""
    ids = {piece: number for number, piece in enumerate(vocabulary.target.pieces())}
    return np.array([ids.get(piece, PAD_ID) for piece in vocabulary.source.pieces()], np.int32)
