"""A set for each row of the paper's Table 3: table3_base, table3_heads_1, and so on."""

from t2t_repro import registry
from t2t_repro.analysis.table3 import ROWS, Row
from t2t_repro.config import HParams

from .paper import transformer_base


def _register(row: Row) -> None:
    def hparams_set() -> HParams:
        hparams = row.applied_to(transformer_base())
        hparams.average_checkpoints = 1  # the table's scores are of single checkpoints
        return hparams

    hparams_set.__name__ = f"table3_{row.name}"
    hparams_set.__doc__ = f"Table 3 ({row.group}): published BLEU {row.bleu} on newstest2013."
    registry.register_hparams(hparams_set)


for row in ROWS:
    _register(row)
