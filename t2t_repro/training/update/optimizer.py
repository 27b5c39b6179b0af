"""Section 5.3: Adam. Beyond the paper, Muon for the matrices inside the layers.

Keras's optimizers take many small ops for each weight, and sum across replicas by themselves.
These take gradients that are already summed, and update the calling replica's own copy.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from t2t_repro.config import HParams
from t2t_repro.run.checkpoints import Checkpoint
from t2t_repro.run.weights import Shapes, frozen

Flat = list[tf.Tensor]  # one for each buffer

MUON_MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Jordan et al. 2024
NEWTON_SCHULZ_STEPS = 5


class Buffers(Mapping[str, np.ndarray]):
    """Many named arrays in a few flat variables, one for each group.

    The host's time for an update goes by the number of variables and ops, whatever their size.
    """

    def __init__(self, shapes: Shapes, group_of: Callable[[str], Hashable], **kind: Any) -> None:
        self.shapes = shapes
        self.groups: dict[Any, list[str]] = defaultdict(list)
        for name in shapes:
            self.groups[group_of(name)].append(name)
        self.variables: list[tf.Variable] = []
        self._places: dict[str, tuple[tf.Variable, int]] = {}
        for names in self.groups.values():
            *starts, size = np.cumsum([0, *self._sizes(names)]).tolist()
            self.variables.append(variable := tf.Variable(tf.zeros(size), trainable=False, **kind))
            self._places |= {name: (variable, at) for name, at in zip(names, starts, strict=True)}

    def __getitem__(self, name: str) -> np.ndarray:
        (variable, start), shape = self._places[name], self.shapes[name]
        return variable[start : start + math.prod(shape)].numpy().reshape(shape)

    def __iter__(self) -> Iterator[str]:
        return iter(self.shapes)

    def __len__(self) -> int:
        return len(self.shapes)

    def assign(self, array_of: Callable[[str], Any]) -> None:
        """Whole buffers: after an assignment to a slice, TensorFlow would copy at every read."""
        for variable, names in zip(self.variables, self.groups.values(), strict=True):
            variable.assign(np.concatenate([np.ravel(array_of(name)) for name in names]))

    def load(self, checkpoint: Checkpoint) -> None:
        self.assign(lambda name: checkpoint.weight(name, self.shapes[name]))
        checkpoint.check_names(self)

    def apart(self, flat: Flat) -> dict[str, tf.Tensor]:
        """In a graph. The parts share their buffer's memory if their sizes are multiples of 16."""
        return {
            name: tf.reshape(part, self.shapes[name])
            for buffer, names in zip(flat, self.groups.values(), strict=True)
            for name, part in zip(names, tf.split(buffer, self._sizes(names)), strict=True)
        }

    def together(self, tensors: Mapping[str, tf.Tensor]) -> Flat:
        """Of the groups that are among the `tensors`."""
        return [
            tf.concat([tf.reshape(tensors[name], [-1]) for name in names], axis=0)
            for names in self.groups.values()
            if names[0] in tensors
        ]

    def _sizes(self, names: list[str]) -> list[int]:
        return [math.prod(self.shapes[name]) for name in names]


class Group(NamedTuple):
    """Weights that are updated alike, and so can share a buffer."""

    decays: bool
    muon_shape: tuple[int, ...] = ()  # none for Adam
    part: int = 0
    is_frozen: bool = False

    @property
    def slots(self) -> list[str]:
        if self.is_frozen:
            return []
        return ["muon_momentum"] if self.muon_shape else ["adam_m", "adam_v"]


