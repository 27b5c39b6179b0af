"""Tracing a graph: to run it here on live models, or to store it, with its weights as inputs."""

import json
import threading
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from t2t_repro.base import tensorflow_internals
from t2t_repro.base.runtime import MIN_SEARCHES, Threads, parallel_batches
from t2t_repro.config import DecodeHParams, HParams
from t2t_repro.model.transformer import Transformer
from t2t_repro.search.beam_search import Constraint
from t2t_repro.search.graphs import Graphs
from t2t_repro.tasks.translation import Task


class TracedGraphs:
    def __init__(self, models: Sequence[Transformer], constraint: Constraint | None) -> None:
        on_gpu = tf.config.get_visible_devices("GPU")
        self.parallel_batches = 1 if on_gpu else max(MIN_SEARCHES, parallel_batches())
        self._models, self._constraint = models, constraint
        self._tracing, self._traced = threading.Lock(), dict[str, Any]()

    def run(self, graph: str, settings: dict[str, Any], *arguments: Any) -> list[np.ndarray]:
        with self._tracing:
            if (key := f"{graph} {settings} {len(arguments)}") not in self._traced:
                graphs = Graphs(self._models, self._constraint, DecodeHParams(**settings))
                function = tf.function(getattr(graphs, graph), autograph=False)
                self._traced[key] = function.get_concrete_function(*_any_size(arguments))
        try:
            return [tensor.numpy() for tensor in self._traced[key](*map(tf.constant, arguments))]
        except tf.errors.ResourceExhaustedError:
            raise MemoryError from None


def define(
    members: Sequence[HParams],
    task: Task,
    threads: Threads,
    graph: str,
    settings: dict[str, Any],
    arguments: Sequence[Any],
) -> list[bytes]:
    """A GraphDef, its session's ConfigProto, and in JSON the operations to feed and to fetch."""
    threads.settle()  # or the first variable would give the whole process the default ones
    models = [task.model(hparams, dtype="float32") for hparams in members]
    for model in models:
        model.build()
    variables = [weight for model in models for weight in model.named_weights().values()]
    graphs = Graphs(models, task.constraint(), DecodeHParams(**settings))

    def function(arguments: list[tf.Tensor], weights: list[tf.Tensor]) -> Any:
        with keras.StatelessScope(zip(variables, weights, strict=True)), tf.device("CPU:0"):
            return getattr(graphs, graph)(*arguments)

    traced = tf.function(function, autograph=False).get_concrete_function(
        _any_size(arguments), [tf.TensorSpec(variable.shape) for variable in variables]
    )
    fed, fetched = ([tensor.op.name for tensor in end] for end in (traced.inputs, traced.outputs))
    remaining = iter(fed[len(arguments) :])
    weights = [{name: next(remaining) for name in model.named_weights()} for model in models]
    names = {"inputs": fed[: len(arguments)], "weights": weights, "outputs": fetched}

    # Optimising would take most of a session's first run. So it is done here, and then off.
    config = tf.compat.v1.ConfigProto(
        intra_op_parallelism_threads=threads.in_op, inter_op_parallelism_threads=threads.ops
    )
    graph_def = tensorflow_internals.optimised(traced.graph, fed + fetched, config)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    return [graph_def.SerializeToString(), config.SerializeToString(), json.dumps(names).encode()]


def _any_size(arguments: Sequence[Any]) -> list[tf.TensorSpec]:
    return [tf.TensorSpec([None] * x.ndim, x.dtype) for x in arguments]
