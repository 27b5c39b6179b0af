"""Marian's own folders, which is also what an OPUS-MT zip holds."""

import math
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import numpy as np
import sentencepiece
import yaml

from t2t_repro.base.errors import UserError
from t2t_repro.config import HParams
from t2t_repro.convert.published.files import Files
from t2t_repro.convert.published.model import Asked, Published, lacking_search, offered, require
from t2t_repro.convert.published.numbering import NEVER, Numbering, sentencepiece_pieces
from t2t_repro.convert.published.tensors import Tensors
from t2t_repro.run.weights import KERNELS, embedding_names, sublayers, weight_shapes
from t2t_repro.text.directions import Directions
from t2t_repro.text.mapped import MappedSide, MappedVocabulary, target_tags

SETTINGS = "special:model.yml"
SUPPORTED: dict[str, list] = {
    "type": ["transformer"],
    "transformer-decoder-autoreg": ["self-attention"],
    "transformer-preprocess": [""],
    "transformer-postprocess": ["dan"],
    "transformer-postprocess-emb": ["d", ""],
    "transformer-postprocess-top": [""],
    "transformer-ffn-depth": [2],
    "transformer-decoder-ffn-depth": [0, 2],
    "transformer-ffn-activation": ["swish", "relu"],
    "transformer-attention-mask": ["default"],
    "transformer-tied-layers": [[]],
    "transformer-train-position-embeddings": [False],
    "transformer-disable-position-embeddings": [False],
    "transformer-no-projection": [False],
    "right-left": [False],
}
# Real vocabularies have these raw, and YAML would refuse them or take them for line breaks.
UNPRINTABLE = [*range(9), 11, 12, *range(14, 32), *range(127, 160), 0x2028, 0x2029, 0xFEFF, 0xFFFE]
HIDDEN = {code: 0x100000 + number for number, code in enumerate([*UNPRINTABLE, 0xFFFF])}
# What OPUS-MT's preprocess.sh does to a source, beside SentencePiece's own normalisation.
NORMALISED = dict.fromkeys("“”《》「」", '"') | dict(zip("’、∶━〈〉【】", "',:-<>[]", strict=True))
NORMALISED["。"] = ". "
# What MarianMT's models share with these.
ARCHITECTURE = {"attention_bias": True, "softmax_bias": True}


def is_model(files: Files) -> bool:
    return bool(files.matching("*.npz"))


def read(files: Files, asked: Asked, prefix: str | None) -> Published:
    decoder = _decoder_settings(files)
    models = [PurePath(name).name for name in decoder.get("models", files.matching("*.npz"))]
    if len(models) != 1:
        raise UserError(f"{files.name} has {', '.join(models):.300}. Name one in a decoder.yml.")
    tensors = Tensors.of_npz(files, models[0])
    if SETTINGS not in tensors:
        raise UserError(f"{models[0]} of {files.name} has no {SETTINGS}, so it is not Marian's.")
    with files.reading(models[0], yaml.YAMLError):
        config = dict(yaml.safe_load(tensors.read(SETTINGS).tobytes().rstrip(b"\0")))
    tensors.ignore(SETTINGS)
    require(files, config, SUPPORTED)
    tied = config.get("tied-embeddings-all", False)
    hparams = HParams().updated(
        {
            "hidden_size": config["dim-emb"],
            "filter_size": config["transformer-dim-ffn"],
            "num_heads": config["transformer-heads"],
            "num_encoder_layers": config["enc-depth"],
            "num_decoder_layers": config["dec-depth"],
            "activation": config["transformer-ffn-activation"],
            "pos": "timing",
            "shared_embedding_and_softmax_weights": tied,
            "shared_embedding": not tied and config.get("tied-embeddings-src", False),
            "beam_size": decoder.get("beam-size", 12),
            "alpha": float(decoder.get("normalize", 0)),
            "length_offset": 0,
            "early_stopping": True,
            "length_ratio": math.ceil(decoder.get("max-length-factor", 3)),
            "allow_unk": decoder.get("allow-unk", False),
            "extra_length": 0,
            **ARCHITECTURE,
        }
    )
    vocabs, rows = _vocabulary_files(files, decoder), config["dim-vocabs"]
    ids = {file: _ids(files, file) for file in {*vocabs}}
    source, target = (
        Numbering(files, file, ids[file], count, max(rows) + 1)
        for file, count in zip(vocabs, rows, strict=True)
    )
    cutters = [
        file if file.endswith(".spm") else own
        for file, own in zip(vocabs, ("source.spm", "target.spm"), strict=True)
    ]
    if files.matching("*.bpe") and not files.find(cutters[0]):
        raise UserError(f"{files.name} has .bpe files. Only releases with .spm are supported.")
    sides = source.side(cutters[0]), target.side(cutters[1])
    offer = offered(files.name, vocabulary_of(*sides, _languages(files)), asked, prefix)
    weights = _weights(tensors, hparams, source, target, config.get("tied-embeddings", False))
    lacking = lacking_search({"word_penalty": decoder.get("word-penalty")})
    return Published(hparams, offer, tensors, weights, lacking)


def vocabulary_of(
    source: MappedSide, target: MappedSide, known: list[list[str]]
) -> MappedVocabulary:
    """`known` has the languages of each side that the model names."""
    targets = target_tags(source.pieces()) or dict.fromkeys(known[1], "")
    directions = Directions(sources=dict.fromkeys(known[0], ""), targets=targets)
    return MappedVocabulary.of(_normalising(source), target, directions)


