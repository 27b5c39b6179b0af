"""Loss and speed as training goes: for the bar, metrics.jsonl, TensorBoard and curves.png."""

import collections
import json
from collections import Counter
from typing import NamedTuple

import tensorflow as tf

from t2t_repro.base.errors import as_user_error
from t2t_repro.base.figures import BLUE, GREY, ORANGE, drawing
from t2t_repro.base.storage import write_atomically
from t2t_repro.registry import metric_of
from t2t_repro.run.directory import CURVES, METRICS, Run
from t2t_repro.training.update.train_step import StepResult


class Reading(NamedTuple):
    loss: float
    gradient_norm: float
    tokens: int
    seconds: float


class Meter:
    def __init__(self, updates: int) -> None:
        self._readings: collections.deque[Reading] = collections.deque(maxlen=updates)
        self.rate = 0.0  # the last update's
        self.all_tokens, self.all_seconds = 0, 0.0  # of the updates after the first

    def add(self, result: StepResult, rate: float, tokens: int, seconds: float) -> None:
        if self._readings:
            if not self.all_tokens:
                self._readings.clear()  # the first update's time went into tracing
            self.all_tokens += tokens
            self.all_seconds += seconds
        self._readings.append(Reading(result.loss, result.gradient_norm, tokens, seconds))
        self.rate = rate

    @property
    def loss(self) -> float:
        return sum(r.loss * r.tokens for r in self._readings) / self._tokens

    @property
    def gradient_norm(self) -> float:
        """The largest: a mean would hide the spike that comes before a run diverges."""
        return max(reading.gradient_norm for reading in self._readings)

    @property
    def tokens_per_second(self) -> float:
        return self._tokens / self._seconds

    @property
    def seconds_per_update(self) -> float:
        return self._seconds / len(self._readings)

    @property
    def _tokens(self) -> int:
        return sum(reading.tokens for reading in self._readings)

    @property
    def _seconds(self) -> float:
        return sum(reading.seconds for reading in self._readings)


class History:
    def __init__(self, run: Run, resumed_at: int) -> None:
        self._path = run.path / METRICS
        self._synthetic = run.settings.synthetic
        self.last_steps = _forget_after(run, resumed_at)  # of each kind of record
        self._failure = (
            f"could not write the logs in {run.path}. Is the disk full? "
            "The checkpoints are unharmed."
        )
        with as_user_error(self._failure, tf.errors.OpError, OSError):
            self._events = tf.summary.create_file_writer(str(run.path / "events"))

    def record(self, kind: str, step: int, **values: float) -> None:
        """`kind` is "train", "dev" (as training goes), "final", or "general" (a parent's text)."""
        caveat = {"synthetic": True} if self._synthetic else {}
        line = json.dumps({"kind": kind, "step": step, **values, **caveat})
        group = f"{kind}_synthetic" if self._synthetic else kind
        with as_user_error(self._failure, tf.errors.OpError, OSError), self._events.as_default():
            with self._path.open("a") as file:
                print(line, file=file)
            for name, value in values.items():
                tf.summary.scalar(f"{group}/{name}", value, step)
            self._events.flush()
        self.last_steps[kind] = step


def _forget_after(run: Run, step: int) -> Counter[str]:
    """Drops the lines of steps that were lost with a crash, and a line cut short by it."""
    kept = [record for record in run.records() if step and record["step"] <= step]
    if (run.path / METRICS).exists():
        write_atomically(run.path / METRICS, "".join(f"{json.dumps(r)}\n" for r in kept).encode())
    return Counter({record["kind"]: record["step"] for record in kept})


def draw_curves(run: Run) -> None:
    """Does nothing until there are two points to join."""
    records = run.records()
    if all(sum(record["kind"] == kind for record in records) < 2 for kind in ("train", "dev")):
        return
    settings, metric = run.settings, metric_of(run)
    search = "greedy" if settings.eval_beam_size == 1 else f"beam {settings.eval_beam_size}"
    final = f"final, beam {settings.hparams.beam_size}"
    if not metric.score:  # it needs no search
        search, final = "development", "final"
    panels = {
        "Loss for each piece": [
            ("train", "loss", "training: smoothed, with dropout", BLUE, "-"),
            ("dev", "loss", "development", ORANGE, "o-"),
            ("final", "loss", "development, final", "black", "*"),
        ],
        f"Development {metric.title}": [
            ("dev", metric.key, search, ORANGE, "o-"),
            ("final", metric.key, final, "black", "*"),
            ("general", metric.key, "the parent's held-out text", BLUE, "s:"),
        ],
        "Learning rate": [("train", "learning_rate", "", GREY, "-")],
    }
    with drawing(run.path / CURVES, 11, 3.4) as figure:
        caveat = " (synthetic data)" * settings.synthetic
        figure.suptitle(f"{settings.hparams_set} on {settings.problem}{caveat}")
        row = figure.subplots(1, len(panels), sharex=True)
        for axes, (title, curves) in zip(row, panels.items(), strict=True):
            axes.set(title=title, xlabel="step")
            axes.grid(alpha=0.25)
            for kind, key, label, colour, form in curves:
                if points := [(r["step"], r[key]) for r in records if r["kind"] == kind]:
                    axes.plot(*zip(*points, strict=True), form, color=colour, label=label, ms=5)
            if axes.get_legend_handles_labels()[0]:
                axes.legend()
