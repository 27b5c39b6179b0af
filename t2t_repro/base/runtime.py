"""The process: its cores and memory, starting TensorFlow on them, and the signals that stop it.

A few cores get more done with a batch each than by sharing every small op.
"""

import contextlib
import ctypes
import gc
import importlib
import logging
import os
import platform
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from t2t_repro.base.errors import UserError

CPU_INFO = Path("/proc/cpuinfo")
CGROUP = Path("/sys/fs/cgroup")
# The limit, the use and the statistics of memory, in cgroup v2 and in v1.
MEMORY_FILES = (
    ("memory.max", "memory.current", "memory.stat"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "memory/memory.stat"),
)
MAX_PARALLEL_BATCHES = 4  # in training, each holds a copy of the gradient
MIN_SEARCHES = 2  # at a time on a CPU: a step's ops are too small to keep the cores busy

# Keras takes a quarter of the import's time for these, and does without them if they are absent.
SPARED_BY_KERAS = "scipy.signal", "matplotlib.pyplot"

_is_a_command = False

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Threads(NamedTuple):
    """TensorFlow's. With 0 it chooses by itself, or as the user's environment says."""

    in_op: int = 0
    ops: int = 0  # at a time

    @classmethod
    def sharing_each_op(cls) -> "Threads":
        """TensorFlow counts the cores that it may run on, and knows nothing of a quota."""
        cores = available_cores()
        return cls() if _chosen_by_user() or cores >= _schedulable_cores() else cls(cores, cores)

    @classmethod
    def one_per_op(cls) -> "Threads":
        """Unless the process has many cores, or the user has chosen."""
        if available_cores() > MAX_PARALLEL_BATCHES or _chosen_by_user():
            return cls.sharing_each_op()
        return cls(1, available_cores())  # its single-threaded executor would deadlock

    @property
    def batches(self) -> int:
        """How many they have room for: 1 if the cores share each op."""
        return max(1, self.ops) if self.in_op == 1 else 1

    def settle(self) -> None:
        """For the whole process, unless its threads have started."""
        import tensorflow as tf

        if self.in_op:
            with contextlib.suppress(RuntimeError):
                tf.config.threading.set_intra_op_parallelism_threads(self.in_op)
                tf.config.threading.set_inter_op_parallelism_threads(self.ops)


def available_cores() -> int:
    import loky

    return loky.cpu_count()


def available_memory() -> int:
    """In bytes. Cached files count as free, since the system gives those up when it must."""
    import psutil

    available = psutil.virtual_memory().available
    for names in MEMORY_FILES:
        with contextlib.suppress(OSError, ValueError):  # another version, or the limit "max"
            limit, used, statistics = ((CGROUP / name).read_text() for name in names)
            counts = dict(map(str.split, statistics.splitlines()))
            cached = sum(int(counts.get(name, 0)) for name in ("active_file", "inactive_file"))
            available = min(available, int(limit) - int(used) + cached)
    return available


def parallel_batches() -> int:
    from tensorflow import config

    in_op = config.threading.get_intra_op_parallelism_threads()
    return Threads(in_op, config.threading.get_inter_op_parallelism_threads()).batches


def _schedulable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _chosen_by_user() -> bool:
    return bool({"TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"} & os.environ.keys())


def own_the_process() -> None:
    """A command may tune the allocator. A library must leave its host's alone."""
    global _is_a_command
    _is_a_command = True


def start_tensorflow() -> None:
    """Imports TensorFlow. Call this first: the settings below are read during the import.

    Setting TF_CPP_MIN_LOG_LEVEL=0 brings back TensorFlow's own messages.
    """
    if "keras" in sys.modules and sys.modules["keras"].backend.backend() != "tensorflow":
        raise UserError("this needs Keras on TensorFlow. Set KERAS_BACKEND=tensorflow.")
    with ready_for_tensorflow(), _hiding(SPARED_BY_KERAS if _is_a_command else ()):
        importlib.import_module("tensorflow")


