"""The Transformer of "Attention Is All You Need", on TensorFlow and Keras 3."""

import importlib
from typing import TYPE_CHECKING, Any

from t2t_repro.base import __version__ as __version__
from t2t_repro.base.errors import UserError

if TYPE_CHECKING:
    from t2t_repro.api import (
        TrainedModel,
        compare_sets,
        export_model,
        generate_data,
        import_model,
        load,
        paired_bootstrap,
        save,
        train,
    )

__all__ = [
    "TrainedModel",
    "UserError",
    "compare_sets",
    "export_model",
    "generate_data",
    "import_model",
    "load",
    "paired_bootstrap",
    "save",
    "train",
]


def __getattr__(name: str) -> Any:
    """The API is imported at its first use, so that a command loads only what it needs."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("t2t_repro.api"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
