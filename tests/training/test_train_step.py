import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from t2t_repro.base.errors import UserError
from t2t_repro.data.batches import Batch, BucketShapes, Shape
from t2t_repro.training.devices.strategy import FIRST_LOSS_SCALE, best_for, choose_strategy
from t2t_repro.training.update import gradient as gradient_module, train_step as train_step_module
from t2t_repro.training.update.train_step import TrainStep
from tests.processes import exit_code, fork
from tests.random_models import random_ids, small_hparams, small_model
from tests.training import xla_compilations

PLAIN = "layer_prepostprocess_dropout=0,optimizer_adam_beta1=0"
ONE_SHAPE = BucketShapes(np.arange(33), np.array([32]), [Shape(4, 32, 32)], np.ones(1))
# Unequal token counts, and too few sentences for eight replicas.
BUCKETS = [
    Batch(random_ids([20, 17, 19], seed=1), random_ids([14, 20, 9], seed=2)),
    Batch(random_ids([3, 2, 3, 3], seed=3), random_ids([2, 3, 1, 3], seed=4)),
]


def make_train_step(overrides, replicas=1, strategy=None):
    hparams = small_hparams(f"num_hidden_layers=1,tokens_per_update=64,{overrides}")
    shapes = ONE_SHAPE if hparams.xla == "on" else None
    return TrainStep(
        hparams, small_model, strategy or choose_strategy(cpu_replicas=replicas), 1, shapes
    )


def applied_gradient(train_step):
    """With beta1 = 0, Adam's first moment is the gradient that it was given."""
    return flat({name: train_step.optimizer.slots[f"{name}/adam_m"] for name in train_step.weights})


def flat(arrays):
    return np.concatenate([np.ravel(arrays[name]) for name in sorted(arrays)])


def distance(gradient, expected):
    return np.linalg.norm(gradient - flat(expected)) / np.linalg.norm(flat(expected))


def assert_replicas_agree(train_step):
    for variable in train_step.weights.variables + train_step.optimizer.slots.variables:
        first, *others = train_step.strategy.experimental_local_results(variable)
        assert len(others) == train_step.replicas - 1
        for other in others:
            np.testing.assert_array_equal(other.numpy(), first.numpy())


def plain_loss_and_gradients(train_step):
    """The mean over all real tokens, with one-hot targets and nothing clever."""
    with tf.GradientTape() as tape:
        losses = []
        for inputs, targets in BUCKETS:
            wanted = tf.one_hot(targets, 23, on_value=0.9, off_value=0.1 / 22)
            log_p = tf.nn.log_softmax(train_step.model((inputs, targets)))
            losses.append(tf.reduce_sum(wanted * (tf.math.log(wanted) - log_p), -1)[targets != 0])
        loss = tf.reduce_mean(tf.concat(losses, 0))
    gradients = tape.gradient(
        loss, {n: w.value for n, w in train_step.model.named_weights().items()}
    )
    return float(loss), {name: tf.convert_to_tensor(g).numpy() for name, g in gradients.items()}


@pytest.fixture(scope="module")
def expected():
    return plain_loss_and_gradients(make_train_step(PLAIN))


@pytest.mark.slow_after_the_first
@pytest.mark.parametrize(
    ("overrides", "replicas", "parallel"),
    [
        ("", 1, 1),
        ("batch_size=32", 1, 1),
        ("batch_size=32", 1, 2),
        ("subword_dropout=0.1", 1, 1),  # which here only takes attention from oneDNN
        ("", 8, 1),
        ("xla=on", 3, 1),
        ("", "one mirrored", 1),  # as on one GPU
    ],
)
def test_any_hardware_applies_the_same_gradient(
    expected, overrides, replicas, parallel, monkeypatch
):
    monkeypatch.setattr(train_step_module, "batches_per_replica", lambda strategy: parallel)
    strategy = tf.distribute.MirroredStrategy(["CPU:0"]) if replicas == "one mirrored" else None
    train_step = make_train_step(f"{PLAIN},{overrides}", replicas, strategy)
    loss, gradients = expected
    for step in (1, 2):  # the second shows that the sums were cleared
        result = train_step.update(BUCKETS, step, rate=0.0)
        assert result.values == pytest.approx((loss, np.linalg.norm(flat(gradients))), rel=1e-5)
        for name, gradient in gradients.items():
            slot = train_step.optimizer.slots[f"{name}/adam_m"]
            np.testing.assert_allclose(slot, gradient, atol=2e-6, err_msg=name)
        assert_replicas_agree(train_step)


