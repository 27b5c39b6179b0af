"""A Multi30k English-German run's BLEU as papers score it: lower-cased, and in Moses tokens."""

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from sacrebleu.metrics import BLEU
from sacremoses import MosesPunctNormalizer, MosesTokenizer

import t2t_repro
from t2t_repro.data.download import Download
from t2t_repro.metrics.bleu import sacrebleu_score
from t2t_repro.run.directory import Run

OFFICIAL_REFERENCE = Download(
    "https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a"
    "/data/task1/tok/test_2016_flickr.lc.norm.tok.de",
    "c6a33d39d48f9f510de147651316cd9d918e09ad0219df734a2f16b6baccacc4",
)


def as_published(lines: Iterable[str]) -> list[str]:
    """The three steps by which the data set's authors made their tokenised files."""
    normalizer, tokenizer = MosesPunctNormalizer("de"), MosesTokenizer("de")
    return [tokenizer.tokenize(normalizer.normalize(s.lower()), return_str=True) for s in lines]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--test", action="store_true", help="test 2016, not the validation set")
    parser.add_argument("--tmp_dir", type=Path, default=Path("t2t_data/raw"))
    flags = parser.parse_args()
    pairs = Run.open(flags.run).held_out("test" if flags.test else "dev")
    sources, references = zip(*pairs, strict=True)
    tokenized = as_published(references)
    if flags.test:
        official = OFFICIAL_REFERENCE.fetch(flags.tmp_dir).read_text("utf-8").splitlines()
        same = np.equal(tokenized, official).mean()
        print(f"From the raw reference, this tokeniser gives {same:.1%} of the official lines.")
        tokenized = official
    translations = t2t_repro.load(flags.run).translate(sources, repair=False)
    metric = BLEU(tokenize="none", smooth_method="none", force=True)
    print("Lower-cased, tokenised:", metric.corpus_score(as_published(translations), [tokenized]))
    print(
        "Cased sacreBLEU on raw text: {:.2f} {}".format(*sacrebleu_score(translations, references))
    )


if __name__ == "__main__":
    main()
