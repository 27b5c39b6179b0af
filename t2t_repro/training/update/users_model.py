"""A user's own model: the losses that it adds, and trying it before hours go into it."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from t2t_repro.base.errors import UserError, reporting_user_code
from t2t_repro.model.context import Context
from t2t_repro.model.transformer import Transformer, shifted_right
from t2t_repro.model.variants.choice import PARTS
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID

TOLERANCE = 1e-2  # of a logit: TF32 rounds to about a tenth of this
ADD_LOSS = "Define token_losses, use add_loss in a layer's call, or give a weight a regularizer."


class LossCollector(keras.StatelessScope):
    """Of `add_loss` and regularizers. Keras's own list forgets a layer's when it runs again."""

    def __init__(self, values: Sequence[tuple[keras.Variable, tf.Tensor]] = ()) -> None:
        super().__init__(values, collect_losses=True)
        self._values = values
        self.added: list[Any] = []

    def add_loss(self, loss: Any) -> None:
        self.added.append(loss)

    def total(self) -> tf.Tensor | None:
        on_weights = [v.regularizer(value) for v, value in self._values if v.regularizer]
        losses = [tf.reduce_sum(tf.cast(loss, tf.float32)) for loss in self.added + on_weights]
        return tf.add_n(losses) if losses else None


def own_loss(model: Any, hidden: tf.Tensor, table: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """The sum of its `token_losses` over the real targets. It is never shown padding's id."""
    logits = tf.matmul(hidden, tf.cast(table, hidden.dtype), transpose_b=True)
    losses = model.token_losses(tf.cast(logits, tf.float32), tf.maximum(targets, EOS_ID))
    return tf.reduce_sum(tf.where(targets != PAD_ID, tf.cast(losses, tf.float32), 0.0))


def is_users(model: Transformer) -> bool:
    return not type(model).__module__.startswith("t2t_repro.")


def try_out(model: Transformer) -> None:
    """Refuses what would train well and then be stored or decoded wrongly. `model` is spent."""
    name = type(model).__name__
    for attribute, value in vars(type(model)).items():
        if attribute.endswith("_class") and attribute not in PARTS and isinstance(value, type):
            raise UserError(f"{name}.{attribute} replaces nothing. Use one of {', '.join(PARTS)}.")
    rng = np.random.default_rng(0)
    inputs, targets = tf.constant(rng.integers(EOS_ID, model.vocab_size, (2, 1, 5), np.int32))
    with reporting_user_code(name):
        model.build()
        built = len(model.weights)
        for weight in model.trainable_weights:  # one that starts at zero could hide a fault
            weight.assign_add(rng.normal(0, 0.02, weight.shape))
        with tf.GradientTape() as tape:
            whole = model((inputs, targets))
        weights = model.named_weights()
        gradients = tape.gradient(whole, {key: weight.value for key, weight in weights.items()})
        padded = model((keras.ops.pad(inputs, [(0, 0), (0, 3)]), targets))
        state, steps = model.start(inputs), []
        for ids in tf.transpose(shifted_right(targets)):
            logits, state = model.step(ids, state)
            steps.append(logits)
    faults = {
        "makes weights only when it is called. Build every sublayer in `build`": (
            len(model.weights) > built
        ),
        "has weights that are not trainable, which no run stores": model.non_trainable_weights,
        "has two weights of one name. Give each its own": len(weights)
        < len(model.trainable_weights),
        "does not use {unused}": (unused := [key for key, g in gradients.items() if g is None]),
        "depends on the source's padding, and so on a sentence's batch": _differ(padded, whole),
        "gives other logits step by step than for a whole target, so it would decode wrongly. "
        "Only attention may mix positions": _differ(tf.stack(steps, axis=1), whole),
    }
    for fault, found in faults.items():
        if found:
            raise UserError(f"{name} {fault.format(unused=', '.join(unused[:3]))}.")
    if hasattr(model, "token_losses"):
        _try_loss(model, whole[0], targets[0])


def _try_loss(model: Any, logits: tf.Tensor, targets: tf.Tensor) -> None:
    name = f"{type(model).__name__}.token_losses"
    if model.hparams.r_drop_alpha:
        raise UserError(f"r_drop_alpha is part of the loss that {name} replaces. Give 0.")
    with reporting_user_code(name):
        all_rows, first = (model.token_losses(logits[:n], targets[:n]) for n in (None, 2))
    if np.shape(all_rows) != tuple(targets.shape) or _differ(first, all_rows[:2]):
        raise UserError(
            f"{name} must give one loss for each row of the logits, from that row alone. "
            "Otherwise training would depend on the number of replicas."
        )


def refuse_what_is_ignored(model: Transformer) -> None:
    """Keras's `fit` would apply these, and our training would not. `model` is spent."""
    name = type(model).__name__
    for method in ("compute_loss", "train_step"):
        if getattr(type(model), method) is not getattr(keras.Model, method):
            raise UserError(f"{name} has its own {method}, which training never calls. {ADD_LOSS}")
    pair = (tf.fill([1, 5], EOS_ID),) * 2
    training: dict = {"context": Context(seed=tf.constant([0, 0])), "training": True}
    with reporting_user_code(name):
        model.build()
        in_build = len(model.losses) > sum(bool(weight.regularizer) for weight in model.weights)
        with LossCollector() as in_call:
            model(pair, **training)
        with LossCollector() as in_training:
            model.hidden_states(*pair, **training)
    if in_build or len(in_call.added) > len(in_training.added):
        raise UserError(
            f"{name} adds a loss in `build` or in the model's own `call`, where training does not "
            f"see it. {ADD_LOSS}"
        )
    if any(weight.constraint for weight in model.weights):
        raise UserError(f"{name} has a weight with a constraint, which training does not apply.")


def _differ(logits: tf.Tensor, expected: tf.Tensor) -> bool:
    return not np.allclose(logits, expected, rtol=TOLERANCE, atol=TOLERANCE)
