"""What every format is read into."""

import dataclasses
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

from t2t_repro.text.pairs import Pair, References, as_target, references_of

Languages = tuple[str, str]  # source, target


class Entry(NamedTuple):
    """A side is None if the file has no place for it: no such cell, key or segment."""

    line: int
    source: str | None
    target: str | None
    doubt: str | None = None  # why it may have been misread
    fault: str | None = None  # why it cannot be used

    @property
    def objection(self) -> str | None:
        """Why no model should learn it, or be scored on it."""
        return self.fault or self.doubt

    def tidied(self) -> Pair:
        if isinstance(self.target, References):
            return tidy(self.source), as_target(map(tidy, references_of(self.target)))
        return tidy(self.source), tidy(self.target)


@dataclasses.dataclass(frozen=True)
class Corpus:
    name: str
    layout: str  # how it was understood, for the report
    languages: Languages | None  # if the files say
    entries: Callable[[], Iterator[Entry]]  # reads it from the start


def tidy(text: str | None) -> str:
    """On one line, so that a sentence is the same in every format."""
    return " ".join(unicodedata.normalize("NFC", text or "").replace("\0", " ").split())
