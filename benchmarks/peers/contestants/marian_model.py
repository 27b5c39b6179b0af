"""Marian's Transformer with our sizes, and a vocabulary whose words are our ids."""

import sys
from collections.abc import Iterable
from pathlib import Path

from .serving import CORES, Spec

TRAINER = sys.executable, "-c", "import sys, pymarian; pymarian.Trainer(sys.argv[1]).train()"
FIRST_WORD = 2  # after padding and the end of sentence, where Marian has its own two
HPARAMS = {
    "dim-emb": "hidden_size",
    "enc-depth": "num_hidden_layers",
    "dec-depth": "num_hidden_layers",
    "transformer-heads": "num_heads",
    "transformer-dim-ffn": "filter_size",
    "transformer-dropout": "layer_prepostprocess_dropout",
    "label-smoothing": "label_smoothing",
    "max-length": "max_length",
}
PRE_NORM = "--transformer-preprocess n --transformer-postprocess da --transformer-postprocess-top n"


def options(spec: Spec, folder: Path) -> str:
    """Those for training and for decoding."""
    words = ["</s>", "<unk>", *map(str, range(FIRST_WORD, spec["vocab_size"]))]
    (vocabulary := folder / "vocabulary.txt").write_text("".join(f"{word}\n" for word in words))
    return f"--vocabs {vocabulary} {vocabulary} --cpu-threads {CORES}"


def training_options(spec: Spec, folder: Path, pairs: Iterable[Iterable[list[int]]]) -> str:
    lines = ("\t".join(map(line, pair)) + "\n" for pair in pairs)
    (corpus := folder / "pairs.tsv").write_text("".join(lines))
    sizes = (f"--{option} {spec['hparams'][name]}" for option, name in HPARAMS.items())
    return (
        f"{options(spec, folder)} --model {folder}/model.npz --tsv --train-sets {corpus} "
        f"{' '.join(sizes)} {PRE_NORM if spec['hparams']['norm_position'] == 'pre' else ''} "
        "--type transformer --tied-embeddings-all --transformer-ffn-activation relu "
        "--clip-norm 0 --sync-sgd --shuffle-in-ram --seed 1"
    )


def line(ids: Iterable[int]) -> str:
    return " ".join(str(number) for number in ids if number >= FIRST_WORD)
