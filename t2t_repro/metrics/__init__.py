"""Scores of decoded text, and what a task is scored by."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Texts = Sequence[str]
Scores = dict[str, Any]


class Score(NamedTuple):
    value: float  # higher is better
    method: str = ""  # if it is not the usual one


class Metric(NamedTuple):
    key: str  # in logs and JSON
    title: str
    score: Callable[[Texts, Texts, str], Score]  # of outputs, references and their language
    details: Callable[[Texts, Texts, str, str | None], Scores]  # of those and any --tokenize
    template: str  # the score and its details, for people
