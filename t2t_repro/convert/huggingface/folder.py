"""The folder that `from_pretrained` opens."""

import json
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from t2t_repro.base.errors import UserError
from t2t_repro.config import DecodeHParams
from t2t_repro.convert.huggingface import marian_mt, t5
from t2t_repro.convert.huggingface.weights import Weights
from t2t_repro.run.checkpoints import Checkpoint
from t2t_repro.run.directory import BUILT_IN_MODEL, Run
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID, UNKNOWN_ID, Vocabulary
from t2t_repro.text.vocabulary_kinds import MappedVocabulary, sentencepiece_models

OTHERWISE = "Export a SavedModel instead."
MAX_LENGTH = 512  # of an output: transformers' limit does not follow the input


def architecture_for(run: Run) -> ModuleType:
    """The one that holds the run's model exactly."""
    settings = run.settings
    if settings.model != BUILT_IN_MODEL:
        raise UserError(f"transformers does not have your model {settings.model}. {OTHERWISE}")
    if settings.task != "translation":
        raise UserError(f"transformers cannot keep to the rules of {settings.task}. {OTHERWISE}")
    if settings.tags:
        raise UserError(f"transformers' tokenizers would not keep corpus_tags whole. {OTHERWISE}")
    if settings.vocabulary_kind == "subwords":
        raise UserError("transformers has no tokenizer for a .subwords vocabulary.")
    reasons = []
    for architecture in (marian_mt, t5):
        if not (misfits := architecture.misfits(settings.hparams)):
            return architecture
        reasons.append(f"{architecture.NAME} cannot have {', '.join(misfits)}")
    raise UserError(
        f"transformers cannot hold this model exactly: {'; '.join(reasons)}. {OTHERWISE}"
    )


def check(run: Run, inference_only: bool) -> None:
    is_marian = architecture_for(run) is marian_mt
    if is_marian and marian_mt.has_other_positions(run.settings.hparams) and not inference_only:
        raise UserError(
            "this model's positions are not MarianMT's own. transformers can load them, but "
            "save_pretrained drops them, and what it saves then translates wrongly. If the export "
            "will not be trained or saved again, give --inference_only."
        )


def write(run: Run, checkpoint: Checkpoint, search: DecodeHParams, path: Path) -> None:
    from safetensors.numpy import save_file

    vocabulary, architecture = run.vocabulary(), architecture_for(run)
    config, tensors, order = architecture.convert(
        Weights(run.settings.hparams, checkpoint, len(vocabulary))
    )
    tensors = {name: np.ascontiguousarray(tensor, np.float32) for name, tensor in tensors.items()}
    save_file(tensors, path / "model.safetensors", {"format": "pt"})
    pad = order.index(PAD_ID)
    ids = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": order.index(EOS_ID)}
    banned = [[pad]] if search.allow_unk else [[pad], [order.index(UNKNOWN_ID)]]
    generation = {"num_beams": search.beam_size, "max_length": MAX_LENGTH, "bad_words_ids": banned}
    if search.beam_size > 1:
        generation |= {"length_penalty": search.alpha, "early_stopping": search.early_stopping}
    if search.no_repeat_ngram_size:
        generation["no_repeat_ngram_size"] = search.no_repeat_ngram_size
    config |= ids | {"vocab_size": len(order), "is_encoder_decoder": True}
    if prefix := vocabulary.source.decode(vocabulary.prefix):
        task = "translation_{}_to_{}".format(*run.settings.languages)
        config["task_specific_params"] = {task: {"prefix": f"{prefix} "}}
    files = {"config.json": config, "generation_config.json": generation | ids}
    files |= _tokenizer(vocabulary, order, run.settings.languages)
    for name, content in files.items():
        (path / name).write_bytes(
            content if isinstance(content, bytes) else json.dumps(content, indent=2).encode()
        )
    (path / "model.safetensors").chmod((path / "config.json").stat().st_mode)  # it is made private


def _tokenizer(vocabulary: Vocabulary, order: list[int], languages: list[str]) -> dict[str, Any]:
    """T5's for a vocabulary that came from it. Marian's can do with any SentencePiece model."""
    sides: list[Any] = [vocabulary.source, vocabulary.target]
    models = [*sentencepiece_models(vocabulary).values()]
    is_mapped = isinstance(vocabulary, MappedVocabulary)
    if is_mapped and order[PAD_ID] == PAD_ID and sides[0].keeps_its_numbers():
        sentinels = sum(piece.startswith("<extra_id_") for piece in vocabulary.pieces())
        config = {"tokenizer_class": "T5Tokenizer", "extra_ids": sentinels}
        return {"spiece.model": models[0], "tokenizer_config.json": config}
    source, target = (
        {pieces[ours]: theirs for theirs, ours in enumerate(order)}
        for pieces in (side.pieces() for side in sides)
    )
    config = {"tokenizer_class": "MarianTokenizer", "separate_vocabs": source != target}
    config |= dict(zip(("source_lang", "target_lang"), languages, strict=True))
    files = {"source.spm": models[0], "target.spm": models[1], "vocab.json": source}
    files |= {"target_vocab.json": target} if source != target else {}
    return files | {"tokenizer_config.json": config}
