"""The folder that `from_pretrained` opens."""

import json
from pathlib import Path
from types import ModuleType

import numpy as np

from t2t_repro.base.errors import UserError
from t2t_repro.config import DecodeHParams
from t2t_repro.convert.huggingface import bart, marian_mt, t5
from t2t_repro.convert.huggingface.weights import Weights
from t2t_repro.run.checkpoints import Checkpoint
from t2t_repro.run.directory import BUILT_IN_MODEL, Run
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID, UNKNOWN_ID, Vocabulary

OTHERWISE = "Export a SavedModel instead."
MAX_LENGTH = 512  # of an output: transformers' limit does not follow the input


def architecture_for(run: Run) -> ModuleType:
    """The one that holds the run's model exactly."""
    settings = run.settings
    if settings.model != BUILT_IN_MODEL:
        raise UserError(f"transformers does not have your model {settings.model}. {OTHERWISE}")
    if settings.task in ("parsing", "language_model"):
        raise UserError(f"transformers cannot keep to the rules of {settings.task}. {OTHERWISE}")
    if settings.tags and settings.vocabulary_kind != "mapped":
        raise UserError(f"transformers' tokenizers would not keep corpus_tags whole. {OTHERWISE}")
    if settings.vocabulary_kind == "subwords":
        raise UserError("transformers has no tokenizer for a .subwords vocabulary.")
    if settings.vocabulary_kind == "characters":
        raise UserError(f"transformers has no tokenizer for these characters. {OTHERWISE}")
    reasons = []
    for architecture in (marian_mt, t5, bart):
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
    settings, weights = run.settings, Weights(run.settings.hparams, checkpoint, len(vocabulary))
    config, tensors, order, tokenizer = architecture.convert(
        weights, vocabulary, settings.languages
    )
    tensors = {name: np.ascontiguousarray(tensor, np.float32) for name, tensor in tensors.items()}
    save_file(tensors, path / "model.safetensors", {"format": "pt"})
    pad = order.index(PAD_ID)
    ids = {"pad_token_id": pad, "eos_token_id": order.index(EOS_ID)}
    ids["decoder_start_token_id"] = order.index(settings.hparams.start_id)
    banned = [[pad]] if search.allow_unk else [[pad], [order.index(UNKNOWN_ID)]]
    generation = {"num_beams": search.beam_size, "max_length": MAX_LENGTH, "bad_words_ids": banned}
    if search.beam_size > 1:
        generation |= {"length_penalty": search.alpha, "early_stopping": search.early_stopping}
    if search.no_repeat_ngram_size:
        generation["no_repeat_ngram_size"] = search.no_repeat_ngram_size
    if search.min_length:  # its lengths count the decoder's start
        generation["min_length"] = search.min_length + 1
    if not search.length_ratio:
        generation |= {
            "max_length": search.extra_length + 1,
            "forced_eos_token_id": ids["eos_token_id"],
        }
    if not settings.multilingual and (forced := vocabulary.prompt("")[0].forced):
        generation["forced_bos_token_id"] = order.index(forced[0])
    config |= ids | {"vocab_size": len(order), "is_encoder_decoder": True}
    if tasks := _tasks(run, vocabulary):
        config["task_specific_params"] = tasks
    files = {"config.json": config, "generation_config.json": generation | ids, **tokenizer}
    for name, content in files.items():
        (path / name).write_bytes(
            content if isinstance(content, bytes) else json.dumps(content, indent=2).encode()
        )
    (path / "model.safetensors").chmod((path / "config.json").stat().st_mode)  # it is made private


def _tasks(run: Run, vocabulary: Vocabulary) -> dict[str, dict[str, str]]:
    """The text that goes before a source, for each direction that has any."""
    is_by_tags = run.settings.multilingual and not run.directions().prompts
    prefixes = {
        "translation_{}_to_{}".format(*pair): vocabulary.source.decode(
            vocabulary.prompt("", pair)[0].prefix
        )
        for pair in ([] if is_by_tags else run.pairs())
    }
    names = {name: name if run.settings.task == "translation" else "text2text" for name in prefixes}
    return {names[name]: {"prefix": f"{text} "} for name, text in prefixes.items() if text}
