"""The trainer from the start: settle the config, gather devices and data, and enter the loop."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from t2t_repro.base import nvidia
from t2t_repro.base.errors import UserError
from t2t_repro.base.runtime import start_tensorflow
from t2t_repro.base.storage import exclusive, remove_abandoned
from t2t_repro.run.directory import LOCK, RunSettings
from t2t_repro.training.devices.cluster import Cluster
from t2t_repro.training.reporting import TrainingResult
from t2t_repro.training.setup.config import Row
from t2t_repro.training.setup.configuring import configure
from t2t_repro.training.setup.options import TrainingOptions
from t2t_repro.training.update import xla
from t2t_repro.training.update.xla import wants_xla

if TYPE_CHECKING:
    from t2t_repro.training.experiment import Experiment


def train(
    options: TrainingOptions, row: Row | None = None, callbacks: Sequence[Any] = ()
) -> TrainingResult:
    """Starts a run, or continues the one in the output directory."""
    with _experiment(options, "training", row) as experiment, _holding_run(experiment):
        from t2t_repro.training.loop import TrainingLoop

        return TrainingLoop(experiment, callbacks).train()


def batches(options: TrainingOptions) -> Any:
    """The first epoch of that run, or of a new one, as a `tf.data.Dataset`."""
    with tempfile.TemporaryDirectory() as no_run:
        path = options.output_dir or Path(no_run)
        config = configure(dataclasses.replace(options, output_dir=path))
    start_tensorflow()
    from t2t_repro.training.feed import Feed

    return Feed(config).first_epoch()


def preflight(options: TrainingOptions) -> str:
    """Tries the run on this hardware without starting it, and reports its memory and time."""
    with _experiment(options, "preflight") as experiment:
        from t2t_repro.training.preflight import Preflight

        return Preflight(experiment).report()


@contextlib.contextmanager
def _experiment(
    options: TrainingOptions, purpose: str, row: Row | None = None
) -> Iterator["Experiment"]:
    cluster = Cluster.from_environment()
    options.check(cluster)
    config = configure(options, None, row)
    wants_gpus = options.worker_gpu != 0 and not options.cpu_replicas
    has_gpus = wants_gpus and bool(nvidia.listed_gpus())
    if wants_xla(config.settings.hparams, config.budget, 1, has_gpus):  # with more, perhaps not
        xla.enable("GPU" if has_gpus else "CPU")
    start_tensorflow()
    from t2t_repro.training.devices.strategy import choose_strategy, visible_gpus
    from t2t_repro.training.devices.workers import Workers
    from t2t_repro.training.experiment import Experiment

    # Before the data, which can take hours, and after which devices can no longer be arranged.
    if has_gpus:
        nvidia.warn_of_unusable_gpus("--worker_gpu=0")
    gpus = options.worker_gpu
    if gpus is None and config.settings.hparams.update_scales_with_replicas:
        gpus = min(visible_gpus(), 1)  # more would change the recipe, so they must be asked for
    workers = Workers(choose_strategy(gpus, options.cpu_replicas, cluster), cluster)
    with workers.noticing_broken_links():
        chiefs = workers.gather(config.stored and dataclasses.asdict(config.stored))[0]
        if chiefs and not config.stored:  # this worker cannot see the run directory
            config = configure(options, RunSettings.from_fields(chiefs), row)
        yield Experiment(config, options, workers, purpose)
        workers.part()


@contextlib.contextmanager
def _holding_run(experiment: "Experiment") -> Iterator[None]:
    """The chief locks the run directory, and writes its settings."""
    if not experiment.workers.is_chief:
        yield
        return
    run = experiment.run
    run.path.mkdir(parents=True, exist_ok=True)
    busy = f"another trainer is using {run.path}. Stop it, or give another --output_dir."
    with exclusive(run.path / LOCK, busy):
        for folder in (run.path, run.checkpoints.directory):
            remove_abandoned(folder)
        if experiment.config.stored:
            run.save_settings()
        elif run.has_begun():
            raise UserError(f"another trainer has just started {run.path}. Run this again.")
        else:
            run.checkpoints.path("best", 0).unlink(missing_ok=True)  # an earlier try's parent
            reverse = experiment.config.problem.reverse
            held_out = {
                split: experiment.data.held_out(split, reverse) for split in ("dev", "test")
            }
            run.create(experiment.data.vocabulary(), held_out)
        yield
