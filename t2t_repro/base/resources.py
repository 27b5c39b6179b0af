"""The cores and the memory that this process may use. In a container, those are not the host's.

A few cores get more done with a batch each than by sharing every small op.
"""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

CGROUP = Path("/sys/fs/cgroup")
# The limit, the use and the statistics of memory, in cgroup v2 and in v1.
MEMORY_FILES = (
    ("memory.max", "memory.current", "memory.stat"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "memory/memory.stat"),
)
MAX_PARALLEL_BATCHES = 4  # in training, each holds a copy of the gradient
MIN_SEARCHES = 2  # at a time on a CPU: a step's ops are too small to keep the cores busy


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


def use_one_thread_per_op() -> None:
    Threads.one_per_op().settle()


def parallel_batches() -> int:
    from tensorflow import config

    in_op = config.threading.get_intra_op_parallelism_threads()
    return Threads(in_op, config.threading.get_inter_op_parallelism_threads()).batches


def _schedulable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _chosen_by_user() -> bool:
    return bool({"TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"} & os.environ.keys())
