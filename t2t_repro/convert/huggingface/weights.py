"""Which of transformers' tensors make up each of our weights. Import and export both read this."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from t2t_repro.config import HParams
from t2t_repro.convert.published.tensors import Link
from t2t_repro.run.checkpoints import Checkpoint
from t2t_repro.run.weights import KERNELS, embedding_names, sublayers, weight_shapes
from t2t_repro.text.vocabulary import PAD_ID, Vocabulary
from t2t_repro.text.vocabulary_kinds import sentencepiece_models

EXPORTED_ACTIVATIONS = {"relu": "relu", "gelu": "gelu_new", "gelu_erf": "gelu", "swish": "swish"}
# No architecture holds other values of these, unless it says so.
USUAL: tuple[str, ...] = (
    "attention_radius",
    "feed_next_word",
    "start_id",
    "scale_embedding",
    "embedding_norm",
)
USUAL += ("position_offset", "source_tag_last")


def marian_links(hparams: HParams) -> Iterator[Link]:
    """The layers of MarianMT, which are also those of the BART family."""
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


class Converted(NamedTuple):
    config: dict[str, Any]
    tensors: dict[str, np.ndarray]
    order: list[int]  # our id for each of theirs
    tokenizer: dict[str, Any]  # its files: bytes, or else JSON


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
        if not (self.hparams.learned_start or self.hparams.start_id):
            tables[names[1]][PAD_ID] = 0
        return [tables[name] for name in names]


def misfits(hparams: HParams, allowed: Mapping[str, Iterable[Any]]) -> list[str]:
    """The settings that an architecture cannot hold, as `name=value`."""
    allowed = {name: [getattr(HParams, name)] for name in USUAL} | dict(allowed)
    names = [name for name, values in allowed.items() if getattr(hparams, name) not in values]
    uneven = [f"d_k={hparams.key_size} with d_v={hparams.value_size}"]
    return [hparams.spelt([n]) for n in names] + uneven * (hparams.key_size != hparams.value_size)


def marian_tokenizer(
    vocabulary: Vocabulary, order: list[int], languages: list[str]
) -> dict[str, Any]:
    """It can do with any SentencePiece model."""
    source, target = (
        {pieces[ours]: theirs for theirs, ours in enumerate(order)}
        for pieces in (vocabulary.source.pieces(), vocabulary.target.pieces())
    )
    config = {"tokenizer_class": "MarianTokenizer", "separate_vocabs": source != target}
    config |= dict(zip(("source_lang", "target_lang"), languages, strict=True))
    files = {f"{side}.spm": model for side, model in sentencepiece_models(vocabulary).items()}
    tables = {"vocab.json": source} | ({"target_vocab.json": target} if source != target else {})
    return {**files, **tables, "tokenizer_config.json": config}
