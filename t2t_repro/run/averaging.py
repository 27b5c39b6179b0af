"""Section 6.1: averaging the last checkpoints."""

import contextlib
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.base.storage import atomic_folder
from t2t_repro.config import HParams
from t2t_repro.run.checkpoints import (
    BOOKKEEPING,
    Checkpoint,
    Checkpoints,
    DamagedCheckpoint,
    beside_a_trainer,
)
from t2t_repro.run.directory import METRICS, Run
from t2t_repro.run.sharing import create_copy

# The paper's averages span the last 6% (base) and 4% (big) of training. In a run cut short, the
# same number of checkpoints would reach back to weights that are still poor.
MAX_SPAN = 0.25


def steps_to_average(saved: Sequence[int], hparams: HParams) -> list[int]:
    """The newest step and the regular ones before it. Saves made by the clock do not count."""
    recent = [step for step in _spaced(saved, hparams) if step >= (1 - MAX_SPAN) * saved[-1]]
    return recent[-hparams.average_checkpoints :]


def write_average(checkpoints: Checkpoints, steps: Sequence[int], destination: Checkpoints) -> None:
    """Stores the mean of those steps' weights under the last one's number."""
    _write_mean(_opened(checkpoints, steps), destination)


def new_run_folder(path: Path) -> contextlib.AbstractContextManager[Path]:
    """A folder to fill, which becomes `path` whole or not at all."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UserError(f"{path} exists already. Give a new --output_dir.")
    return atomic_folder(path.resolve())


def write_averaged_run(run: Run, path: Path, count: int | None = None) -> None:
    """A copy of the run to hand on, whose one checkpoint is the average."""
    folder = new_run_folder(path)
    files = []
    if count or run.checkpoints.steps("weights"):
        files = beside_a_trainer(lambda: _opened(run.checkpoints, _chosen_by_hand(run, count)))
    if is_copy := len(files) <= 1 and not count:  # the last weights may have been judged worse
        files = [run.checkpoints.for_decoding()]
    if len(files) == 1:
        console.note(f"Copying {run.describe(files[0])}. Give --n=2 or more for an average.")
    with folder as partial:
        kind = "best" if is_copy and not files[0].path.name.startswith("average") else "average"
        _write_mean(files, create_copy(run, partial).checkpoints, kind)
        if (run.path / METRICS).exists():
            shutil.copyfile(run.path / METRICS, partial / METRICS)


def _opened(checkpoints: Checkpoints, steps: Sequence[int]) -> list[Checkpoint]:
    """One damaged file must not cost days of training their average."""
    opened, whole = [], []
    for step in steps:  # all before any is read: a trainer may be pruning the oldest
        with contextlib.suppress(DamagedCheckpoint):
            opened.append(checkpoints.open(checkpoints.path("weights", step)))
    for file in opened:
        with contextlib.suppress(DamagedCheckpoint):
            file.read_through()
            whole.append(file)
    for step in sorted({*steps} - {file.step for file in whole}):
        console.warn(f"{checkpoints.path('weights', step)} is damaged. It is left out.")
    if not whole:
        raise UserError(f"{checkpoints.directory} has no whole checkpoint among those to average.")
    return whole


def _write_mean(
    files: Sequence[Checkpoint], destination: Checkpoints, kind: str = "average"
) -> None:
    """A weight at a time."""
    *earlier, last = files

    def mean(name: str) -> np.ndarray:
        total = np.zeros(last[name].shape, np.float64)
        for file in [last, *earlier]:
            total += file.weight(name, total.shape)
        total /= len(files)
        return total.astype(np.float32)

    for file in earlier:
        file.check_names(last)
    names = [name for name in last if not name.startswith(BOOKKEEPING)]
    destination.write(kind, last.step, ((name, mean(name)) for name in names))
    if earlier:
        steps = ", ".join(str(file.step) for file in files)
        console.note(f"Averaged {len(files)} checkpoints: steps {steps}.")


def _chosen_by_hand(run: Run, count: int | None) -> list[int]:
    """As the recipe spaces them, unless only saves made by the clock can make up `count`."""
    saved, hparams = run.checkpoints.steps("weights"), run.settings.hparams
    if len(saved) < (count or 1):
        advice = "Lower --n." if saved else "Give a run that t2t-trainer has saved to."
        raise UserError(
            f"{run.path} has only {counted(len(saved), 'checkpoint')} to average. {advice}"
        )
    if not count:
        return steps_to_average(saved, hparams)
    spaced = _spaced(saved, hparams)
    return (spaced if len(spaced) >= count else saved)[-count:]


def _spaced(saved: Sequence[int], hparams: HParams) -> list[int]:
    *earlier, newest = saved
    return [*(step for step in earlier if step % hparams.checkpoint_steps == 0), newest]
