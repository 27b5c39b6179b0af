"""A user's `add_loss` and regularizers."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import ops

import t2t_repro
from t2t_repro import layers, registry
from t2t_repro.base.errors import UserError
from t2t_repro.data.batches import Batch
from t2t_repro.training.devices.strategy import choose_strategy
from t2t_repro.training.update.train_step import TrainStep
from t2t_repro.training.update.users_model import refuse_what_is_ignored
from tests.random_models import small_hparams
from tests.training.test_train_step import BUCKETS, PLAIN, applied_gradient, distance


class Active(layers.FeedForward):
    def activation(self, x):
        self.add_loss(3 * ops.mean(ops.square(x)))
        return ops.relu(x)


class Added(layers.FeedForward):
    def activation(self, x):
        self.add_loss(0.5 * ops.sum(ops.square(self.kernel_1)))
        return ops.relu(x)


class Regularized(layers.FeedForward):
    def build(self, input_shape):
        super().build(input_shape)
        self.kernel_1.regularizer = keras.regularizers.L2(0.5)


class PerToken(layers.Transformer):
    """In a micro-batch of padding, this is 0 / 0."""

    def hidden_states(self, inputs, targets, **keywords):
        hidden = super().hidden_states(inputs, targets, **keywords)
        real = ops.cast(targets > 0, "float32")
        self.add_loss(ops.sum(hidden[..., 0] ** 2 * real) / ops.sum(real))
        return hidden


class SmallTable(layers.Transformer):
    def build(self, input_shape=None):
        super().build(input_shape)
        self.softmax.table.regularizer = keras.regularizers.L2(0.5)


def with_part(part):
    return type("Mine", (layers.Transformer,), {"feed_forward_class": part})


def updated(model, batches=None, replicas=1):
    """The first weights, and the loss and the gradient of one update."""
    hparams = small_hparams(f"num_hidden_layers=1,tokens_per_update=64,{PLAIN}")
    strategy = choose_strategy(cpu_replicas=replicas)
    step = TrainStep(hparams, lambda h, **keywords: model(h, 23, **keywords), strategy, 1)
    first = dict(step.weights)
    loss = step.learn(batches or step.micro_batches(BUCKETS), 1, 0.0).loss
    return step, first, loss, {name: step.optimizer.slots[f"{name}/adam_m"] for name in first}


@pytest.mark.usefixtures("eagerly")
@pytest.mark.parametrize(
    ("model", "ending"),
    [(with_part(Added), "kernel_1"), (with_part(Regularized), "kernel_1"), (SmallTable, "table")],
)
def test_a_loss_on_weights_counts_once_an_update(model, ending):
    _, weights, plain_loss, plain = updated(layers.Transformer)
    _, _, loss, gradients = updated(model, [p for bucket in BUCKETS for p in bucket.split(2)])
    penalised = {name: w for name, w in weights.items() if name.endswith(ending)}
    assert loss == pytest.approx(
        plain_loss + sum((w**2).sum() / 2 for w in penalised.values()), 1e-5
    )
    for name, gradient in gradients.items():
        np.testing.assert_allclose(gradient, plain[name] + penalised.get(name, 0), atol=1e-5)


@pytest.mark.usefixtures("eagerly")
def test_any_other_is_weighted_by_its_micro_batchs_share_of_the_real_tokens():
    step, _, loss, _ = updated(with_part(Active), BUCKETS)
    tokens = sum(batch.target_tokens for batch in BUCKETS)
    with tf.GradientTape() as tape:
        expected = 0
        for batch in BUCKETS:
            step.model((batch.inputs, batch.targets))
            assert len(step.model.losses) == 2
            expected += batch.target_tokens / tokens * sum(step.model.losses)
    weights = {name: weight.value for name, weight in step.model.named_weights().items()}
    extra = tape.gradient(expected, weights, unconnected_gradients="zero")
    _, _, plain_loss, plain = updated(layers.Transformer, BUCKETS)
    assert loss == pytest.approx(plain_loss + float(expected), rel=1e-5)
    wanted = {name: plain[name] + tf.convert_to_tensor(extra[name]).numpy() for name in plain}
    assert distance(applied_gradient(step), wanted) < 1e-4


def test_a_mean_over_real_tokens_is_the_same_on_replicas_though_one_has_only_padding():
    _, _, loss, gradients = updated(PerToken, BUCKETS)
    padding = Batch(*map(np.zeros_like, BUCKETS[1]))
    step, _, same_loss, _ = updated(PerToken, [*BUCKETS[0].split(2), BUCKETS[1], padding], 2)
    assert same_loss == pytest.approx(loss, rel=1e-5)
    assert distance(applied_gradient(step), gradients) < 1e-4


class InBuild(layers.FeedForward):
    def build(self, input_shape):
        super().build(input_shape)
        self.add_loss(ops.sum(self.kernel_1))


class Constrained(layers.FeedForward):
    def build(self, input_shape):
        super().build(input_shape)
        self.kernel_1.constraint = keras.constraints.NonNeg()


class OnLogits(layers.Transformer):
    def call(self, pair, **keywords):
        self.add_loss(ops.mean(logits := super().call(pair, **keywords)))
        return logits


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (type("Mine", (layers.Transformer,), {"compute_loss": print}), "its own compute_loss"),
        (type("Mine", (layers.Transformer,), {"train_step": print}), "its own train_step"),
        (with_part(InBuild), "adds a loss in `build`"),
        (OnLogits, "or in the model's own `call`"),
        (with_part(Constrained), "a weight with a constraint"),
    ],
)
def test_what_training_would_ignore_is_refused(model, message):
    with pytest.raises(UserError, match=message):
        refuse_what_is_ignored(model(small_hparams(), 23))


@pytest.mark.slow
def test_such_a_model_trains_decodes_and_exports(data_dir):
    registry.register_model(with_part(Active))
    small = "num_hidden_layers=1,hidden_size=16,filter_size=16,tokens_per_update=200,extra_length=1"
    flags = {"hparams": small, "train_steps": 1, "local_eval_frequency": 0, "data_dir": data_dir}
    run = t2t_repro.train(model="mine", **flags)
    model = tf.saved_model.load(t2t_repro.export_model(run))
    [served] = model.serve(tf.constant(["The dog."]))["text"].numpy()
    assert [served.decode()] == t2t_repro.load(run).translate(["The dog."], repair=False)
