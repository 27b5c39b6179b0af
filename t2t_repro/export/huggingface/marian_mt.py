"""MarianMT holds the paper's model, with any biases, activation and added positions."""

import numpy as np

from t2t_repro.config import HParams
from t2t_repro.export.huggingface import weights
from t2t_repro.export.huggingface.names import STACKS, marian_links
from t2t_repro.export.huggingface.weights import ACTIVATIONS, Converted, Weights
from t2t_repro.export.positions import added_table
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID

NAME = "MarianMT"
EPSILON = 1e-5  # of its norms, which no setting changes
POSITIONS = 1024
ALLOWED: dict[str, list] = {
    "norm_position": ["post"],
    "norm_type": ["layer"],
    "gated_ffn": [False],
    "pos": ["sinusoidal", "learned", "timing", "sines_first"],
}


def misfits(hparams: HParams) -> list[str]:
    channels = [0, hparams.hidden_size]
    widths = {"attention_key_channels": channels, "attention_value_channels": channels}
    return weights.misfits(hparams, ALLOWED | widths)


def has_other_positions(hparams: HParams) -> bool:
    """Than MarianMT's own. transformers reads a table of those, but does not save it again."""
    is_usual = hparams.pos in ("sinusoidal", "sines_first") and _embedding_scale(hparams) == 1
    return not is_usual or hparams.use_target_space_embedding


def convert(read: Weights) -> Converted:
    """A norm with ε on x is one with c²ε on cx. So all that reaches a norm is scaled by c.

    The paper's sinusoids are MarianMT's in another order, which all channels are put in.
    """
    hparams, order = read.hparams, [*range(EOS_ID, read.vocab_size), PAD_ID]
    c, first = np.float32((EPSILON / hparams.norm_epsilon) ** 0.5), _embedding_scale(hparams)
    channels = np.arange(hparams.hidden_size)
    if hparams.pos == "sinusoidal":
        channels = np.concatenate([channels[::2], channels[1::2]])
    tensors = read.linked(marian_links(hparams))
    last_norm = f"model.decoder.layers.{hparams.layers('decoder') - 1}.final_layer_norm"
    for name, tensor in tensors.items():
        owner, _, kind = name.rpartition(".")
        scale = first if ".layers.0.self_attn." in name else 1 / first if owner == last_norm else c
        if owner.endswith(("layer_norm", "out_proj", "fc2")):
            tensors[name] = tensor[channels] * scale
        elif kind == "weight":
            tensors[name] = tensor[:, channels] / scale

    tied = hparams.shared_embedding_and_softmax_weights
    names = [f"model.{stack}.embed_tokens.weight" for stack in STACKS] + ["lm_head.weight"]
    for name, table in zip(
        ["model.shared.weight"] if tied else names, read.embeddings(), strict=False
    ):
        tensors[name] = table[order][:, channels] * first
    tensors["final_logits_bias"] = read(f"{hparams.embeddings()[-1]}/bias")[None, order]
    length = max(POSITIONS, hparams.max_length)
    for stack in STACKS if has_other_positions(hparams) else ():
        table = added_table(read, stack, hparams, length)
        tensors[f"model.{stack}.embed_positions.weight"] = table[:, channels] * first
    config = {
        "model_type": "marian",
        "architectures": ["MarianMTModel"],
        "d_model": hparams.hidden_size,
        **{f"{stack}_layers": hparams.layers(stack) for stack in STACKS},
        **{f"{stack}_attention_heads": hparams.num_heads for stack in STACKS},
        **{f"{stack}_ffn_dim": hparams.filter_size for stack in STACKS},
        "activation_function": ACTIVATIONS[hparams.activation],
        "scale_embedding": True,
        "max_position_embeddings": length,
        "decoder_vocab_size": read.vocab_size,
        "share_encoder_decoder_embeddings": tied,
        "tie_word_embeddings": tied,
        "dropout": hparams.layer_prepostprocess_dropout,
        "forced_eos_token_id": order.index(EOS_ID),
    }
    return Converted(config, tensors, order)


def _embedding_scale(hparams: HParams) -> float:
    """The positions give a stack's first norm a variance near 1, beside which a small ε is lost."""
    return 1 if hparams.norm_epsilon <= 2 * EPSILON else (EPSILON / hparams.norm_epsilon) ** 0.5
