"""Tracing a graph: to run it here on live models, or to store it, with its weights as inputs."""

import contextlib
import functools
import json
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from t2t_repro.base import tensorflow_internals
from t2t_repro.base.runtime import MIN_SEARCHES, Threads, keras_policy, parallel_batches
from t2t_repro.config import DecodeHParams, HParams
from t2t_repro.inference.engines.engine import graph_name
from t2t_repro.model.transformer import Transformer
from t2t_repro.run.weights import held_types, kernel_names
from t2t_repro.search.beam_search import Constraint
from t2t_repro.search.graphs import Graphs
from t2t_repro.tasks.translation import Task


class Holding(keras.StatelessScope):
    """Within it, each of these variables is what its function gives, at the place of its use."""

    def __init__(self, readers: Sequence[tuple[keras.Variable, Callable[[], tf.Tensor]]]) -> None:
        super().__init__(initialize_variables=False)
        self._readers = {id(variable): read for variable, read in readers}

    def get_current_value(self, variable: keras.Variable) -> tf.Tensor | None:
        return self._readers[id(variable)]() if id(variable) in self._readers else None


class TracedGraphs:
    def __init__(self, models: Sequence[Transformer], constraint: Constraint | None) -> None:
        on_gpu = tf.config.get_visible_devices("GPU")
        self.parallel_batches = 1 if on_gpu else max(MIN_SEARCHES, parallel_batches())
        self._models, self._constraint = models, constraint
        self._tracing, self._traced = threading.Lock(), dict[str, Any]()

    def run(self, graph: str, settings: dict[str, Any], *arguments: Any) -> list[np.ndarray]:
        with self._tracing:
            if (key := graph_name(graph, settings, arguments)) not in self._traced:
                graphs = Graphs(self._models, self._constraint, DecodeHParams(**settings))
                function = tf.function(self._rounding(getattr(graphs, graph)), autograph=False)
                self._traced[key] = function.get_concrete_function(_any_size(arguments))
        try:
            tensors = [x if x is None else tf.constant(x) for x in arguments]
            return [tensor.numpy() for tensor in self._traced[key](tensors)]
        except tf.errors.ResourceExhaustedError:
            raise MemoryError from None

    def _rounding(self, graph: Callable[..., Any]) -> Callable[[list[tf.Tensor]], Any]:
        """In bfloat16, weights are rounded once for a search, and not at each of its steps."""

        def function(arguments: list[tf.Tensor]) -> Any:
            rounded = [
                (variable, functools.partial(tf.identity, tf.cast(variable, model.compute_dtype)))
                for model in self._models
                for types in [held_types(model.hparams, model.compute_dtype)]
                for name, variable in model.named_weights().items()
                if types.get(name, "float32") != "float32"
            ]
            with Holding(rounded) if rounded else contextlib.nullcontext():
                return graph(*arguments)

        return function


def define(
    members: Sequence[HParams],
    task: Task,
    threads: Threads,
    precision: str,
    graph: str,
    settings: dict[str, Any],
    arguments: Sequence[Any],
) -> list[bytes]:
    """A GraphDef, its session's ConfigProto, and in JSON the operations to feed and to fetch.

    The layers' kernels are to be fed transposed. For the few rows of a search's step, oneDNN
    multiplies by those up to 1.8 times as fast.
    """
    threads.settle()  # or tracing would give the whole process the default ones
    with tf.Graph().as_default():  # so that no first values are drawn
        models = [task.model(hparams, dtype=keras_policy(precision)) for hparams in members]
        for model in models:
            model.build()
    held = [weight for model in models for weight in _held(model, precision)]
    specs = [weight.spec for weight in held]
    graphs = Graphs(models, task.constraint(), DecodeHParams(**settings))

    def function(arguments: list[tf.Tensor], weights: list[tf.Tensor]) -> Any:
        readers = [
            (own.variable, functools.partial(own.read, fed))
            for own, fed in zip(held, weights, strict=True)
        ]
        with Holding(readers), tf.device("CPU:0"):
            return getattr(graphs, graph)(*arguments)

    traced = tf.function(function, autograph=False).get_concrete_function(
        _any_size(arguments), specs
    )
    fed, fetched = ([tensor.op.name for tensor in end] for end in (traced.inputs, traced.outputs))
    remaining = iter(fed[-len(specs) :])
    weights = [{name: next(remaining) for name in model.named_weights()} for model in models]
    names = {"inputs": fed[: -len(specs)], "weights": weights, "outputs": fetched}

    # Optimising would take most of a session's first run. So it is done here, and then off.
    config = tf.compat.v1.ConfigProto(
        intra_op_parallelism_threads=threads.in_op, inter_op_parallelism_threads=threads.ops
    )
    config.graph_options.rewrite_options.meta_optimizer_iterations = 1  # for a quicker start
    graph_def = tensorflow_internals.optimised(traced.graph, fed + fetched, config)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    return [graph_def.SerializeToString(), config.SerializeToString(), json.dumps(names).encode()]


class _Held(NamedTuple):
    variable: keras.Variable
    spec: tf.TensorSpec  # of what is fed in its place
    read: Callable[[tf.Tensor], tf.Tensor]


def _held(model: Transformer, precision: str) -> Iterator[_Held]:
    kernels, types = kernel_names(model.hparams), held_types(model.hparams, precision)
    for name, variable in model.named_weights().items():
        order, read = (-1, tf.transpose) if name in kernels else (1, tf.convert_to_tensor)
        yield _Held(variable, tf.TensorSpec(variable.shape[::order], types[name]), read)


def _any_size(arguments: Sequence[Any]) -> list[tf.TensorSpec | None]:
    return [x if x is None else tf.TensorSpec([None] * x.ndim, x.dtype) for x in arguments]