@contextlib.contextmanager
def ready_for_tensorflow() -> Iterator[None]:
    """Around code that may import it, such as a user's folder."""
    if "tensorflow" in sys.modules:
        yield
        return
    os.environ["KERAS_BACKEND"] = "tensorflow"
    with loading_tensorflow() as quiet, _without_collecting():
        yield
    if tf := sys.modules.get("tensorflow"):
        Threads.sharing_each_op().settle()
        if quiet:
            tf.get_logger().setLevel(logging.ERROR)
            logging.getLogger("absl").setLevel(logging.ERROR)


@contextlib.contextmanager
def loading_tensorflow() -> Iterator[bool]:
    """Around the loading of its libraries. Gives whether it is to be quiet."""
    if choice := uses_onednn():
        os.environ["TF_ENABLE_ONEDNN_OPTS"] = choice
    # Without this, a decoder takes all of a GPU's memory, and cannot run beside a trainer.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if _is_a_command:
        _keep_freed_memory()
    quiet = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "3"
    with _without_stderr() if quiet else contextlib.nullcontext():
        yield quiet


def uses_onednn() -> str | None:
    """TensorFlow would leave it off on some processors where it doubles the speed of matmul."""
    is_x86 = platform.machine() in ("x86_64", "AMD64")
    return os.environ.get("TF_ENABLE_ONEDNN_OPTS", "1" if is_x86 else None)


def cpu_has_bfloat16() -> bool:
    """It is fast only through oneDNN, on a processor with instructions for it."""
    has_them = CPU_INFO.exists() and b"avx512_bf16" in CPU_INFO.read_bytes().split()
    return has_them and uses_onednn() == "1" and "ONEDNN_MAX_CPU_ISA" not in os.environ


def keras_policy(precision: str) -> str:
    return precision if precision == "float32" else f"mixed_{precision}"


def _keep_freed_memory() -> None:
    """Stops glibc from returning large tensors to the system, only to fault them in again.

    Huge pages, or a single arena, would add at most 2%.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    m_trim_threshold, m_mmap_max = -1, -4  # from malloc.h
    libc = ctypes.CDLL(None)
    libc.mallopt(m_trim_threshold, 2**31 - 1)
    libc.mallopt(m_mmap_max, 0)


@contextlib.contextmanager
def _hiding(modules: Iterable[str]) -> Iterator[None]:
    hidden: dict[str, Any] = {name: None for name in modules if name not in sys.modules}
    sys.modules.update(hidden)
    try:
        yield
    finally:
        for name in hidden:
            sys.modules.pop(name, None)


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """Modules stay for good, so searching them for garbage as they load only takes time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextlib.contextmanager
def _without_stderr() -> Iterator[None]:
    """TensorFlow's C++ code prints a few lines before it reads the log level. Python's stay."""
    sys.stderr.flush()
    original, python = os.dup(2), sys.stderr
    if python is sys.__stderr__:  # left open, since a logger may keep it
        sys.stderr = os.fdopen(os.dup(2), "w", 1, "utf-8", "backslashreplace")
    try:
        with Path(os.devnull).open("w") as null:
            os.dup2(null.fileno(), 2)
        yield
    finally:
        sys.stderr = python
        os.dup2(original, 2)
        os.close(original)


@contextlib.contextmanager
def stop_requests() -> Iterator[list[int]]:
    """A list that receives the first signal. A second Ctrl-C stops the process at once."""
    received: list[int] = []
    usual = signal.getsignal(signal.SIGINT)

    def request_stop(number: int, frame: object) -> None:
        received.append(number)
        signal.signal(signal.SIGINT, usual)
        if len(received) == 1:
            with contextlib.suppress(OSError):  # the same signal may have ended a `| tee`
                os.write(2, b"\nSaving after this update. Ctrl-C again stops without saving.\n")

    with handling_stops(request_stop):
        yield received


@contextlib.contextmanager
def handling_stops(handler: Any) -> Iterator[None]:
    may_set = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handler) for number in STOP_SIGNALS if may_set}
    try:
        yield
    finally:
        for number, usual in previous.items():
            signal.signal(number, usual)
