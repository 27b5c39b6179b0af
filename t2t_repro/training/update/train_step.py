"""One update: gradients accumulated over micro-batches and replicas, reduced once, applied."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from t2t_repro.base.errors import UserError, as_user_error
from t2t_repro.base.runtime import keras_policy
from t2t_repro.base.tensorflow_internals import FastCall
from t2t_repro.config import HParams
from t2t_repro.data.batches import Batch, BucketShapes, FixedShapes, of_any_shape
from t2t_repro.data.pipeline import buckets_per_update
from t2t_repro.model.transformer import Transformer
from t2t_repro.training.devices.strategy import (
    LossScale,
    batches_per_replica,
    choose_precision,
    on_gpu,
)
from t2t_repro.training.update.gradient import IDS, SCALAR, SEED, Gradient
from t2t_repro.training.update.optimizer import Buffers, Optimizer

NO_ROOM = (
    "out of memory for the weights alone, whatever the batch_size. "
    "Stop other programs that use the device, or choose a smaller model."
)
CORE_TOKENS, CORE_ACTIVATIONS = 1024, 2**19  # in a micro-batch, if each core has its own
# For variables that each replica adds to by itself, with no communication.
PER_REPLICA = {
    "synchronization": tf.VariableSynchronization.ON_READ,
    "aggregation": tf.VariableAggregation.SUM,
}


class StepResult:
    """Reading it waits for the device. If it is not finite, the weights must not be saved."""

    def __init__(self, loss_and_norm: Any) -> None:
        self._tensor = loss_and_norm

    @functools.cached_property
    def values(self) -> list[float]:
        return np.asarray(self._tensor).tolist()

    @property
    def loss(self) -> float:
        """For each target token."""
        return self.values[0]

    @property
    def gradient_norm(self) -> float:
        """Before clipping."""
        return self.values[1]


class TrainStep:
    """A model's weights and its optimizer, on the devices of a strategy."""

    def __init__(
        self,
        hparams: HParams,
        make_model: Callable[..., Transformer],
        strategy: tf.distribute.Strategy,
        seed: int,
        shapes: BucketShapes | None = None,
    ) -> None:
        """With `shapes`, XLA compiles the forward and backward pass for each."""
        self.hparams = hparams
        self.strategy = strategy
        self.seed = seed
        self.precision = choose_precision(hparams, strategy)
        self.loss_scale = LossScale(self.precision)
        self.shapes, self.xla = shapes, shapes is not None
        self.replicas = strategy.num_replicas_in_sync
        self.parallel_batches = 1 if self.xla else batches_per_replica(strategy)
        self.at_once = self.replicas * self.parallel_batches
        if shapes:
            hardware = hparams.batch_size, self.at_once, buckets_per_update(hparams)
            self.fixed = FixedShapes(shapes, *hardware)

        # The model's own variables give the first values. Only evaluation may use them again.
        keras.utils.set_random_seed(seed)
        with as_user_error(NO_ROOM, tf.errors.ResourceExhaustedError):
            with contextlib.nullcontext() if self.precision == "float32" else tf.device("CPU:0"):
                self.model = make_model(hparams, dtype=keras_policy(self.precision))
                self.model.build()
            first = self.model.named_weights()
            sizes = {name: tuple(weight.shape) for name, weight in first.items()}
            with strategy.scope():
                self.optimizer = Optimizer(sizes, hparams, self.parallel_batches)
                self.sums = Buffers(self.optimizer.trained, self.optimizer.group_of, **PER_REPLICA)
                self.loss_sum = tf.Variable(0.0, trainable=False, **PER_REPLICA)
            self.weights = self.optimizer.weights
            self.weights.assign(lambda name: first[name].numpy())

        # XLA cannot compile across devices, so it gets only the forward and backward pass.
        self.gradient = Gradient(self.model, self.weights, self.xla, on_gpu(strategy))
        self._accumulate = FastCall(self._add, [SCALAR, SCALAR, *[IDS, IDS, SEED] * self.at_once])
        self._apply = FastCall(self._reduce_and_apply, [SCALAR] * 3)

    def update(self, buckets: Sequence[Batch], step: int, rate: float) -> StepResult:
        """Makes update number `step`. A GPU may still be at it when this returns."""
        return self.learn(self.micro_batches(buckets), step, rate)

    def learn(self, batches: Sequence[Batch], step: int, rate: float) -> StepResult:
        """If float16 overflows, this tries again with a smaller scale, so no update is skipped."""
        with self._noticing_memory(batches):
            while True:
                self.accumulate(batches, step)
                result = self.apply(step, rate)
                if not self.loss_scale.needed:
                    return result
                overflowed = math.isfinite(result.loss) > math.isfinite(result.gradient_norm)
                if not (overflowed and self.loss_scale.lower()):
                    self.loss_scale.after_update(step)
                    return result

    def micro_batches(self, buckets: Sequence[Batch]) -> list[Batch]:
        if self.xla:
            return self.fixed.cut(buckets)
        size = self.hparams.batch_size // self.parallel_batches
        if self.parallel_batches > 1:  # a core is no faster with more at a time
            enough = max(CORE_TOKENS, CORE_ACTIVATIONS // self.hparams.hidden_size)
            size = min(size, enough)
        return of_any_shape(buckets, size, self.at_once)

    def accumulate(self, batches: Sequence[Batch], step: int) -> None:
        """Adds to `sums` the gradient of the mean loss over all of the batches' real tokens."""
        share = 1 / sum(batch.target_tokens for batch in batches)
        # Each micro-batch has a dropout seed of its own, whichever replica it goes to.
        seeds = np.random.default_rng([self.seed, step]).integers(
            2**31, size=(len(batches), 2), dtype=np.int32
        )
        work = [(*batch, seed) for batch, seed in zip(batches, seeds, strict=True)]
        for start in range(0, len(work), self.at_once):
            one_round = itertools.chain(*work[start : start + self.at_once])
            self._accumulate(share, self.loss_scale.value, *one_round)

    def apply(self, step: int, rate: float) -> StepResult:
        """Reduces the replicas' `sums`, applies the total, and clears them."""
        return StepResult(*self._apply(rate, float(step), self.loss_scale.value))

    def warm_up(self, padding: Sequence[Batch]) -> None:
        """A round that adds only zeros, and has each replica compile its batch's shape."""
        with self._noticing_memory(padding):
            self._accumulate(0.0, 1.0, *(part for batch in padding for part in (*batch, [0, 0])))

    def _add(self, share: tf.Tensor, scale: tf.Tensor, *parts: tf.Tensor) -> None:
        """`parts` are the inputs, targets and seed of each of a round's micro-batches."""
        one_round = [parts[start : start + 3] for start in range(0, len(parts), 3)]
        gradient = self.gradient.for_replicas()

        def on_replica(work: list[tuple[tf.Tensor, ...]]) -> None:
            flat = [variable.read_value() for variable in self.weights.variables]
            for results in [gradient(*batch, share, scale, *flat) for batch in work]:
                for total, part in zip([self.loss_sum, *self.sums.variables], results, strict=True):
                    total.assign_add(part, read_value=False)

        work = self.strategy.experimental_distribute_values_from_function(
            lambda context: one_round[context.replica_id_in_sync_group :: self.replicas]
        )
        self.strategy.run(on_replica, (work,))

    def _reduce_and_apply(
        self, rate: tf.Tensor, step: tf.Tensor, scale: tf.Tensor
    ) -> list[tf.Tensor]:
        clip, totals = self.hparams.clip_grad_norm, [self.loss_sum, *self.sums.variables]

        def on_replica() -> tf.Tensor:
            # A bare read has no device, and the all-reduce of a lone local replica needs one.
            local = [tf.identity(total) for total in totals]
            loss, *gradients = tf.distribute.get_replica_context().all_reduce("sum", local)
            norm = tf.linalg.global_norm(gradients) / scale
            if clip or self.loss_scale.needed:
                factor = (clip / tf.maximum(norm, clip) if clip else 1.0) / scale
                gradients = [gradient * factor for gradient in gradients]
            apply = functools.partial(self.optimizer.apply, gradients, rate, step)
            if self.loss_scale.needed:  # otherwise no branch, for which a GPU would wait
                # Every replica has the same sum, so all decide alike, whichever of them overflowed.
                tf.cond(tf.math.is_finite(loss + norm), apply, lambda: None)
            else:
                apply()
            for total in totals:
                total.assign(tf.zeros(total.shape), read_value=False)
            return tf.stack([loss, norm])

        return [self.strategy.experimental_local_results(self.strategy.run(on_replica))[0]]

    @contextlib.contextmanager
    def _noticing_memory(self, batches: Sequence[Batch]) -> Iterator[None]:
        try:
            yield
        except tf.errors.ResourceExhaustedError:
            raise self._out_of_memory(batches) from None

    def _out_of_memory(self, batches: Sequence[Batch]) -> UserError:
        held = self.parallel_batches * max(batch.rows * batch.length for batch in batches)
        smaller = 2 ** math.ceil(math.log2(min(held, self.hparams.batch_size)) - 1)
        advice = f"batch_size={smaller}: what is learned is the same"
        if smaller < self.hparams.max_length:
            advice = f"batch_size={smaller},max_length={smaller}, which skips longer pairs"
        return UserError(
            f"out of memory with batch_size={self.hparams.batch_size}. Try --hparams={advice}."
        )
