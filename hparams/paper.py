"""The paper's translation models. These never change: a variation gets a name of its own."""

from t2t_repro import registry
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
