"""The training loop. Every worker runs it, and all take the same turns."""

import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.base.runtime import stop_requests
from t2t_repro.data.pipeline import Update
from t2t_repro.training import state
from t2t_repro.training.cost import flops_per_second
from t2t_repro.training.experiment import Experiment
from t2t_repro.training.reporting import TrainingResult
from t2t_repro.training.reporting.callbacks import Callbacks
from t2t_repro.training.reporting.chief import STEPS_BETWEEN_RECORDS, Chief
from t2t_repro.training.reporting.history import Meter
from t2t_repro.training.update.schedule import learning_rate
from t2t_repro.training.update.train_step import StepResult
from t2t_repro.training.update.xla import compile_all

SECONDS_BETWEEN_READINGS = 1


class TrainingLoop:
    def __init__(self, experiment: Experiment, callbacks: Sequence[Any] = ()) -> None:
        self.experiment = experiment
        self.run = experiment.run
        self.workers = experiment.workers
        self.train_step = experiment.train_step
        self.budget = experiment.config.budget
        self.eval_frequency = experiment.config.eval_frequency
        self.meter = Meter(STEPS_BETWEEN_RECORDS)
        self.progress = state.begin(
            self.run,
            experiment.config.parent_weights,
            self.train_step,
            self.workers,
            experiment.data.shards[0],
        )
        self.clock_origin = experiment.started - self.progress.seconds
        self.first_step = self.progress.step + 1
        self.unread: list[tuple[StepResult, float, int, float]] = []  # with rate, tokens, seconds
        self.read_at = self.resumed_seconds = self.progress.seconds
        self.chief = self.callbacks = None
        if self.workers.is_chief:
            self.callbacks = Callbacks(callbacks, experiment) if callbacks else None
            self.chief = Chief(experiment, self.meter, self.progress.step, self.callbacks)
        self.has_callbacks = self.workers.largest(bool(self.callbacks))[0] > 0
        self.signal = 0
        self.stalled = self._has_stalled()

    def train(self) -> TrainingResult:
        self._announce()
        if self.callbacks:
            self.callbacks.begin()
        if self.run.settings.warm_start_from and self.eval_frequency and not self.progress.step:
            self._evaluate_parent()
        if self.train_step.xla and not self.stopping:
            self._compile()
        self._learn(self.experiment.pipeline.updates(self.progress.position))
        self._report_cost()
        step = self.progress.step
        result = TrainingResult(
            self.run, step, self.workers.is_chief, stopped_by_signal=self.signal or None
        )
        if self.chief and not self.signal:
            if self.stalled and (best := self.chief.validation.best):
                result.stopped_early_for = best.step
            self.chief.finish(self.progress, result, evaluating=bool(self.eval_frequency))
        if self.callbacks:
            self.callbacks.end()
        return result

    @property
    def spent(self) -> float:
        return self.budget.spent(self.progress.step, self.progress.seconds, self.progress.origin)

    @property
    def stopping(self) -> bool:
        return self.spent == 1 or self.stalled or bool(self.signal)

    def _learn(self, updates: Iterator[Update]) -> None:
        with stop_requests() as signals, console.progress("Training") as report:
            while True:
                self._evaluate_if_due()
                if self.stopping:
                    return
                if self._update(next(updates), signals):
                    self._read_results()
                    self.stalled = self.has_callbacks and self._has_stalled()
                    if self.chief:
                        self.chief.after_update(self.progress, self.stopping)
                    report(self.spent, self._status())

    def _evaluate_parent(self) -> None:
        """Like the final evaluation, it is outside the budget."""
        began = time.monotonic()
        if self.chief:
            self.chief.evaluate_parent()
        self.workers.largest(0)  # the others wait
        self.clock_origin += time.monotonic() - began

    def _compile(self) -> None:
        """The time counts against the budget, but the learning rate does not decay by it."""

        def stopping() -> bool:
            self.signal = int(*self.workers.largest(signals[0] if signals else 0))
            return bool(self.signal)

        with stop_requests() as signals:
            [pause] = self.workers.largest(compile_all(self.train_step, stopping))
            stopping()
        progress = self.progress
        if progress.seconds + pause < (self.budget.seconds or math.inf):  # else one update is left
            progress.origin = self.budget.origin_after(progress.seconds, progress.origin, pause)
            progress.seconds += pause

    def _update(self, update: Update, signals: list[int]) -> bool:
        """Whether to wait for the device: now and then, and before the weights are used."""
        step, began = self.progress.step + 1, time.monotonic()
        rate = learning_rate(self.train_step.hparams, step, self.spent)
        if self.callbacks:
            self.callbacks.before_update(step)
        result = self.train_step.update(update.buckets, step, rate)
        # Clocks and signals differ between workers, and the rate and the end depend on them.
        seconds = time.monotonic() - self.clock_origin
        patience = min(
            self.experiment.options.save_checkpoints_secs or math.inf, SECONDS_BETWEEN_READINGS
        )
        mine = seconds, signals[0] if signals else 0, seconds - self.read_at >= patience
        seconds, signal, overdue = self.workers.largest(*mine)
        self.signal = int(signal)
        self.progress = state.Progress(step, seconds, *update.next_position, self.progress.origin)
        self.unread.append((result, rate, update.target_tokens, time.monotonic() - began))
        if step == self.first_step:
            self._warn_of_slow_start(seconds - self.resumed_seconds)
        periods = (
            STEPS_BETWEEN_RECORDS,
            self.train_step.hparams.checkpoint_steps,
            self.eval_frequency,
        )
        is_due = step == self.first_step or any(step % period == 0 for period in periods if period)
        return bool(overdue) or is_due or self.stopping or self.has_callbacks

    def _read_results(self) -> None:
        """Nothing is saved or evaluated until every update so far has been found finite."""
        for step, (result, rate, tokens, seconds) in enumerate(
            self.unread, self.progress.step + 1 - len(self.unread)
        ):
            began = time.monotonic()
            for name, value in zip(("loss", "gradient's norm"), result.values, strict=True):
                if not math.isfinite(value):
                    self.workers.part()  # all have this sum, and the first to end would hide it
                    raise UserError(
                        f"the {name} is {value} at step {step:,}; the checkpoints are unharmed. "
                        "Run again with a lower learning_rate, more learning_rate_warmup_steps, "
                        "clip_grad_norm=1 or precision=float32."
                    )
            self.meter.add(result, rate, tokens, seconds + time.monotonic() - began)
            if self.callbacks:
                self.callbacks.after_update(result, rate)
        self.unread, self.read_at = [], self.progress.seconds

    def _evaluate_if_due(self) -> None:
        """Also on resuming, in case the stop came between a save and its evaluation."""
        step = self.progress.step
        if self.stopping or not step or not self.eval_frequency or step % self.eval_frequency:
            return
        if self.chief:
            self.chief.evaluate(self.progress)
        self.stalled = self._has_stalled()
        if self.chief and self.stalled:
            self.chief.after_update(self.progress, stopping=True)

    def _has_stalled(self) -> bool:
        return self.workers.largest(bool(self.chief and self.chief.has_stalled()))[0] > 0

    def _announce(self) -> None:
        step = self.progress.step
        if self.spent == 1:
            console.note(
                f"{self.run.path} has used its budget: {counted(step, 'step')} in "
                f"{console.duration(self.progress.seconds)}. "
                "Raise --train_steps or --train_minutes to go on."
            )
        elif not self.stalled:
            verb = f"Resuming at step {step:,}:" if step else "Training"
            where = f", in {self.run.path}" if self.chief else ""
            console.note(f"{verb} {self.experiment.describe()}{where}.")
            console.note(f"Counted cost: {self.experiment.describe_cost()}.")

    def _warn_of_slow_start(self, seconds: float) -> None:
        if self.budget.seconds and seconds > self.budget.seconds / 2:
            console.warn(
                f"start-up, with the first update, took {console.duration(seconds)} of the "
                f"{console.duration(self.budget.seconds)} that --train_minutes allows, so the "
                "model will learn little. Raise it, or give --train_steps instead."
            )

    def _report_cost(self) -> None:
        if self.meter.all_tokens:
            each = self.experiment.flops_per_token
            speed = flops_per_second(each * self.meter.all_tokens / self.meter.all_seconds)
            total = each * self.experiment.hparams.tokens_per_update * self.progress.step
            console.note(f"Achieved {speed} in updates. The run has made {total:.2e} FLOPs.")

    def _status(self) -> str:
        meter, left = self.meter, []
        if self.budget.steps:
            left.append((self.budget.steps - self.progress.step) * meter.seconds_per_update)
        if self.budget.seconds:
            left.append(self.budget.seconds - self.progress.seconds)
        return (
            f"step {self.progress.step:,}  loss {meter.loss:.3f}  rate {meter.rate:.1e}  "
            f"{meter.tokens_per_second:,.0f} tok/s  {console.duration(max(0, min(left)))} left"
        )
