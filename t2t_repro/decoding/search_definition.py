"""A search as an optimised graph that stands alone, and takes the weights as inputs."""

import json
from collections.abc import Sequence

import keras
import tensorflow as tf
from tensorflow.python.grappler import tf_optimizer

from t2t_repro.base.resources import Threads
from t2t_repro.config import DecodeHParams, HParams
from t2t_repro.decoding.beam_search import Beams
from t2t_repro.decoding.ensemble import Ensemble
from t2t_repro.decoding.graph_calls import search_arguments
from t2t_repro.decoding.task import Task
from t2t_repro.decoding.tensorflow_engine import any_size, search_graph


def define(
    task: Task, members: Sequence[HParams], search: DecodeHParams, threads: Threads
) -> tuple[bytes, bytes, bytes]:
    """A GraphDef, its session's ConfigProto, and in JSON the operations to feed and to fetch."""
    threads.settle()  # or the first variable would give the whole process the default ones
    models = [task.model(hparams, dtype="float32") for hparams in members]
    for model in models:
        model.build()
    variables = [weight for model in models for weight in model.named_weights().values()]

    def graph(arguments: list[tf.Tensor], weights: list[tf.Tensor]) -> Beams:
        model = Ensemble(models) if len(models) > 1 else models[0]
        with keras.StatelessScope(zip(variables, weights, strict=True)), tf.device("CPU:0"):
            return search_graph(model, task.constraint(), search, *arguments)

    traced = tf.function(graph, autograph=False).get_concrete_function(
        arguments := any_size(search_arguments([[0]], search)),
        [tf.TensorSpec(variable.shape) for variable in variables],
    )
    fed, fetched = ([tensor.op.name for tensor in end] for end in (traced.inputs, traced.outputs))
    remaining = iter(fed[len(arguments) :])
    weights = [
        {name: (next(remaining), [*weight.shape]) for name, weight in model.named_weights().items()}
        for model in models
    ]
    names = {"inputs": fed[: len(arguments)], "weights": weights, "outputs": fetched}
    return *_optimised(traced.graph, fed + fetched, threads), json.dumps(names).encode()


def _optimised(graph: tf.Graph, kept: list[str], threads: Threads) -> tuple[bytes, bytes]:
    """Optimising would take most of a session's first run. So it is done here, and then off."""
    config = tf.compat.v1.ConfigProto(
        intra_op_parallelism_threads=threads.in_op, inter_op_parallelism_threads=threads.ops
    )
    meta_graph = tf.compat.v1.MetaGraphDef(graph_def=graph.as_graph_def())
    meta_graph.collection_def["train_op"].node_list.value.extend(kept)
    graph_def = tf_optimizer.OptimizeGraph(config, meta_graph)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    return graph_def.SerializeToString(), config.SerializeToString()
