"""One update: gradients accumulated over micro-batches and replicas, reduced once, applied."""

import math
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from t2t_repro.config import HParams
from t2t_repro.data.batches import Batch, FixedShapes, micro_batches
from t2t_repro.data.pipeline import buckets_per_update
from t2t_repro.errors import UserError
from t2t_repro.model.transformer import Transformer
from t2t_repro.text.vocabulary import PAD_ID
from t2t_repro.training.devices import lanes, on_gpu
from t2t_repro.training.loss import smoothed_loss
from t2t_repro.training.optimizer import Optimizer, Tensors

IDS = tf.TensorSpec([None, None], tf.int32)
SEED = tf.TensorSpec([2], tf.int32)
SCALAR = tf.TensorSpec([], tf.float32)
FIXED_SHAPE_HEADROOM = 1.3  # padded tokens for each real target token, so that a bucket fits


class Learner:
    """A model and its optimizer, on the devices of a strategy."""

    def __init__(
        self, hparams: HParams, vocab_size: int, strategy: tf.distribute.Strategy, seed: int
    ) -> None:
        self.hparams = hparams
        self.strategy = strategy
        self.replicas = strategy.num_replicas_in_sync
        self.seed = seed
        keras.utils.set_random_seed(seed)
        with strategy.scope():
            self.model = Transformer(hparams, vocab_size)
            self.model.build()
            self.weights = {name: w.value for name, w in self.model.named_weights().items()}
            self.optimizer = Optimizer(self.weights, hparams)
            self.sums = {name: _per_replica_zeros(w.shape) for name, w in self.weights.items()}
            self.loss_sum = _per_replica_zeros([])

        # XLA speeds a GPU up. On a CPU it only adds compile time, and one dynamic trace serves all.
        xla = hparams.xla == "on" or (hparams.xla == "auto" and on_gpu(strategy))
        self.shapes = self._fixed_shapes() if xla else None
        self.lanes = 1 if xla else lanes(strategy)
        # XLA cannot compile across devices, so it gets only the forward and backward pass.
        self._backward = tf.function(self._loss_and_gradients, jit_compile=xla, autograph=False)
        one_round = [(IDS, IDS, SEED)] * self.replicas * self.lanes
        self._accumulate = tf.function(self._add_gradients, [one_round, SCALAR], autograph=False)
        self._apply = tf.function(self._reduce_and_apply, [SCALAR, SCALAR], autograph=False)

    def update(self, buckets: Sequence[Batch], step: int, rate: float) -> float:
        """Makes update number `step`. Returns its loss for each target token."""
        try:
            self.accumulate(buckets, step)
            return float(self._apply(rate, float(step)))
        except tf.errors.ResourceExhaustedError:
            raise UserError(
                f"out of memory with batch_size={self.hparams.batch_size}. Try "
                f"--hparams=batch_size={self.hparams.batch_size // 2}: what is learned is the same."
            ) from None

    def accumulate(self, buckets: Sequence[Batch], step: int) -> None:
        """Adds to `sums` the gradient of the mean loss over all of the update's real tokens."""
        share = 1 / sum(bucket.target_tokens for bucket in buckets)
        at_once = self.replicas * self.lanes
        batches = micro_batches(
            buckets, self.hparams.batch_size // self.lanes, at_once, self.shapes
        )
        # Each micro-batch has a dropout seed of its own, whichever replica it goes to.
        seeds = np.random.default_rng([self.seed, step]).integers(
            2**31, size=(len(batches), 2), dtype=np.int32
        )
        work = [(*batch, seed) for batch, seed in zip(batches, seeds, strict=True)]
        for start in range(0, len(work), at_once):
            self._accumulate(work[start : start + at_once], share)

    def _loss_and_gradients(
        self, inputs: tf.Tensor, targets: tf.Tensor, seed: tf.Tensor, share: tf.Tensor
    ) -> tuple[tf.Tensor, Tensors]:
        with tf.GradientTape() as tape:
            hidden = self.model.hidden_states(inputs, targets, seed, training=True)
            hidden = tf.reshape(hidden, [-1, self.hparams.hidden_size])
            targets = tf.reshape(targets, [-1])
            if not self.shapes:  # spare the output projection the padding; XLA can only mask it
                real = tf.where(targets != PAD_ID)
                hidden, targets = tf.gather_nd(hidden, real), tf.gather_nd(targets, real)
            table = tf.convert_to_tensor(self.model.softmax.table)
            loss = share * smoothed_loss(hidden, table, targets, self.hparams.label_smoothing)
        gradients = tape.gradient(loss, self.weights)
        return loss, {name: tf.convert_to_tensor(g) for name, g in gradients.items()}

    def _add_gradients(self, one_round: list[tuple[tf.Tensor, ...]], share: tf.Tensor) -> None:
        def on_replica(work: list[tuple[tf.Tensor, ...]]) -> None:
            for loss, gradients in [self._backward(*batch, share) for batch in work]:
                self.loss_sum.assign_add(loss, read_value=False)
                for name, gradient in gradients.items():
                    self.sums[name].assign_add(gradient, read_value=False)

        work = self.strategy.experimental_distribute_values_from_function(
            lambda context: one_round[context.replica_id_in_sync_group :: self.replicas]
        )
        self.strategy.run(on_replica, (work,))

    def _reduce_and_apply(self, rate: tf.Tensor, step: tf.Tensor) -> tf.Tensor:
        def on_replica() -> tf.Tensor:
            local = tf.nest.map_structure(tf.convert_to_tensor, (self.loss_sum, self.sums))
            loss, gradients = tf.distribute.get_replica_context().all_reduce("sum", local)
            self.optimizer.apply(gradients, rate, step)
            for total in (self.loss_sum, *self.sums.values()):
                total.assign(tf.zeros(total.shape), read_value=False)
            return loss

        return self.strategy.experimental_local_results(self.strategy.run(on_replica))[0]

    def _fixed_shapes(self) -> FixedShapes:
        buckets = buckets_per_update(self.hparams)
        tokens = FIXED_SHAPE_HEADROOM * self.hparams.tokens_per_update / buckets
        pieces = max(math.ceil(tokens / self.hparams.batch_size), self.replicas // buckets)
        return FixedShapes.covering(self.hparams.max_length, math.ceil(tokens / pieces))


def _per_replica_zeros(shape: Sequence[int]) -> tf.Variable:
    """A variable that each replica adds to by itself, with no communication."""
    return tf.Variable(
        tf.zeros(shape),
        trainable=False,
        synchronization=tf.VariableSynchronization.ON_READ,
        aggregation=tf.VariableAggregation.SUM,
    )
