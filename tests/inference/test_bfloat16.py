"""This runs on any processor: without the instructions, TensorFlow emulates them."""

from unittest import mock

import pytest
import tensorflow as tf

import t2t_repro
from t2t_repro import registry
from t2t_repro.base import nvidia
from t2t_repro.base.errors import UserError
from t2t_repro.base.runtime import Threads
from t2t_repro.bin import t2t_decoder, t2t_eval, t2t_exporter, t2t_server, t2t_translate
from t2t_repro.inference import engines
from t2t_repro.inference.engines import stored_graphs
from t2t_repro.inference.engines.tensorflow import TensorFlowEngine
from t2t_repro.inference.shortlists import Shortlists
from t2t_repro.text.vocabulary import Prompt, sources_of
from tests.inference.test_shortlists import LINES, TEXT
from tests.inference.test_stored_graphs import pytestmark as needs_stored_graphs

FLAG = "--quantization=bfloat16"


@pytest.fixture
def capable(monkeypatch):
    monkeypatch.setattr(engines, "cpu_has_bfloat16", lambda: True)


@pytest.mark.usefixtures("capable")
def test_it_gives_the_same_translations_with_scores_that_are_a_little_off(trained_run):
    exact, rounded = (
        t2t_repro.load(trained_run.path, quantization=own) for own in ("float32", "bfloat16")
    )
    pairs = list(zip(LINES, exact.translate(LINES), strict=True))
    assert rounded.translate(LINES) == [target for _, target in pairs]
    assert rounded.score(pairs) == pytest.approx(exact.score(pairs), abs=0.02)
    assert rounded.score(pairs) != pytest.approx(exact.score(pairs), abs=1e-5)


@needs_stored_graphs
def test_a_stored_graph_multiplies_by_its_weights_as_they_are_held(trained_run, user_cache):
    """If the loop transposed or rounded them, each step would pass over them twice."""
    task, member = registry.task_of(trained_run), (trained_run, trained_run.checkpoints.newest())
    graphs = stored_graphs.StoredGraphs([member], task, Threads(), "bfloat16")
    shortlist = Shortlists(*member, fixed=False).for_prompt(Prompt())
    sources = sources_of(task.vocabulary, LINES)
    found = TensorFlowEngine(graphs).search(sources, trained_run.search(), shortlist)
    expected = t2t_repro.load(trained_run.path).translate(LINES)
    assert [task.vocabulary.decode(best.ids) for [best] in found] == expected

    [file] = user_cache.rglob("graph_def")
    nodes = tf.compat.v1.GraphDef.FromString(file.read_bytes()).node
    products = [node for node in nodes if node.op.endswith("MatMul")]
    assert len(products) > 20
    assert all(node.attr["transpose_b"].b for node in products)
    assert {node.attr["T"].type for node in products} == {tf.bfloat16.as_datatype_enum}
    inputs = {node.input[1] for node in products}
    assert not [node for node in nodes if node.name in inputs and node.op in ("Cast", "Transpose")]


def test_a_machine_without_it_is_refused(trained_run, call, monkeypatch):
    monkeypatch.setattr(engines, "cpu_has_bfloat16", lambda: False)
    refusal = call(t2t_decoder, f"--output_dir={trained_run.path}", FLAG, stdin=TEXT).refusal()
    assert "no instructions for bfloat16" in refusal


@pytest.mark.usefixtures("capable")
@pytest.mark.parametrize(("capability", "has_it"), [((7, 5), False), ((8, 0), True)])
def test_with_a_gpu_that_decides(monkeypatch, capability, has_it):
    monkeypatch.setattr(nvidia, "listed_gpus", lambda: ["a card"])
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["a card"])
    details = mock.Mock(return_value={"compute_capability": capability})
    monkeypatch.setattr(tf.config.experimental, "get_device_details", details)
    assert engines._has_bfloat16() == has_it


@pytest.mark.usefixtures("capable")
def test_it_is_for_tensorflow_and_a_run(trained_run, call):
    run = f"--output_dir={trained_run.path}"
    assert "give int8" in call(t2t_decoder, run, FLAG, "--engine=ctranslate2").refusal()
    assert "not for an export" in call(t2t_exporter, run, FLAG).refusal()
    export = t2t_repro.export_model(trained_run.path, "fast", format="ctranslate2")
    assert "Give the run" in call(t2t_decoder, f"--output_dir={export}", FLAG).refusal()


@pytest.fixture
def precision_of(trained_run, call, monkeypatch):
    """That in which a command opens the engine, on a capable processor, for a wide model."""

    def refuse(members, task, in_bulk, precision):
        raise UserError(f"opened in {precision}")

    monkeypatch.setattr(TensorFlowEngine, "open", refuse)
    monkeypatch.setattr(engines, "cpu_has_bfloat16", lambda: True)
    monkeypatch.setattr(engines, "WIDE", trained_run.settings.hparams.hidden_size)
    monkeypatch.setattr(nvidia, "listed_gpus", list)
    run = f"--output_dir={trained_run.path}"
    return lambda command, *flags: call(command, run, *flags, stdin=TEXT).err.split()[-1]


def test_documents_and_the_server_have_it_by_default_and_scores_stay_exact(precision_of):
    assert precision_of(t2t_translate) == precision_of(t2t_server, "--port=0") == "bfloat16"
    assert precision_of(t2t_decoder) == precision_of(t2t_eval) == "float32"
    assert precision_of(t2t_translate, "--quantization=float32") == "float32"
    assert precision_of(t2t_decoder, "--quantization=auto") == "bfloat16"


@pytest.mark.parametrize(
    "change",
    [
        (engines, "WIDE", 10_000),
        (engines, "cpu_has_bfloat16", lambda: False),
        (engines, "BUILT_IN_MODEL", "another"),
        (nvidia, "listed_gpus", lambda: ["a card"]),
    ],
    ids=lambda change: change[1],
)
def test_auto_is_float32_wherever_no_gain_is_known(precision_of, monkeypatch, change):
    monkeypatch.setattr(nvidia, "warn_of_unusable_gpus", lambda: None)
    monkeypatch.setattr(*change)
    assert precision_of(t2t_translate) == "float32"
