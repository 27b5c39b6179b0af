"""What goes into a search's graph and what comes out, for whoever runs it. No TensorFlow."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from t2t_repro.config import DecodeHParams
from t2t_repro.data.batches import pad
from t2t_repro.decoding.engine import Hypothesis, Ids
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID

NOT_IN_GRAPH = (
    "alpha",
    "extra_length",
    "batch_tokens",
    "write_beam_scores",
    "sampling_temp",
    "seed",
)
NO_MEMORY = "out of memory while decoding."


def graph_settings(hparams: DecodeHParams) -> tuple[Any, ...]:
    """Searches that agree in these can share a graph."""
    return tuple(value for field, value in vars(hparams).items() if field not in NOT_IN_GRAPH)


def search_arguments(sources: Sequence[Ids], hparams: DecodeHParams) -> tuple[Any, ...]:
    return pad(sources), np.float32(hparams.alpha), np.int32(hparams.extra_length)


def hypotheses(ids: np.ndarray, scores: np.ndarray) -> list[list[Hypothesis]]:
    """From [sentences, beams, length] and [sentences, beams], without the unfilled places."""
    return [
        [
            Hypothesis([i for i in own if i not in (PAD_ID, EOS_ID)], score)
            for own, score in zip(*sentence, strict=True)
            if math.isfinite(score)
        ]
        for sentence in zip(ids.tolist(), scores.tolist(), strict=True)
    ]


def no_memory(hparams: DecodeHParams) -> str:
    return f"{NO_MEMORY} Lower batch_tokens={hparams.batch_tokens}, or beam_size."
