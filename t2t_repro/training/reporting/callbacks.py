"""A program's Keras callbacks. To them, the steps up to each evaluation are an epoch."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.training.experiment import Experiment
from t2t_repro.training.update.train_step import StepResult


class Callbacks:
    """They get a model of their own, which is given the trained weights at each epoch's end."""

    def __init__(self, callbacks: Sequence[Any], experiment: Experiment) -> None:
        self._weights, self._period = (
            experiment.train_step.weights,
            experiment.config.eval_frequency,
        )
        self._model = experiment.task.model(experiment.hparams, dtype="float32")
        self._model.build()
        self._model.compile(keras.optimizers.SGD(0.0))  # loggers read the rate from it
        self._model.stop_training = False
        params = {"verbose": 0, "epochs": None, "steps": self._period or None}
        self._all = keras.callbacks.CallbackList(list(callbacks), model=self._model, **params)
        self._epoch: int | None = None
        self._batch, self._rate, self._logs = 0, 0.0, dict[str, float]()
        self._shown = {name: own.numpy() for name, own in self._model.named_weights().items()}

    @property
    def want_to_stop(self) -> bool:
        return bool(self._model.stop_training)

    def begin(self) -> None:
        self._show_weights()
        self._all.on_train_begin()

    def before_update(self, step: int) -> None:
        epoch, batch = divmod(step - 1, self._period) if self._period else (0, step - 1)
        if self._epoch != epoch:
            self._epoch = epoch
            self._all.on_epoch_begin(epoch)
        self._batch = batch
        self._all.on_train_batch_begin(batch)

    def after_update(self, result: StepResult, rate: float) -> None:
        self._refuse_another_rate()
        self._model.optimizer.learning_rate = self._rate = rate
        self._logs = {"loss": result.loss, "gradient_norm": result.gradient_norm}
        self._all.on_train_batch_end(self._batch, self._logs | {"learning_rate": rate})

    def after_evaluation(self, scores: dict[str, float]) -> None:
        """One that follows no update in this call of the trainer ends no epoch."""
        self._logs |= {f"val_{name}": value for name, value in scores.items()}
        if (epoch := self._epoch) is not None:
            self._epoch = None
            self._show_weights()
            self._all.on_epoch_end(epoch, dict(self._logs))

    def end(self) -> None:
        self._show_weights()
        self._all.on_train_end(dict(self._logs))
        if self._changed():
            console.warn("the run keeps its own best checkpoint, and not a callback's weights.")

    def _show_weights(self) -> None:
        if changed := self._changed():
            raise UserError(
                f"a callback changed {changed[0]}, which training could not take over and still "
                "resume exactly. Change a trained model, and t2t_repro.save it."
            )
        self._shown = dict(self._weights)
        for name, weight in self._model.named_weights().items():
            weight.assign(self._shown[name])

    def _changed(self) -> list[str]:
        weights = self._model.named_weights().items()
        return [name for name, own in weights if not np.array_equal(own.numpy(), self._shown[name])]

    def _refuse_another_rate(self) -> None:
        if self._model.optimizer.learning_rate.numpy() != np.float32(self._rate):
            raise UserError("a callback changed the learning rate. Register a schedule instead.")
