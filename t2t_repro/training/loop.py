"""The training loop: update, report, save, evaluate, and at the end average."""

import contextlib
import math
import time

from t2t_repro import console
from t2t_repro.data.pipeline import Pipeline, Update
from t2t_repro.decoding.evaluation import Evaluation, evaluate
from t2t_repro.decoding.tensorflow_engine import TensorFlowEngine
from t2t_repro.decoding.translator import Translator
from t2t_repro.errors import UserError
from t2t_repro.run.averaging import steps_to_average, write_average
from t2t_repro.run.checkpoints import assign, open_arrays
from t2t_repro.run.directory import Run
from t2t_repro.training import devices, state
from t2t_repro.training.history import History
from t2t_repro.training.learner import Learner
from t2t_repro.training.meter import Meter
from t2t_repro.training.outcome import Outcome
from t2t_repro.training.plan import TrainingOptions
from t2t_repro.training.schedule import Budget, learning_rate
from t2t_repro.training.signals import stop_requests

STEPS_BETWEEN_RECORDS = 50


class TrainingLoop:
    def __init__(
        self,
        run: Run,
        learner: Learner,
        pipeline: Pipeline,
        budget: Budget,
        options: TrainingOptions,
        started: float,
    ) -> None:
        self.run = run
        self.hparams = run.settings.hparams
        self.learner = learner
        self.pipeline = pipeline
        self.budget = budget
        self.options = options
        frequency = options.local_eval_frequency
        self.steps_between_evaluations = (
            self.hparams.checkpoint_steps if frequency is None else frequency
        )
        engine = TensorFlowEngine(learner.model)
        self.translator = Translator(engine, run.vocabulary(), self.hparams.max_length)
        self.dev_pairs = run.held_out("dev")
        self.meter = Meter(STEPS_BETWEEN_RECORDS)

        self.progress = state.restore(run.checkpoints, learner)
        self.history = History(run, resumed_at=self.progress.step)
        self.clock_origin = started - self.progress.seconds
        self.saved_step, self.saved_at = self.progress.step, started
        self.rate = 0.0

    def train(self) -> Outcome:
        self._announce()
        with contextlib.closing(self.history):
            with stop_requests() as signals, console.progress("Training") as report:
                updates = self.pipeline.updates(self.progress.position)
                while self.spent < 1 and not signals:
                    self._update(next(updates))
                    report(self.spent, self._status())
                    if self.spent < 1 and not signals:
                        self._between_updates()
                if self.progress.step > self.saved_step:
                    self._record()
                    self._save()
            if signals:
                return Outcome(self.run, self.progress.step, stopped_by_signal=signals[0])
            self._average()
            evaluation = self._evaluate("final") if self.steps_between_evaluations else None
            return Outcome(self.run, self.progress.step, evaluation)

    @property
    def spent(self) -> float:
        return self.budget.spent(self.progress.step, self.progress.seconds)

    def _update(self, update: Update) -> None:
        step, began = self.progress.step + 1, time.monotonic()
        self.rate = learning_rate(self.hparams, step, self.spent)
        loss = self.learner.update(update.buckets, step, self.rate)
        if not math.isfinite(loss):
            raise UserError(
                f"the loss is {loss} at step {step:,}; the checkpoints are unharmed. "
                "Run again with a lower learning_rate, or more learning_rate_warmup_steps."
            )
        now = time.monotonic()
        self.meter.add(loss, update.target_tokens, now - began)
        self.progress = state.Progress(step, now - self.clock_origin, *update.next_position)

    def _between_updates(self) -> None:
        step, interval = self.progress.step, self.options.save_checkpoints_secs
        if step % STEPS_BETWEEN_RECORDS == 0:
            self._record()
        overdue = interval and time.monotonic() - self.saved_at >= interval
        if step % self.hparams.checkpoint_steps == 0 or overdue:
            self._save()
        if self.steps_between_evaluations and step % self.steps_between_evaluations == 0:
            summary = self._evaluate("dev").summary(self.run.settings.synthetic)
            console.note(f"Step {step:,}, development set: {summary}")

    def _record(self) -> None:
        self.history.record(
            "train",
            self.progress.step,
            loss=self.meter.loss,
            learning_rate=self.rate,
            tokens_per_second=self.meter.tokens_per_second,
            seconds=self.progress.seconds,
        )

    def _save(self) -> None:
        checkpoints = self.run.checkpoints
        state.save(checkpoints, self.learner, self.progress)
        needed = steps_to_average(checkpoints.steps("weights"), self.hparams)
        checkpoints.prune(self.options.keep_checkpoint_max, keep_also=needed)
        self.saved_step, self.saved_at = self.progress.step, time.monotonic()

    def _average(self) -> None:
        """Leaves the average in the model, so that the last evaluation is the decoder's."""
        checkpoints = self.run.checkpoints
        steps = steps_to_average(checkpoints.steps("weights"), self.hparams)
        path = checkpoints.path("average", steps[-1])
        if len(steps) == 1:
            path.unlink(missing_ok=True)
            return
        write_average(checkpoints, steps)
        console.note(f"Averaged {len(steps)} checkpoints, from step {steps[0]:,} to {steps[-1]:,}.")
        with open_arrays(path) as arrays:
            assign(self.learner.weights, arrays, path)

    def _evaluate(self, kind: str) -> Evaluation:
        search = self.hparams.decoding()
        if kind == "final":
            console.note(f"Translating the {len(self.dev_pairs):,} development sentences.")
        else:
            search.beam_size = 1
        result = evaluate(self.translator, self.dev_pairs, search)
        scores = {"loss": result.loss, "perplexity": result.perplexity, "bleu": result.bleu}
        self.history.record(kind, self.progress.step, **scores)
        return result

    def _announce(self) -> None:
        settings, step = self.run.settings, self.progress.step
        if self.spent == 1:
            console.note(
                f"{self.run.path} has used its budget: {step:,} steps in "
                f"{console.duration(self.progress.seconds)}. "
                "Raise --train_steps or --train_minutes to go on."
            )
            return
        parameters = self.learner.model.count_params()
        console.note(
            f"{f'Resuming at step {step:,}:' if step else 'Training'} {settings.hparams_set} "
            f"({parameters:,} parameters) on {settings.problem} with "
            f"{devices.describe(self.learner.strategy)}, in {self.run.path}."
        )

    def _status(self) -> str:
        left = []
        if self.budget.steps:
            left.append((self.budget.steps - self.progress.step) * self.meter.seconds_per_update)
        if self.budget.seconds:
            left.append(self.budget.seconds - self.progress.seconds)
        return (
            f"step {self.progress.step:,}  loss {self.meter.loss:.3f}  rate {self.rate:.1e}  "
            f"{self.meter.tokens_per_second:,.0f} tok/s  {console.duration(max(0, min(left)))} left"
        )
