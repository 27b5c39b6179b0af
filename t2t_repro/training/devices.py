"""Choosing the devices to train on."""

import contextlib
import os

import tensorflow as tf

from t2t_repro.errors import UserError

MAX_LANES = 4  # each holds a copy of the gradient


def choose_strategy(
    worker_gpu: int | None = None, cpu_replicas: int | None = None
) -> tf.distribute.Strategy:
    """All visible GPUs, or `worker_gpu` of them, or else the CPU.

    Call it before TensorFlow runs anything: after that, the CPU can no longer be divided.
    """
    gpus = len(tf.config.get_visible_devices("GPU"))
    if worker_gpu and worker_gpu > gpus:
        advice = "Lower it." if gpus else "Leave it out to use the CPU, or install the gpu extra."
        raise UserError(f"--worker_gpu={worker_gpu}, but TensorFlow sees {gpus} GPUs. {advice}")
    if gpus and (cpu_replicas or worker_gpu == 0):
        tf.config.set_visible_devices([], "GPU")
    elif gpus:
        count = worker_gpu or gpus
        return tf.distribute.MirroredStrategy([f"GPU:{i}" for i in range(count)])

    if not cpu_replicas or cpu_replicas == 1:
        _give_each_core_a_lane()
        return tf.distribute.get_strategy()
    cpu = tf.config.list_physical_devices("CPU")[0]
    if len(tf.config.get_logical_device_configuration(cpu) or ()) < cpu_replicas:
        logical = [tf.config.LogicalDeviceConfiguration() for _ in range(cpu_replicas)]
        tf.config.set_logical_device_configuration(cpu, logical)
    return tf.distribute.MirroredStrategy([f"CPU:{i}" for i in range(cpu_replicas)])


def lanes(strategy: tf.distribute.Strategy) -> int:
    """How many micro-batches a replica works on at the same time."""
    threading = tf.config.threading
    if (
        tf.distribute.get_strategy() is strategy
        and threading.get_intra_op_parallelism_threads() == 1
    ):
        return max(1, threading.get_inter_op_parallelism_threads())
    return 1


def _give_each_core_a_lane() -> None:
    """A few cores get more done with a micro-batch each than by sharing every small op."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    chosen_by_user = {"TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"} & os.environ.keys()
    if cores and cores <= MAX_LANES and not chosen_by_user:
        with contextlib.suppress(RuntimeError):  # TensorFlow has already started its threads
            tf.config.threading.set_intra_op_parallelism_threads(1)
            tf.config.threading.set_inter_op_parallelism_threads(cores)


def on_gpu(strategy: tf.distribute.Strategy) -> bool:
    return isinstance(strategy, tf.distribute.MirroredStrategy) and (
        "GPU" in strategy.extended.worker_devices[0]
    )


def describe(strategy: tf.distribute.Strategy) -> str:
    replicas = strategy.num_replicas_in_sync
    if on_gpu(strategy):
        return "1 GPU" if replicas == 1 else f"{replicas} GPUs"
    return "the CPU" if replicas == 1 else f"{replicas} CPU replicas"
