"""Translations of similar sentences, which a search is rewarded for following."""

from collections.abc import Sequence
from typing import NamedTuple

from t2t_repro.inference.engines.engine import Ids, Steering
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID, UNKNOWN_ID, Side, forced_of

GAP = "\0"  # in place of what must not be taken from a match
NATS = 1.5  # for each n-gram that a subword completes, if the sources are the same


class Match(NamedTuple):
    target: str
    similarity: float  # of its source, up to 1


def steering_for(source: Ids, matches: Sequence[Match], side: Side) -> Steering:
    """Each match begins as a search does. The end of sentence, with no reward, is for a gap."""
    ids, rewards = list[int](), list[float]()
    for target, similarity in matches:
        ids += (start := [PAD_ID, *forced_of(source)])
        rewards += [0.0] * len(start)
        for piece in side.encode([own.strip() for own in target.split(GAP)]):
            ids += [*piece, EOS_ID]
            rewards += [NATS * similarity * (own != UNKNOWN_ID) for own in piece] + [0.0]
        rewards[-1] = NATS * similarity * (not target.endswith(GAP))
    return Steering(source, ids, rewards)
