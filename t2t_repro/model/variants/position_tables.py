"""Other toolkits' sinusoids and T5's buckets of distance. Converters need them without Keras."""

import numpy as np

from t2t_repro.model.sinusoids import sinusoids

BUCKETS, MAX_DISTANCE = 32, 128


def timing_signal(hidden_size: int) -> tuple[np.ndarray, np.ndarray]:
    """tensor2tensor's and Marian's: the last frequency is 1 / 10000, and an odd channel is zero."""
    channels, half = np.arange(hidden_size), max(hidden_size // 2, 1)
    in_use = channels < 2 * half
    return 10000.0 ** -(channels % half / max(half - 1, 1)) * in_use, (channels < half) | ~in_use


def sines_first(hidden_size: int) -> tuple[np.ndarray, np.ndarray]:
    """MarianMT's: the paper's own waves, with all sines before all cosines."""
    frequencies, is_sine = sinusoids(hidden_size)
    order = np.argsort(~is_sine, kind="stable")
    return frequencies[order], is_sine[order]


def table(pos: str, length: int, hidden_size: int) -> np.ndarray:
    """The first rows of the encoding that the hparam `pos` names."""
    if pos == "none":
        return np.zeros((length, hidden_size), np.float32)
    waves = {"sinusoidal": sinusoids, "timing": timing_signal, "sines_first": sines_first}[pos]
    frequencies, is_sine = waves(hidden_size)
    angles = np.arange(length)[:, None] * frequencies
    return np.where(is_sine, np.sin(angles), np.cos(angles)).astype(np.float32)


def buckets(causal: bool) -> np.ndarray:
    """For a key from MAX_DISTANCE before its query to as far after: exact, and then logarithmic."""
    ahead = np.arange(-MAX_DISTANCE, MAX_DISTANCE + 1)
    count = BUCKETS if causal else BUCKETS // 2  # for each direction
    distance, exact = np.maximum(-ahead, 0) if causal else abs(ahead), count // 2
    far = exact + np.log2(np.maximum(distance / exact, 1)) / np.log2(MAX_DISTANCE / exact) * exact
    bucket = np.where(distance < exact, distance, np.minimum(far, count - 1)).astype(np.int32)
    return bucket if causal else bucket + np.int32(count) * (ahead > 0)
