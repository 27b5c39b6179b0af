"""Before a download: which model to take for two languages, and whether it fits the machine."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.base.runtime import available_memory
from t2t_repro.convert.published.files import HubFiles
from t2t_repro.text.languages import are_languages, language_code

# Only licences that allow commercial use, so not NLLB's.
OF_ONE_PAIR = "Helsinki-NLP/opus-mt-{}-{}", "Helsinki-NLP/opus-mt-tc-big-{}-{}"
M2M100, T5, MADLAD = "facebook/m2m100_418M", "google-t5/t5-small", "google/madlad400-3b-mt"
T5_PAIRS = [["en", "de"], ["en", "fr"], ["en", "ro"]]
BESIDE_WEIGHTS = 1e9  # bytes, for TensorFlow and a search


def default_model(asked: Sequence[str]) -> str:
    """The first that can be had. A model of one pair is the smallest and quickest."""
    if not are_languages(asked):
        raise UserError(
            f"--languages={','.join(asked):.80} names no two languages. Give codes, as en,de."
        )
    codes, missing = list(map(language_code, asked)), list[str]()
    for name in [
        *(own.format(*codes) for own in OF_ONE_PAIR),
        M2M100,
        *[T5] * (codes in T5_PAIRS),
        MADLAD,
    ]:
        try:
            (files := HubFiles(name)).path("config.json")
            tags = files.text("special_tokens_map.json") if name == M2M100 else None
        except UserError:
            missing.append(name)
            continue
        if tags is None or all(f"__{code}__" in tags for code in codes):
            others = f" {', '.join(missing)} could not be had." * bool(missing)
            console.note(f"Chose {name} for {' to '.join(asked)}.{others}")
            return name
    raise UserError(
        f"no model for {' to '.join(asked)} could be had from Hugging Face. "
        f"Tried {', '.join(missing)}. Check the network, or give --model."
    )


def parameters(config: dict[str, Any]) -> int:
    """About so many, by transformers' config of any family."""
    width, is_t5 = config["d_model"], config["model_type"].endswith("t5")
    inner = config["num_heads"] * config["d_kv"] if is_t5 else width
    is_gated = str(config.get("feed_forward_proj")).startswith("gated")
    dense = width * config["d_ff" if is_t5 else "encoder_ffn_dim"] * (2 + is_gated)
    encoder = config["num_layers" if is_t5 else "encoder_layers"]
    decoder = config.get("num_decoder_layers" if is_t5 else "decoder_layers") or encoder
    tables = config["vocab_size"] * width * (1 if config.get("tie_word_embeddings", True) else 2)
    return tables + (encoder + decoder) * dense + (encoder + 2 * decoder) * 4 * width * inner


def check_room(name: str, config: dict[str, Any], folder: Path) -> None:
    weights = 4 * (count := parameters(config))
    has = f"{name} has {count / 1e6:,.0f} million parameters"
    if (needed := weights + BESIDE_WEIGHTS * (weights > 1e8)) > (free := available_memory()):
        raise UserError(
            f"{has}, and needs {needed / 1e9:.1f} GB of memory. {free / 1e9:.1f} GB is free here. "
            "Choose a smaller model, or a larger machine."
        )
    if weights > (free := shutil.disk_usage(folder).free):
        raise UserError(
            f"{has}, and its run needs {weights / 1e9:.1f} GB of disk. "
            f"{free / 1e9:.1f} GB is free. Give another --output_dir."
        )
