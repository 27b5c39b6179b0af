"""The Transformer of "Attention Is All You Need", on TensorFlow and Keras 3."""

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
from t2t_repro.base import __version__ as __version__
from t2t_repro.base.errors import UserError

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
