"""Runs in a process of its own, because XLA reads its flags once."""

import json
import os
from pathlib import Path

import numpy as np
import tensorflow as tf

from t2t_repro.data.batches import Batch, BucketShapes, Shape
from t2t_repro.training.devices.strategy import choose_strategy
from t2t_repro.training.update import xla
from t2t_repro.training.update.train_step import TrainStep
from t2t_repro.training.update.xla import compile_all
from tests.random_models import random_ids, small_hparams, small_model
from tests.shortcuts import use_grappler

SHAPES = BucketShapes(
    np.arange(33), np.array([8, 32]), [Shape(4, 8, 8), Shape(3, 32, 32)], np.ones(2)
)


def count_them(updates, start):
    """Writes how many programs XLA has compiled before training, and after each update."""
    os.environ["XLA_FLAGS"] += f" --xla_dump_to=dump{start} --xla_dump_hlo_as_text"
    os.environ["TF_XLA_FLAGS"] = f"{xla.FLAG}=cache"
    use_grappler(False)
    strategy = choose_strategy(cpu_replicas=2)
    for _ in range(start):
        tf.function(lambda: tf.constant(1))()  # a restart does other things before it traces
    hparams = small_hparams("num_hidden_layers=1,tokens_per_bucket=12500,precision=float16")
    train_step = TrainStep(hparams, small_model, strategy, 1, SHAPES)

    def count():
        return len(list(Path(f"dump{start}").glob("*t2t_gradient*before_optimizations.txt")))

    compile_all(train_step)
    counts, losses = [count()], []
    for step, lengths in enumerate(updates, start=1):
        train_step.loss_scale.stored = 2.0**step
        buckets = [Batch(random_ids(b, step), random_ids(b[::-1])) for b in lengths]
        losses.append(train_step.update(buckets, step, 0.01).loss)
        counts.append(count())
    Path("counts.json").write_text(json.dumps({"counts": counts, "losses": losses}))
