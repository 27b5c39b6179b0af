"""Sets that learn as much as they can in minutes on a CPU. They are not the paper's recipe."""

from t2t_repro import registry
from t2t_repro.config import HParams

from .paper import transformer_base


@registry.register_hparams
def transformer_tiny() -> HParams:
    """A small pre-norm model that learns Multi30k in five minutes on two cores."""
    hparams = transformer_base()
    hparams.num_hidden_layers = 4
    hparams.hidden_size = 128
    hparams.filter_size = 256
    hparams.num_heads = 4
    hparams.norm_position = "pre"
    hparams.tokens_per_update = 2048
    hparams.tokens_per_bucket = 1024
    hparams.optimizer = "muon"
    hparams.learning_rate_schedule = "linear"
    hparams.learning_rate = 0.01
    hparams.learning_rate_warmup_steps = 100
    hparams.train_steps = 2000
    hparams.checkpoint_steps = 500
    hparams.average_checkpoints = 1  # a rate that decays to zero leaves no noise to average out
    return hparams


@registry.register_hparams
def transformer_parsing_tiny() -> HParams:
    """A small parser that learns a treebank in half an hour on two cores."""
    hparams = transformer_tiny()
    hparams.feed_next_word = True
    hparams.learning_rate = 0.005
    hparams.train_steps = 5000
    hparams.checkpoint_steps = 2500
    hparams.alpha = 0.3
    hparams.extra_length = 300
    return hparams
