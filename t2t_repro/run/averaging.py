"""Section 6.1: averaging the last checkpoints."""

import contextlib
from collections.abc import Sequence

import numpy as np

from t2t_repro.config import HParams
from t2t_repro.run.checkpoints import Checkpoints, open_arrays

# The paper's averages span the last 6% (base) and 4% (big) of training. In a run cut short, the
# same number of checkpoints would reach back to weights that are still poor.
MAX_SPAN = 0.25


def steps_to_average(saved: Sequence[int], hparams: HParams) -> list[int]:
    """The newest step and the regular ones before it. Saves made by the clock do not count."""
    *earlier, newest = saved
    regular = [step for step in earlier if step % hparams.checkpoint_steps == 0]
    recent = [step for step in regular if step >= (1 - MAX_SPAN) * newest]
    return [*recent, newest][-hparams.average_checkpoints :]


def write_average(checkpoints: Checkpoints, steps: Sequence[int]) -> None:
    """Stores the mean of those steps' weights under the last one's number, a weight at a time."""
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(open_arrays(checkpoints.path("weights", s))) for s in steps]

        def mean(name: str) -> np.ndarray:
            total = sum(file[name].astype(np.float64) for file in files)
            return np.asarray(total / len(files), np.float32)

        checkpoints.write("average", steps[-1], ((name, mean(name)) for name in files[-1]))
