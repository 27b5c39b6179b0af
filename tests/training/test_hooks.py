"""Losses, schedules, frozen weights and callbacks of the user's own."""

import re
from pathlib import Path

import keras
import numpy as np
import pytest

import t2t_repro
from t2t_repro import UserError, layers, registry
from t2t_repro.config import HParams
from t2t_repro.run.directory import Run
from t2t_repro.training.update.schedule import learning_rate

GUIDE = (Path(__file__).parents[2] / "docs/extending.md").read_text("utf-8")
PLAIN = "layer_prepostprocess_dropout=0,label_smoothing=0,learning_rate=0.01,optimizer=adam"


@pytest.fixture
def train(data_dir):
    registry.load_user_directory(Path(__file__).parents[1] / "few_pairs")

    def train(name, *steps, hparams="", **flags):
        flags = {"problem": "few_pairs", "hparams_set": "transformer_speck"} | flags
        flags = {"data_dir": data_dir, "local_eval_frequency": 0, "output_dir": name} | flags
        for step in steps:
            path = t2t_repro.train(**flags, train_steps=step, hparams=f"{PLAIN},{hparams}")
        return Run.open(path)

    return train


def weights(run):
    return dict(run.checkpoints.newest())


def assert_same(one, other, tolerance=0.0):
    for name, array in weights(one).items():
        np.testing.assert_allclose(weights(other)[name], array, rtol=0, atol=tolerance)


def define(name):
    [code] = [block for block in re.findall(r"```python\n(.*?)```", GUIDE, re.S) if name in block]
    exec(code, {"keras": keras, "layers": layers, "registry": registry, "__name__": "theirs"})


def test_the_built_in_schedules():
    def rates(name):
        hparams = HParams(
            learning_rate_schedule=name, learning_rate=2, learning_rate_warmup_steps=4
        )
        return [learning_rate(hparams, *at) for at in [(2, 0), (9, 1 / 3), (20, 1)]]

    assert rates("cosine") == pytest.approx([1, 1.5, 0])
    assert rates("constant") == [1, 2, 2]


def test_all_hooks_together_resume_exactly_on_any_replicas_and_frozen_weights_stay(train):
    define("FocalTransformer")
    define("def halving")
    hparams = "learning_rate_schedule=halving,freeze=encoder+*/bias_?,optimizer_weight_decay=0.1"
    flags = {"model": "focal_transformer", "hparams": f"{hparams},checkpoint_steps=1"}

    class Stopping(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs):
            self.model.stop_training = batch == 1

    whole = train("whole", 4, **flags)
    assert train("resumed", 4, callbacks=[Stopping()], **flags).checkpoints.newest().step == 2
    assert_same(whole, train("resumed", 4, **flags))
    assert_same(whole, train("two", 4, cpu_replicas=2, **flags), 2e-3)
    assert whole.records()[-1]["learning_rate"] == 0.01 / 8

    first = whole.checkpoints.open(whole.checkpoints.path("weights", 1))
    same = {name for name, array in weights(whole).items() if (first[name] == array).all()}
    assert same == {name for name in first if name.startswith("encoder/") or "/bias_" in name}
    state = whole.checkpoints.open(whole.checkpoints.path("state", 4))
    assert {name.rpartition("/")[0] for name in state} == {"progress", *first} - same
    with pytest.raises(UserError, match="was trained with freeze"):
        train("whole", 5, hparams="freeze=decoder")


@pytest.mark.usefixtures("eagerly")
def test_a_loss_of_ones_own_replaces_the_papers_and_freezing_changes_no_other_gradient(train):
    @registry.register_model
    class Doubled(layers.Transformer):
        def token_losses(self, logits, targets):
            return 2 * keras.ops.sparse_categorical_crossentropy(targets, logits, from_logits=True)

    usual, doubled = train("usual", 1), train("doubled", 1, model="doubled")
    for key in ("loss", "gradient_norm"):
        assert doubled.records()[0][key] == pytest.approx(2 * usual.records()[0][key], rel=1e-4)
    frozen = train("frozen", 1, hparams="freeze=embedding")
    ours, theirs = (
        run.checkpoints.open(run.checkpoints.path("state", 1)) for run in (frozen, usual)
    )
    assert {*theirs} - {*ours} == {"embedding/table/adam_m", "embedding/table/adam_v"}
    for name in (name for name in ours if "adam" in name):
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-7)


@pytest.mark.usefixtures("eagerly")
def test_hooks_that_cannot_work_are_refused(train):
    @registry.register_model
    class Batchwise(layers.Transformer):
        def token_losses(self, logits, targets):
            return logits[:, 0] - keras.ops.sum(logits)

    @registry.register_schedule
    def negative(hparams, step, spent):
        return -1

    def zero(_, logs):
        meddler.model.trainable_weights[0].assign_add(1.0 + meddler.model.trainable_weights[0])

    meddler = keras.callbacks.LambdaCallback(on_epoch_end=zero)
    rates = keras.callbacks.LearningRateScheduler(lambda epoch, rate: 0.5)
    for number, (flags, message) in enumerate(
        [
            ({"model": "batchwise"}, "from that row alone"),
            ({"hparams": "freeze=encoder/.*"}, "no weight's name matches"),
            ({"hparams": "freeze=*"}, "no weight to train"),
            ({"hparams": "learning_rate_schedule=cosin"}, "cosine"),
            ({"hparams": "learning_rate_schedule=negative"}, "gives the rate -1"),
            ({"callbacks": [rates]}, "Register a schedule"),
            ({"callbacks": [meddler]}, "a callback changed"),
            ({"callbacks": rates}, "a list of Keras callbacks"),
        ]
    ):
        with pytest.raises(UserError, match=message):
            train(f"run{number}", 1, **flags)


def test_callbacks_get_their_events_and_a_pruned_trial_can_be_resumed(train):
    events = []

    class Pruning(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs):
            events.append(f"epoch {epoch}")

        def on_train_batch_end(self, batch, logs):
            events.append(batch)

        def on_epoch_end(self, epoch, logs):
            events.append(logs["val_loss"])
            self.weights = {k: own.numpy() for k, own in self.model.named_weights().items()}
            if not epoch:
                raise LookupError

    callbacks = [keras.callbacks.CSVLogger("log.csv", append=True), pruning := Pruning()]
    flags = {"local_eval_frequency": 2, "eval_early_stopping_metric": "loss"}
    with pytest.raises(LookupError):
        train("run", 5, callbacks=callbacks, **flags)
    run = train("run", 5, callbacks=[*callbacks, keras.callbacks.TensorBoard("board")], **flags)
    losses = {r["step"]: r["loss"] for r in run.records() if r["kind"] == "dev"}
    assert events == [
        "epoch 0",
        0,
        1,
        losses[2],
        "epoch 1",
        0,
        1,
        losses[4],
        "epoch 2",
        0,
        losses[5],
    ]
    assert run.checkpoints.steps("best") == [min(losses, key=losses.get)]
    assert len(Path("log.csv").read_text().splitlines()) == 4
    for name, array in weights(run).items():
        np.testing.assert_array_equal(pruning.weights[name], array)
