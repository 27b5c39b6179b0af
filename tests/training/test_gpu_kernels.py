"""Every op has a GPU kernel for its types in the installed TensorFlow, which needs no GPU to tell.

Without one, TensorFlow would run the op on the host without a word, and copy its tensors both ways.
"""

import functools

import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

from t2t_repro.config import DecodeHParams
from t2t_repro.model import dropout
from t2t_repro.search.graphs import Graphs
from t2t_repro.training.update import train_step as train_step_module
from tests.model.test_variants import ALL_OTHERS, LIKE_T5
from tests.random_models import random_model
from tests.training.test_train_step import make_train_step

pytestmark = pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="needs a wheel with CUDA")

IDS = tf.TensorSpec([None, None], tf.int32)
SEARCH = IDS, tf.TensorSpec([], tf.float32), tf.TensorSpec([], tf.int32)
NOT_KERNELS = {"Placeholder", "PartitionedCall", "StatefulPartitionedCall"}
BRANCHES = {"If", "StatelessIf", "While", "StatelessWhile"}
ON_THE_HOST = {"Const(string)"}  # the message of a check of shapes


@pytest.fixture(autouse=True)
def _as_on_a_gpu(monkeypatch):
    monkeypatch.setattr(train_step_module, "on_gpu", lambda strategy: True)
    tf.function(lambda: tf.constant(1), jit_compile=True)()  # which registers XLA's kernels


def nodes_of(concrete):
    graph = concrete.graph.as_graph_def()
    return [*graph.node, *(node for f in graph.library.function for node in f.node_def)]


@functools.cache
def kernels_of(op):
    return kernels.get_registered_kernels_for_op(op).kernel


def has_kernel(node, devices):
    def fits(constraint):
        value = node.attr[constraint.name]
        return {*(value.list.type or [value.type])} - {0} <= {*constraint.allowed_values.list.type}

    return any(
        k.device_type in devices and all(map(fits, k.constraint)) for k in kernels_of(node.op)
    )


def lacking(nodes, xla=False):
    def described(node):
        types = sorted({tf.as_dtype(value.type).name for value in node.attr.values() if value.type})
        return f"{node.op}({', '.join(types)})"

    devices = ("XLA_GPU_JIT",) if xla else ("GPU", "DEFAULT")
    computing = (node for node in nodes if node.op not in NOT_KERNELS)
    return {described(node) for node in computing if not has_kernel(node, devices)} - ON_THE_HOST


@pytest.mark.slow_after_the_first
@pytest.mark.parametrize("xla", ["off", "on"])
@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_the_update_stays_on_the_gpu(precision, xla):
    extras = "attention_dropout=0.1,optimizer=muon,optimizer_weight_decay=0.1,clip_grad_norm=1"
    extras += ",r_drop_alpha=1" * (precision == "bfloat16")
    train_step = make_train_step(f"precision={precision},xla={xla},{extras}")
    gradient = nodes_of(train_step.gradient.traced)
    assert lacking(gradient, xla == "on") == set()
    assert not BRANCHES & {node.op for node in gradient}
    assert not train_step.gradient.traced.captured_inputs  # which would lie on one device
    around = [*train_step._accumulate.concrete.graph.as_graph_def().node]
    assert lacking(around + nodes_of(train_step._apply.concrete)) == set()


@pytest.mark.slow
@pytest.mark.parametrize("overrides", [LIKE_T5, ALL_OTHERS])
def test_so_does_that_of_the_variants(overrides):
    assert lacking(nodes_of(make_train_step(overrides).gradient.traced)) == set()


def test_so_do_the_search_and_scoring():
    model = random_model("num_hidden_layers=1", vocab_size=4000)  # enough for top_k's blocks
    graphs = Graphs([model], None, DecodeHParams())
    search = tf.function(graphs.search, autograph=False)
    n_best = tf.TensorSpec([], tf.int32)
    assert lacking(nodes_of(search.get_concrete_function(*SEARCH, n_best))) == set()
    listed = IDS, tf.TensorSpec([None], tf.int32), IDS
    assert lacking(nodes_of(search.get_concrete_function(*SEARCH, n_best, *listed))) == set()
    scoring = tf.function(graphs.log_probs, autograph=False)
    assert lacking(nodes_of(scoring.get_concrete_function(IDS, IDS))) == set()


def format_1s_mask(x, rate, seed):
    columns = tf.shape(x)[-1]
    bits = tf.random.stateless_uniform(
        [columns + tf.size(x) // columns], seed, None, None, tf.uint32
    )
    of_columns, of_rows = tf.split(tf.bitwise.bitwise_or(bits, 1), [columns, -1])
    return tf.reshape(of_rows[:, None] * of_columns >= int(rate * 2**32), tf.shape(x))


def test_the_check_fails_on_format_1s_dropout_whose_masks_we_keep(monkeypatch):
    arguments = tf.ones([3, 5, 16]), 0.3, tf.constant([7, 8])
    assert (dropout.seeded_mask(*arguments) == format_1s_mask(*arguments)).numpy().all()
    monkeypatch.setattr(dropout, "seeded_mask", format_1s_mask)
    assert lacking(nodes_of(make_train_step("").gradient.traced)) == {"SplitV(int32, uint32)"}
