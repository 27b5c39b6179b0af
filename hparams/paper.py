"""The paper's models, and the rows of its Table 3. These never change."""

from t2t_repro import registry
from t2t_repro.analysis.table3 import ROWS, Row
from t2t_repro.config import HParams


@registry.register_hparams
def transformer_base() -> HParams:
    """The paper's base model: the top row of Table 3."""
    return HParams()


@registry.register_hparams
def transformer_big() -> HParams:
    """The paper's big model for English-German: the bottom row of Table 3."""
    hparams = transformer_base()
    hparams.hidden_size = 1024
    hparams.filter_size = 4096
    hparams.num_heads = 16
    hparams.layer_prepostprocess_dropout = 0.3
    hparams.train_steps = 300_000
    hparams.checkpoint_steps = 600  # ten minutes, at the paper's one second a step
    hparams.average_checkpoints = 20
    return hparams


@registry.register_hparams
def transformer_big_enfr() -> HParams:
    """The paper's big model for English-French, with less dropout (section 6.1)."""
    hparams = transformer_big()
    hparams.layer_prepostprocess_dropout = 0.1
    return hparams


@registry.register_hparams
def transformer_parsing() -> HParams:
    """The paper's constituency parser (section 6.3)."""
    hparams = transformer_base()
    hparams.num_hidden_layers = 4
    hparams.hidden_size = 1024
    hparams.beam_size = 21
    hparams.alpha = 0.3
    hparams.extra_length = 300
    # The paper tuned these and does not print them. They are tensor2tensor's.
    hparams.layer_prepostprocess_dropout = hparams.attention_dropout = 0.2
    hparams.learning_rate_warmup_steps = 16_000
    hparams.max_length = 512
    return hparams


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
