"""transformers' T5, in and out: its first form, and that of version 1.1 and Flan-T5."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sentencepiece

from t2t_repro.base.errors import UserError
from t2t_repro.config import HParams
from t2t_repro.convert.huggingface import weights
from t2t_repro.convert.huggingface.weights import (
    EXPORTED_ACTIVATIONS,
    Converted,
    Weights,
    t5_links,
    t5_positions,
)
from t2t_repro.convert.published import model
from t2t_repro.convert.published.files import Files, Tensors
from t2t_repro.convert.published.model import (
    ACTIVATIONS,
    Asked,
    Published,
    lacking_search,
    require,
    t5_task,
    transformers_search,
)
from t2t_repro.model.variants.position_tables import BUCKETS, MAX_DISTANCE
from t2t_repro.run.weights import STACKS, weight_shapes
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID
from t2t_repro.text.vocabulary_kinds import MappedSide, MappedVocabulary

PIECES, HEAD, SENTINELS = "spiece.model", "lm_head.weight", 100
NETWORKS = ACTIVATIONS | {f"gated-{name}": ours for name, ours in ACTIVATIONS.items()}
NETWORKS["gated-gelu"] = "gelu"
SUPPORTED: dict[str, Any] = {
    "feed_forward_proj": NETWORKS,
    "relative_attention_num_buckets": [BUCKETS],
    "relative_attention_max_distance": [MAX_DISTANCE],
    "decoder_start_token_id": [PAD_ID],
    "pad_token_id": [PAD_ID],
    "eos_token_id": [EOS_ID],
}
ARCHITECTURE: dict[str, Any] = {"norm_position": "pre", "norm_type": "rms", "pos": "relative"}
ARCHITECTURE |= {"ffn_bias": False, "learned_start": True}

NAME = "T5"
ALLOWED: dict[str, list] = {"norm_position": ["pre"], "norm_type": ["rms"], "pos": ["relative"]}
ALLOWED |= {
    name: [False]
    for name in ("attention_bias", "ffn_bias", "softmax_bias", "use_target_space_embedding")
}

# It was trained without smoothing, and its activations overflow float16.
FINE_TUNING = {"label_smoothing": 0.0, "precision": "float32"}
# Early files have this table, which nothing ever read.
IDLE = "decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"


def read(files: Files, asked: Asked, prefix: str | None) -> Published:
    require(files, config := files.json("config.json"), SUPPORTED)
    side = _side(files, config["vocab_size"])
    tasks = config.get("task_specific_params") or {}
    pair, task = t5_task(files.name, asked, tasks, prefix)
    tensors = Tensors.of_safetensors(files)
    tensors.ignore(IDLE)
    # transformers 5 calls every T5 tied. The old word now only says whether logits are scaled.
    scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
    tied = config.get("tie_word_embeddings", True) and (scaled or HEAD not in tensors)
    copies = [f"{stack}.embed_tokens.weight" for stack in STACKS] + [HEAD] * tied
    table = tensors.first_of("shared.weight", *copies)
    network = config.get("feed_forward_proj", "relu")
    channels = config["num_heads"] * config["d_kv"]
    generation = config | files.json("generation_config.json", optional=True) | task, side.unknown
    hparams = HParams().updated(
        {
            "hidden_size": config["d_model"],
            "filter_size": config["d_ff"],
            "num_heads": config["num_heads"],
            "attention_key_channels": channels,
            "attention_value_channels": channels,
            "num_encoder_layers": config["num_layers"],
            "num_decoder_layers": config.get("num_decoder_layers") or config["num_layers"],
            "activation": NETWORKS[network],
            "gated_ffn": network.startswith("gated-"),
            "norm_epsilon": config.get("layer_norm_epsilon", 1e-6),
            "shared_embedding_and_softmax_weights": tied,
            "shared_embedding": not tied,
            **transformers_search(*generation),
            **ARCHITECTURE,
            **FINE_TUNING,
        }
    )
    weights = _weights(tensors, hparams, len(side), table, scaled)
    vocabulary = MappedVocabulary.of(side, side, [], task["prefix"])
    listed = model.t5_translations(tasks).items()
    prompts = {",".join(own): task["prefix"] for own, task in listed if task.get("prefix")}
    return Published(
        hparams, vocabulary, pair, tensors, weights, lacking_search(*generation), prompts
    )


def _side(files: Files, rows: int) -> MappedSide:
    with files.reading(PIECES):
        model = files.path(PIECES).read_bytes()
        processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    pieces = processor.id_to_piece(list(range(count := processor.vocab_size())))
    if count > rows or pieces[:3] != ["<pad>", "</s>", "<unk>"]:
        raise UserError(f"{PIECES} of {files.name} is not that of a T5 with {rows:,} rows.")
    pieces += [f"<extra_id_{n}>" for n in reversed(range(min(SENTINELS, rows - count)))]
    return MappedSide(model, pieces + [f"<unused_{n}>" for n in range(len(pieces), rows)])


def _weights(
    tensors: Tensors, hparams: HParams, rows: int, table: str, scaled: bool
) -> Iterator[tuple[str, np.ndarray]]:
    """Our embeddings are multiplied by √d, and our logits are never divided by it."""
    hidden, tied = hparams.hidden_size, hparams.shared_embedding_and_softmax_weights
    root = np.float32(hidden**0.5)
    yield "embedding/table", tensors.take(table, rows, hidden) / root
    if not tied:
        yield "softmax/table", tensors.take(HEAD, rows, hidden)
    for stack, scale in zip(STACKS, (1, root ** (tied - scaled)), strict=True):
        yield (
            f"{stack}/norm/scale",
            tensors.take(f"{stack}.final_layer_norm.weight", hidden) * scale,
        )
        yield (
            f"{stack}/positions/table",
            tensors.take(t5_positions(stack), BUCKETS, hparams.num_heads),
        )
    yield from tensors.linked(t5_links(hparams), weight_shapes(hparams, rows))


def misfits(hparams: HParams) -> list[str]:
    shared = {} if hparams.shared_embedding_and_softmax_weights else {"shared_embedding": [True]}
    return weights.misfits(hparams, ALLOWED | shared)


def convert(read: Weights) -> Converted:
    """T5 does not scale its embeddings by √d. If they are tied, it divides the logits by that."""
    hparams, (source, _, softmax) = read.hparams, read.embeddings()
    tied = hparams.shared_embedding_and_softmax_weights
    tensors = read.linked(t5_links(hparams))
    tensors["shared.weight"] = source * np.float32(hparams.hidden_size**0.5)
    tensors |= {} if tied else {"lm_head.weight": softmax}
    for stack in STACKS:
        tensors[t5_positions(stack)] = read(f"{stack}/positions/table")
        tensors[f"{stack}.final_layer_norm.weight"] = read(f"{stack}/norm/scale")
    activation = EXPORTED_ACTIVATIONS[hparams.activation]
    config = {
        "model_type": "t5",
        "architectures": ["T5ForConditionalGeneration"],
        "d_model": hparams.hidden_size,
        "d_kv": hparams.key_size,
        "d_ff": hparams.filter_size,
        "num_heads": hparams.num_heads,
        "num_layers": hparams.layers("encoder"),
        "num_decoder_layers": hparams.layers("decoder"),
        "relative_attention_num_buckets": BUCKETS,
        "relative_attention_max_distance": MAX_DISTANCE,
        "layer_norm_epsilon": hparams.norm_epsilon,
        # Only after "gated-" does "gelu" mean the form with tanh.
        "feed_forward_proj": f"gated-{hparams.activation}" if hparams.gated_ffn else activation,
        "tie_word_embeddings": tied,
        "dropout_rate": hparams.layer_prepostprocess_dropout,
    }
    return Converted(config, tensors, list(range(read.vocab_size)))
