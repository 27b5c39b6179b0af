import math
import re
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from matplotlib.figure import Figure
from matplotlib.image import imread

from t2t_repro.bin import t2t_trainer
from t2t_repro.model.transformer import Transformer
from t2t_repro.run.weights import weight_shapes
from t2t_repro.training import cost
from t2t_repro.training.reporting.history import draw_curves
from tests.random_models import random_model, small_hparams

VARIANTS = [
    "",
    "norm_position=pre,pos=learned,use_target_space_embedding=true",
    "attention_key_channels=8,attention_value_channels=28",
    "shared_embedding_and_softmax_weights=false",
]


@pytest.mark.parametrize("overrides", VARIANTS)
def test_the_listed_weights_and_counted_parameters_are_the_models(overrides):
    model = Transformer(small_hparams(overrides), 23)
    with keras.StatelessScope(initialize_variables=False):
        model.build()
    shapes = {name: weight.shape for name, weight in model.named_weights().items()}
    assert weight_shapes(model.hparams, 23) == shapes
    assert cost.parameters(model.hparams, 23) == model.count_params()


def test_counted_flops_are_those_of_the_graphs_matrix_products():
    model = random_model("attention_key_channels=8,attention_value_channels=28")

    def gradients(inputs, targets):
        with tf.GradientTape() as tape:
            total = tf.reduce_sum(model((inputs, targets)) ** 2)
        return tape.gradient(total, model.trainable_weights)

    shapes = (tf.TensorSpec([3, length], tf.int32) for length in (7, 5))
    graph = tf.function(gradients, autograph=False).get_concrete_function(*shapes).graph
    flops = 0
    for op in graph.get_operations():
        if "MatMul" in op.type:
            flipped = op.get_attr("transpose_a" if op.type == "MatMul" else "adj_x")
            flops += 2 * math.prod(op.outputs[0].shape) * op.inputs[0].shape[-2 if flipped else -1]
    assert cost.training_flops(model.hparams, 23, np.full(3, 7), np.full(3, 5)) == flops
    with_r_drop = model.hparams.overridden("r_drop_alpha=1")
    assert cost.training_flops(with_r_drop, 23, np.full(3, 7), np.full(3, 5)) == 2 * flops


def test_a_radius_makes_self_attention_linear():
    def second_difference(overrides):
        lengths = [(np.array([n]), np.array([1])) for n in (100, 200, 300)]
        a, b, c = (cost.training_flops(small_hparams(overrides), 23, *pair) for pair in lengths)
        return a - 2 * b + c

    assert second_difference("attention_radius=8") == 0
    assert second_difference("") > 0


@pytest.mark.parametrize(("value", "text"), [(999, "999.0 "), (8.51e10, "85.1 G"), (1e15, "1.0 P")])
def test_speeds_get_their_prefix(value, text):
    assert cost.flops_per_second(value) == f"{text}FLOP/s"


@pytest.mark.usefixtures("eagerly")
def test_the_trainer_reports_the_cost_before_and_after(call, speck):
    err = call(t2t_trainer, *speck, "--train_steps=4", "--local_eval_frequency=0").err
    before = re.search(r"([\d,]+) parameters.*\n.*: (\S+) FLOPs an update, and (\S+) in all 4", err)
    parameters, update, total = (float(number.replace(",", "")) for number in before.groups())
    assert update == pytest.approx(6 * parameters * 300, rel=0.5)  # the usual rule of thumb
    assert total == pytest.approx(4 * update, rel=0.01)
    assert re.search(rf"Achieved [\d.]+ [MG]FLOP/s in updates.* {re.escape(before[3])} FLOPs", err)


def test_training_leaves_a_picture_of_its_records(trained_run, copied_run, monkeypatch):
    assert imread(trained_run.path / "curves.png").shape[:2] == (510, 1650)
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    draw_curves(copied_run)
    losses = [[r["step"], r["loss"]] for r in copied_run.records() if r["kind"] == "train"]
    assert figures[0].axes[0].lines[0].get_xydata().tolist() == losses
    assert len(losses) == 12
    assert "synthetic" in figures[0].get_suptitle()
    assert not list(Path(copied_run.path).glob(".*.partial"))
