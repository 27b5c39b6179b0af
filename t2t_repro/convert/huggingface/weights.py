"""Which of transformers' tensors make up each of our weights. Import and export both read this."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from t2t_repro.config import HParams
from t2t_repro.convert.published.files import Link
from t2t_repro.run.checkpoints import Checkpoint
from t2t_repro.run.weights import KERNELS, embedding_names, sublayers, weight_shapes
from t2t_repro.text.vocabulary import PAD_ID

EXPORTED_ACTIVATIONS = {"relu": "relu", "gelu": "gelu_new", "swish": "swish"}  # ours, and theirs


def marian_links(hparams: HParams) -> Iterator[Link]:
    for part in sublayers(hparams):
        layer = f"model.{part.stack}.layers.{part.layer}"
        own = {"self_attention": "self_attn", "encdec_attention": "encoder_attn"}.get(part.kind)
        for ours, theirs in (("scale", "weight"), ("bias", "bias")):
            norm = f"{layer}.{own or 'final'}_layer_norm.{theirs}"
            yield Link(part.ours(f"norm/{ours}"), [norm])
        for kernel, letters in KERNELS.get(part.kind, {}).items():
            names = [f"{layer}.{own}.{letter.replace('o', 'out')}_proj" for letter in letters]
            yield Link(part.ours(kernel), [f"{name}.weight" for name in names])
            yield Link(part.ours(f"{kernel}_bias"), [f"{name}.bias" for name in names])
        for number in () if own else (1, 2):
            yield Link(part.ours(f"kernel_{number}"), [f"{layer}.fc{number}.weight"])
            yield Link(part.ours(f"bias_{number}"), [f"{layer}.fc{number}.bias"])


def t5_links(hparams: HParams) -> Iterator[Link]:
    """T5 does not divide its scores by √d_k, so our queries are larger by that much."""
    dense = {"1": "wi_0", "gate": "wi_1"} if hparams.gated_ffn else {"1": "wi"}
    for part in sublayers(hparams):
        layer = f"{part.stack}.block.{part.layer}.layer.{part.place}"
        own = {"self_attention": "SelfAttention", "encdec_attention": "EncDecAttention"}
        yield Link(part.ours("norm/scale"), [f"{layer}.layer_norm.weight"])
        for kernel, letters in KERNELS.get(part.kind, {}).items():
            names = [f"{layer}.{own[part.kind]}.{letter}.weight" for letter in letters]
            yield Link(part.ours(kernel), names, hparams.key_size**0.5 if "q" in letters else 1)
        for ours, theirs in () if part.kind in own else (dense | {"2": "wo"}).items():
            yield Link(part.ours(f"kernel_{ours}"), [f"{layer}.DenseReluDense.{theirs}.weight"])


def t5_positions(stack: str) -> str:
    return f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"


class Converted(NamedTuple):
    config: dict[str, Any]
    tensors: dict[str, np.ndarray]
    order: list[int]  # our id for each of theirs


class Weights:
    def __init__(self, hparams: HParams, checkpoint: Checkpoint, vocab_size: int) -> None:
        self.hparams, self.vocab_size, self._checkpoint = hparams, vocab_size, checkpoint
        self._shapes = weight_shapes(hparams, vocab_size)
        self._with_biases = weight_shapes(
            hparams.updated({"attention_bias": True, "ffn_bias": True, "softmax_bias": True}),
            vocab_size,
        )
        checkpoint.check_names(self._shapes)

    def __call__(self, name: str) -> np.ndarray:
        """A bias that the model lacks is zero."""
        if name in self._shapes:
            return self._checkpoint.weight(name, self._shapes[name])
        return np.zeros(self._with_biases[name], np.float32)

    def linked(self, links: Iterable[Link]) -> dict[str, np.ndarray]:
        return {name: part for link in links for name, part in link.parted(self(link.ours)).items()}

    def embeddings(self) -> list[np.ndarray]:
        """Of the source, the target and the softmax. transformers starts from padding's row."""
        names = embedding_names(self.hparams)
        tables = {name: self(name) for name in dict.fromkeys(names)}
        if not self.hparams.learned_start:
            tables[names[1]][PAD_ID] = 0
        return [tables[name] for name in names]


def misfits(hparams: HParams, allowed: Mapping[str, Iterable[Any]]) -> list[str]:
    """The settings that an architecture cannot hold, as `name=value`."""
    allowed = {"attention_radius": [0], "feed_next_word": [False], **allowed}
    names = [name for name, values in allowed.items() if getattr(hparams, name) not in values]
    uneven = [f"d_k={hparams.key_size} with d_v={hparams.value_size}"]
    return [hparams.spelt([n]) for n in names] + uneven * (hparams.key_size != hparams.value_size)
