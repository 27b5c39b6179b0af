"""A model's parameters, floating-point operations and memory. docs/cost.md has the method."""

import math

import numpy as np

from t2t_repro.config import HParams
from t2t_repro.data.batches import Shape
from t2t_repro.run.weights import weight_shapes

PREFIXES = ("", "k", "M", "G", "T", "P", "E")

MARGIN = 1.2  # for the gaps and scratch space in XLA's plan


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
    decoder += 0 if hparams.decoder_only else ((m + n) * hidden + m * n) * channels
    layers = hparams.layers("encoder") * encoder + hparams.layers("decoder") * decoder
    multiplications = layers + m * hidden * vocab_size
    return 3 * 2 * passes(hparams) * float(multiplications.sum())  # with sums and two gradients


def flops_per_second(value: float) -> str:
    """`85.1 GFLOP/s`."""
    power = min((len(f"{value:.0f}") - 1) // 3, len(PREFIXES) - 1)
    return f"{value / 1000**power:.1f} {PREFIXES[power]}FLOP/s"


def lasting_bytes(hparams: HParams, vocab_size: int) -> int:
    """The weights, Adam's two moments, the summed gradient, and the copy that is evaluated."""
    return 5 * 4 * parameters(hparams, vocab_size)


def pass_bytes(hparams: HParams, vocab_size: int, shape: Shape, precision: str) -> int:
    """What one forward and backward pass adds: its gradient, and all that it keeps on the way."""
    size = 4 if precision == "float32" else 2
    rows, n, m = shape
    hidden = hparams.hidden_size
    channels = hparams.num_heads * (hparams.key_size + hparams.value_size)
    sublayers = 2 * n + 3 * m  # for each row of a layer
    activations = sublayers * 2 * hidden + (2 * n + 2 * m + m + n) * channels
    activations += (n + m) * hparams.filter_size
    attention = hparams.num_heads * (n * n + m * m + m * n)
    layer = size * activations + (4 + size) * attention
    logits = 2 * size * m * vocab_size
    weights = (4 + size) * parameters(hparams, vocab_size)
    depth = max(hparams.layers("encoder"), hparams.layers("decoder"))
    return round(MARGIN * (passes(hparams) * rows * (depth * layer + logits) + weights))
