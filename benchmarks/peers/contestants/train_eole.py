"""eole: its trainer's own step, on our batches."""

from typing import Any

import numpy as np
import torch
from eole.trainer import build_trainer
from eole.utils import Statistics
from eole.utils.optimizers import Optimizer

from .eole_model import START_ID, transformer
from .serving import Spec, Worker, serve_training


def build(spec: Spec) -> Worker:
    model, vocabs, config = transformer(spec)
    for name, module in model.named_modules():
        if name.endswith(".mlp"):
            module.dropout_1.p = spec["hparams"]["relu_dropout"]
    trainer = build_trainer(config, -1, model, vocabs, Optimizer.from_config(model, config))

    def update(buckets: list[tuple[np.ndarray, np.ndarray]]) -> float:
        tokens, statistics = sum(np.count_nonzero(targets) for _, targets in buckets), Statistics()
        trainer._train_step([_batch(*b) for b in buckets], tokens, statistics, Statistics())
        return statistics.xent()

    return update


def _batch(inputs: np.ndarray, targets: np.ndarray) -> dict[str, Any]:
    started = np.pad(targets, [(0, 0), (1, 0)], constant_values=START_ID)
    arrays = {"src": inputs, "srclen": np.count_nonzero(inputs, axis=1), "tgt": started}
    tensors = {name: torch.from_numpy(array).long() for name, array in arrays.items()}
    return tensors | {"images": None, "prefix_len": None, "cid": [], "cid_line_number": []}


if __name__ == "__main__":
    serve_training(build)
