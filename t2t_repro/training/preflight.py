"""A trial of a run on the hardware at hand: is it right, will it fit, how long will it take?"""

import dataclasses
import gc
import itertools
import math
import resource
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.base.storage import partial_for
from t2t_repro.data.batches import Batch, BucketShapes, Shape
from t2t_repro.data.pipeline import Position, buckets_per_update
from t2t_repro.run.checkpoints import STATES_KEPT, Checkpoints
from t2t_repro.text.vocabulary import EOS_ID
from t2t_repro.training import cost, state
from t2t_repro.training.cost import flops_per_second
from t2t_repro.training.devices.strategy import on_gpu
from t2t_repro.training.experiment import Experiment
from t2t_repro.training.reporting.validation import Validation
from t2t_repro.training.update import xla
from t2t_repro.training.update.train_step import TrainStep

SHAPE = Shape(rows=4, source=24, target=24)
# One layer has every kind of op. Dropout's masks differ between devices. With beta1 = 0, Adam's
# first moment is the gradient.
CHANGES = {
    "num_encoder_layers": 1,
    "num_decoder_layers": 1,
    "optimizer": "adam",
    "freeze": "",
    "optimizer_adam_beta1": 0,
    "clip_grad_norm": 0,
    **dict.fromkeys(["layer_prepostprocess_dropout", "attention_dropout", "relu_dropout"], 0),
}

SECONDS_OF_TIMING = 20  # for each thing that is timed repeatedly
MAX_REPEATS = 30
SAMPLED_UPDATES = 100
# Section 5.2: layers and widths, and target tokens a second, from 0.4 and 1 s for 25,000.
PAPERS_SPEEDS = {"base": ((6, 6, 512, 2048), 62_500), "big": ((6, 6, 1024, 4096), 25_000)}
# Of the gradient's length. Rounding flips some ReLUs, and TF32 rounds float32 as float16 does.
TOLERANCES = {"float32": 0.05, "float16": 0.05, "bfloat16": 0.2}
ADVICE = "Try --hparams=xla=off, precision=float32 or fewer GPUs, to find the cause."


class Outcome(NamedTuple):
    loss: float
    gradient: np.ndarray


def compare_devices(experiment: Experiment) -> dict[str, str]:
    """Rows for a report. A difference beyond rounding is an error."""
    real, strategy = experiment.train_step, experiment.workers.strategy
    hparams = real.hparams.updated(CHANGES | {"precision": real.precision})
    batches = _batches(max(real.replicas, 2), real.model.vocab_size)
    one_shape = BucketShapes(np.arange(1), np.ones(1), [SHAPE], np.ones(1)) if real.xla else None

    def outcome(train_step: TrainStep) -> Outcome:
        idle = [Batch(*map(np.zeros_like, batches[0]))] * (-len(batches) % train_step.at_once)
        loss = train_step.learn([*batches, *idle], step=1, rate=1e-3).loss
        for variable in train_step.weights.variables:
            first, *others = train_step.strategy.experimental_local_results(variable)
            if not all(np.allclose(first.numpy(), other.numpy(), 0, 1e-6) for other in others):
                raise UserError(f"the replicas' weights differ after one update. {ADVICE}")
        moments = [train_step.optimizer.slots[f"{name}/adam_m"] for name in train_step.weights]
        return Outcome(loss, np.concatenate([moment.ravel() for moment in moments]))

    make = experiment.task.model
    alone = tf.distribute.get_strategy()
    device = strategy.extended.worker_devices[0]
    with tf.device(
        tf.DeviceSpec.from_string(device).replace(device_type="CPU", device_index=0).to_string()
    ):
        cpu = outcome(TrainStep(dataclasses.replace(hparams, precision="float32"), make, alone, 1))
    with tf.device(device):
        one = outcome(TrainStep(hparams, make, alone, 1, one_shape))
    rows = {"One against the CPU": _difference(one, cpu, real.precision)}
    if real.replicas > 1:
        together = outcome(TrainStep(hparams, make, strategy, 1, one_shape))
        rows[f"All {real.replicas} against one"] = _difference(together, one, real.precision)
    return rows


