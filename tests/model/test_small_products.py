import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager import context

from t2t_repro.model.fast import kernels
from tests.random_models import random_ids, random_model


def product_and_gradients(matmul, transpose_b):
    rng = np.random.default_rng(0)
    shapes = (2, 3, 4, 5), (2, 3, 6, 5) if transpose_b else (2, 3, 5, 6), (2, 3, 4, 6)
    a, b, upstream = (tf.constant(rng.normal(size=shape), tf.float32) for shape in shapes)
    with tf.GradientTape() as tape:
        tape.watch((a, b))
        product = matmul(a, b, transpose_b=transpose_b)
    return product, *tape.gradient(product, (a, b), upstream)


@pytest.mark.parametrize("transpose_b", [False, True])
@pytest.mark.parametrize(("limit", "calls"), [(720, 3), (719, 0)])
def test_either_way_gives_matmuls_product_and_gradients(transpose_b, limit, calls, monkeypatch):
    eigen, made = kernels.without_onednn, []
    monkeypatch.setattr(kernels, "FEW_MULTIPLICATIONS", limit)
    monkeypatch.setattr(kernels, "without_onednn", lambda *x: made.append(1) or eigen(*x))
    results = (product_and_gradients(f, transpose_b) for f in (kernels.by_size, tf.matmul))
    for ours, expected in zip(*results, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-5)
    assert len(made) == calls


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
