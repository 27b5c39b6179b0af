"""The public Keras layers. Importing this also lets Keras load them from a `.keras` file."""

from typing import Any

import keras

from t2t_repro.model.attention import EncoderDecoderAttention, SelfAttention
from t2t_repro.model.embedding import Embedding
from t2t_repro.model.feed_forward import FeedForward
from t2t_repro.model.stacks import Decoder, DecoderLayer, Encoder, EncoderLayer
from t2t_repro.model.transformer import Transformer
from t2t_repro.tasks.language_model.model import LanguageModel
from t2t_repro.tasks.parsing import model as parsing

__all__ = [
    "Decoder",
    "DecoderLayer",
    "Embedding",
    "Encoder",
    "EncoderDecoderAttention",
    "EncoderLayer",
    "FeedForward",
    "LanguageModel",
    "SelfAttention",
    "Transformer",
]


class _SavedTransformer(Transformer):
    """Format 1 saved every Transformer under one name, with `roles` if it was a parser."""

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Transformer:
        if config["hparams"].get("feed_next_word"):
            return parsing.Transformer.from_config(config)
        return Transformer.from_config({k: v for k, v in config.items() if k != "roles"})


keras.saving.get_custom_objects()["t2t_repro>Transformer"] = _SavedTransformer
