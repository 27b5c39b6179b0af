"""Sets that are written in the original's terms, and whose --hparams are read in them too."""

from collections.abc import Callable

from t2t_repro import registry
from t2t_repro.base.errors import reporting_user_code
from t2t_repro.config import HParams
from t2t_repro.convert.tensor2tensor.hparams import convert
from t2t_repro.convert.tensor2tensor.values import SETS, Values


class OriginalSet:
    def __init__(self, name: str, summary: str | None, changes: Callable[[], Values]) -> None:
        self.__name__, self.__doc__, self.changes = name, summary, changes

    def __call__(self) -> HParams:
        return convert(self.changes())


def register_original(name: str, summary: str) -> None:
    registry.register_hparams(registry.replaceable(OriginalSet(name, summary, SETS[name].copy)))


def changes_of(name: str, in_original_meaning: bool) -> Values | None:
    """None for a set of ours. `transformer_base` and the like are, unless the model is original."""
    if in_original_meaning and name in SETS:
        return dict(SETS[name])
    if not isinstance(function := registry.hparams_set(name), OriginalSet):
        return None
    with reporting_user_code(f"hparams set {name}"):
        return function.changes()
