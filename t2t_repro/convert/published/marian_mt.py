"""transformers' MarianMT."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from t2t_repro.config import HParams
from t2t_repro.convert.published import languages, search
from t2t_repro.convert.published.files import Files
from t2t_repro.convert.published.marian import ARCHITECTURE
from t2t_repro.convert.published.model import ACTIVATIONS, Published, require
from t2t_repro.convert.published.numbering import NEVER, PAD, Numbering
from t2t_repro.convert.published.tensors import Tensors
from t2t_repro.export.huggingface.marian_mt import EPSILON
from t2t_repro.export.huggingface.names import STACKS, marian_links
from t2t_repro.model.variants import waves
from t2t_repro.run.weights import embedding_names, weight_shapes
from t2t_repro.text.mapped import MappedVocabulary

DEFAULTS: dict[str, Any] = {
    "activation_function": "gelu",
    "scale_embedding": False,
    "max_position_embeddings": 1024,
}
DEFAULTS |= {"share_encoder_decoder_embeddings": True, "tie_word_embeddings": True}
POSITIONS = [f"model.{stack}.embed_positions.weight" for stack in STACKS]
ROUNDING = 4e-3  # of a sinusoid that was saved in 16 bits


def read(files: Files, asked: languages.Asked, prefix: str | None) -> Published:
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
    known = [[name] if languages.is_single(name) else [] for name in named]
    pair, tag = languages.tagged(files.name, asked, known, source.pieces)
    vocabulary = MappedVocabulary.of(
        source.side("source.spm"), target.side("target.spm"), tag, prefix
    )

    tensors = Tensors.of_safetensors(files)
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
            **search.of_transformers(*generation),
            **ARCHITECTURE,
        }
    )
    weights = _weights(tensors, hparams, tables, source, target)
    return Published(hparams, vocabulary, pair, tensors, weights, search.lacking(*generation), {})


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
    usual = waves.table(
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
