"""Saving and restoring all that a run needs in order to continue."""

import dataclasses
import itertools

import numpy as np

from t2t_repro import console
from t2t_repro.data.pipeline import Position
from t2t_repro.errors import UserError
from t2t_repro.run.checkpoints import Checkpoints, DamagedCheckpoint, assign, open_arrays
from t2t_repro.training.learner import Learner


@dataclasses.dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0  # of training, over all calls of the trainer
    shard: int = 0
    bucket: int = 0

    @property
    def position(self) -> Position:
        return Position(self.shard, self.bucket)


def save(checkpoints: Checkpoints, learner: Learner, progress: Progress) -> None:
    """The weights go last, so that a step with weights is complete."""
    counters = ((f"progress/{k}", np.array(v)) for k, v in dataclasses.asdict(progress).items())
    slots = ((name, slot.numpy()) for name, slot in learner.optimizer.slots.items())
    checkpoints.write("state", progress.step, itertools.chain(counters, slots))
    weights = ((name, weight.numpy()) for name, weight in learner.weights.items())
    checkpoints.write("weights", progress.step, weights)


def restore(checkpoints: Checkpoints, learner: Learner) -> Progress:
    """Loads the newest checkpoint that is whole. A run with none starts from the beginning."""
    if not checkpoints.exist():
        return Progress()
    for step in reversed(checkpoints.resumable_steps()):
        try:
            progress = _load(checkpoints, learner, step)
        except DamagedCheckpoint as error:
            console.warn(f"{error.path} is damaged. Trying the checkpoint before it.")
        else:
            checkpoints.set_aside_after(step)
            return progress
    raise UserError(
        f"{checkpoints.directory} has no whole pair of weights-N.npz and state-N.npz to resume "
        "from. Restore one, or give another --output_dir to start a new run."
    )


def _load(checkpoints: Checkpoints, learner: Learner, step: int) -> Progress:
    with open_arrays(path := checkpoints.path("weights", step)) as arrays:
        assign(learner.weights, arrays, path)
    with open_arrays(path := checkpoints.path("state", step)) as arrays:
        assign(learner.optimizer.slots, arrays, path)
        names = [field.name for field in dataclasses.fields(Progress)]
        return Progress(**{name: arrays[f"progress/{name}"].item() for name in names})
