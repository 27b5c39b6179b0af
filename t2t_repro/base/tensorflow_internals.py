"""All our uses of names that TensorFlow does not publish. Each has a test that an upgrade fails."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager.polymorphic_function import atomic_function
from tensorflow.python.grappler import tf_optimizer


class FastCall:
    """A graph to call often. tf.function's checks of its arguments would take longer than the call.

    It is for a function of tensors alone, which returns a list of them, and is traced at first use.
    """

    def __init__(self, function: Callable[..., Any], specs: Sequence[tf.TensorSpec]) -> None:
        self._function = tf.function(function, specs, autograph=False)
        self._types = [spec.dtype for spec in specs]

    @functools.cached_property
    def concrete(self) -> Any:
        return self._function.get_concrete_function()

    def __call__(self, *values: Any) -> list[tf.Tensor]:
        with tf.device("CPU:0"):  # or each would be copied to the first GPU, and on from there
            tensors = [tf.constant(*pair) for pair in zip(values, self._types, strict=True)]
        if tf.config.functions_run_eagerly():
            return self._function(*tensors)
        return self.concrete.inference_fn.call_flat(*tensors, *self._captured)

    @functools.cached_property
    def _captured(self) -> list[tf.Tensor]:
        return self.concrete.captured_inputs


def renamed(concrete: Any, name: str) -> Callable[..., list[tf.Tensor]]:
    """A traced function under a name of ours. TensorFlow's own names count earlier graphs."""
    definition = type(concrete.function_def)()
    definition.CopyFrom(concrete.function_def)
    definition.signature.name = name
    function = atomic_function.from_function_def(definition, concrete.function_type)
    return lambda *arguments: function.call_flat(*arguments, *concrete.captured_inputs)


def optimised(graph: tf.Graph, kept: list[str], config: Any) -> Any:
    """The GraphDef that Grappler makes of it for a session, with the `kept` operations intact."""
    meta_graph = tf.compat.v1.MetaGraphDef(graph_def=graph.as_graph_def())
    meta_graph.collection_def["train_op"].node_list.value.extend(kept)
    return tf_optimizer.OptimizeGraph(config, meta_graph)
