"""The Transformer and our own search behind the engine interface."""

import functools
import math
import threading
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from t2t_repro.base.errors import as_user_error
from t2t_repro.base.threads import parallel_batches
from t2t_repro.config import DecodeHParams
from t2t_repro.data.batches import pad
from t2t_repro.decoding.beam_search import IMPOSSIBLE, Beams, Constraint, Next, Scorer, beam_search
from t2t_repro.decoding.engine import Hypothesis, Ids
from t2t_repro.model.fast.cache import Cache
from t2t_repro.model.fast.normalizer import softmax_and_normalizer
from t2t_repro.model.transformer import Transformer
from t2t_repro.text.subwords import UNKNOWN_ID
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID

IDS = tf.TensorSpec([None, None], tf.int32)
SEARCH = IDS, tf.TensorSpec([], tf.float32), tf.TensorSpec([], tf.int32)
NO_MEMORY = "out of memory while decoding."
MIN_CPU_BATCHES = 2  # at a time: a step's ops are too small to keep the cores busy


def search_graph(
    model: Transformer,
    constraint: Constraint | None,
    hparams: DecodeHParams,
    inputs: tf.Tensor,
    alpha: tf.Tensor | float,
    extra_length: tf.Tensor | int,
) -> Beams:
    """Padded source ids -> the best hypotheses. Of `hparams` it takes what shapes the graph."""

    def scorer(last_ids: tf.Tensor, of_hypotheses: Any, of_sentences: Any) -> tuple[Next, Any]:
        logits, state = model.step(last_ids, Cache(of_hypotheses, of_sentences))
        _, normalizer = softmax_and_normalizer(lambda: logits, tf.fill(tf.shape(last_ids), EOS_ID))
        if not hparams.allow_unk:
            logits += tf.one_hot(UNKNOWN_ID, model.vocab_size, IMPOSSIBLE, 0.0)
        return Next(logits, normalizer), state.of_hypotheses

    state = model.start(inputs)
    limits = hparams.length_ratio * tf.math.count_nonzero(inputs, 1, dtype=tf.int32) + extra_length
    start: tuple[Scorer, Any] = scorer, state.of_hypotheses
    if constraint and hparams.constrained:
        start = constraint(*start, inputs, limits)
    n_best = hparams.beam_size if hparams.return_beams else 1
    rules = hparams.beam_size, alpha, n_best, hparams.length_offset, hparams.early_stopping
    return beam_search(*start, state.of_sentences, limits, *rules)


class TensorFlowEngine:
    def __init__(self, model: Transformer, constraint: Constraint | None = None) -> None:
        on_gpu = tf.config.get_visible_devices("GPU")
        self.parallel_batches = 1 if on_gpu else max(MIN_CPU_BATCHES, parallel_batches())
        self._model, self._constraint = model, constraint
        self._tracing = threading.Lock()
        self._searches: dict[tuple, Any] = {}  # a graph for each shape of search that has been used
        self._cross_entropy = tf.function(self._cross_entropy_graph, [IDS, IDS], autograph=False)

    def search(self, sources: Sequence[Ids], hparams: DecodeHParams) -> list[list[Hypothesis]]:
        with self._tracing:
            rules = (
                hparams.length_ratio,
                hparams.length_offset,
                hparams.allow_unk,
                hparams.early_stopping,
            )
            key = hparams.beam_size, hparams.return_beams, hparams.constrained, *rules
            if key not in self._searches:
                graph = functools.partial(search_graph, self._model, self._constraint, hparams)
                self._searches[key] = tf.function(graph, autograph=False).get_concrete_function(
                    *SEARCH
                )
        advice = f"Lower batch_tokens={hparams.batch_tokens}, or beam_size."
        with as_user_error(f"{NO_MEMORY} {advice}", tf.errors.ResourceExhaustedError):
            arguments = pad(sources), float(hparams.alpha), hparams.extra_length
            beams = self._searches[key](*map(tf.constant, arguments))
        return [
            [
                Hypothesis([i for i in ids if i not in (PAD_ID, EOS_ID)], score)
                for ids, score in zip(*sentence, strict=True)
                if math.isfinite(score)
            ]
            for sentence in zip(*(field.numpy().tolist() for field in beams), strict=True)
        ]

    def cross_entropy(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[float]:
        advice = "Free the device, or hide it with CUDA_VISIBLE_DEVICES=."
        with as_user_error(f"{NO_MEMORY} {advice}", tf.errors.ResourceExhaustedError):
            return self._cross_entropy(pad(sources), pad(targets)).numpy().tolist()

    def _cross_entropy_graph(self, inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        logits = self._model((inputs, targets))
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits)
        return tf.reduce_sum(tf.where(targets != PAD_ID, losses, 0.0), axis=1)