def test_replicas_exchange_nothing_until_the_update_is_applied():
    train_step = make_train_step("", replicas=2)

    def exchanges(function):
        operations = function.concrete.graph.get_operations()
        computed = [(t.device, op.device) for op in operations for t in op.inputs if t.op.inputs]
        crossing = [pair for pair in computed if len({name[-5:] for name in pair if name}) > 1]
        return len(crossing) + sum("Collective" in op.type for op in operations)

    assert exchanges(train_step._accumulate) == 0 < exchanges(train_step._apply)


@pytest.mark.slow_after_the_first
@pytest.mark.parametrize("xla", ["off", "on"])
@pytest.mark.parametrize(("precision", "tolerance"), [("bfloat16", 0.15), ("float16", 0.03)])
def test_mixed_precision_gives_float32s_gradient_up_to_rounding(
    expected, precision, tolerance, xla
):
    train_step = make_train_step(f"{PLAIN},precision={precision},xla={xla}")
    assert train_step.update(BUCKETS, 1, rate=0.0).loss == pytest.approx(expected[0], rel=0.01)
    assert 1e-5 < distance(applied_gradient(train_step), expected[1]) < tolerance
    assert {weight.dtype for weight in train_step.weights.variables} == {tf.float32}

    graph = train_step.gradient.traced.graph
    types = {kind: set() for kind in ("MatMul", "Softmax", "Rsqrt", "Log")}
    for operation in graph.get_operations():
        types.get(operation.type, set()).update(t.dtype.name for t in operation.outputs)
    assert types.pop("MatMul") == {precision}
    assert list(types.values()) == [{"float32"}] * 3


def test_an_overflow_on_the_last_replica_alone_is_tried_again_by_all(expected):
    train_step = make_train_step(f"{PLAIN},precision=float16", replicas=2)
    before = flat(train_step.weights)
    total = train_step.sums.variables[0].values[-1]
    total.assign(tf.fill(total.shape, np.inf))
    train_step.update(BUCKETS, 1, rate=0.0)
    assert train_step.loss_scale.value == FIRST_LOSS_SCALE / 2
    assert distance(applied_gradient(train_step), expected[1]) < 0.03
    assert_replicas_agree(train_step)

    train_step.loss_scale.stored = 2.0**24  # a real overflow, several times over
    train_step.update(BUCKETS, 2, rate=0.0)
    settled = train_step.loss_scale.value
    assert FIRST_LOSS_SCALE <= settled < 2**22
    assert distance(applied_gradient(train_step), expected[1]) < 0.03
    np.testing.assert_array_equal(flat(train_step.weights), before)
    train_step.update(BUCKETS, 2000, rate=0.0)
    assert train_step.loss_scale.value == 2 * settled


@pytest.mark.parametrize(
    ("capability", "best"),
    [((6, 0), "float32"), ((7, 0), "float16"), ((7, 5), "float16"), ((8, 0), "bfloat16")],
)
def test_the_default_precision_is_the_best_of_a_p100_v100_t4_and_a100(capability, best):
    assert best_for(capability) == best


@pytest.mark.usefixtures("eagerly")
def test_clipping_shortens_a_long_gradient_and_reports_its_norm_before(expected):
    train_step, whole = make_train_step(f"{PLAIN},clip_grad_norm=0.01"), flat(expected[1])
    norm = train_step.update(BUCKETS, 1, rate=0.0).gradient_norm
    assert norm == pytest.approx(np.linalg.norm(whole), rel=1e-5)
    np.testing.assert_allclose(applied_gradient(train_step), whole * 0.01 / norm, atol=1e-7)


