"""What goes into the Translator, and what comes out."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from t2t_repro.config import DecodeHParams
from t2t_repro.inference.matches import Match
from t2t_repro.inference.phrases import Phrase

# Input is sorted by length within windows of this size, which bounds the memory.
WINDOW_LINES = 4096
WINDOW_CHARACTERS = 1 << 20

Item = TypeVar("Item")


class Request(NamedTuple):
    """All that may differ from one sentence to the next."""

    text: str
    search: DecodeHParams
    line: int = 1  # for doubts, and for the seeds of samples
    languages: tuple[str, str] | None = None  # the model's names; None for its usual direction
    phrases: tuple[Phrase, ...] = ()  # that the translation must contain
    checked: bool = False  # the result has its doubts even where `search.repair` is off
    no_full_stop: bool = False  # as for a heading, to which a model would add one
    matches: tuple[Match, ...] = ()  # from a memory


def requests(
    lines: Iterable[str], search: DecodeHParams, languages: tuple[str, str] | None = None
) -> Iterator[Request]:
    return (Request(text, search, line, languages) for line, text in enumerate(lines, start=1))


def windows(items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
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


@dataclasses.dataclass(frozen=True)
class Doubt:
    line: int
    kind: str  # that of a check, or "long"
    message: str
    source: str
    translation: str


class Result(NamedTuple):
    text: str
    score: float = 0.0  # log-probability divided by the length penalty
    doubts: tuple[Doubt, ...] = ()
    is_mended_tree: bool = False  # a parser's brackets had to be put right
    subwords: tuple[tuple[str, float], ...] = ()  # with their log-probabilities, if asked for
    via: "tuple[Request, Result, Request] | None" = None  # a pivot's first leg, and its second


class PairScore(NamedTuple):
    log_probs: list[float]  # of the target's subwords, with its end of sentence

    @property
    def cross_entropy(self) -> float:
        """Summed over the target, in nats."""
        return -sum(self.log_probs)

    @property
    def tokens(self) -> int:
        return len(self.log_probs)
