"""Sets that learn as much as they can in little time on a CPU. They are not the paper's recipe.

Users' sets and saved weights build on these, so a better model is a new version, not a change.
"""

from t2t_repro import registry
from t2t_repro.config import HParams

from .paper import transformer_base


def _small() -> HParams:
    """A pre-norm model of two million parameters, with Muon and a rate that falls to zero."""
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
    hparams.learning_rate_warmup_steps = 100
    hparams.average_checkpoints = 1  # a rate that decays to zero leaves no noise to average out
    return hparams


@registry.register_hparams
def transformer_tiny() -> HParams:
    """A small pre-norm model that learns Multi30k in five minutes on two cores."""
    hparams = _small()
    # On Multi30k, a rate of 0.03, six buckets in an update, or 4,000 pieces each scored lower.
    hparams.learning_rate = 0.02
    hparams.optimizer_muon_update_size = 0.1
    hparams.optimizer_weight_decay = 0.1
    hparams.layer_prepostprocess_dropout = 0.05
    hparams.train_steps = 2000
    hparams.checkpoint_steps = 500
    hparams.alpha = 1.0
    return hparams


@registry.register_hparams
def transformer_tiny_long() -> HParams:
    """The tiny model, regularised for over a hundred epochs of a small corpus."""
    hparams = transformer_tiny()
    hparams.tokens_per_update = 8192
    hparams.tokens_per_bucket = 2048
    hparams.layer_prepostprocess_dropout = 0.25
    hparams.subword_dropout = 0.1
    hparams.train_steps = 8000
    hparams.checkpoint_steps = 1000
    hparams.beam_size = 5
    hparams.alpha = 1.3
    return hparams


@registry.register_hparams
def transformer_tiny_v2() -> HParams:
    """The tiny model with relative positions, which learns more in the same five minutes."""
    hparams = transformer_tiny()
    hparams.pos = "relative"
    return hparams


@registry.register_hparams
def transformer_tiny_v3() -> HParams:
    """transformer_tiny_v2 with a better start."""
    hparams = transformer_tiny_v2()
    hparams.embedding_init = "cooccurrence"
    hparams.output_init = "zeros"
    hparams.activation = "gelu"
    hparams.alpha = 1.3
    return hparams


@registry.register_hparams
def transformer_tiny_long_v2() -> HParams:
    """transformer_tiny_v2 with R-Drop, for two hours on a small corpus."""
    hparams = transformer_tiny_long()
    hparams.pos = "relative"
    hparams.r_drop_alpha = 3.0
    hparams.layer_prepostprocess_dropout = 0.2
    hparams.tokens_per_update = 4096  # each passes twice
    hparams.tokens_per_bucket = 1024
    hparams.batch_size = 3072
    hparams.train_steps = 6000
    return hparams


@registry.register_hparams
def transformer_tiny_long_v3() -> HParams:
    """transformer_tiny_long_v2, wider, with v3's start, and in both directions at first."""
    hparams = transformer_tiny_long_v2()
    hparams.filter_size = 512
    hparams.embedding_init = "cooccurrence"
    hparams.output_init = "zeros"
    hparams.both_directions_steps = 2350
    return hparams


@registry.register_hparams
def transformer_tiny_student() -> HParams:
    """For --teacher: a deep encoder, one decoder layer, and greedy search."""
    hparams = transformer_tiny()
    hparams.num_encoder_layers = 6
    hparams.num_decoder_layers = 1
    hparams.beam_size = 1  # a teacher's text is so regular that a beam adds little
    return hparams


@registry.register_hparams
def transformer_text2text() -> HParams:
    """The tiny model for summaries, labels and transliteration, whose corpora are often small."""
    hparams = transformer_tiny_v2()
    hparams.max_length = 512
    hparams.count_longer_side = True
    hparams.layer_prepostprocess_dropout = 0.1
    hparams.train_steps = 4000
    return hparams


@registry.register_hparams
def transformer_language_model() -> HParams:
    """A small decoder-only model, for a few megabytes of text on two cores."""
    hparams = transformer_tiny()
    hparams.decoder_only = True
    hparams.pos = "rotary"
    hparams.filter_size = 512
    hparams.max_length = 128
    hparams.label_smoothing = 0.0
    hparams.layer_prepostprocess_dropout = 0.1
    hparams.train_steps = 4000
    hparams.beam_size = 1
    hparams.alpha = 0.0
    hparams.extra_length = 200
    return hparams


@registry.register_hparams
def transformer_parsing_tiny() -> HParams:
    """A small parser that learns a treebank in half an hour on two cores."""
    hparams = _small()
    hparams.feed_next_word = True
    hparams.learning_rate = 0.005
    hparams.train_steps = 5000
    hparams.checkpoint_steps = 2500
    hparams.alpha = 0.3
    hparams.extra_length = 300
    return hparams
