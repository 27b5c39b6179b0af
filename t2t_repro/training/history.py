"""A run's learning curves: metrics.jsonl, and the same numbers as TensorBoard events."""

import json
from collections import Counter

import tensorflow as tf

from t2t_repro.base.errors import as_user_error
from t2t_repro.base.storage import write_whole
from t2t_repro.run.directory import METRICS, Run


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
        write_whole(run.path / METRICS, "".join(f"{json.dumps(r)}\n" for r in kept).encode())
    return Counter({record["kind"]: record["step"] for record in kept})
