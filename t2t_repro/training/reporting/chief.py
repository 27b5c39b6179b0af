"""All that training writes: logs, checkpoints, evaluations, the average. Only the chief has it."""

import functools
import time

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.convert.locating import ModelOptions
from t2t_repro.inference.evaluation import Evaluation
from t2t_repro.run.averaging import steps_to_average, write_average
from t2t_repro.run.checkpoints import Checkpoint
from t2t_repro.run.directory import RESTORE
from t2t_repro.text.pairs import Pair
from t2t_repro.training import state
from t2t_repro.training.experiment import Experiment
from t2t_repro.training.reporting import TrainingResult
from t2t_repro.training.reporting.callbacks import Callbacks
from t2t_repro.training.reporting.history import History, Meter, draw_curves
from t2t_repro.training.reporting.validation import Validation
from t2t_repro.training.setup.fine_tuning import general_pairs
from t2t_repro.training.state import Progress

STEPS_BETWEEN_RECORDS = 50
SECONDS_BETWEEN_CURVES = 600


class Chief:
    def __init__(
        self, experiment: Experiment, meter: Meter, step: int, callbacks: Callbacks | None
    ) -> None:
        self._callbacks = callbacks
        self.run = run = experiment.run
        self.hparams, self.options = run.settings.hparams, experiment.options
        self.train_step, self.meter = experiment.train_step, meter
        pairs, language = run.held_out("dev"), run.settings.languages[1]
        if not pairs:
            raise UserError(f"{run.path / 'dev.jsonl'} is empty. {RESTORE}")
        self.validation = Validation(
            self.train_step,
            run.checkpoints,
            experiment.task,
            pairs,
            language,
            registry.metric_of(run),
        )
        self._in_a_table = bool(experiment.config.row)
        self.history = History(run, resumed_at=step)
        self.saved_step, self.saved_at = step, time.monotonic()
        self.drawn_at = self.saved_at

    def after_update(self, progress: Progress, stopping: bool) -> None:
        step, interval = progress.step, self.options.save_checkpoints_secs
        if stopping or step % STEPS_BETWEEN_RECORDS == 0:
            self._record(progress)
        overdue = interval and time.monotonic() - self.saved_at >= interval
        if stopping or overdue or step % self.hparams.checkpoint_steps == 0:
            self._save(progress)
        if not stopping and time.monotonic() - self.drawn_at >= SECONDS_BETWEEN_CURVES:
            self._draw()

    def evaluate(self, progress: Progress) -> None:
        step = progress.step
        if step == self.history.last_steps["dev"]:
            return
        if not self.saved_step:
            self._save(progress)  # best weights must not outlive the settings that they fit
        result, is_best = self._judge(step)
        summary = result.summary(self.run.settings.synthetic)
        console.note(f"Step {step:,}, development set: {summary}{', the best so far' * is_best}")
        if self._callbacks:
            self._save(progress)  # one may end the run by raising
            self._callbacks.after_evaluation(result.scores())

    def evaluate_parent(self) -> None:
        """It is step 0, and the best until it is beaten."""
        console.note(f"Scoring the parent on {counted(len(self.validation.pairs), 'pair')}.")
        summary = self._judge(0)[0].summary(self.run.settings.synthetic)
        console.note(f"Before fine-tuning, development set: {summary}")
        if not self._general_pairs:
            return
        result = self.validation.current(self._general_pairs)
        self.history.record("general", 0, pairs=len(self._general_pairs), **result.scores())
        console.note(
            f"Before fine-tuning, {counted(len(self._general_pairs), 'pair')} that the parent "
            f"held out: {result.summary(self.run.settings.synthetic)}"
        )

    def has_stalled(self) -> bool:
        if self._callbacks and self._callbacks.want_to_stop:
            return True
        patience, best = self.options.eval_early_stopping_steps, self.validation.best
        return bool(patience and best and self.history.last_steps["dev"] - best.step >= patience)

    def finish(self, progress: Progress, result: TrainingResult, evaluating: bool) -> None:
        """Averages, and evaluates what the decoder will use."""
        if evaluating and self.validation.best:
            self.evaluate(progress)  # the last weights may be the best
        step, checkpoints = progress.step, self.run.checkpoints
        steps = steps_to_average(checkpoints.steps("weights"), self.hparams)
        parent_is_unbeaten = evaluating and self.validation.best and not self.validation.best.step
        if len(steps) > 1 and not parent_is_unbeaten:
            write_average(checkpoints, steps, checkpoints)
        else:
            checkpoints.path("average", step).unlink(missing_ok=True)
        if evaluating:
            pairs = self.validation.pairs
            if not self.hparams.decoder_only:
                console.note(f"Decoding the {counted(len(pairs), 'development sentence')}.")
            chosen = checkpoints.newest() if self._in_a_table else checkpoints.for_decoding()
            result.evaluation = self.validation.final(chosen, pairs)
            is_in_doubt = result.stopped_early_for is not None or self.run.settings.warm_start_from
            if is_in_doubt and chosen.path == checkpoints.path("average", step):
                chosen, result.evaluation = self._better_of(chosen, result.evaluation)
            result.chosen_step = chosen.step
            self.history.record("final", step, checkpoint=chosen.step, **result.evaluation.scores())
            result.general = self._measure_forgetting(chosen, step)
        if self._callbacks:
            self._callbacks.after_evaluation(
                result.evaluation.scores() if result.evaluation else {}
            )
        self._draw()

    def _judge(self, step: int) -> tuple[Evaluation, bool]:
        """Evaluates the weights that are being trained, and keeps them if they are the best."""
        beam_size = self.run.settings.eval_beam_size
        result = self.validation.current(self.validation.pairs, beam_size=beam_size)
        is_best = self.validation.keep_if_best(step, result)
        self.history.record("dev", step, **result.scores())
        return result, is_best

    def _better_of(self, average: Checkpoint, score: Evaluation) -> tuple[Checkpoint, Evaluation]:
        """An average of weights that may have got worse is kept only if it holds its own."""
        if self.validation.best:
            best = self.run.checkpoints.for_decoding("best")
            of_best = self.validation.final(best, self.validation.pairs)
            if of_best.merit > score.merit:
                console.note("The average does worse than the best checkpoint, and is removed.")
                average.path.unlink()
                return best, of_best
        return average, score

    def _measure_forgetting(self, chosen: Checkpoint, step: int) -> list[float]:
        """The scores on the parent's held-out text, before and after, if that is still at hand."""
        before = next((r for r in self.run.records() if r["kind"] == "general"), None)
        if not before or before["pairs"] != len(self._general_pairs):
            return []
        after = self.validation.final(chosen, self._general_pairs)
        self.history.record("general", step, pairs=before["pairs"], **after.scores())
        return [before[after.metric.key], after.score.value]

    @functools.cached_property
    def _general_pairs(self) -> list[Pair]:
        return general_pairs(self.run, ModelOptions.from_flags(self.options))

    def _draw(self) -> None:
        try:
            draw_curves(self.run)
        except Exception as error:  # no picture is worth a run
            console.warn(f"could not draw the learning curves: {error}")
        self.drawn_at = time.monotonic()

    def _record(self, progress: Progress) -> None:
        if progress.step == self.history.last_steps["train"]:
            return
        scale = self.train_step.loss_scale
        self.history.record(
            "train",
            progress.step,
            loss=self.meter.loss,
            gradient_norm=self.meter.gradient_norm,
            learning_rate=self.meter.rate,
            tokens_per_second=self.meter.tokens_per_second,
            seconds=progress.seconds,
            **({"loss_scale": scale.value} if scale.needed else {}),
        )

    def _save(self, progress: Progress) -> None:
        if progress.step == self.saved_step:
            return
        checkpoints = self.run.checkpoints
        state.save(checkpoints, self.train_step, progress)
        needed = steps_to_average(checkpoints.steps("weights"), self.hparams)
        checkpoints.prune(self.options.keep_checkpoint_max, keep_also=needed)
        self.saved_step, self.saved_at = progress.step, time.monotonic()
