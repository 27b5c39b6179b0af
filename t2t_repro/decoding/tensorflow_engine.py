"""The Transformer and our own search behind the engine interface."""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import tensorflow as tf

from t2t_repro.base.errors import as_user_error
from t2t_repro.base.resources import MIN_SEARCHES, parallel_batches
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
from t2t_repro.decoding.graph_calls import (
    NO_MEMORY,
    graph_settings,
    hypotheses,
    no_memory,
    search_arguments,
)
from t2t_repro.decoding.phrases import Phrases, Rules
from t2t_repro.decoding.repeats import without_repeats
from t2t_repro.decoding.sampling import at_random
from t2t_repro.model.context import Context
from t2t_repro.model.fast.cache import Cache
from t2t_repro.model.fast.normalizer import softmax_and_normalizer
from t2t_repro.model.transformer import Transformer
from t2t_repro.text.subwords import UNKNOWN_ID
from t2t_repro.text.vocabulary import EOS_ID

FREE_IT = f"{NO_MEMORY} Free the device, or hide it with CUDA_VISIBLE_DEVICES=."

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


def any_size(arguments: tuple) -> list[tf.TensorSpec]:
    return [tf.TensorSpec([None] * x.ndim, x.dtype) for x in arguments]


class TensorFlowEngine:
    def __init__(self, model: Model, constraint: Constraint | None = None) -> None:
        on_gpu = tf.config.get_visible_devices("GPU")
        self.parallel_batches = 1 if on_gpu else max(MIN_SEARCHES, parallel_batches())
        self.model, self._constraint = model, constraint
        self._tracing = threading.Lock()
        self._graphs: dict[tuple, Any] = {}  # one for each kind of work that has been asked for

    def search(self, sources: Sequence[Ids], hparams: DecodeHParams) -> list[list[Hypothesis]]:
        graph = functools.partial(search_graph, self.model, self._constraint, hparams)
        return self._search("search", graph, search_arguments(sources, hparams), hparams)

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
        arguments = uniforms, np.float32(hparams.sampling_temp), *search_arguments(sources, hparams)
        return self._search("sample", graph, arguments, one)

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
        beams = self._run((name, *graph_settings(hparams)), graph, arguments, no_memory(hparams))
        return hypotheses(beams.ids.numpy(), beams.scores.numpy())

    def _run(self, key: tuple, graph: Callable, arguments: tuple, if_full: str = FREE_IT) -> Any:
        with self._tracing:
            if key not in self._graphs:
                function = tf.function(graph, autograph=False)
                self._graphs[key] = function.get_concrete_function(*any_size(arguments))
        with as_user_error(if_full, tf.errors.ResourceExhaustedError):
            return self._graphs[key](*map(tf.constant, arguments))

    def _log_probs_graph(self, inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        logits = self.model((inputs, targets))
        return -tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits)

    def _attention_graph(self, inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        seen: dict[str, tf.Tensor] = {}
        self.model.hidden_states(inputs, targets, context=Context(observer=seen.__setitem__))
        layers = [seen[block.encdec_attention.path] for block in self.model.decoder.blocks]
        return tf.stack([tf.reduce_mean(heads, axis=1) for heads in layers], axis=1)
