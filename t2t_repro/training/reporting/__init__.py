"""What training writes and evaluates as it goes, and how it ended."""

import dataclasses

from t2t_repro.inference.evaluation import Evaluation
from t2t_repro.run.directory import Run


@dataclasses.dataclass
class TrainingResult:
    run: Run
    step: int
    is_chief: bool  # other workers know only the step and the signal
    chosen_step: int = 0  # of the checkpoint that commands will use
    evaluation: Evaluation | None = None  # of that one, on the development set
    general: list[float] = dataclasses.field(default_factory=list)  # before and after fine-tuning
    stopped_by_signal: int | None = None
    stopped_early_for: int | None = None  # the step that later ones did not better
