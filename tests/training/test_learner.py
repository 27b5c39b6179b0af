import numpy as np
import pytest
import tensorflow as tf

from t2t_repro.data.batches import Batch
from t2t_repro.errors import UserError
from t2t_repro.training import learner as learner_module
from t2t_repro.training.devices import choose_strategy
from t2t_repro.training.learner import Learner
from tests.random_models import random_ids, small_hparams

NO_DROPOUT = "layer_prepostprocess_dropout=0"
# Unequal token counts, and too few sentences for eight replicas.
BUCKETS = [
    Batch(random_ids([20, 17, 19], seed=1), random_ids([14, 20, 9], seed=2)),
    Batch(random_ids([3, 2, 3, 3], seed=3), random_ids([2, 3, 1, 3], seed=4)),
]


def make_learner(overrides, replicas=1):
    hparams = small_hparams(f"num_hidden_layers=1,tokens_per_update=64,{overrides}")
    return Learner(hparams, 23, choose_strategy(cpu_replicas=replicas), seed=1)


def plain_loss_and_gradients(learner):
    """The mean over all real tokens, with one-hot targets and nothing clever."""
    with tf.GradientTape() as tape:
        losses = []
        for inputs, targets in BUCKETS:
            wanted = tf.one_hot(targets, 23, on_value=0.9, off_value=0.1 / 22)
            log_p = tf.nn.log_softmax(learner.model((inputs, targets)))
            losses.append(tf.reduce_sum(wanted * (tf.math.log(wanted) - log_p), -1)[targets != 0])
        loss = tf.reduce_mean(tf.concat(losses, 0))
    gradients = tape.gradient(loss, learner.weights)
    return float(loss), {name: tf.convert_to_tensor(g).numpy() for name, g in gradients.items()}


@pytest.fixture(scope="module")
def expected():
    return plain_loss_and_gradients(make_learner(NO_DROPOUT))


@pytest.mark.parametrize(
    ("overrides", "replicas", "lanes"),
    [
        ("", 1, 1),
        ("batch_size=32", 1, 1),
        ("batch_size=32", 1, 2),
        ("", 8, 1),
        ("xla=on", 2, 1),
    ],
)
def test_any_hardware_applies_the_same_gradient(expected, overrides, replicas, lanes, monkeypatch):
    monkeypatch.setattr(learner_module, "lanes", lambda strategy: lanes)
    # With beta1 = 0, Adam's first moment is the gradient that it was given.
    learner = make_learner(f"{NO_DROPOUT},optimizer_adam_beta1=0,{overrides}", replicas)
    for step in (1, 2):  # the second shows that the sums were cleared
        assert learner.update(BUCKETS, step, rate=0.0) == pytest.approx(expected[0], rel=1e-5)
        for name, gradient in expected[1].items():
            slot = learner.optimizer.slots[f"{name}/adam_m"]
            for copy in learner.strategy.experimental_local_results(slot):
                np.testing.assert_allclose(copy.numpy(), gradient, atol=2e-6, err_msg=name)


def test_replicas_draw_different_dropout_masks_and_keep_equal_weights():
    learner = make_learner("optimizer=muon,xla=on", replicas=2)
    learner.accumulate([BUCKETS[1], BUCKETS[1]], step=1)
    first, second = learner.loss_sum.values
    assert abs(float(first) - float(second)) > 1e-4

    before = {name: weight.numpy() for name, weight in learner.weights.items()}
    learner.update([BUCKETS[1], BUCKETS[1]], step=1, rate=0.01)
    for name, weight in learner.weights.items():
        np.testing.assert_array_equal(*(copy.numpy() for copy in weight.values))
        assert not np.array_equal(weight.numpy(), before[name])


def test_dropout_follows_from_the_step():
    learner = make_learner("")
    one, two, one_again = (learner.update(BUCKETS, step, rate=0.0) for step in (1, 2, 1))
    assert one == one_again != two


def test_running_out_of_memory_suggests_a_batch_size(monkeypatch):
    def exhaust(*arguments):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM")

    learner = make_learner("")
    monkeypatch.setattr(learner, "accumulate", exhaust)
    with pytest.raises(UserError, match="batch_size=2048"):
        learner.update(BUCKETS, 1, 0.0)
