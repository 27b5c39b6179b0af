"""eole's Transformer with our sizes. Its decoder is always pre-norm, which is the same work."""

from typing import Any

from eole.config.run import TrainConfig
from eole.inputters.inputter import dict_to_vocabs
from eole.models.model import get_model_class

from .serving import Spec

SPECIALS = {"pad_token": "<blank>", "eos_token": "</s>", "unk_token": "<unk>", "bos_token": "<s>"}
START_ID = list(SPECIALS).index("bos_token")


def transformer(spec: Spec) -> tuple[Any, dict[str, Any], TrainConfig]:
    """The model, its vocabularies and its configuration."""
    hparams = spec["hparams"]
    model = {
        "architecture": "transformer",
        "layers": hparams["num_hidden_layers"],
        "hidden_size": hparams["hidden_size"],
        "transformer_ff": hparams["filter_size"],
        "heads": hparams["num_heads"],
        "embeddings": {
            "word_vec_size": hparams["hidden_size"],
            "position_encoding_type": "SinusoidalInterleaved",
        },
        "add_ffnbias": True,
        "generator_bias": False,
        "share_embeddings": True,
        "share_decoder_embeddings": True,
    }
    training = {
        "optim": "adam",
        "learning_rate": 1e-4,
        "param_init_method": "xavier_uniform",
        "dropout": [hparams["layer_prepostprocess_dropout"]],
        "attention_dropout": [hparams["attention_dropout"]],
        "label_smoothing": hparams["label_smoothing"],
        "compute_dtype": "bf16" if hparams["precision"] == "bfloat16" else "fp32",
        "self_attn_backend": "pytorch",
        # By default it would do work that our update does not.
        "max_grad_norm": 0,
        "log_attention_entropy": False,
    }
    config = TrainConfig(model=model, training=training, data={}, src_vocab="", share_vocab=True)
    pieces = [*SPECIALS.values(), *map(str, range(len(SPECIALS), spec["vocab_size"]))]
    vocabs = dict_to_vocabs({"src": pieces, "tgt": pieces, "specials": SPECIALS})
    kind = get_model_class(config.model)
    return kind.for_training(config.model, vocabs, config.training, device_id=-1), vocabs, config
