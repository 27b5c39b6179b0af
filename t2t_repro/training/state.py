"""Saving and restoring all that a run needs in order to continue."""

import dataclasses
import itertools
from pathlib import Path

import numpy as np

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.data.pipeline import Position
from t2t_repro.run.checkpoints import Checkpoint, Checkpoints, DamagedCheckpoint
from t2t_repro.run.directory import Run
from t2t_repro.run.weights import embedding_names, kernel_names
from t2t_repro.training.devices.workers import Workers
from t2t_repro.training.update.train_step import TrainStep


@dataclasses.dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0  # of training, over all calls of the trainer
    shard: int = 0
    bucket: int = 0
    origin: float = 0.0  # of the schedule's clock, which compiling moves on

    @property
    def position(self) -> Position:
        return Position(self.shard, self.bucket)


def save(checkpoints: Checkpoints, train_step: TrainStep, progress: Progress) -> None:
    """The weights go last, so that a step with weights is complete."""
    numbers = dataclasses.asdict(progress) | {"loss_scale": train_step.loss_scale.stored}
    counters = ((f"progress/{name}", np.array(number)) for name, number in numbers.items())
    slots = train_step.optimizer.slots.items()
    checkpoints.write("state", progress.step, itertools.chain(counters, slots))
    checkpoints.write("weights", progress.step, train_step.weights.items())


def begin(
    run: Run,
    parent_weights: Checkpoint | None,
    train_step: TrainStep,
    workers: Workers,
    shard: Path,
) -> Progress:
    """Puts every worker where the run stands. Only the chief needs to see the run directory."""
    progress = Progress()
    if workers.is_chief and run.checkpoints.exist():
        progress = restore(run.checkpoints, train_step)
    elif workers.is_chief and parent_weights:
        console.note(f"Starting from {parent_weights.path}.")
        train_step.weights.load(parent_weights)
        parent_weights.close()
    elif workers.is_chief and (first := _first_values(train_step, shard)):
        weights = train_step.weights
        weights.assign(lambda name: first[name] if name in first else weights[name])
    mine = [dataclasses.asdict(progress), train_step.loss_scale.stored]
    fields, train_step.loss_scale.stored = workers.gather(mine)[0]
    for variable in train_step.weights.variables + train_step.optimizer.slots.variables:
        workers.copy_from_chief(variable)
    return Progress(**fields)


def _first_values(train_step: TrainStep, shard: Path) -> dict[str, np.ndarray]:
    """Of the weights that the set does not want random. A frozen one is never left at zero."""
    hparams, first = train_step.hparams, dict[str, np.ndarray]()
    if hparams.embedding_init == "cooccurrence":
        from t2t_repro.training.cooccurrence import informed

        names = embedding_names(hparams)
        first |= dict.fromkeys(
            names, informed(train_step.weights[names[0]], shard, train_step.seed)
        )
    if hparams.output_init == "zeros":
        trained = train_step.optimizer.trained
        last = (n for n in kernel_names(hparams) if n.endswith(("/output", "/kernel_2")))
        first |= {name: np.zeros(trained[name], np.float32) for name in last if name in trained}
    return first


def restore(checkpoints: Checkpoints, train_step: TrainStep) -> Progress:
    """Loads the newest checkpoint that is whole."""
    for step in reversed(checkpoints.resumable_steps()):
        try:
            progress = _load(checkpoints, train_step, step)
        except DamagedCheckpoint as error:
            console.warn(f"{error.path} is damaged. Trying the checkpoint before it.")
        else:
            checkpoints.set_aside_after(step)
            return progress
    raise UserError(
        f"{checkpoints.directory} has no whole pair of weights-N.npz and state-N.npz to resume "
        "from. Restore one, or give this run as --warm_start_from, with another --output_dir."
    )


def _load(checkpoints: Checkpoints, train_step: TrainStep, step: int) -> Progress:
    with checkpoints.open(checkpoints.path("weights", step)) as weights:
        train_step.weights.load(weights)
    with checkpoints.open(checkpoints.path("state", step)) as arrays:
        train_step.optimizer.slots.load(arrays)
        train_step.loss_scale.stored = arrays["progress/loss_scale"].item()
        names = [field.name for field in dataclasses.fields(Progress)]
        if "progress/origin" not in arrays:  # as in format 1
            names.remove("origin")
        return Progress(**{name: arrays[f"progress/{name}"].item() for name in names})
