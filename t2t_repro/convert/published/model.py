"""What every reader gives, and how such a model is to be fine-tuned."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.config import HParams
from t2t_repro.convert.published.files import Files
from t2t_repro.convert.published.tensors import Tensors
from t2t_repro.run.checkpoint import NamedArrays
from t2t_repro.text.mapped import MappedVocabulary

# Small updates, and a rate that falls to zero with the budget. Each reader adds its peak.
FINE_TUNING = {
    "tokens_per_update": 1024,
    "tokens_per_bucket": 512,
    "learning_rate_schedule": "linear",
    "learning_rate_warmup_steps": 20,
    "clip_grad_norm": 1.0,
    "train_steps": 1000,
    "checkpoint_steps": 250,
    "average_checkpoints": 1,
}
# transformers' names for the activations that we have. Its "gelu" is the form with erf.
ACTIVATIONS = {"relu": "relu", "swish": "swish", "silu": "swish"}
ACTIVATIONS |= {"gelu_new": "gelu", "gelu_pytorch_tanh": "gelu"}
# Settings of transformers' search that ours lacks, with the values that do nothing.
NOT_KEPT = {"no_repeat_ngram_size": 0, "repetition_penalty": 1, "min_length": 0, "do_sample": False}
NOT_KEPT |= {"forced_bos_token_id": -1, "encoder_no_repeat_ngram_size": 0}


class Published(NamedTuple):
    hparams: HParams
    vocabulary: MappedVocabulary
    languages: list[str]
    tensors: Tensors
    weights: NamedArrays  # taken from the tensors as they are asked for


def hparams_with(values: dict[str, Any]) -> HParams:
    return HParams().updated(FINE_TUNING | values)


def search_of(settings: Mapping[str, Any]) -> dict[str, Any]:
    """From transformers' settings. Its limit is a fixed length, and ours follows the source."""
    banned = {i for ids in settings.get("bad_words_ids") or () for i in ids}
    lost = [name for name, idle in NOT_KEPT.items() if settings.get(name) not in (None, idle)]
    if lost := lost + ["bad_words_ids"] * bool(banned - {settings.get("pad_token_id")}):
        console.warn(f"the search here has no {', '.join(lost)}, so translations may differ.")
    beams, alpha = settings.get("num_beams"), settings.get("length_penalty")
    return {
        "beam_size": beams or 1,
        "alpha": 1.0 if alpha is None else alpha,
        "length_offset": 0,
        "early_stopping": settings.get("early_stopping") != "never",
        "length_ratio": 2,
        "extra_length": 30,
    }


def require(files: Files, settings: Mapping[str, Any], allowed: Mapping[str, Iterable]) -> None:
    """A setting that is absent has the first of its allowed values."""
    for name, values in allowed.items():
        if name in settings and settings[name] not in list(values):
            raise UserError(
                f"{files.name} has {name}={settings[name]!r:.60}, which is not supported. "
                f"Only {' or '.join(map(repr, values))} is."
            )
