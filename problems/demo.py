"""The built-in demo: synthetic pairs, so that training needs no corpus and no network."""

import functools
import random
from pathlib import Path

from t2t_repro import registry
from t2t_repro.data.problem import Split, TranslationProblem
from t2t_repro.text.pairs import Pair

from .demo_grammar import sentence

HELD_OUT = 200
TRAINING = 20_000


@registry.register_problem
class DemoEnde(TranslationProblem):
    """Synthetic English-German from a small grammar; needs no download."""

    languages = ("en", "de")
    vocab_size = 800
    synthetic = True

    def generate_samples(self, data_dir: Path, tmp_dir: Path, split: Split) -> list[Pair]:
        pairs = _distinct_pairs()
        dev, test, train = pairs[:HELD_OUT], pairs[HELD_OUT : 2 * HELD_OUT], pairs[2 * HELD_OUT :]
        return {"train": train, "dev": dev, "test": test}[split]


@functools.cache
def _distinct_pairs() -> list[Pair]:
    """No English sentence occurs twice, so the held-out ones are unseen in training."""
    rng = random.Random(2017)
    pairs: dict[str, str] = {}
    while len(pairs) < TRAINING + 2 * HELD_OUT:
        pairs.setdefault(*sentence(rng))
    shuffled = list(pairs.items())
    rng.shuffle(shuffled)  # the common short sentences were all drawn early
    return shuffled
