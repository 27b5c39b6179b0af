"""What is done to a problem's pairs on their way into one run's data."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.data.mixing import tagged
from t2t_repro.text.mapped import MappedSide
from t2t_repro.text.pairs import Pair

MARK = "\nselection "
SHOWN_PIECES = 12


class Selection(NamedTuple):
    """It ends the data's fingerprint, unless it does nothing. So a run that has begun keeps it."""

    strict: bool = False  # the problem found pairs to leave out, such as held-out ones
    spelt_share: float | None = None  # see `spellable`; None where every text can be spelt
    tag: str = ""  # a parent's, for every source
    reverse: bool = False  # whether those two take the second side for the source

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
            if len(examples) < SHOWN_PIECES:
                examples[unknown[0][:10]] = None
        if not left_out:
            return
        share, shown = max(1 - lost / characters, 0), ", ".join(map(repr, examples))
        if not kept or share < (self.spelt_share or 0):
            raise UserError(
                f"the parent's vocabulary cannot spell {1 - share:.1%} of the targets' characters, "
                f"such as {shown}, in {left_out:,} of {counted(kept + left_out, 'pair')}. "
                "Fine-tune a model that writes this language, or train a new one."
            )
        report(
            f"Left out, as the parent's vocabulary cannot spell their targets: {left_out:,} of "
            f"{counted(kept + left_out, 'pair')}. It lacks {shown}."
        )
