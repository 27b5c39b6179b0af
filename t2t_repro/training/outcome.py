"""How a call of the trainer ended."""

import dataclasses

from t2t_repro.decoding.evaluation import Evaluation
from t2t_repro.run.directory import Run


@dataclasses.dataclass(frozen=True)
class Outcome:
    run: Run
    step: int
    evaluation: Evaluation | None = None  # of the final weights, on the development set
    stopped_by_signal: int | None = None
