"""Scores of decoded text, and what a task is scored by."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Texts = Sequence[str]
Scores = dict[str, Any]


class Score(NamedTuple):
    value: float
    method: str = ""  # if it is not the usual one


class Metric(NamedTuple):
    key: str  # in logs and JSON
    title: str
    # Of outputs, references and their language. None for one that comes of the model's loss.
    score: Callable[[Texts, Texts, str], Score] | None = None
    # Of those and any --tokenize.
    details: Callable[[Texts, Texts, str, str | None], Scores] = lambda *_: {}
    template: str = ""  # the score and its details, for people
    lower_is_better: bool = False


LOSS = Metric("loss", "loss", lower_is_better=True)
PERPLEXITY = Metric("perplexity", "perplexity", lower_is_better=True)
