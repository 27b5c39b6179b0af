"""The trainer's own forward and backward pass, and its whole update, as StableHLO."""

import itertools
import statistics
from pathlib import Path
from typing import Any

import tensorflow as tf

from t2t_repro import registry
from t2t_repro.config import HParams
from t2t_repro.data.batches import Batch, FixedShapes
from t2t_repro.data.generation import ensure_data
from t2t_repro.data.pipeline import Pipeline, Position, buckets_per_update
from t2t_repro.training.update.train_step import TrainStep

REPLICAS = 8


class Programs:
    """Of one of eight replicas, on the stand-in for WMT14."""

    def __init__(self, hparams: HParams, data_dir: Path) -> None:
        data = ensure_data(registry.problem("wmt14_stand_in"), data_dir, None)
        pipeline = Pipeline(data.shards, hparams, seed=1)
        shapes = pipeline.shapes.merged(hparams.xla_shapes)
        task = registry.TASKS["translation"](data.vocabulary())
        self.step = TrainStep(hparams, task.model, tf.distribute.get_strategy(), 1, shapes)
        self.fixed = FixedShapes(shapes, hparams.batch_size, REPLICAS, buckets_per_update(hparams))
        updates = itertools.islice(pipeline.updates(Position()), 20)
        batches = [batch for update in updates for batch in self.fixed.cut(update.buckets)]
        usual = statistics.median_low(batch.length for batch in batches)
        self.typical = next(batch for batch in batches if batch.length == usual)
        self.variables = self.step.weights.variables + self.step.optimizer.slots.variables
        self.update = tf.function(self._update, jit_compile=True, autograph=False)

    def pass_as_text(self, batch: Batch) -> str:
        """What the trainer has XLA compile."""
        function = tf.function(self.step.gradient.__call__, jit_compile=True, autograph=False)
        flat = [variable.read_value() for variable in self.step.weights.variables]
        return as_text(function, *map(tf.constant, (*batch, [1, 2], 1.0, 1.0)), *flat)

    def _update(self, *arguments: tf.Tensor) -> tf.Tensor:
        *of_the_pass, rate, step = arguments
        flat = [variable.read_value() for variable in self.step.weights.variables]
        loss, *gradients = self.step.gradient(*of_the_pass, *flat)
        self.step.optimizer.apply(gradients, rate, step)
        return tf.stack([loss, tf.linalg.global_norm(gradients)])


def as_text(function: Any, *arguments: tf.Tensor) -> str:
    return function.experimental_get_compiler_ir(*arguments)(stage="stablehlo")
