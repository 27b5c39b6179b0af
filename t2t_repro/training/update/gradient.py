"""The forward and backward pass of one micro-batch.

It is a pure function, which takes the weights as arguments. So one trace serves every replica, and
XLA makes the same program of it on each.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from t2t_repro.base.tensorflow_internals import renamed
from t2t_repro.model.context import Context
from t2t_repro.model.fast.layout import Layout, Packed
from t2t_repro.model.transformer import Transformer
from t2t_repro.run.weights import frozen
from t2t_repro.text.vocabulary import PAD_ID
from t2t_repro.training.update.loss import smoothed_loss
from t2t_repro.training.update.optimizer import Buffers, Flat
from t2t_repro.training.update.users_model import LossCollector, is_users, own_loss

IDS = tf.TensorSpec([None, None], tf.int32)
SEED = tf.TensorSpec([2], tf.int32)
SCALAR = tf.TensorSpec([], tf.float32)

_numbers = itertools.count()


class Gradient:
    def __init__(self, model: Transformer, buffers: Buffers, xla: bool, on_gpu: bool) -> None:
        self._model, self._buffers = model, buffers
        self._xla, self._on_cpu = xla, not (xla or on_gpu)

    def __call__(
        self,
        inputs: tf.Tensor,
        targets: tf.Tensor,
        seed: tf.Tensor,
        share: tf.Tensor,
        scale: tf.Tensor,
        *flat: tf.Tensor,
    ) -> Flat:
        """The summed loss times `share`, and each trained buffer's gradient times `scale`."""
        model, hparams = self._model, self._model.hparams
        if hparams.r_drop_alpha:
            inputs, targets, share = twice(inputs), twice(targets), share / 2
        context = self._context(inputs, targets, seed)
        mix = contrast(hparams.r_drop_alpha, context.layout, targets)
        weights, name = self._buffers.apart(list(flat)), f"{model.softmax.name}/table"
        # Watched apart from the embeddings, or the tape would merge its dense gradient with their
        # sparse ones, by way of several copies.
        table = tf.identity(weights[name])
        values = [(variable, weights[key]) for key, variable in model.named_weights().items()]
        fixed = frozen(weights, hparams.freeze)
        trained = {key: weight for key, weight in weights.items() if key not in fixed}
        with tf.GradientTape() as tape, LossCollector(values) as added:
            tape.watch((trained, table))
            hidden = model.hidden_states(inputs, targets, context=context, training=True)
            hidden = tf.reshape(context.layout.pack(hidden), [-1, hparams.hidden_size])
            targets = tf.reshape(context.layout.pack(targets[..., None]), [-1])
            kernel, smoothing = table, hparams.label_smoothing
            if hparams.softmax_bias:  # as the weight of one more channel, which is always 1
                hidden = tf.pad(hidden, [[0, 0], [0, 1]], constant_values=1)
                kernel = tf.concat([table, weights[f"{model.softmax.name}/bias"][:, None]], axis=1)
            if hasattr(model, "token_losses"):
                loss = share * own_loss(model, hidden, kernel, targets)
            else:
                loss = share * smoothed_loss(hidden, kernel, targets, smoothing, self._on_cpu, mix)
            if (penalty := added.total()) is not None:  # an update's weights for it sum to 1
                tokens = tf.reduce_sum(tf.cast(targets != PAD_ID, tf.float32))
                loss += share * tokens * penalty
        gradients, dense = tape.gradient(loss, (trained, table), output_gradients=scale)
        if isinstance(rest := gradients.get(name), tf.IndexedSlices):
            dense = tf.tensor_scatter_nd_add(dense, rest.indices[:, None], rest.values)
        elif rest is not None:
            dense += rest
        gradients |= {} if name in fixed else {name: dense}  # unused, it is never computed
        results = [loss, *self._buffers.together(gradients)]
        if penalty is None:
            return results
        # In a micro-batch that is all padding, a user's mean may be 0 / 0.
        return [tf.where(tokens > 0, part, tf.zeros_like(part)) for part in results]

    def _context(self, inputs: tf.Tensor, targets: tf.Tensor, seed: tf.Tensor) -> Context:
        """XLA needs fixed shapes, and a user's layer may not know of packing, or may broadcast."""
        if self._xla or is_users(self._model):
            return Context(seed=seed)
        memory_layout, layout = (
            Packed(ids, self._model.hparams.num_heads) for ids in (inputs, targets)
        )
        return Context(seed=seed, memory_layout=memory_layout, layout=layout)

    @functools.cached_property
    def traced(self) -> Any:
        # Not inlined, it is optimised once for all parallel batches. Without Grappler, the first
        # update would come seconds sooner, but all would be 2% slower.
        function = tf.function(
            self.__call__,
            jit_compile=self._xla,
            autograph=False,
            experimental_attributes={"_noinline": True},
        )
        flat = [tf.TensorSpec(variable.shape) for variable in self._buffers.variables]
        return function.get_concrete_function(IDS, IDS, SEED, SCALAR, SCALAR, *flat)

    def for_replicas(self) -> Callable[..., Flat]:
        return self if tf.executing_eagerly() else self._named if self._xla else self.traced

    @functools.cached_property
    def _named(self) -> Callable[..., Flat]:
        """XLA's cache goes by the name."""
        return renamed(self.traced, f"t2t_gradient_{next(_numbers)}")


def twice(ids: tf.Tensor) -> tf.Tensor:
    return tf.concat([ids, ids], axis=0)


def contrast(alpha: float, layout: Layout, targets: tf.Tensor) -> Callable[[tf.Tensor], tf.Tensor]:
    """R-Drop (Liang et al. 2021), which is not the paper's: p becomes p + α (p - q) in each row.

    Each pair passes twice, with other dropout masks, and the loss gains α (KL(q ‖ p) + KL(p ‖ q)).
    Each KL's first argument is held fixed, as in mutual learning (Zhang et al. 2018). R-Drop halves
    that term and holds nothing fixed, which gives the same gradient to first order in p - q. But
    this way no further [tokens, vocabulary] array is made.
    """
    if not alpha:
        return lambda x: x
    size = tf.size(targets)
    places = layout.pack(tf.reshape(tf.range(size), tf.shape(targets))[..., None])
    rows = layout.unpack(tf.reshape(tf.range(tf.size(places)), tf.shape(places)))
    twins = tf.gather(tf.reshape(rows, [-1]), (tf.reshape(places, [-1]) + size // 2) % size)
    return lambda x: x + alpha * (x - tf.gather(x, twins))
