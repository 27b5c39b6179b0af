"""Choosing one run's pairs: several corpora with weights and tags, and a parent's selection.

A weight repeats a corpus's pairs in the shards. So training knows nothing of it, and its order and
its resuming are as they are for any data.
"""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.text.mapped import MappedSide
from t2t_repro.text.pairs import Pair
from t2t_repro.text.vocabulary_kinds import spelt

MAX_COPIES = 1000

MARK = "\nselection "
SHOWN_PIECES = 12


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


class Selection(NamedTuple):
    """It ends the data's fingerprint, unless it does nothing. So a run that has begun keeps it."""

    strict: bool = False  # the problem found pairs to leave out, such as held-out ones
    spelt_share: float | None = None  # see `spellable`; None where every text can be spelt
    tag: str = ""  # a parent's, for every source
    reverse: bool = False  # whether those two take the second side for the source
    keeps_all: bool = False  # a target loses what cannot be spelt, and its pair is kept

    @classmethod
    def split(cls, fingerprint: str) -> tuple[str, "Selection"]:
        """From what `marked` gives, the text's own fingerprint and the selection."""
        text, mark, fields = fingerprint.rpartition(MARK)
        return (text, cls(**json.loads(fields))) if mark else (fingerprint, cls())

    def marked(self, fingerprint: str) -> str:
        fields = {name: v for name, v in self._asdict().items() if v != self._field_defaults[name]}
        if not self.tag and self.spelt_share is None:  # both directions can share the data
            fields.pop("reverse", None)
        return f"{fingerprint}{MARK}{json.dumps(fields)}" if fields else fingerprint

    def with_tag(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        return (tagged(pair, self.tag, int(self.reverse)) for pair in pairs)

    def spellable(
        self, pairs: Iterable[Pair], side: MappedSide, report: Callable[[str], None]
    ) -> Iterator[Pair]:
        """Leaves out the pairs that would teach a model to write the unknown piece.

        At the end it refuses targets of whose characters less than `spelt_share` can be spelt.
        """
        kept = left_out = characters = lost = 0
        examples: dict[str, None] = {}
        for pair in pairs:
            unknown = side.unknown_pieces(target := pair[not self.reverse])
            characters += len(target) - target.count(" ")
            lost += sum(map(len, unknown))
            if not unknown:
                kept += 1
                yield pair
                continue
            left_out += 1
            if self.keeps_all:
                yield pair[0], side.decode(side.encode([target])[0])
            if len(examples) < SHOWN_PIECES:
                examples[unknown[0][:10]] = None
        if not left_out:
            return
        share, shown = max(1 - lost / characters, 0), ", ".join(map(repr, examples))
        if not (kept or self.keeps_all) or share < (self.spelt_share or 0):
            raise UserError(
                f"the parent's vocabulary cannot spell {1 - share:.1%} of the targets' characters, "
                f"such as {shown}, in {left_out:,} of {counted(kept + left_out, 'pair')}. "
                "Fine-tune a model that writes this language, or train a new one."
            )
        fate = "Kept without some characters" if self.keeps_all else "Left out"
        report(
            f"{fate}, as the parent's vocabulary cannot spell their targets: {left_out:,} of "
            f"{counted(kept + left_out, 'pair')}. It lacks {shown}."
        )
