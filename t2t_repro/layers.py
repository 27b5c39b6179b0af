"""The public Keras layers. Importing this also lets Keras load them from a `.keras` file."""

from t2t_repro.model.attention import EncoderDecoderAttention, SelfAttention
from t2t_repro.model.embedding import Embedding
from t2t_repro.model.feed_forward import FeedForward
from t2t_repro.model.layers import DecoderLayer, EncoderLayer
from t2t_repro.model.stacks import Decoder, Encoder
from t2t_repro.model.transformer import Transformer

__all__ = [
    "Decoder",
    "DecoderLayer",
    "Embedding",
    "Encoder",
    "EncoderDecoderAttention",
    "EncoderLayer",
    "FeedForward",
    "SelfAttention",
    "Transformer",
]
