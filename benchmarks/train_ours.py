"""The contestant that is this project: the trainer's own update."""

import itertools
from typing import Any

from t2t_repro.config import HParams
from t2t_repro.data.batches import Batch
from t2t_repro.runtime import start_tensorflow

from .contestant import Trainer, serve


def build(values: dict[str, Any], vocab_size: int) -> Trainer:
    start_tensorflow()
    from t2t_repro.training.devices import choose_strategy
    from t2t_repro.training.learner import Learner

    learner = Learner(HParams().updated(values), vocab_size, choose_strategy(worker_gpu=0), seed=1)
    steps = itertools.count(1)
    return lambda buckets: learner.update([Batch(*b) for b in buckets], next(steps), 1e-4).loss


if __name__ == "__main__":
    serve(build)