class Optimizer:
    """It holds the weights too, at first as zeros. `parts` lets that many cores share the work."""

    def __init__(self, shapes: Shapes, hparams: HParams, parts: int = 1) -> None:
        self.hparams = hparams
        fixed = frozen(shapes, hparams.freeze)
        self.trained = trained = {name: own for name, own in shapes.items() if name not in fixed}
        sizes = map(math.prod, trained.values())
        ends = dict(zip(trained, itertools.accumulate(sizes), strict=True))
        total = max(ends.values())

        def group_of(name: str) -> Group:
            if name in fixed:
                return Group(decays=False, is_frozen=True)
            if len(shapes[name]) != 2:
                return Group(decays=False)
            if hparams.optimizer == "muon" and "/layer_" in name:
                return Group(decays=True, muon_shape=shapes[name])
            return Group(decays=True, part=(ends[name] - 1) * parts // total)

        self.group_of = group_of
        self.weights = Buffers(shapes, group_of)
        # By the names that checkpoints use.
        owners = {
            f"{name}/{slot}": (name, slot) for name in shapes for slot in group_of(name).slots
        }
        self.slots = Buffers(
            {key: shapes[name] for key, (name, _) in owners.items()},
            lambda key: (group_of(owners[key][0]), owners[key][1]),
        )

    def apply(self, gradients: Flat, rate: tf.Tensor, step: tf.Tensor) -> None:
        """Applies update number `step`, counted from 1 and given as a float."""
        slots = dict(zip(self.slots.groups, self.slots.variables, strict=True))
        buffers = zip(self.weights.groups, self.weights.variables, strict=True)
        trained = ((group, weights) for group, weights in buffers if not group.is_frozen)
        for (group, weights), gradient in zip(trained, gradients, strict=True):
            if group.decays and (decay := self.hparams.optimizer_weight_decay):
                tf.raw_ops.AssignSubVariableOp(
                    resource=weights.handle, value=rate * decay * weights
                )
            own = [slots[group, slot] for slot in group.slots]
            if group.muon_shape:
                self._muon(weights, own[0], gradient, rate, group.muon_shape)
            else:
                self._adam(weights, own, gradient, rate, step)

    def _adam(
        self,
        weights: tf.Variable,
        moments: list[tf.Variable],
        gradient: tf.Tensor,
        rate: tf.Tensor,
        step: tf.Tensor,
    ) -> None:
        beta1, beta2 = self.hparams.optimizer_adam_beta1, self.hparams.optimizer_adam_beta2
        tf.raw_ops.ResourceApplyAdam(
            var=weights.handle,
            m=moments[0].handle,
            v=moments[1].handle,
            beta1_power=beta1**step,
            beta2_power=beta2**step,
            lr=rate,
            beta1=beta1,
            beta2=beta2,
            epsilon=self.hparams.optimizer_adam_epsilon,
            grad=gradient,
        )

    def _muon(
        self,
        weights: tf.Variable,
        slot: tf.Variable,
        gradient: tf.Tensor,
        rate: tf.Tensor,
        shape: tuple[int, ...],
    ) -> None:
        """Nesterov momentum, orthogonalised. Matrices of one shape go through as one batch."""
        momentum = MUON_MOMENTUM * slot + gradient
        tf.raw_ops.AssignVariableOp(resource=slot.handle, value=momentum)
        directions = tf.reshape(MUON_MOMENTUM * momentum + gradient, [-1, *shape])
        size = rate * self.hparams.optimizer_muon_update_size * max(shape) ** 0.5
        update = tf.reshape(orthogonalize(directions) * size, [-1])
        tf.raw_ops.AssignSubVariableOp(resource=weights.handle, value=update)


def orthogonalize(matrices: tf.Tensor) -> tf.Tensor:
    """Brings the singular values of each matrix in a batch near 1, keeping its singular vectors."""
    if matrices.shape[1] > matrices.shape[2]:
        transposed = orthogonalize(tf.linalg.matrix_transpose(matrices))
        return tf.linalg.matrix_transpose(transposed)
    a, b, c = NEWTON_SCHULZ
    x = tf.math.l2_normalize(matrices, axis=[1, 2], epsilon=1e-30)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = tf.matmul(x, x, transpose_b=True)
        x = a * x + tf.matmul(b * gram + c * tf.matmul(gram, gram), x)
    return x
