"""Marian's own folders, which is also what an OPUS-MT zip holds."""

import math
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np
import sentencepiece
import yaml

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.config import HParams
from t2t_repro.convert.published.files import Files, Tensors
from t2t_repro.convert.published.model import Asked, Published, lacking_search, require, tagged
from t2t_repro.run.weights import KERNELS, embedding_names, sublayers, weight_shapes
from t2t_repro.text.vocabulary_kinds import UNKNOWN, MappedSide, MappedVocabulary

PAD, END = "<pad>", "</s>"
NEVER = -100.0  # the logit of an id that the model did not have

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
# What MarianMT's models share with these.
ARCHITECTURE = {"attention_bias": True, "softmax_bias": True}


class Numbering:
    """Of one side. Our ids beyond its own, up to `size`, are unused."""

    def __init__(
        self, files: Files, file: str, ids: Mapping[str, int], rows: int, size: int
    ) -> None:
        if missing := {END, UNKNOWN} - {*ids}:
            raise UserError(f"{file} of {files.name} lacks {min(missing)}.")
        pieces = {number: piece for piece, number in ids.items()}
        if len(pieces) < len(ids) or not {*pieces} <= {*range(rows)} or len(pieces) < rows - 1:
            raise UserError(
                f"{file} of {files.name} does not fit the model: it has {len(ids):,} pieces, "
                f"numbered up to {max(pieces):,}, for {rows:,} rows."
            )
        for number in {*range(rows)} - {*pieces}:  # as when a file lists one piece twice
            console.warn(
                f"{file} has no piece for the id {number}, which will be left out of text."
            )
        first = [ids.get(PAD, -1), ids[END], ids[UNKNOWN]]
        theirs = first + [number for number in range(rows) if number not in first]
        self._theirs = np.array(theirs + [-1] * (size - len(theirs)))
        self._files, self.rows = files, rows
        self.pieces = [pieces.get(n, f"<unused_{i}>") for i, n in enumerate(self._theirs.tolist())]
        self.pieces[0] = PAD

    def side(self, file: str) -> MappedSide:
        with self._files.reading(file):
            return MappedSide(self._files.path(file).read_bytes(), self.pieces)

    def reordered(self, rows: np.ndarray, absent: float = 0.0) -> np.ndarray:
        ours = rows[self._theirs]
        ours[self._theirs < 0] = absent
        return ours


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
    pair, tag = tagged(files.name, asked, _languages(files), source.pieces)
    vocabulary = MappedVocabulary.of(source.side(cutters[0]), target.side(cutters[1]), tag, prefix)
    weights = _weights(tensors, hparams, source, target, config.get("tied-embeddings", False))
    lacking = lacking_search({"word_penalty": decoder.get("word-penalty")})
    return Published(hparams, vocabulary, pair, tensors, weights, lacking, {})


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
        content = files.path(file).read_bytes()
        if file.endswith(".spm"):
            processor = sentencepiece.SentencePieceProcessor(model_proto=content)
            return {processor.id_to_piece(n): n for n in range(processor.vocab_size())}
        text = content.decode("utf-8-sig")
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
