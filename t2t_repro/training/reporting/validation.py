"""Evaluating on the development set as training goes, and keeping the best weights."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from t2t_repro.base import console
from t2t_repro.base.errors import as_user_error
from t2t_repro.inference.engines.tensorflow import TensorFlowEngine
from t2t_repro.inference.evaluation import Evaluation, evaluate
from t2t_repro.inference.translator import Translator
from t2t_repro.metrics import Metric
from t2t_repro.run.checkpoints import Checkpoint, Checkpoints, DamagedCheckpoint
from t2t_repro.tasks.translation import Task
from t2t_repro.text.pairs import Pair
from t2t_repro.training.update.train_step import NO_ROOM, TrainStep

SEARCH_TOKENS_PER_BATCH_TOKEN = 8  # so that a lower batch_size also spares an evaluation's memory


class Best(NamedTuple):
    step: int
    score: float  # by the run's metric, and negated if lower is better
    loss: float  # decides between equal scores, as early on, when BLEU is zero


class Validation:
    """Evaluates in float32, as the decoder will, whatever the precision of training."""

    def __init__(
        self,
        train_step: TrainStep,
        checkpoints: Checkpoints,
        task: Task,
        pairs: list[Pair],
        language: str,
        metric: Metric,
    ) -> None:
        self._checkpoints = checkpoints
        self._hparams = train_step.hparams
        self._weights = train_step.weights
        self._model = train_step.model
        if train_step.precision != "float32":
            self._model = task.model(self._hparams, dtype="float32")
            with as_user_error(NO_ROOM, tf.errors.ResourceExhaustedError):
                self._model.build()
        engine = TensorFlowEngine.of_models([self._model], task)
        self._translator = Translator(engine, task, self._hparams.max_length)
        self.pairs, self._language, self._metric = pairs, language, metric
        self.best = self._stored_best()

    def current(self, pairs: list[Pair], **search: int) -> Evaluation:
        """Of the weights that are being trained."""
        for name, weight in self._model.named_weights().items():
            weight.assign(self._weights[name])
        return self.evaluate(pairs, **search)

    def final(self, checkpoint: Checkpoint, pairs: list[Pair]) -> Evaluation:
        """With the set's own search."""
        checkpoint.assign_to(self._model.named_weights())
        return self.evaluate(pairs)

    def keep_if_best(self, step: int, result: Evaluation) -> bool:
        """The file holds its own scores, so no crash can part the weights from them."""
        score = result.merit
        if self.best and not (score, -result.loss) > (self.best.score, -self.best.loss):
            return False

        def arrays() -> Iterator[tuple[str, np.ndarray]]:
            yield "dev/score", np.array(score)
            yield "dev/loss", np.nan_to_num(result.loss)  # NaN if no pair could be scored
            yield from self._weights.items()

        self._checkpoints.write("best", step, arrays())
        for other in set(self._checkpoints.steps("best")) - {step}:
            self._checkpoints.path("best", other).unlink()
        self.best = Best(step, score, result.loss)
        return True

    def evaluate(self, pairs: list[Pair], **changes: int) -> Evaluation:
        search = self._hparams.decoding().updated(changes)
        fitting = SEARCH_TOKENS_PER_BATCH_TOKEN * self._hparams.batch_size
        search.batch_tokens = min(search.batch_tokens, fitting)
        result = evaluate(self._translator, pairs, search, self._language)
        return result.judged_by(self._metric, [target for _, target in pairs], self._language)

    def _stored_best(self) -> Best | None:
        stored = []
        for step in self._checkpoints.steps("best"):
            try:
                with self._checkpoints.open(self._checkpoints.path("best", step)) as arrays:
                    arrays.read_through()
                    stored.append(Best(step, arrays["dev/score"].item(), arrays["dev/loss"].item()))
            except DamagedCheckpoint as error:
                console.warn(f"{error.path} is damaged. The next evaluation will replace it.")
        return max(stored, key=lambda best: (best.score, -best.loss), default=None)
