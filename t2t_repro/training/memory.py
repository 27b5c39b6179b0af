"""An estimate of one GPU's memory. docs/benchmarks.md holds it against XLA's own account."""

from t2t_repro.config import HParams
from t2t_repro.data.shapes import Shape
from t2t_repro.training.cost import parameters, passes

MARGIN = 1.2  # for the gaps and scratch space in XLA's plan


def lasting_bytes(hparams: HParams, vocab_size: int) -> int:
    """The weights, Adam's two moments, the summed gradient, and the copy that is evaluated."""
    return 5 * 4 * parameters(hparams, vocab_size)


def pass_bytes(hparams: HParams, vocab_size: int, shape: Shape, precision: str) -> int:
    """What one forward and backward pass adds: its gradient, and all that it keeps on the way."""
    size = 4 if precision == "float32" else 2
    rows, n, m = shape
    hidden, channels = (
        hparams.hidden_size,
        hparams.num_heads * (hparams.key_size + hparams.value_size),
    )
    sublayers = 2 * n + 3 * m  # for each row of a layer
    activations = sublayers * 2 * hidden + (2 * n + 2 * m + m + n) * channels
    activations += (n + m) * hparams.filter_size
    attention = hparams.num_heads * (n * n + m * m + m * n)
    layer = size * activations + (4 + size) * attention
    logits = 2 * size * m * vocab_size
    weights = (4 + size) * parameters(hparams, vocab_size)
    depth = max(hparams.layers("encoder"), hparams.layers("decoder"))
    return round(MARGIN * (passes(hparams) * rows * (depth * layer + logits) + weights))