@pytest.mark.usefixtures("eagerly")
def test_clipping_leaves_a_short_gradient_alone(expected):
    train_step = make_train_step(f"{PLAIN},clip_grad_norm=100")
    train_step.update(BUCKETS, 1, rate=0.0)
    assert distance(applied_gradient(train_step), expected[1]) < 1e-5


@pytest.mark.slow
def test_each_shape_is_compiled_once_for_all_replicas_lengths_seeds_scales_and_restarts():
    short, long = [[3, 2], [8, 5, 5, 4]], [[20], [9, 31, 12]]
    updates = [short, short[::-1], [long[0], short[0]], long, [short[1], long[1]]]
    results = []
    for start in range(2):
        assert exit_code(fork(xla_compilations.count_them, updates, start)) == 0
        results.append(json.loads(Path("counts.json").read_text()))
    assert [result["counts"] for result in results] == [[2] * 6, [0] * 6]
    assert results[0]["losses"] == results[1]["losses"]


@pytest.mark.slow
def test_one_trace_serves_all_replicas_and_the_calls_do_not_grow_with_the_layers(monkeypatch):
    def sizes(layers):
        train_step = make_train_step(f"num_hidden_layers={layers}", replicas=3)
        graphs = [call.concrete.graph for call in (train_step._accumulate, train_step._apply)]
        assert not {"If", "StatelessIf"} & {op.type for op in graphs[1].get_operations()}
        return [(len(graph.captures), len(graph.get_operations())) for graph in graphs]

    traces = []
    monkeypatch.setattr(
        gradient_module,
        "smoothed_loss",
        lambda hidden, table, *_: traces.append(1) or tf.reduce_sum(hidden) + tf.reduce_sum(table),
    )
    assert sizes(1) == sizes(2)
    assert len(traces) == 2


@pytest.mark.slow
def test_replicas_draw_different_dropout_masks_and_keep_equal_weights():
    train_step = make_train_step("optimizer=muon,xla=on", replicas=2)
    train_step.accumulate([BUCKETS[1], BUCKETS[1]], step=1)
    first, second = train_step.loss_sum.values
    assert abs(float(first) - float(second)) > 1e-4

    before = dict(train_step.weights)
    train_step.learn([BUCKETS[1], BUCKETS[1]], step=1, rate=0.01)
    assert_replicas_agree(train_step)
    for name, weight in train_step.weights.items():
        assert not np.array_equal(weight, before[name])


def test_dropout_follows_from_the_step_and_differs_between_micro_batches():
    train_step = make_train_step("")
    once, twice = (train_step.update([BUCKETS[1]] * n, 1, rate=0.0).loss for n in (1, 2))
    assert abs(once - twice) > 1e-4
    one, two, one_again = (train_step.update(BUCKETS, step, rate=0.0).values for step in (1, 2, 1))
    assert one == one_again != two


@pytest.mark.parametrize(
    ("rows", "advice"), [(300, "=batch_size=4096:"), (10, "=batch_size=128:"), (1, "max_length=16")]
)
def test_running_out_of_memory_suggests_a_size_below_what_failed(monkeypatch, rows, advice):
    def exhaust(*arguments):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM")

    train_step = make_train_step("")
    monkeypatch.setattr(train_step, "accumulate", exhaust)
    with pytest.raises(UserError, match=f"with batch_size=6144. .*{advice}"):
        train_step.update([Batch(*[random_ids([20] * rows)] * 2)], 1, 0.0)


@pytest.mark.parametrize(("cores", "hidden", "count"), [(2, 512, 4), (2, 16, 2), (1, 512, 1)])
def test_a_core_with_a_batch_of_its_own_takes_less_of_a_wide_model(cores, hidden, count):
    step = TrainStep.__new__(TrainStep)
    step.hparams, step.xla = small_hparams(f"hidden_size={hidden}"), False
    step.parallel_batches = step.at_once = cores
    ids = np.ones((125, 25), np.int32)
    assert len(step.micro_batches([Batch(ids, ids)])) == count
