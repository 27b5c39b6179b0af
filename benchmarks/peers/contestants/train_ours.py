"""This project: the trainer's own update."""

import functools
import itertools

from t2t_repro.base.runtime import own_the_process, start_tensorflow
from t2t_repro.config import HParams
from t2t_repro.data.batches import Batch

from .serving import Spec, Worker, serve_training


def build(spec: Spec) -> Worker:
    own_the_process()
    start_tensorflow()
    from t2t_repro.model.transformer import Transformer
    from t2t_repro.training.devices.strategy import choose_strategy
    from t2t_repro.training.update.train_step import TrainStep

    hparams, steps = HParams().updated(spec["hparams"]), itertools.count(1)
    model = functools.partial(Transformer, vocab_size=spec["vocab_size"])
    train_step = TrainStep(hparams, model, choose_strategy(worker_gpu=0), seed=1)
    return lambda buckets: train_step.update([Batch(*b) for b in buckets], next(steps), 1e-4).loss


if __name__ == "__main__":
    serve_training(build)
