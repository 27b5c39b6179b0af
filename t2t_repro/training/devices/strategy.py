"""Choosing the devices to train on."""

import signal

import tensorflow as tf

from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError, as_user_error
from t2t_repro.base.runtime import Threads, parallel_batches
from t2t_repro.base.signals import handling_stops
from t2t_repro.training.devices.cluster import Cluster

TOO_LATE = "TensorFlow has already started with other devices. Train in a new process."


def choose_strategy(
    worker_gpu: int | None = None, cpu_replicas: int | None = None, cluster: Cluster | None = None
) -> tf.distribute.Strategy:
    """All visible GPUs, or `worker_gpu` of them, or else the CPU, on each machine of the cluster.

    Call it before TensorFlow runs anything: after that, devices can no longer be arranged.
    """
    gpus = tf.config.get_visible_devices("GPU")
    if worker_gpu and worker_gpu > len(gpus):
        advice = "Lower it." if gpus else "Leave it out to use the CPU, or install the gpu extra."
        raise UserError(
            f"--worker_gpu={worker_gpu}, but TensorFlow sees {counted(len(gpus), 'GPU')}. {advice}"
        )
    chosen = [] if cpu_replicas else gpus[:worker_gpu]
    if chosen != gpus:
        with as_user_error(TOO_LATE, RuntimeError):
            tf.config.set_visible_devices(chosen, "GPU")
    if cluster and cluster.size > 1:
        return _join(cluster, with_gpus=bool(chosen))
    if chosen:
        return tf.distribute.MirroredStrategy([f"GPU:{i}" for i in range(len(chosen))])

    if not cpu_replicas or cpu_replicas == 1:
        Threads.one_per_op().settle()
        return tf.distribute.get_strategy()
    cpu = tf.config.list_physical_devices("CPU")[0]
    if len(tf.config.get_logical_device_configuration(cpu) or ()) < cpu_replicas:
        logical = [tf.config.LogicalDeviceConfiguration() for _ in range(cpu_replicas)]
        with as_user_error(TOO_LATE, RuntimeError):
            tf.config.set_logical_device_configuration(cpu, logical)
    return tf.distribute.MirroredStrategy([f"CPU:{i}" for i in range(cpu_replicas)])


def visible_gpus() -> int:
    return len(tf.config.get_visible_devices("GPU"))


def batches_per_replica(strategy: tf.distribute.Strategy) -> int:
    """How many micro-batches a replica works on at the same time."""
    return parallel_batches() if tf.distribute.get_strategy() is strategy else 1


def _join(cluster: Cluster, with_gpus: bool) -> tf.distribute.Strategy:
    """Blocks until every worker has started."""
    me = cluster.addresses[cluster.index]
    console.note(f"This is {me}. Waiting for all {cluster.size} workers of TF_CONFIG to start.")
    links = tf.distribute.experimental.CommunicationImplementation
    # Left to choose, TensorFlow would send the GPUs' gradients through the hosts.
    options = tf.distribute.experimental.CommunicationOptions(
        implementation=links.NCCL if with_gpus else links.RING
    )
    try:
        # While a cluster forms, Python cannot act on Ctrl-C, and TensorFlow takes SIGTERM over.
        with handling_stops(signal.SIG_DFL), as_user_error(TOO_LATE, RuntimeError):
            return tf.distribute.MultiWorkerMirroredStrategy(communication_options=options)
    except tf.errors.OpError as error:
        cause = error.message.partition("\n")[0]
        raise UserError(
            f"{me} could not join the workers of TF_CONFIG ({cause}). "
            "Check that its port is free and the others' are open, and start all of them again."
        ) from None


def on_gpu(strategy: tf.distribute.Strategy) -> bool:
    return strategy is not tf.distribute.get_strategy() and (
        "GPU" in strategy.extended.worker_devices[0]
    )
