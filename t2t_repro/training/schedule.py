"""Section 5.3: the learning rate, and the budget that a decaying one fits itself to."""

import dataclasses

from t2t_repro.config import HParams


@dataclasses.dataclass(frozen=True)
class Budget:
    """Training ends at the first limit that it reaches."""

    steps: int | None
    seconds: float | None

    def spent(self, steps: int, seconds: float) -> float:
        """From 0 at the start to 1 at the end."""
        by_steps = steps / self.steps if self.steps else 0.0
        by_clock = seconds / self.seconds if self.seconds else 0.0
        return min(1.0, max(by_steps, by_clock))


def learning_rate(hparams: HParams, step: int, spent: float) -> float:
    """The rate of update `step`, counted from 1, with the share `spent` of the budget gone.

    With the default peak, `inverse_sqrt` is the paper's equation 3:
    d_model^-0.5 · min(step^-0.5, step · warmup^-1.5).
    """
    warmup = hparams.learning_rate_warmup_steps
    peak = hparams.learning_rate
    if peak is None:
        peak = (hparams.hidden_size * warmup) ** -0.5
    if hparams.learning_rate_schedule == "linear":
        return peak * min(step / warmup, 1.0) * (1.0 - spent)
    return peak * min(step / warmup, (warmup / step) ** 0.5)
