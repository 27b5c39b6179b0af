"""If one of these fails after an upgrade, another package has changed a name that we rely on."""

import mmap
import re
from pathlib import Path

import pytest
import sacrebleu
import tensorflow as tf

from t2t_repro.base import tensorflow_internals
from t2t_repro.inference.engines import c_session
from t2t_repro.metrics.bleu import Tally
from t2t_repro.training.update import xla

PACKAGE = Path(__file__).parents[1] / "t2t_repro"
ONE = tf.TensorSpec([], tf.float32)


def test_only_one_module_reaches_into_tensorflow():
    private = re.compile(r"tensorflow\.python|call_flat|inference_fn")
    users = [path.name for path in PACKAGE.rglob("*.py") if private.search(path.read_text("utf-8"))]
    assert users == ["tensorflow_internals.py"]


def test_tensorflow_still_has_inference_fn_and_call_flat():
    offset = tf.Variable(2.0)
    [result] = tensorflow_internals.FastCall(lambda x: [x + offset], [ONE])(1.0)
    assert result.numpy() == 3


def test_tensorflow_still_has_atomic_function_from_function_def():
    concrete = tf.function(lambda x: [2 * x], autograph=False).get_concrete_function(ONE)
    outer = tf.function(tensorflow_internals.renamed(concrete, "ours"), autograph=False)
    assert outer(tf.constant(4.0))[0].numpy() == 8
    assert '"ours"' in str(outer.get_concrete_function(ONE).graph.as_graph_def())


def test_tensorflow_still_has_tf_optimizer_optimize_graph():
    with tf.Graph().as_default() as graph:
        tf.identity(tf.constant(1) + tf.constant(2), name="kept")
    optimised = tensorflow_internals.optimised(graph, ["kept"], tf.compat.v1.ConfigProto())
    assert [(node.name, node.op) for node in optimised.node] == [("kept", "Const")]


@pytest.mark.skipif(not c_session.library(), reason="needs the Linux package")
def test_tensorflow_still_has_the_flag_for_xlas_cache():
    with c_session.library().open("rb") as file:
        library = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        assert library.find(xla.FLAG.removeprefix("--").encode()) >= 0


@pytest.mark.parametrize("metric", [sacrebleu.BLEU, sacrebleu.CHRF])
def test_sacrebleu_still_has_the_methods_that_add_up_its_statistics(metric):
    rows = [("a b c d e", "a b c d f"), ("the cat sat on it", "the cat sat on a mat")]
    tally = Tally(metric())
    for row in rows:
        tally.add([row])
    outputs, references = zip(*rows, strict=True)
    assert tally.result().score == metric().corpus_score(outputs, [references]).score > 0