def _normalising(side: MappedSide) -> MappedSide:
    """A model that was trained on normalised text shows it: it has no piece for those characters.

    The rules go into the SentencePiece model, so every export has them too.
    """
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    def is_known(text: str) -> bool:
        return side.processor.unk_id() not in side.processor.encode(text)

    rules = {c: plain for c, plain in NORMALISED.items() if not is_known(c) and is_known(plain)}
    if not rules:
        return side
    model = ModelProto.FromString(side.model)
    sentencepiece.set_min_log_level(2)
    if model.normalizer_spec.precompiled_charsmap:
        rules = (
            dict(sentencepiece.SentencePieceNormalizer(model_proto=side.model).decompile()) | rules
        )
    compiled = sentencepiece.SentencePieceNormalizer(norm_map=list(rules.items()))
    spec = type(model.normalizer_spec).FromString(compiled.serialized_normalizer_spec())
    model.normalizer_spec.precompiled_charsmap = spec.precompiled_charsmap
    return MappedSide(model.SerializeToString(), side.pieces())


def _languages(files: Files) -> list[list[str]]:
    """OPUS-MT's README lists them, or in older releases has them only in its address."""
    readme = files.text("README.md")
    listed = re.search(r"source language\(s\): (.*)[\s\S]*?target language\(s\): (.*)", readme)
    found = listed or re.search(r"/OPUS-MT-models/([\w+]+)-([\w+]+)/", readme)
    return [side.replace("+", " ").split() for side in found.groups()] if found else [[], []]


def _decoder_settings(files: Files) -> dict[str, Any]:
    for name in (files.matching("decoder.yml") or files.matching("*.decoder.yml"))[:1]:
        with files.reading(name, yaml.YAMLError):
            return dict(yaml.safe_load(files.path(name).read_bytes()))
    return {}


def _vocabulary_files(files: Files, decoder: dict[str, Any]) -> list[str]:
    guesses = filter(None, map(files.matching, ("*vocab*.yml", "*.vocab", "*vocab*.spm")))
    found = decoder.get("vocabs") or next(guesses, [])
    if len(found) not in (1, 2):
        raise UserError(f"{files.name} does not say which its vocabularies are, in a decoder.yml.")
    return [PurePath(name).name for name in (found[0], found[-1])]


def _ids(files: Files, file: str) -> dict[str, int]:
    with files.reading(file, yaml.YAMLError, AttributeError):
        if file.endswith(".spm"):
            return {piece: n for n, piece in enumerate(sentencepiece_pieces(files, file))}
        text = files.path(file).read_bytes().decode("utf-8-sig")
        if not file.endswith((".yml", ".yaml", ".json")):
            return {piece: n for n, piece in enumerate(re.split(r"\r?\n", text.rstrip("\r\n")))}
        # This loader leaves keys as text, where another would make `no` false and `1.0` a number.
        ids = yaml.load(text.translate(HIDDEN), yaml.CBaseLoader)
        shown = {placeholder: code for code, placeholder in HIDDEN.items()}
        return {piece.translate(shown): int(number) for piece, number in ids.items()}


def _weights(
    tensors: Tensors, hparams: HParams, source: Numbering, target: Numbering, tied_target: bool
) -> Iterator[tuple[str, np.ndarray]]:
    hidden, names = hparams.hidden_size, embedding_names(hparams)
    theirs = ["Wemb"] * 2 if names[0] == names[1] else ["encoder_Wemb", "decoder_Wemb"]
    theirs.append(theirs[1] if tied_target or names[1] == names[2] else "decoder_ff_logit_out_Wt")
    for ours, (name, side) in dict(
        zip(names, zip(theirs, (source, target, target), strict=True), strict=True)
    ).items():
        if name.endswith("Wt") and name[:-1] in tensors:  # as older releases have it
            yield ours, side.reordered(tensors.take(name[:-1], hidden, side.rows).T)
        else:
            yield ours, side.reordered(tensors.take(name, side.rows, hidden))
    bias = tensors.take("decoder_ff_logit_out_b", 1, target.rows)[0]
    yield f"{hparams.embeddings()[-1]}/bias", target.reordered(bias, NEVER)

    shapes = weight_shapes(hparams, 0)
    for part in sublayers(hparams):
        own = {"self_attention": "self", "encdec_attention": "context"}.get(part.kind, "ffn")
        parts = {
            f"norm/{n}": [f"{'ffn' if own == 'ffn' else 'Wo'}_ln_{n}"] for n in ("scale", "bias")
        }
        for kernel, letters in KERNELS.get(part.kind, {}).items():
            parts[kernel] = [f"W{letter}" for letter in letters]
            parts[f"{kernel}_bias"] = [f"b{letter}" for letter in letters]
        for number in "12" * (own == "ffn"):
            parts |= {f"kernel_{number}": [f"W{number}"], f"bias_{number}": [f"b{number}"]}
        for name, endings in parts.items():
            *height, width = shape = shapes[part.ours(name)]  # their vectors are [1, width]
            each = (*(height or [1]), width // len(endings))
            layer = f"{part.stack}_l{part.layer + 1}"
            side_by_side = [tensors.take(f"{layer}_{own}_{ending}", *each) for ending in endings]
            yield part.ours(name), np.hstack(side_by_side).reshape(shape)
