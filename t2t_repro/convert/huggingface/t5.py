"""transformers' T5, in and out: its first form, version 1.1 and Flan-T5, mT5, and MADLAD-400."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.config import HParams
from t2t_repro.convert.huggingface import weights
from t2t_repro.convert.huggingface.weights import EXPORTED_ACTIVATIONS, Converted, Weights
from t2t_repro.convert.published import model, numbering
from t2t_repro.convert.published.files import Files
from t2t_repro.convert.published.model import ACTIVATIONS, Asked, Offer, Published
from t2t_repro.convert.published.numbering import END, PAD, TOKENIZER, Numbering
from t2t_repro.convert.published.tensors import Link, Tensors
from t2t_repro.model.variants.position_tables import BUCKETS, MAX_DISTANCE
from t2t_repro.run.weights import KERNELS, STACKS, sublayers, weight_shapes
from t2t_repro.text.directions import Directions
from t2t_repro.text.languages import are_languages, english_name, language_code
from t2t_repro.text.mapped import UNKNOWN, MappedSide, MappedVocabulary
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID, UNKNOWN_ID, Vocabulary

NAME = "T5"
PIECES, HEAD, SENTINELS = "spiece.model", "lm_head.weight", 100
TASK = re.compile(r"translation_(.+?)_to_(.+)")
MADLAD_TAG = re.compile(r"<2([a-z]{2,3}(?:[-_]\w+)*)>")
MT5_DEFAULTS: dict[str, Any] = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
# Only after "gated-" does "gelu" mean the form with tanh.
NETWORKS = ACTIVATIONS | {f"gated-{name}": ours for name, ours in ACTIVATIONS.items()}
NETWORKS["gated-gelu"] = "gelu"
SUPPORTED: dict[str, Any] = {
    "feed_forward_proj": NETWORKS,
    "relative_attention_num_buckets": [BUCKETS],
    "relative_attention_max_distance": [MAX_DISTANCE],
    "decoder_start_token_id": [0],
}
# The first three pieces of T5 and of MADLAD, with our id for each.
FIRST = {
    (PAD, END, UNKNOWN): [PAD_ID, EOS_ID, UNKNOWN_ID],
    (UNKNOWN, "<s>", END): [UNKNOWN_ID, PAD_ID, EOS_ID],
}
ARCHITECTURE: dict[str, Any] = {"norm_position": "pre", "norm_type": "rms", "pos": "relative"}
ARCHITECTURE |= {"ffn_bias": False, "learned_start": True}
ALLOWED: dict[str, list] = {name: [value] for name, value in ARCHITECTURE.items()}
ALLOWED |= {
    name: [False] for name in ("attention_bias", "softmax_bias", "use_target_space_embedding")
}
ALLOWED |= {"learned_start": [False, True], "start_id": [PAD_ID, UNKNOWN_ID]}
# It was trained without smoothing, and its activations overflow float16.
FINE_TUNING = {"label_smoothing": 0.0, "precision": "float32"}
# Early files have this table, which nothing ever read.
IDLE = "decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"
POSITIONS = "{}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"


def links(hparams: HParams) -> Iterator[Link]:
    """T5 does not divide its scores by √d_k, so our queries are larger by that much."""
    dense = {"1": "wi_0", "gate": "wi_1"} if hparams.gated_ffn else {"1": "wi"}
    for part in sublayers(hparams):
        layer = f"{part.stack}.block.{part.layer}.layer.{part.place}"
        own = {"self_attention": "SelfAttention", "encdec_attention": "EncDecAttention"}
        yield Link(part.ours("norm/scale"), [f"{layer}.layer_norm.weight"])
        for kernel, letters in KERNELS.get(part.kind, {}).items():
            names = [f"{layer}.{own[part.kind]}.{letter}.weight" for letter in letters]
            yield Link(part.ours(kernel), names, hparams.key_size**0.5 if "q" in letters else 1)
        for ours, theirs in () if part.kind in own else (dense | {"2": "wo"}).items():
            yield Link(part.ours(f"kernel_{ours}"), [f"{layer}.DenseReluDense.{theirs}.weight"])


def read(files: Files, asked: Asked, prefix: str | None) -> Published:
    config = files.json("config.json")
    config = MT5_DEFAULTS | config if config["model_type"] == "mt5" else config
    model.require(files, config, SUPPORTED)
    order, side, start = _pieces(files, config)
    offer, task = _offer(files.name, side, config.get("task_specific_params") or {}, asked, prefix)
    tensors = Tensors.of_transformers(files)
    tensors.ignore(IDLE)
    # transformers 5 calls every T5 tied. The old word now only says whether logits are scaled.
    scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
    scaled &= config["model_type"] != "mt5"
    tied = config.get("tie_word_embeddings", True) and (scaled or HEAD not in tensors)
    copies = [f"{stack}.embed_tokens.weight" for stack in STACKS] + [HEAD] * tied
    table = tensors.first_of("shared.weight", *copies)
    network = config.get("feed_forward_proj", "relu")
    channels = config["num_heads"] * config["d_kv"]
    generation = config | files.json("generation_config.json", optional=True) | task
    unknown = 0 if start else UNKNOWN_ID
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
            "start_id": start,
            **({"max_length": config.get("n_positions", 512)} if offer.task == "text2text" else {}),
            **model.transformers_search(generation, unknown, offer.task),
            **ARCHITECTURE,
            **FINE_TUNING,
        }
    )
    weights = _weights(tensors, hparams, order, table, scaled)
    return Published(hparams, offer, tensors, weights, model.lacking_search(generation, unknown))


def _pieces(files: Files, config: dict[str, Any]) -> tuple[Numbering, MappedSide, int]:
    """With our id for their first, from which the decoder starts."""
    rows, file = config["vocab_size"], TOKENIZER
    if files.find(PIECES) or not files.find(TOKENIZER):
        pieces = numbering.sentencepiece_pieces(files, file := PIECES)
    else:
        ids = numbering.tokenizer_ids(files)
        pieces = sorted(ids, key=ids.__getitem__)
    if len(pieces) > rows or not (first := FIRST.get(tuple(pieces[:3]))):  # type: ignore[arg-type]
        raise UserError(f"{file} of {files.name} is not that of a T5 with {rows:,} rows.")
    ends = {"pad_token_id": [first.index(PAD_ID)], "eos_token_id": [first.index(EOS_ID)]}
    model.require(files, config, ends)
    if first[0] == PAD_ID and not any("<extra_id_" in piece for piece in pieces):
        pieces += [f"<extra_id_{n}>" for n in reversed(range(min(SENTINELS, rows - len(pieces))))]
    pieces[first.index(PAD_ID)] = PAD
    ids = numbering.filled({piece: number for number, piece in enumerate(pieces)}, rows)
    order = Numbering(files, file, ids, rows, rows)
    return order, order.side(file), first[0]


def _offer(
    name: str, side: MappedSide, tasks: dict[str, Any], asked: Asked, prefix: str | None
) -> tuple[Offer, dict[str, Any]]:
    """With its entry in `task_specific_params`."""
    # MADLAD's tags are cut as text, with a space before them.
    if tags := {m[1]: f"{m[0]} " for m in map(MADLAD_TAG.fullmatch, side.pieces()) if m}:
        directions = Directions(sources=dict.fromkeys(tags, ""), targets=tags)
        return model.offered(name, MappedVocabulary.of(side, side, directions), asked, prefix), {}
    listed = {f"{m[1]},{m[2]}": tasks[m[0]] for m in map(TASK.fullmatch, tasks) if m}
    prompts = {pair: task["prefix"] for pair, task in listed.items() if task.get("prefix")}
    vocabulary = MappedVocabulary.of(side, side, Directions(prompts))
    if prefix is None and prompts:
        offer = model.offered(name, vocabulary, asked, None)
        return offer, listed.get(",".join(offer.languages), listed[min(prompts)])
    if not asked:
        fitting = (
            t for t in tasks.values() if t.get("prefix", "").strip() == (prefix or "").strip()
        )
        vocabulary = vocabulary.changed(prefix=side.cut(prefix or ""))
        return Offer(vocabulary, task="text2text"), next(fitting, {})
    languages = list(map(language_code, asked))
    if prefix is None:
        if not are_languages(languages):
            raise UserError(f"{name} lists no task. Give two codes, as en,de, or its --prefix.")
        prefix = "translate {} to {}: ".format(*map(english_name, languages))
        console.warn(f"{name} lists no translation task. It will be asked with {prefix!r}.")
    offer = Offer(vocabulary.changed(prefix=side.cut(prefix)), languages)
    return offer, listed.get(",".join(languages), {})


def _weights(
    tensors: Tensors, hparams: HParams, order: Numbering, table: str, scaled: bool
) -> Iterator[tuple[str, np.ndarray]]:
    """Our embeddings are multiplied by √d, and our logits are never divided by it."""
    hidden, tied = hparams.hidden_size, hparams.shared_embedding_and_softmax_weights
    root = np.float32(hidden**0.5)
    yield "embedding/table", order.reordered(tensors.take(table, order.rows, hidden)) / root
    if not tied:
        yield "softmax/table", order.reordered(tensors.take(HEAD, order.rows, hidden))
    for stack, scale in zip(STACKS, (1, root ** (tied - scaled)), strict=True):
        norm = tensors.take(f"{stack}.final_layer_norm.weight", hidden)
        yield f"{stack}/norm/scale", norm * scale
        positions = tensors.take(POSITIONS.format(stack), BUCKETS, hparams.num_heads)
        yield f"{stack}/positions/table", positions
    yield from tensors.linked(links(hparams), weight_shapes(hparams, order.rows))


def misfits(hparams: HParams) -> list[str]:
    shared = {} if hparams.shared_embedding_and_softmax_weights else {"shared_embedding": [True]}
    gated = {"activation": ["relu", "gelu", "swish"]} if hparams.gated_ffn else {}
    return weights.misfits(hparams, {**ALLOWED, **shared, **gated})


def convert(read: Weights, vocabulary: Vocabulary, languages: list[str]) -> Converted:
    """T5 does not scale its embeddings by √d. If they are tied, it divides the logits by that."""
    hparams, (source, _, softmax) = read.hparams, read.embeddings()
    names, first = next(both for both in FIRST.items() if both[1][0] == hparams.start_id)
    order = [*first, *range(len(first), read.vocab_size)]
    tied = hparams.shared_embedding_and_softmax_weights
    tensors = read.linked(links(hparams))
    tensors["shared.weight"] = source[order] * np.float32(hparams.hidden_size**0.5)
    tensors |= {} if tied else {HEAD: softmax[order]}
    for stack in STACKS:
        tensors[POSITIONS.format(stack)] = read(f"{stack}/positions/table")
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
        "feed_forward_proj": f"gated-{hparams.activation}" if hparams.gated_ffn else activation,
        "tie_word_embeddings": tied,
        "dropout_rate": hparams.layer_prepostprocess_dropout,
    }
    if not isinstance(vocabulary, MappedVocabulary):
        tokenizer = weights.marian_tokenizer(vocabulary, order, languages)
        return Converted(config, tensors, order, tokenizer)
    side = vocabulary.source
    settings = {"tokenizer_class": "T5Tokenizer", "pad_token": names[first.index(PAD_ID)]}
    sentinels = sum(piece.startswith("<extra_id_") for piece in side.pieces())
    tokenizer = {PIECES if side.cutter == "sentencepiece" else TOKENIZER: side.model}
    tokenizer["tokenizer_config.json"] = settings | {"extra_ids": sentinels}
    return Converted(config, tensors, order, tokenizer)
