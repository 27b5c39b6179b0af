import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager import context

from t2t_repro.model.fast import kernels
from tests.random_models import random_ids, random_model


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16])
def test_it_multiplies_in_every_precision(dtype):
    ones = tf.ones([2, 3, 3], dtype)
    np.testing.assert_array_equal(tf.cast(kernels.without_onednn(ones, ones), tf.float32), 3)


def test_tensorflow_gives_onednn_no_batched_product_of_a_search_step():
    model = random_model()
    state = model.start(random_ids([3, 5]))
    step = tf.function(lambda ids: model.step(ids, state)[0], autograph=False)
    context.enable_run_metadata()
    try:
        step(tf.constant([0, 0]))
        [function] = context.export_run_metadata().function_graphs
    finally:
        context.disable_run_metadata()
    ops = {node.op for graph in function.partition_graphs for node in graph.node}  # as they run
    assert {op for op in ops if "BatchMatMul" in op or "Einsum" in op} == {"BatchMatMulV3"}
