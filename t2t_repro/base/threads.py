"""A few cores get more done with a batch each than by sharing every small op."""

import contextlib
import os
from typing import NamedTuple

MAX_PARALLEL_BATCHES = 4  # in training, each holds a copy of the gradient
MIN_SEARCHES = 2  # at a time on a CPU: a step's ops are too small to keep the cores busy


class Threads(NamedTuple):
    """TensorFlow's. With 0 it chooses by itself, or as the user's environment says."""

    in_op: int = 0
    ops: int = 0  # at a time

    @classmethod
    def one_per_op(cls) -> "Threads":
        """Unless the process has many cores, or the user has chosen."""
        chosen_by_user = {"TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"} & os.environ.keys()
        if available_cores() > MAX_PARALLEL_BATCHES or chosen_by_user:
            return cls()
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
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def use_one_thread_per_op() -> None:
    Threads.one_per_op().settle()


def parallel_batches() -> int:
    from tensorflow import config

    in_op = config.threading.get_intra_op_parallelism_threads()
    return Threads(in_op, config.threading.get_inter_op_parallelism_threads()).batches
