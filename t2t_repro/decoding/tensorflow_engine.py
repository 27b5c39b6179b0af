"""The Transformer and our own search behind the engine interface."""

import functools
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import tensorflow as tf

from t2t_repro.base.errors import as_user_error
from t2t_repro.base.threads import parallel_batches
from t2t_repro.config import DecodeHParams
from t2t_repro.data.batches import pad
from t2t_repro.decoding.beam_search import (
    IMPOSSIBLE,
    Beams,
    Chooser,
    Constraint,
    Next,
    Scorer,
    beam_search,
    likeliest,
)
from t2t_repro.decoding.engine import Demand, Hypothesis, Ids, Seed
from t2t_repro.decoding.ensemble import Ensemble
from t2t_repro.decoding.phrases import Phrases, Rules
from t2t_repro.decoding.repeats import without_repeats
from t2t_repro.decoding.sampling import at_random
from t2t_repro.model.context import Context
from t2t_repro.model.fast.cache import Cache
from t2t_repro.model.fast.normalizer import softmax_and_normalizer
from t2t_repro.model.transformer import Transformer
from t2t_repro.text.subwords import UNKNOWN_ID
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID

NOT_IN_GRAPH = (
    "alpha",
    "extra_length",
    "batch_tokens",
    "write_beam_scores",
    "sampling_temp",
    "seed",
)
FREE_IT = "Free the device, or hide it with CUDA_VISIBLE_DEVICES=."
NO_MEMORY = "out of memory while decoding."
MIN_CPU_BATCHES = 2  # at a time: a step's ops are too small to keep the cores busy

Model: TypeAlias = Transformer | Ensemble


class Start(NamedTuple):
    """The first arguments of a search."""

    scorer: Scorer
    of_hypotheses: Any
    of_sentences: Any


def start_of(model: Model, hparams: DecodeHParams, inputs: tf.Tensor) -> Start:
    def scorer(last_ids: tf.Tensor, of_hypotheses: Any, of_sentences: Any) -> tuple[Next, Any]:
        logits, state = model.step(last_ids, Cache(of_hypotheses, of_sentences))
        _, normalizer = softmax_and_normalizer(lambda: logits, tf.fill(tf.shape(last_ids), EOS_ID))
        if not hparams.allow_unk:
            logits += tf.one_hot(UNKNOWN_ID, model.vocab_size, IMPOSSIBLE, 0.0)
        return Next(logits, normalizer), state.of_hypotheses

    state = model.start(inputs)
    start: tuple[Scorer, Any] = scorer, state.of_hypotheses
    if size := hparams.no_repeat_ngram_size:
        start = without_repeats(size, *start, tf.shape(inputs)[0])
    return Start(*start, state.of_sentences)


def search_graph(
    model: Model,
    constraint: Constraint | None,
    hparams: DecodeHParams,
    inputs: tf.Tensor,
    alpha: tf.Tensor | float,
    extra_length: tf.Tensor | int,
    choose: Chooser = likeliest,
) -> Beams:
    """Padded source ids -> the best hypotheses. Of `hparams` it takes what shapes the graph."""
    scorer, of_hypotheses, of_sentences = start_of(model, hparams, inputs)
    limits = hparams.length_ratio * tf.math.count_nonzero(inputs, 1, dtype=tf.int32) + extra_length
    if constraint and hparams.constrained:
        scorer, of_hypotheses = constraint(scorer, of_hypotheses, inputs, limits)
    n_best = hparams.beam_size if hparams.return_beams else 1
    rules = hparams.beam_size, alpha, n_best, hparams.length_offset, hparams.early_stopping
    return beam_search(scorer, of_hypotheses, of_sentences, limits, *rules, choose)


def phrase_search_graph(
    model: Model,
    hparams: DecodeHParams,
    inputs: tf.Tensor,
    limits: tf.Tensor,
    alpha: tf.Tensor,
    continues_word: tf.Tensor,
    *rules: tf.Tensor,
) -> Beams:
    banks = Phrases(continues_word)
    start = banks.start(*start_of(model, hparams, inputs), Rules(*rules))
    settings = hparams.beam_size, alpha, 1, hparams.length_offset
    return beam_search(*start, limits, *settings, choose=banks.choose)


