"""transformers' MarianMT, in and out. It holds the paper's model, with any biases or activation."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from t2t_repro.config import HParams
from t2t_repro.convert.huggingface import weights
from t2t_repro.convert.huggingface.weights import (
    EXPORTED_ACTIVATIONS,
    Converted,
    Weights,
    marian_links,
    marian_tokenizer,
)
from t2t_repro.convert.marian import ARCHITECTURE, vocabulary_of
from t2t_repro.convert.published.files import Files
from t2t_repro.convert.published.model import (
    ACTIVATIONS,
    Asked,
    Published,
    lacking_search,
    offered,
    require,
    transformers_search,
)
from t2t_repro.convert.published.numbering import NEVER, PAD, Numbering
from t2t_repro.convert.published.tensors import Tensors
from t2t_repro.model.variants import position_tables
from t2t_repro.run.weights import STACKS, added_table, embedding_names, weight_shapes
from t2t_repro.text.languages import is_language
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID, Vocabulary

DEFAULTS: dict[str, Any] = {
    "activation_function": "gelu",
    "scale_embedding": False,
    "max_position_embeddings": 1024,
}
DEFAULTS |= {"share_encoder_decoder_embeddings": True, "tie_word_embeddings": True}

NAME = "MarianMT"
EPSILON = 1e-5  # of its norms, which no setting changes
EXPORTED_POSITIONS = 1024
ALLOWED: dict[str, list] = {
    "norm_position": ["post"],
    "norm_type": ["layer"],
    "gated_ffn": [False],
    "pos": ["sinusoidal", "learned", "timing", "sines_first"],
}

POSITIONS = [f"model.{stack}.embed_positions.weight" for stack in STACKS]
ROUNDING = 4e-3  # of a sinusoid that was saved in 16 bits


def read(files: Files, asked: Asked, prefix: str | None) -> Published:
    config = DEFAULTS | files.json("config.json")
    supported = {
        f"decoder_{name}": [config[f"encoder_{name}"]] for name in ("attention_heads", "ffn_dim")
    }
    require(
        files, config, {"activation_function": ACTIVATIONS, "scale_embedding": [True], **supported}
    )
    tokenizer = files.json("tokenizer_config.json", optional=True)
    vocabs = [
        "vocab.json",
        "target_vocab.json" if tokenizer.get("separate_vocabs") else "vocab.json",
    ]
    shared = config["share_encoder_decoder_embeddings"]
    rows = [
        config["vocab_size"],
        (not shared and config.get("decoder_vocab_size")) or config["vocab_size"],
    ]
    ids = [files.json(file) for file in vocabs]
    size = max(count + (PAD not in own) for count, own in zip(rows, ids, strict=True))
    source, target = (Numbering(files, *side, size) for side in zip(vocabs, ids, rows, strict=True))
    require(files, config, {"decoder_start_token_id": [ids[1].get(PAD)]})
    # A group of languages, such as `roa` or `en+fr`, is written in one word.
    named = [str(tokenizer.get(f"{side}_lang")) for side in ("source", "target")]
    known = [[name] * (name.isalpha() and name != "mul" and is_language(name)) for name in named]
    sides = source.side("source.spm"), target.side("target.spm")
    offer = offered(files.name, vocabulary_of(*sides, known), asked, prefix)

    tensors = Tensors.of_transformers(files)
    tables = _embedding_names(tensors, shared, config["tie_word_embeddings"])
    start = target.reordered(tensors.take(tables[1], target.rows, config["d_model"]))[0]
    generation = config | files.json("generation_config.json", optional=True), ids[1].get("<unk>")
    hparams = HParams().updated(
        {
            "hidden_size": config["d_model"],
            "filter_size": config["encoder_ffn_dim"],
            "num_heads": config["encoder_attention_heads"],
            **{f"num_{stack}_layers": config[f"{stack}_layers"] for stack in STACKS},
            "activation": ACTIVATIONS[config["activation_function"]],
            "norm_epsilon": EPSILON,
            "shared_embedding_and_softmax_weights": len({*tables}) == 1,
            "shared_embedding": tables[0] == tables[1] != tables[2],
            "learned_start": bool(start.any()),  # fine-tuning in transformers moves it
            **_positions(tensors, config),
            **transformers_search(*generation),
            **ARCHITECTURE,
        }
    )
    weights = _weights(tensors, hparams, tables, source, target)
    return Published(hparams, offer, tensors, weights, lacking_search(*generation))


def _embedding_names(tensors: Tensors, shared: bool, tied: bool) -> list[str]:
    """Where they are tied, some published files have a wrong lm_head beside the right table."""
    names = [f"model.{stack}.embed_tokens.weight" for stack in STACKS]
    head = ["lm_head.weight"] * tied
    if shared:
        names = [tensors.first_of("model.shared.weight", *names, *head)] * 2
    else:
        names[1] = tensors.first_of(names[1], *head)
    return [*names, names[1] if tied else "lm_head.weight"]


def _positions(tensors: Tensors, config: dict[str, Any]) -> dict[str, Any]:
    """A file may store the usual sinusoids, or others in their place."""
    usual = position_tables.table(
        "sines_first", length := config["max_position_embeddings"], config["d_model"]
    )
    stored = (tensors.take(name, *usual.shape) for name in POSITIONS if name in tensors)
    if all([np.allclose(table, usual, 0, ROUNDING) for table in stored]):  # noqa: C419
        return {"pos": "sines_first"}
    return {"pos": "learned", "max_length": length}


def _weights(
    tensors: Tensors, hparams: HParams, tables: list[str], source: Numbering, target: Numbering
) -> Iterator[tuple[str, np.ndarray]]:
    theirs = zip(tables, (source, target, target), strict=True)
    for ours, (name, side) in dict(zip(embedding_names(hparams), theirs, strict=True)).items():
        yield ours, side.reordered(tensors.take(name, side.rows, hparams.hidden_size))
    bias = tensors.take("final_logits_bias", 1, target.rows)[0]
    yield f"{hparams.embeddings()[-1]}/bias", target.reordered(bias, NEVER)
    for stack, name in zip(STACKS, POSITIONS, strict=True) if hparams.pos == "learned" else ():
        yield (
            f"{stack}/positions/table",
            tensors.take(name, hparams.max_length, hparams.hidden_size),
        )
    yield from tensors.linked(marian_links(hparams), weight_shapes(hparams, 0))


def misfits(hparams: HParams) -> list[str]:
    channels = [0, hparams.hidden_size]
    widths = {"attention_key_channels": channels, "attention_value_channels": channels}
    return weights.misfits(hparams, ALLOWED | widths)


def has_other_positions(hparams: HParams) -> bool:
    """Than MarianMT's own. transformers reads a table of those, but does not save it again."""
    is_usual = hparams.pos in ("sinusoidal", "sines_first") and _embedding_scale(hparams) == 1
    return not is_usual or hparams.use_target_space_embedding


def convert(read: Weights, vocabulary: Vocabulary, languages: list[str]) -> Converted:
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
    length = max(EXPORTED_POSITIONS, hparams.max_length)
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
        "activation_function": EXPORTED_ACTIVATIONS[hparams.activation],
        "scale_embedding": True,
        "max_position_embeddings": length,
        "decoder_vocab_size": read.vocab_size,
        "share_encoder_decoder_embeddings": tied,
        "tie_word_embeddings": tied,
        "dropout": hparams.layer_prepostprocess_dropout,
        "forced_eos_token_id": order.index(EOS_ID),
    }
    return Converted(config, tensors, order, marian_tokenizer(vocabulary, order, languages))


def _embedding_scale(hparams: HParams) -> float:
    """The positions give a stack's first norm a variance near 1, beside which a small ε is lost."""
    return 1 if hparams.norm_epsilon <= 2 * EPSILON else (EPSILON / hparams.norm_epsilon) ** 0.5
