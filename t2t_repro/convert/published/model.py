"""What every reader gives, and how it refuses an architecture."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from t2t_repro.base.errors import UserError
from t2t_repro.config import HParams
from t2t_repro.convert.published.files import Files
from t2t_repro.convert.published.tensors import Tensors
from t2t_repro.run.checkpoint import NamedArrays
from t2t_repro.text.mapped import MappedVocabulary

# transformers' names for the activations that we have. Its "gelu" is the form with erf.
ACTIVATIONS = {"relu": "relu", "swish": "swish", "silu": "swish"}
ACTIVATIONS |= {"gelu_new": "gelu", "gelu_pytorch_tanh": "gelu"}


class Published(NamedTuple):
    hparams: HParams
    vocabulary: MappedVocabulary
    languages: list[str]
    tensors: Tensors
    weights: NamedArrays  # taken from the tensors as they are asked for
    lacking: dict[str, Any]  # settings of its search
    prompts: dict[str, str]  # by pair of languages, as "en,de"


def require(files: Files, settings: Mapping[str, Any], allowed: Mapping[str, Iterable]) -> None:
    """A setting that is absent has the first of its allowed values."""
    for name, values in allowed.items():
        if name in settings and settings[name] not in list(values):
            raise UserError(
                f"{files.name} has {name}={settings[name]!r:.60}, which is not supported. "
                f"Only {' or '.join(map(repr, values))} is."
            )