class TensorFlowEngine:
    def __init__(self, model: Model, constraint: Constraint | None = None) -> None:
        on_gpu = tf.config.get_visible_devices("GPU")
        self.parallel_batches = 1 if on_gpu else max(MIN_CPU_BATCHES, parallel_batches())
        self.model, self._constraint = model, constraint
        self._tracing = threading.Lock()
        self._graphs: dict[tuple, Any] = {}  # one for each kind of work that has been asked for

    def search(self, sources: Sequence[Ids], hparams: DecodeHParams) -> list[list[Hypothesis]]:
        graph = functools.partial(search_graph, self.model, self._constraint, hparams)
        arguments = pad(sources), np.float32(hparams.alpha), np.int32(hparams.extra_length)
        return self._search("search", graph, arguments, hparams)

    def sample(
        self, sources: Sequence[Ids], seeds: Sequence[Seed], hparams: DecodeHParams
    ) -> list[list[Hypothesis]]:
        one = hparams.updated({"beam_size": 1})

        def graph(uniforms: tf.Tensor, temperature: tf.Tensor, *arguments: tf.Tensor) -> Beams:
            choose = at_random(uniforms, temperature, hparams.sampling_keep_top_k)
            inputs, alpha, extra = arguments
            return search_graph(self.model, self._constraint, one, inputs, alpha, extra, choose)

        longest = hparams.limit(max(map(len, sources)))
        uniforms = np.stack([np.random.default_rng(seed).random(longest) for seed in seeds])
        arguments = pad(sources), np.float32(hparams.alpha), np.int32(hparams.extra_length)
        return self._search(
            "sample", graph, (uniforms, np.float32(hparams.sampling_temp), *arguments), one
        )

    def search_with_phrases(
        self, demands: Sequence[Demand], continues_word: np.ndarray, hparams: DecodeHParams
    ) -> list[list[Hypothesis]]:
        sources, *rules, limits = zip(*demands, strict=True)
        phrases, deadlines, banned = (tf.ragged.constant(x, tf.int32).to_tensor() for x in rules)
        padded = np.pad(phrases, [(0, 0), (0, 0), (0, 1)]), deadlines.numpy(), banned.numpy()
        arguments = (
            pad(sources),
            np.array(limits, np.int32),
            np.float32(hparams.alpha),
            continues_word,
        )
        graph = functools.partial(phrase_search_graph, self.model, hparams)
        return self._search("phrases", graph, (*arguments, *padded), hparams)

    def log_probs(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[list[float]]:
        rows = self._run(("loss",), self._log_probs_graph, (pad(sources), pad(targets)))
        return [row[: len(ids)] for row, ids in zip(rows.numpy().tolist(), targets, strict=True)]

    def attention(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[np.ndarray]:
        weights = self._run(("attention",), self._attention_graph, (pad(sources), pad(targets)))
        rows = zip(weights.numpy(), sources, targets, strict=True)
        return [row[:, : len(target), : len(source)] for row, source, target in rows]

    def _search(
        self, name: str, graph: Callable, arguments: tuple, hparams: DecodeHParams
    ) -> list[list[Hypothesis]]:
        key = name, *(value for field, value in vars(hparams).items() if field not in NOT_IN_GRAPH)
        advice = f"Lower batch_tokens={hparams.batch_tokens}, or beam_size."
        beams = self._run(key, graph, arguments, advice)
        return [
            [
                Hypothesis([i for i in ids if i not in (PAD_ID, EOS_ID)], score)
                for ids, score in zip(*sentence, strict=True)
                if math.isfinite(score)
            ]
            for sentence in zip(*(field.numpy().tolist() for field in beams), strict=True)
        ]

    def _run(self, key: tuple, graph: Callable, arguments: tuple, advice: str = FREE_IT) -> Any:
        with self._tracing:
            if key not in self._graphs:
                any_size = [tf.TensorSpec([None] * x.ndim, x.dtype) for x in arguments]
                traced = tf.function(graph, autograph=False).get_concrete_function(*any_size)
                self._graphs[key] = traced
        with as_user_error(f"{NO_MEMORY} {advice}", tf.errors.ResourceExhaustedError):
            return self._graphs[key](*map(tf.constant, arguments))

    def _log_probs_graph(self, inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        logits = self.model((inputs, targets))
        return -tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits)

    def _attention_graph(self, inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        seen: dict[str, tf.Tensor] = {}
        self.model.hidden_states(inputs, targets, context=Context(observer=seen.__setitem__))
        layers = [seen[block.encdec_attention.path] for block in self.model.decoder.blocks]
        return tf.stack([tf.reduce_mean(heads, axis=1) for heads in layers], axis=1)