def _batches(count: int, vocab_size: int) -> Sequence[Batch]:
    rng = np.random.default_rng(0)

    def sentences(length: int) -> np.ndarray:
        ids = rng.integers(EOS_ID + 1, vocab_size, (SHAPE.rows, length), np.int32)
        return ids * (np.arange(length) < rng.integers(length // 2, length + 1, (SHAPE.rows, 1)))

    return [Batch(sentences(SHAPE.source), sentences(SHAPE.target)) for _ in range(count)]


def _difference(found: Outcome, expected: Outcome, precision: str) -> str:
    loss = abs(found.loss / expected.loss - 1)
    gradient = np.linalg.norm(found.gradient - expected.gradient) / np.linalg.norm(
        expected.gradient
    )
    text = f"the loss differs by {loss:.1e} of itself, and the gradient by {gradient:.1e}"
    if not (loss < TOLERANCES[precision] / 10 and gradient < TOLERANCES[precision]):
        raise UserError(
            f"the devices disagree by more than {precision}'s rounding: {text}. {ADVICE}"
        )
    return f"agree: {text}"


class Preflight:
    """Its updates have a rate of zero, and its checkpoint goes in a folder that is removed."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.train_step = experiment.train_step
        self.hparams = experiment.hparams
        self.rows: dict[str, str] = {}

    def report(self) -> str:
        console.note(f"Trying {self.experiment.describe()}.")
        strategy = self.train_step.strategy
        if on_gpu(strategy) or self.train_step.replicas > 1:
            console.note("Comparing the devices with each other.")
            self.rows |= compare_devices(self.experiment)
            gc.collect()  # its models must not count towards the peak
            for name in strategy.extended.worker_devices if on_gpu(strategy) else ():
                tf.config.experimental.reset_memory_stats(name)
        with xla.noticing_damage():
            compile_seconds = self._try_largest_buckets()
        update_seconds = self._time_update()
        chores = self._try_chiefs_chores() if self.experiment.workers.is_chief else (0, 0)
        save_seconds, evaluation_seconds = self.experiment.workers.largest(*chores)
        self._measure_memory()
        self._project(update_seconds, save_seconds, evaluation_seconds, compile_seconds)
        width = max(map(len, self.rows))
        return "\n".join(f"{name:{width}}  {value}" for name, value in self.rows.items())

    def _try_largest_buckets(self) -> float:
        """Memory peaks with the most tokens, or with the longest sentences' attention.

        Returns about what XLA takes to compile a shape.
        """
        shapes = (self.train_step.shapes or self.experiment.pipeline.shapes).shapes
        largest = max(shapes, key=lambda shape: self._one_round(shape)[0].work)
        tried, seconds, passing = [], 0.0, 0
        for shape in dict.fromkeys([largest, shapes[-1]]):
            batches = self._one_round(shape)
            tried.append("{} × {}".format(*max(batches[0], key=np.size).shape))
            console.note(f"The largest bucket, as {tried[-1]} tokens on each replica.")
            began = time.monotonic()
            values = self.train_step.learn(batches, step=1, rate=0.0).values
            seconds = time.monotonic() - began
            passing = max(passing, self._pass_bytes(batches[0]))
            if not math.isfinite(sum(values)):
                raise UserError(
                    "the first gradient is not finite. Try --hparams=precision=float32."
                )
        self.rows["Largest buckets"] = f"fit: {' and '.join(tried)} tokens at a time"
        total = cost.lasting_bytes(self.hparams, self.train_step.model.vocab_size) + passing
        self.rows["Estimated memory"] = f"{total / 1e9:.1f} GB on a GPU, beside CUDA's own"
        return seconds if self.train_step.xla else 0.0

    def _pass_bytes(self, batch: Batch) -> int:
        shape = Shape(batch.rows, batch.inputs.shape[1], batch.targets.shape[1])
        step = self.train_step
        return cost.pass_bytes(self.hparams, step.model.vocab_size, shape, step.precision)

    def _one_round(self, shape: Shape) -> list[Batch]:
        """The largest piece that an update's buckets of this shape give, for every replica."""
        sides = (np.full((shape.rows, length), EOS_ID, np.int32) for length in shape[1:])
        buckets = [Batch(*sides)] * buckets_per_update(self.hparams)
        return self.train_step.micro_batches(buckets)[:1] * self.train_step.at_once

    def _time_update(self) -> float:
        """Times a typical round, and scales it by the work in the first updates' rounds."""
        train_step = self.train_step
        rounds = list(self._sampled_rounds())
        work = [max(batch.work for batch in batches) for batches in rounds]
        typical = work.index(statistics.median_low(work))

        def one_round() -> None:
            train_step.accumulate(rounds[typical], step=1)
            # tf.test's sync_devices would also try the other machines' devices, and fail.
            for local in train_step.strategy.experimental_local_results(train_step.loss_sum):
                with tf.device(local.device):
                    tf.raw_ops.SyncDevice()

        console.note("Timing a typical round of micro-batches.")
        passes = self._time(one_round) * sum(work) / work[typical] / SAMPLED_UPDATES
        console.note("Timing the all-reduce and the optimizer.")
        applying = self._time(lambda: train_step.apply(step=1, rate=0.0).values)
        megabytes = 4 * train_step.model.count_params() / 1e6
        seconds = passes + applying
        self.rows["Forward and backward"] = f"{passes:.3f} s an update"
        self.rows["All-reduce and optimizer"] = f"{applying:.3f} s for {megabytes:,.1f} MB"
        speed = self.hparams.tokens_per_update / seconds
        achieved = flops_per_second(speed * self.experiment.flops_per_token)
        self.rows["Counted cost"] = self.experiment.describe_cost()
        self.rows["Speed"] = f"{speed:,.0f} target tokens a second, {achieved}"
        depths = self.hparams.layers("encoder"), self.hparams.layers("decoder")
        for name, (shape, published) in PAPERS_SPEEDS.items():
            if shape == (*depths, self.hparams.hidden_size, self.hparams.filter_size):
                self.rows["The paper's speed"] = (
                    f"{published:,} for {name} on 8 P100s, as published. "
                    f"This is {speed / published:.3g} times that."
                )
        return seconds

    def _sampled_rounds(self) -> Iterator[list[Batch]]:
        at_once = self.train_step.at_once
        for update in itertools.islice(
            self.experiment.pipeline.updates(Position()), SAMPLED_UPDATES
        ):
            batches = self.train_step.micro_batches(update.buckets)
            yield from (batches[i : i + at_once] for i in range(0, len(batches), at_once))

    def _time(self, action: Callable[[], object]) -> float:
        """The median time on the slowest worker. Under XLA the first call compiles."""
        if self.train_step.xla:
            action()
        times: list[float] = []
        while sum(times) < SECONDS_OF_TIMING and len(times) < MAX_REPEATS:
            began = time.monotonic()
            action()
            times += self.experiment.workers.largest(time.monotonic() - began)
        return statistics.median(times)

    def _try_chiefs_chores(self) -> tuple[float, float]:
        """The time of a save, and of an evaluation."""
        path = self.experiment.run.path.absolute()
        disk = next(folder for folder in [path, *path.parents] if folder.exists())
        with partial_for(disk / "preflight", folder=True) as folder:
            checkpoints = Checkpoints(folder)
            saving = self._try_checkpoint(checkpoints, disk)
            evaluates = self.experiment.config.eval_frequency
            return saving, self._time_evaluation(checkpoints) if evaluates else 0

    def _time_evaluation(self, checkpoints: Checkpoints) -> float:
        """On ever larger samples, until one takes long enough to scale from."""
        console.note("Timing an evaluation.")
        pairs = list(self.experiment.data.held_out("dev", self.experiment.config.problem.reverse))
        task, settings = self.experiment.task, self.experiment.run.settings
        judging = pairs, settings.languages[1], task.metric
        validation = Validation(self.train_step, checkpoints, task, *judging)
        search = {"beam_size": settings.eval_beam_size, "extra_length": self._usual_extra_length()}
        validation.evaluate(pairs[:1], **search)  # traces its graphs
        for stride in (256, 64, 16, 4, 1):
            began = time.monotonic()
            validation.evaluate(sample := pairs[::stride], **search)
            if (seconds := time.monotonic() - began) > SECONDS_OF_TIMING / 2:
                break
        seconds *= len(pairs) / len(sample)
        self.rows["Evaluation"] = (
            f"{seconds:.1f} s, every {counted(self.experiment.config.eval_frequency, 'step')}"
        )
        return seconds

    def _usual_extra_length(self) -> int:
        """An untrained model never stops by itself. A trained one's batch ends about here."""
        if self.experiment.task.labels or self.experiment.task.continues:
            return self.experiment.hparams.extra_length
        shapes = self.experiment.pipeline.shapes.shapes
        usual = shapes[len(shapes) // 2]
        return max(usual.target - usual.source, 0) + 5

    def _try_checkpoint(self, checkpoints: Checkpoints, disk: Path) -> float:
        console.note("Saving and restoring a checkpoint.")
        began = time.monotonic()
        state.save(checkpoints, self.train_step, state.Progress(step=1))
        saved = time.monotonic()
        state.restore(checkpoints, self.train_step)
        restored = time.monotonic()
        weights, rest = (checkpoints.path(kind, 1).stat().st_size for kind in ("weights", "state"))
        self.rows["Checkpoint"] = (
            f"{saved - began:.1f} s to save, {restored - saved:.1f} s to restore"
        )

        # At the worst the newest and the averaged ones differ; the best and the one being
        # written come on top.
        kept = self.experiment.options.keep_checkpoint_max + self.hparams.average_checkpoints
        needed = (kept + 4) * weights + (STATES_KEPT + 2) * rest
        free = shutil.disk_usage(disk).free
        self.rows["Disk"] = (
            f"at most {math.ceil(needed / 1e8) / 10} GB; {free / 1e9:.1f} GB is free"
        )
        if needed > free:
            console.warn(f"{disk} may fill up. Free some space, or lower --keep_checkpoint_max.")
        return saved - began

    def _measure_memory(self) -> None:
        unit = 1 if sys.platform == "darwin" else 1024
        peaks = [f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9:.1f} GB of RAM"]
        if on_gpu(self.train_step.strategy):
            names = self.train_step.strategy.extended.worker_devices
            peak = max(tf.config.experimental.get_memory_info(name)["peak"] for name in names)
            peaks.append(f"{peak / 1e9:.1f} GB on a GPU")
        self.rows["Peak memory"] = ", ".join(peaks)

    def _project(self, update: float, save: float, evaluation: float, compile_shape: float) -> None:
        budget = self.experiment.config.budget
        interval = self.experiment.options.save_checkpoints_secs
        saves = max(1 / self.hparams.checkpoint_steps, update / interval if interval else 0)
        evaluating = evaluation / (self.experiment.config.eval_frequency or math.inf)
        step = update + min(saves, 1) * save + evaluating
        # At most: the cache makes all but the first rounds quicker.
        compiling = compile_shape * len(
            self.train_step.shapes.shapes if self.train_step.shapes else []
        )
        steps = budget.steps or math.inf
        if budget.seconds:
            steps = min(steps, max(0, budget.seconds - compiling) // step)
        self.rows["Whole run"] = (
            f"about {_in_words(compiling + steps * step)} for {counted(steps, 'step')}, "
            f"with {'compiling, ' if compiling else ''}checkpoints and evaluations"
        )


def _in_words(seconds: float) -> str:
    return f"{seconds / 60:.1f} minutes" if seconds < 7200 else f"{seconds / 3600:,.1f} hours"
