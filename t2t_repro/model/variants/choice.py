"""The one place where hparams, and a user's model, choose between the paper's parts and others."""

import functools
from typing import Any

import keras

from t2t_repro.base.errors import UserError
from t2t_repro.config import HParams
from t2t_repro.model.attention import EncoderDecoderAttention, SelfAttention
from t2t_repro.model.base import ConfiguredLayer
from t2t_repro.model.dropout import Dropout
from t2t_repro.model.embedding import Embedding
from t2t_repro.model.feed_forward import FeedForward
from t2t_repro.model.positions import SinusoidalPositions
from t2t_repro.model.residual import LayerNorm, Residual
from t2t_repro.model.variants import sublayers
from t2t_repro.model.variants.positions import (
    LearnedPositions,
    NoPositions,
    Offset,
    RelativeAttention,
    RelativePositions,
    RotaryAttention,
    SinesFirst,
    TimingSignal,
)

POSITIONS = {
    "sinusoidal": SinusoidalPositions,
    "learned": LearnedPositions,
    "timing": TimingSignal,
    "sines_first": SinesFirst,
    "rotary": NoPositions,
    "relative": RelativePositions,
    "none": NoPositions,
}
POSITIONS_IN_ATTENTION = {"rotary": RotaryAttention, "relative": RelativeAttention}
ACTIVATIONS = {"gelu": sublayers.Gelu, "gelu_erf": sublayers.ExactGelu, "swish": sublayers.Swish}
RESIDUALS = {"post": Residual, "pre": sublayers.Residual}
NORMS = {"layer": LayerNorm, "rms": sublayers.RmsNorm}
# The attributes by which a user's model replaces a part, and the paper's class for each.
PARTS = {
    "self_attention_class": SelfAttention,
    "encdec_attention_class": EncoderDecoderAttention,
    "feed_forward_class": FeedForward,
}


def embeddings(model: ConfiguredLayer, vocab_size: int) -> list[Embedding]:
    hparams = model.hparams
    names = list(dict.fromkeys(hparams.embeddings()))

    def embedding(name: str) -> Embedding:
        kind = _combined(
            hparams.softmax_bias and name == names[-1] and sublayers.SoftmaxBias,
            hparams.source_tag_last and sublayers.TagLast,
            hparams.start_id and sublayers.OtherStart,
            not hparams.scale_embedding and sublayers.Unscaled,
            hparams.learned_start and sublayers.LearnedStart,
            Embedding,
        )
        layer = kind(vocab_size, hparams.hidden_size, **model.named(name))
        layer.hparams = hparams
        return layer

    if hparams.start_id >= vocab_size:
        raise UserError(f"start_id={hparams.start_id} is not among the {vocab_size:,} subwords.")
    return list(map(embedding, names))


def positions(stack: ConfiguredLayer) -> keras.layers.Layer:
    kind = _combined(stack.hparams.position_offset and Offset, POSITIONS[stack.hparams.pos])
    return kind(stack.hparams, **stack.named("positions"))


def input_dropout(stack: ConfiguredLayer) -> keras.layers.Layer:
    hparams = stack.hparams
    if hparams.embedding_norm:
        return sublayers.NormedInputs(hparams, NORMS[hparams.norm_type], **stack.named("inputs"))
    return Dropout(hparams.layer_prepostprocess_dropout, **stack.named("dropout"))


def self_attention(layer: ConfiguredLayer, causal: bool) -> SelfAttention:
    hparams = layer.hparams
    bias = hparams.attention_bias and sublayers.AttentionBias
    variants = POSITIONS_IN_ATTENTION.get(hparams.pos), bias
    arguments = *_heads(hparams), causal, hparams.attention_radius
    return _part(layer, "self_attention", variants, arguments)


def encdec_attention(layer: ConfiguredLayer) -> EncoderDecoderAttention:
    variants = (layer.hparams.attention_bias and sublayers.AttentionBias,)
    return _part(layer, "encdec_attention", variants, _heads(layer.hparams))


def feed_forward(layer: ConfiguredLayer) -> FeedForward:
    hparams = layer.hparams
    shape = hparams.gated_ffn and sublayers.Gated, not hparams.ffn_bias and sublayers.Unbiased
    variants = ACTIVATIONS.get(hparams.activation), *shape
    return _part(layer, "feed_forward", variants, (hparams.filter_size, hparams.relu_dropout))


def residuals(layer: ConfiguredLayer, count: int) -> list[Residual]:
    kind, norm = RESIDUALS[layer.hparams.norm_position], NORMS[layer.hparams.norm_type]
    return [kind(layer.hparams, norm, **layer.named(f"residual_{i}")) for i in range(count)]


def top(stack: ConfiguredLayer) -> keras.layers.Layer:
    """Nothing in the paper. With pre-norm, the last layer's output is still to be normalised."""
    if stack.hparams.norm_position == "pre":
        return NORMS[stack.hparams.norm_type](stack.hparams.norm_epsilon, **stack.named("norm"))
    return keras.layers.Identity(**stack.named("identity"))


def target_space(encoder: ConfiguredLayer) -> keras.Variable | float:
    """Zero in the paper. tensor2tensor adds a learned vector to each of the encoder's inputs."""
    if not encoder.hparams.use_target_space_embedding:
        return 0.0
    hidden = encoder.hparams.hidden_size
    limit = (6 / (32 + hidden)) ** 0.5  # as one row of its table of 32
    initializer = keras.initializers.RandomUniform(-limit, limit)
    return encoder.add_weight((hidden,), initializer, name="target_space")


def _heads(hparams: HParams) -> tuple[int, int, int, float]:
    return hparams.num_heads, hparams.key_size, hparams.value_size, hparams.attention_dropout


def _part(layer: ConfiguredLayer, name: str, variants: tuple, arguments: tuple) -> Any:
    """A user's class comes first, so that its `super()` reaches the variants."""
    papers = PARTS[f"{name}_class"]
    theirs = getattr(layer.model_class, f"{name}_class", papers)
    part = _combined(theirs is not papers and theirs, *variants, papers)(
        *arguments, **layer.named(name)
    )
    part.hparams = layer.hparams
    return part


@functools.cache
def _combined(*classes: Any) -> Any:
    """One class with the methods of all that are given. Each variant overrides its own few."""
    first, *others = filter(None, classes)
    return type(first.__name__, (first, *others), {}) if others else first
