"""Counting a model's parameters and floating-point operations. docs/cost.md has the method."""

import math

import numpy as np

from t2t_repro.config import HParams
from t2t_repro.run.weights import weight_shapes

PREFIXES = ("", "k", "M", "G", "T", "P", "E")


def parameters(hparams: HParams, vocab_size: int) -> int:
    return sum(map(math.prod, weight_shapes(hparams, vocab_size).values()))


def passes(hparams: HParams) -> int:
    """How often an update takes each of its pairs through the model."""
    return 2 if hparams.r_drop_alpha else 1


def training_flops(
    hparams: HParams, vocab_size: int, sources: np.ndarray, targets: np.ndarray
) -> float:
    """Of the matrix products, forward and backward, for pairs of these lengths."""
    n, m = sources.astype(float), targets.astype(float)
    hidden = hparams.hidden_size
    channels = hparams.num_heads * (hparams.key_size + hparams.value_size)
    radius = hparams.attention_radius or np.inf
    feed_forward = (3 if hparams.gated_ffn else 2) * hidden * hparams.filter_size
    # An attention projects each query twice (Q, the output) and each key twice (K, V).
    encoder = n * ((2 * hidden + np.minimum(n, 2 * radius + 1)) * channels + feed_forward)
    decoder = m * ((2 * hidden + np.minimum(m, radius + 1)) * channels + feed_forward)
    decoder += ((m + n) * hidden + m * n) * channels
    layers = hparams.layers("encoder") * encoder + hparams.layers("decoder") * decoder
    multiplications = layers + m * hidden * vocab_size
    return 3 * 2 * passes(hparams) * float(multiplications.sum())  # with sums and two gradients


def flops_per_second(value: float) -> str:
    """`85.1 GFLOP/s`."""
    power = min((len(f"{value:.0f}") - 1) // 3, len(PREFIXES) - 1)
    return f"{value / 1000**power:.1f} {PREFIXES[power]}FLOP/s"
