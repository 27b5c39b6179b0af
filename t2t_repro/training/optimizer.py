"""Section 5.3: Adam. Beyond the paper, Muon for the matrices inside the layers.

Keras's optimizers take many small ops for each weight, and sum across replicas by themselves.
These take gradients that are already summed, and update the calling replica's own copy.
"""

from collections import defaultdict

import tensorflow as tf

from t2t_repro.config import HParams

Tensors = dict[str, tf.Tensor]

MUON_MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Jordan et al. 2024
NEWTON_SCHULZ_STEPS = 5


class Optimizer:
    def __init__(self, weights: dict[str, tf.Variable], hparams: HParams) -> None:
        self.weights = weights
        self.hparams = hparams
        self.slots: dict[str, tf.Variable] = {}  # by the names that checkpoints use
        self._adam_names: list[str] = []
        self._muon_names_by_shape: dict[tuple[int, ...], list[str]] = defaultdict(list)
        for name, weight in weights.items():
            is_layer_matrix = weight.shape.rank == 2 and "/layer_" in name
            if hparams.optimizer == "muon" and is_layer_matrix:
                self._muon_names_by_shape[tuple(weight.shape)].append(name)
                slots = ["muon_momentum"]
            else:
                self._adam_names.append(name)
                slots = ["adam_m", "adam_v"]
            for slot in slots:
                self.slots[f"{name}/{slot}"] = tf.Variable(tf.zeros(weight.shape), trainable=False)

    def apply(self, gradients: Tensors, rate: tf.Tensor, step: tf.Tensor) -> None:
        """Applies update number `step`, counted from 1 and given as a float."""
        if decay := self.hparams.optimizer_weight_decay:
            for matrix in (weight for weight in self.weights.values() if weight.shape.rank == 2):
                tf.raw_ops.AssignSubVariableOp(resource=matrix.handle, value=rate * decay * matrix)
        self._adam(gradients, rate, step)
        for names in self._muon_names_by_shape.values():
            self._muon(names, gradients, rate)

    def _adam(self, gradients: Tensors, rate: tf.Tensor, step: tf.Tensor) -> None:
        beta1, beta2 = self.hparams.optimizer_adam_beta1, self.hparams.optimizer_adam_beta2
        beta1_power, beta2_power = beta1**step, beta2**step
        for name in self._adam_names:
            tf.raw_ops.ResourceApplyAdam(
                var=self.weights[name].handle,
                m=self.slots[f"{name}/adam_m"].handle,
                v=self.slots[f"{name}/adam_v"].handle,
                beta1_power=beta1_power,
                beta2_power=beta2_power,
                lr=rate,
                beta1=beta1,
                beta2=beta2,
                epsilon=self.hparams.optimizer_adam_epsilon,
                grad=gradients[name],
            )

    def _muon(self, names: list[str], gradients: Tensors, rate: tf.Tensor) -> None:
        """Nesterov momentum, orthogonalised. Matrices of one shape go through as one batch."""
        directions = []
        for name in names:
            slot = self.slots[f"{name}/muon_momentum"]
            momentum = MUON_MOMENTUM * slot + gradients[name]
            tf.raw_ops.AssignVariableOp(resource=slot.handle, value=momentum)
            directions.append(MUON_MOMENTUM * momentum + gradients[name])
        longer_side = max(self.weights[names[0]].shape)
        size = rate * self.hparams.optimizer_muon_update_size * longer_side**0.5
        updates = tf.unstack(orthogonalize(tf.stack(directions)) * size)
        for name, update in zip(names, updates, strict=True):
            tf.raw_ops.AssignSubVariableOp(resource=self.weights[name].handle, value=update)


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
