"""The base of the layers that are built from a whole set of hparams."""

import dataclasses
from typing import Any

import keras

from t2t_repro.config import HParams


class ConfiguredLayer(keras.layers.Layer):
    """Keeps a copy of the hparams, and saves them as a plain dictionary."""

    def __init__(self, hparams: HParams | dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        values = hparams if isinstance(hparams, dict) else dataclasses.asdict(hparams)
        self.hparams = HParams().updated(values)

    def named(self, name: str) -> dict[str, Any]:
        """A sublayer's arguments. Checkpoints store weights under these names: never change one."""
        return {"name": name, "dtype": self.dtype_policy}

    def build_sublayers(self, shape: Any, *sublayers: keras.layers.Layer) -> None:
        for sublayer in sublayers:
            sublayer.build(shape)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "hparams": dataclasses.asdict(self.hparams)}
