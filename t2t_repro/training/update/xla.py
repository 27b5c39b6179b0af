"""XLA: whether it is worth its time, compiling every shape at the start, and its cache."""

import contextlib
import hashlib
import importlib.metadata
import math
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from t2t_repro.base import console, nvidia
from t2t_repro.base.cache import cache_home
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.config import HParams
from t2t_repro.data.batches import padding
from t2t_repro.training.update.schedule import Budget

if TYPE_CHECKING:
    from t2t_repro.training.update.train_step import TrainStep

# On one GPU, compiling takes ten minutes or more. These are estimates of what repays that.
MIN_SECONDS = 3600
MIN_PASSES = 50_000  # buckets for each replica, at some 40 ms

FLAG = "--tf_xla_persistent_cache_directory"
MAX_BYTES = 4e9
TRIAL_SECONDS = 120
# The first process compiles on the first device. All others have to load what it has stored.
TRIAL = """
import sys, tensorflow as tf
product = tf.function(lambda x: tf.nn.relu(x @ x), jit_compile=True, autograph=False)
product = product.get_concrete_function(tf.TensorSpec([64, 64]))
devices = tf.config.list_logical_devices(sys.argv[1])
for device in (devices[0], devices[-1]):
    with tf.device(device.name):
        assert product(tf.ones([64, 64])).numpy().mean() == 64
"""

_folder: Path | None = None


def wants_xla(hparams: HParams, budget: Budget, replicas: int, on_gpu: bool) -> bool:
    """By the whole budget, so that resuming changes nothing. CPUs gain nothing."""
    if hparams.xla != "auto":
        return hparams.xla == "on" or (hparams.xla == "gpu" and on_gpu)
    rounds = math.ceil(hparams.tokens_per_update / hparams.tokens_per_bucket / replicas)
    passes, seconds = (budget.steps or math.inf) * rounds, budget.seconds or math.inf
    return on_gpu and passes >= MIN_PASSES and seconds >= MIN_SECONDS


def compile_all(train_step: "TrainStep", stopping: Callable[[], bool] = bool) -> float:
    """Returns the seconds that it took.

    Each replica needs every shape, and starts at another. So the first rounds compile different
    shapes side by side, and the later ones find them in the cache.
    """
    began = time.monotonic()
    shapes = sorted({*train_step.fixed.pieces.values()})
    local = len(train_step.strategy.extended.worker_devices) if train_step.replicas > 1 else 1
    stride = math.ceil(len(shapes) / local)
    console.note(f"Compiling {counted(len(shapes), 'shape')} with XLA. {describe()}")
    with console.progress("Compiling") as report, noticing_damage():
        for done in range(len(shapes)):
            if stopping():
                return time.monotonic() - began
            report(done / len(shapes), f"{done} of {len(shapes)} shapes")
            places = (done + replica % local * stride for replica in range(train_step.replicas))
            train_step.warm_up([padding(shapes[at % len(shapes)]) for at in places])
    console.note(f"Compiled in {console.duration(seconds := time.monotonic() - began)}.")
    return seconds


def enable(device: str) -> None:
    """Call it before TensorFlow looks at its devices. A user's own choice of folder stands."""
    global _folder
    if FLAG in (flags := os.environ.get("TF_XLA_FLAGS", "")):
        return
    folder = cache_home() / "xla" / _key(device)
    variables = {"TF_XLA_FLAGS": f"{flags} {FLAG}='{folder}'".strip()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _prune(folder.parent)
        # A trial on one GPU does not show that another can load its programs.
        works = folder / f"works-{device == 'GPU' and nvidia.sees_several()}"
        if not works.exists():
            console.note("Trying whether XLA can keep its programs on this machine.")
            for _ in range(2):
                command = [sys.executable, "-c", TRIAL, device]
                subprocess.run(
                    command,
                    capture_output=True,
                    check=True,
                    env=os.environ | variables | {"TF_FORCE_GPU_ALLOW_GROWTH": "true"},
                    timeout=TRIAL_SECONDS,
                )
            if not any(folder.glob("*.pb")):
                return
        works.touch()  # which also shows that the folder can be written to
    except (OSError, subprocess.SubprocessError):
        return
    os.environ.update(variables)
    _folder = folder


def describe() -> str:
    if _folder:
        return f"They are kept in {_folder}, so a restart is quicker."
    return "They are not kept by the trainer, so a restart may compile them again."


@contextlib.contextmanager
def noticing_damage() -> Iterator[None]:
    """TensorFlow does not try a shape twice, so this process cannot go on."""
    from tensorflow import errors

    try:
        yield
    except (errors.DataLossError, errors.InternalError, errors.InvalidArgumentError) as error:
        if not _folder:
            raise
        for program in _folder.glob("*.pb"):
            program.unlink(missing_ok=True)
        cause = str(error).replace("\n", " ")[-300:]
        raise UserError(
            f"compiling failed (…{cause}). In case its cache was damaged, that is now empty: run "
            f"this again. TF_XLA_FLAGS={FLAG}= does without it, and --hparams=xla=off without XLA."
        ) from None


def _key(device: str) -> str:
    """TensorFlow's own key has the program, but nothing of the compiler or the hardware."""
    hardware = nvidia.models_and_driver() if device == "GPU" else platform.node()
    versions = [importlib.metadata.version("tensorflow"), nvidia.library_versions()]
    ingredients = [device, hardware, versions, os.environ.get("XLA_FLAGS")]
    return hashlib.sha256(repr(ingredients).encode()).hexdigest()[:16]


def _prune(root: Path) -> None:
    total = 0
    for program in sorted(root.glob("*/*.pb*"), key=lambda path: -path.stat().st_mtime):
        if (total := total + program.stat().st_size) > MAX_BYTES:
            program.unlink()
