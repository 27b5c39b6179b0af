"""Section 5.3: the learning rate, and the budget that a decaying one fits itself to."""

import dataclasses
import math
from collections.abc import Callable

from t2t_repro import registry
from t2t_repro.base.errors import UserError, reporting_user_code, unknown_name
from t2t_repro.config import HParams

# Beyond the paper: the share of the peak that is left, by the share of the budget that is spent.
DECAYS: dict[str, Callable[[float], float]] = {
    "linear": lambda spent: 1.0 - spent,
    "cosine": lambda spent: (1.0 + math.cos(math.pi * spent)) / 2,
    "constant": lambda spent: 1.0,
}


@dataclasses.dataclass(frozen=True)
class Budget:
    """Training ends at the first limit that it reaches."""

    steps: int | None
    seconds: float | None

    def spent(self, steps: int, seconds: float, origin: float = 0.0) -> float:
        """From 0 at the start to 1 at the end. The clock's share is of its time after `origin`."""
        by_steps = steps / self.steps if self.steps else 0.0
        by_clock = 0.0
        if self.seconds:
            by_clock = (seconds - origin) / (self.seconds - origin) if seconds < self.seconds else 1
        return min(1.0, max(by_steps, by_clock))

    def origin_after(self, seconds: float, origin: float, pause: float) -> float:
        """The origin with which a pause leaves the clock's share as it was, and the end too."""
        if not self.seconds or seconds + pause >= self.seconds:
            return origin + pause
        share = (seconds - origin) / (self.seconds - origin)
        return origin + pause / (1 - share)


def learning_rate(hparams: HParams, step: int, spent: float) -> float:
    """The rate of update `step`, counted from 1, with the share `spent` of the budget gone.

    With the default peak, `inverse_sqrt` is the paper's equation 3:
    d_model^-0.5 · min(step^-0.5, step · warmup^-1.5).
    """
    name, warmup = hparams.learning_rate_schedule, hparams.learning_rate_warmup_steps
    if name in registry.schedules():
        with reporting_user_code(f"schedule {name}"):
            rate = float(registry.schedules()[name](hparams, step, spent))
        if not 0 <= rate < math.inf:
            raise UserError(f"schedule {name} gives the rate {rate} at step {step:,}.")
        return rate
    peak = hparams.learning_rate
    if peak is None:
        peak = (hparams.hidden_size * warmup) ** -0.5
    if name in DECAYS:
        return peak * min(step / warmup, 1.0) * DECAYS[name](spent)
    return peak * min(step / warmup, (warmup / step) ** 0.5)


def check(hparams: HParams) -> None:
    known = [HParams.learning_rate_schedule, *DECAYS, *registry.schedules()]
    if (name := hparams.learning_rate_schedule) not in known:
        advice = f"Give {', '.join(known)}, or --t2t_usr_dir for your own."
        raise unknown_name("learning_rate_schedule", name, known, advice)
