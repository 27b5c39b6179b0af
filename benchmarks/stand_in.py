"""A corpus of invented words with the statistics of news, to stand in for WMT14 at any size.

The lengths follow newstest2013, newstest2014 and News Commentary, in which an English sentence
has 30 ± 16 pieces, and its German translation 1.09 times as many, give or take 0.9 √length.
"""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from t2t_repro.data.problem import Split, TranslationProblem
from t2t_repro.text.pairs import Pair, read_aligned

WORDS = 400_000  # in each language
PAIRS_AT_ONCE = 50_000
HELD_OUT = 3000
SYLLABLES = [
    "".join(parts)
    for parts in itertools.product([*"bdfghklmnprstvwz", "ch", "st"], "aeiouäü", ["", *"nrst"])
]


class StandIn(TranslationProblem):
    vocab_size = 37_000
    synthetic = True

    def fingerprint(self, data_dir: Path, tmp_dir: Path) -> str:
        return str(tmp_dir)

    def generate_samples(self, data_dir: Path, tmp_dir: Path, split: Split) -> Iterator[Pair]:
        pairs = read_aligned(tmp_dir / "source.txt", tmp_dir / "target.txt")
        return pairs if split == "train" else itertools.islice(pairs, HELD_OUT)


def write_corpus(folder: Path, pairs: int) -> None:
    rng = np.random.default_rng(0)
    lexicons = [_lexicon(rng), _lexicon(rng)]
    zipf = np.cumsum(1 / np.arange(3, WORDS + 3) ** 1.1)
    with (folder / "source.txt").open("wb") as source, (folder / "target.txt").open("wb") as target:
        for start in range(0, pairs, PAIRS_AT_ONCE):
            words = rng.gamma(3.6, 6.6, min(PAIRS_AT_ONCE, pairs - start))
            lengths = [words, rng.normal(1.09 * words, 0.65 * np.sqrt(words))]
            for file, lexicon, side in zip((source, target), lexicons, lengths, strict=True):
                ends = np.cumsum(np.maximum(np.round(side), 1).astype(int))
                text = lexicon[np.searchsorted(zipf, rng.random(ends[-1]) * zipf[-1])].tolist()
                file.writelines(
                    b" ".join(text[a:b]) + b"\n" for a, b in itertools.pairwise([0, *ends])
                )


def _lexicon(rng: np.random.Generator) -> np.ndarray:
    """Common words are short."""
    syllables = np.digitize(np.arange(WORDS), [0, 100, 5000])
    picks = rng.integers(len(SYLLABLES), size=(WORDS, 3)).tolist()
    words = (
        "".join(SYLLABLES[i] for i in row[:n]) for row, n in zip(picks, syllables, strict=True)
    )
    return np.array([word.encode() for word in words], dtype=object)
