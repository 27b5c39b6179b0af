"""Several corpora in one training set, each with a weight and a tag.

A weight repeats a corpus's pairs in the shards. So training knows nothing of it, and its order and
its resuming are as they are for any data.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.text.pairs import Pair
from t2t_repro.text.tags import spelt

MAX_COPIES = 1000


class Share(NamedTuple):
    """How one use of --train_files goes into the training set."""

    copies: Fraction = Fraction(1)  # of each pair, on average; at least 1
    tag: str = ""

    def count(self, pairs: int) -> int:
        return math.floor(pairs * self.copies)

    def mixed(self, pairs: Iterable[Pair], source_side: int) -> Iterator[Pair]:
        for number, pair in enumerate(pairs):
            copies = 1 if self.copies == 1 else self.count(number + 1) - self.count(number)
            yield from [tagged(pair, self.tag, source_side)] * copies


def shares_of(
    corpora: int, weights: Sequence[str] | None, tags: Sequence[str] | None
) -> list[Share]:
    for flag, values in ("corpus_weights", weights), ("corpus_tags", tags):
        if values is not None and len(values) != corpora:
            raise UserError(
                f"--{flag} has {counted(len(values), 'value')}, but --train_files is given "
                f"{counted(corpora, 'time')}. Give one value for each, with commas."
            )
    numbers = list(map(_weight, weights or ["1"] * corpora))
    if numbers and max(numbers) > MAX_COPIES * min(numbers):
        raise UserError(f"--corpus_weights may differ by a factor of at most {MAX_COPIES:,}.")
    names = map(spelt, tags or [""] * corpora)
    return [Share(n / min(numbers), name) for n, name in zip(numbers, names, strict=True)]


def usual_tag(tags: Iterable[str]) -> str:
    """For text that is given none: none if a corpus has none, or else the first corpus's."""
    return "" if "" in (tags := list(tags)) or not tags else tags[0]


def tagged(pair: Pair, tag: str, source_side: int) -> Pair:
    if not tag:
        return pair
    return (pair[0], f"{tag} {pair[1]}") if source_side else (f"{tag} {pair[0]}", pair[1])


def describe(names: Sequence[str], shares: Sequence[Share], sizes: Sequence[int]) -> Iterator[str]:
    """`sizes` are the pairs that are left for training."""
    counts = [share.count(size) for share, size in zip(shares, sizes, strict=True)]
    yield "Shares of the training pairs:"
    for name, share, size, count in zip(names, shares, sizes, counts, strict=True):
        times = f" × {float(share.copies):g}" * (share.copies != 1)
        tag = f", tagged {share.tag}" * bool(share.tag)
        yield f"  {count / max(sum(counts), 1):6.1%}  {name}: {counted(size, 'pair')}{times}{tag}"


def _weight(text: str) -> Fraction:
    try:
        if 0 < float(text) < math.inf:
            return Fraction(str(float(text)))
    except ValueError:
        pass
    raise UserError(f"--corpus_weights takes numbers above 0, not {text!r:.40}.")
