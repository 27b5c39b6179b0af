"""What a decoder keeps between the steps of a search, so that each step computes one position."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from keras import KerasTensor as Tensor, ops


@dataclasses.dataclass(frozen=True)
class Cache:
    """Nests of tensors, by the path of the layer that owns them. A search picks their rows."""

    of_hypotheses: dict[str, Any]  # with a row for each hypothesis
    of_sentences: dict[str, Any]  # with a row for each sentence, which its hypotheses share
    output_layer: Callable[[Tensor], Tensor] | None = None  # for this step, in place of the model's

    @classmethod
    def empty(cls, layers: Sequence[Any], batch: Tensor, dtype: Any) -> "Cache":
        """Before the first step, when each sentence has one hypothesis."""
        cache = cls({"position": ops.zeros((batch,), "int32")}, {})
        for own in (layer.self_attention for layer in layers):
            shapes = [(batch, own.num_heads, 0, size) for size in (own.key_size, own.value_size)]
            cache.of_hypotheses[own.path] = [ops.zeros(shape, dtype) for shape in shapes]
        return cache

    @classmethod
    def first(cls, decoder_layers: Sequence[Any], memory: Tensor, padding: Tensor) -> "Cache":
        """The same, with what the layers will need of the encoder's output."""
        cache = cls.empty(decoder_layers, ops.shape(memory)[0], memory.dtype)
        cache.of_sentences["padding"] = padding
        for other in (layer.encdec_attention for layer in decoder_layers):
            cache.of_sentences[other.path] = other.keys_and_values(memory)
        return cache

    @property
    def position(self) -> Tensor | int:
        """Of the first token that the decoder is given."""
        return self.of_hypotheses["position"][0] if self.of_hypotheses else 0

    def extend(self, path: str, keys: Tensor, values: Tensor, radius: int) -> list[Tensor]:
        """The earlier positions' keys and values, then these. Keeps those within any `radius`."""
        if path not in self.of_hypotheses:
            return [keys, values]
        pairs = zip(self.of_hypotheses[path], (keys, values), strict=True)
        joined = [ops.concatenate(pair, axis=2) for pair in pairs]
        self.of_hypotheses[path] = [x[:, :, -radius:] if radius else x for x in joined]
        return joined

    def logits(self, softmax: Any, hidden: Tensor) -> Tensor:
        return ops.squeeze((self.output_layer or softmax.logits)(hidden), axis=1)

    def copy(self) -> "Cache":
        return Cache(dict(self.of_hypotheses), self.of_sentences)

    def advanced(self) -> "Cache":
        position = self.of_hypotheses["position"] + 1
        return Cache(self.of_hypotheses | {"position": position}, self.of_sentences)


NO_CACHE = Cache({}, {})
