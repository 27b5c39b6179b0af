"""Mixed precision. Weights, gradients, softmax, norms and the loss stay in float32."""

import tensorflow as tf

from t2t_repro.config import HParams
from t2t_repro.training.devices.strategy import on_gpu

FIRST_LOSS_SCALE = 2.0**15
LARGEST_LOSS_SCALE = 2.0**24
STEPS_BETWEEN_DOUBLINGS = 2000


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
    if compute_capability >= (8, 0):
        return "bfloat16"
    return "float16" if compute_capability >= (7, 0) else "float32"


def keras_policy(precision: str) -> str:
    return precision if precision == "float32" else f"mixed_{precision}"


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
