"""What varies from call to call and changes no formula. Layers hand it down as it is."""

import dataclasses
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from keras import KerasTensor as Tensor

from t2t_repro.model.fast.cache import NO_CACHE, Cache
from t2t_repro.model.fast.layout import PADDED, Layout


@dataclasses.dataclass(frozen=True, kw_only=True)
class Context:
    seed: Tensor | None = None  # of dropout: two int32 values
    layout: Layout = PADDED  # of the sequence that a layer works on
    memory_layout: Layout = PADDED  # of the encoder's output
    cache: Cache = NO_CACHE  # of a search's earlier steps
    matmul: Callable[..., Tensor] = tf.matmul  # for attention
    observer: Callable[[str, Tensor], None] | None = None  # sees each attention's path and weights
    positions: Any = None  # the stack's, for a variant that attention applies

    def for_encoder(self) -> "Context":
        return dataclasses.replace(self, layout=self.memory_layout)


PLAIN = Context()
