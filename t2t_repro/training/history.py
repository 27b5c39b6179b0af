"""A run's learning curves: metrics.jsonl, and the same numbers as TensorBoard events."""

import contextlib
import json
from pathlib import Path
from typing import Any

import tensorflow as tf

from t2t_repro.run.directory import METRICS, Run
from t2t_repro.storage import write_whole


class History:
    def __init__(self, run: Run, resumed_at: int) -> None:
        self._path = run.path / METRICS
        self._synthetic = run.settings.synthetic
        _forget_after(self._path, resumed_at)
        self._events = tf.summary.create_file_writer(str(run.path / "events"))

    def record(self, kind: str, step: int, **values: float) -> None:
        """`kind` is "train", "dev" (greedy, as training goes) or "final"."""
        caveat = {"synthetic": True} if self._synthetic else {}
        with self._path.open("a") as file:
            print(json.dumps({"kind": kind, "step": step, **values, **caveat}), file=file)
        group = f"{kind}_synthetic" if self._synthetic else kind
        with self._events.as_default():
            for name, value in values.items():
                tf.summary.scalar(f"{group}/{name}", value, step)
        self._events.flush()

    def close(self) -> None:
        self._events.close()


def _forget_after(path: Path, step: int) -> None:
    """Drops the lines of steps that were lost with a crash, and a line cut short by it."""
    if not path.exists():
        return
    kept = []
    for line in path.read_bytes().splitlines():
        with contextlib.suppress(ValueError, KeyError, TypeError):
            record: dict[str, Any] = json.loads(line)
            if record["step"] <= step:
                kept.append(line + b"\n")
    write_whole(path, b"".join(kept))
