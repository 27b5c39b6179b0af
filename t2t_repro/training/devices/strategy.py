"""Choosing the devices to train on, and their precision."""

import signal

import tensorflow as tf

from t2t_repro.base import console, nvidia
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError, as_user_error
from t2t_repro.base.runtime import Threads, handling_stops, parallel_batches
from t2t_repro.config import HParams
from t2t_repro.training.devices.cluster import Cluster

TOO_LATE = "TensorFlow has already started with other devices. Train in a new process."

FIRST_LOSS_SCALE = 2.0**15
LARGEST_LOSS_SCALE = 2.0**24
STEPS_BETWEEN_DOUBLINGS = 2000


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


def choose_precision(hparams: HParams, strategy: tf.distribute.Strategy) -> str:
    if hparams.precision != "auto":
        return hparams.precision
    if not on_gpu(strategy):
        return "float32"
    gpus = tf.config.get_visible_devices("GPU")
    details = map(tf.config.experimental.get_device_details, gpus)
    return best_for(min(gpu.get("compute_capability", (0, 0)) for gpu in details))


def best_for(compute_capability: tuple[int, int]) -> str:
    """Tensor cores take float16 from Volta (7.0) on, and bfloat16 from Ampere (8.0) on."""
    if compute_capability >= nvidia.AMPERE:
        return "bfloat16"
    return "float16" if compute_capability >= (7, 0) else "float32"


class LossScale:
    """The factor that lifts float16's gradients clear of underflow. Other types need none."""

    def __init__(self, precision: str) -> None:
        self.needed = precision == "float16"
        self.stored = FIRST_LOSS_SCALE

    @property
    def value(self) -> float:
        return self.stored if self.needed else 1.0

    def lower(self) -> bool:
        """After an overflow. False if no smaller scale is left to try."""
        if self.value <= 1:
            return False
        self.stored /= 2
        return True

    def after_update(self, step: int) -> None:
        if self.needed and step % STEPS_BETWEEN_DOUBLINGS == 0:
            self.stored = min(2 * self.stored, LARGEST_LOSS_SCALE)
