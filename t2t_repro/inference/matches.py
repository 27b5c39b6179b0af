"""Translations of similar sentences, which a search is rewarded for following.

A subword's reward is how much it surprises the model after the match's own source. That teaches
the model a team's words, but gives it no reason to write `left` where the source now has `right`.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from t2t_repro.inference.alignment import overlaps
from t2t_repro.inference.engines.engine import Ids, Steering
from t2t_repro.text.segmentation import TOKEN
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID, UNKNOWN_ID, Prompt, Vocabulary

MOST, BONUS = 12.0, 1.0  # nats: of a surprise, and on top of any


class Match(NamedTuple):
    source: str
    target: str
    withheld: tuple[tuple[int, int], ...] = ()  # spans of the target that earn nothing


class Asked(NamedTuple):
    source: Ids
    prompt: Prompt
    matches: Sequence[Match]


def steerings(
    asked: Sequence[Asked],
    vocabulary: Vocabulary,
    log_probs: Callable[[Sequence[Ids], Sequence[Ids]], list[list[float]]],
) -> list[Steering]:
    """Each match begins as a search does, with padding and any forced ids."""
    every = [(own.prompt, match) for own in asked for match in own.matches]
    sources = vocabulary.source.encode([match.source for _, match in every])
    targets = vocabulary.target.encode([match.target for _, match in every])
    inputs = [prompt.source(ids) for (prompt, _), ids in zip(every, sources, strict=True)]
    measured = zip(targets, log_probs(inputs, [[*ids, EOS_ID] for ids in targets]), strict=True)
    found = []
    for source, prompt, matches in asked:
        ids, rewards = list[int](), list[float]()
        for match, (target, values) in zip(matches, measured, strict=False):
            earns = [*_earning(match, target, vocabulary), True]
            ids += [PAD_ID, *prompt.forced, *target, EOS_ID]
            rewards += [0.0] * (1 + len(prompt.forced))
            surprises = np.minimum(np.negative(values or [0.0] * len(earns)), MOST)
            rewards += ((surprises + BONUS) * earns).tolist()
        found.append(Steering(source, ids, rewards))
    return found


def _earning(match: Match, ids: Ids, vocabulary: Vocabulary) -> np.ndarray:
    known = np.not_equal(ids, UNKNOWN_ID)
    if not match.withheld:
        return known
    tokens = (own.span() for own in TOKEN.finditer(match.target))
    withheld = [any(a < end and start < b for a, b in match.withheld) for start, end in tokens]
    return known & (overlaps(match.target, ids, vocabulary.target) @ withheld == 0)
