"""The Transformer of "Attention Is All You Need", on TensorFlow and Keras 3."""

import importlib
from typing import TYPE_CHECKING, Any

from t2t_repro.base import __version__ as __version__
from t2t_repro.base.errors import UserError

if TYPE_CHECKING:
    from t2t_repro.api import *  # noqa: F403

__all__ = ["TrainedModel", "UserError", "load", "save", "train", "generate_data"]  # noqa: F405, RUF022
__all__ += ["compare_sets", "dataset", "export_model", "import_model", "paired_bootstrap"]  # noqa: F405


def __getattr__(name: str) -> Any:
    """The API is imported at its first use, so that a command loads only what it needs."""
    if name in ("config", "data", "registry", "text"):  # the docs name these too
        importlib.import_module("t2t_repro.registry")
        return importlib.import_module(f"t2t_repro.{name}")
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("t2t_repro.api"), name)
