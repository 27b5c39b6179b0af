"""A sentence's attention weights, from the model's own forward pass, and which of them to show."""

import dataclasses
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from t2t_repro.base.errors import UserError, unknown_name
from t2t_repro.config import DecodeHParams, HParams
from t2t_repro.inference.engines.tensorflow import TensorFlowEngine
from t2t_repro.inference.translator import Translator
from t2t_repro.tasks.translation import Task
from t2t_repro.text.vocabulary import EOS_ID, Direction, Side, Source, Vocabulary, forced_of

if TYPE_CHECKING:
    from t2t_repro.model.transformer import Transformer

KINDS = ("encoder", "decoder", "encoder-decoder")
START, END = "<start>", "<EOS>"
NO_TEXT = "·"  # a token that is only a space, or the first part of a rare character
MAX_TOKENS = 1024
MAX_WEIGHTS = 40_000_000  # about 100 MB of page

# One for each head. More heads than these repeat them.
COLOURS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#17becf"),
    *("#bcbd22", "#7f7f7f", "#393b79", "#ad494a", "#637939", "#e7ba52", "#7b4173", "#6baed6"),
)
FAINTEST = 0.01  # a lighter line could not be seen


@dataclasses.dataclass(frozen=True)
class Attention:
    """One kind. A decoder's query is named after the token that it is about to write."""

    queries: list[str]
    keys: list[str]
    weights: np.ndarray  # [layers, heads, queries, keys]


@dataclasses.dataclass(frozen=True)
class Sentence:
    text: str
    output: str
    kinds: dict[str, Attention]


def observe(
    model: "Transformer", task: Task, source: list[int], target: list[int]
) -> dict[str, Attention]:
    from t2t_repro.model.context import Context

    target = [*forced_of(source), *target]
    n, m, hparams = len(source), len(target), model.hparams
    each_head = hparams.layers("encoder") * n * n + hparams.layers("decoder") * (m * m + n * m)
    if hparams.num_heads * each_head > MAX_WEIGHTS:
        raise UserError(f"{n:,} and {m:,} tokens are too many to draw. Give a shorter sentence.")
    outputs, decoder = _labels(target, task, task.vocabulary.target), model.decoder.blocks
    kinds = {"decoder": (outputs, [START, *outputs[:-1]], [b.self_attention for b in decoder])}
    if not hparams.decoder_only:
        inputs, encoder = _labels(source, task, task.vocabulary.source), model.encoder.blocks
        inputs = inputs[1:] + inputs[:1] if hparams.source_tag_last else inputs
        kinds["encoder"] = inputs, inputs, [block.self_attention for block in encoder]
        kinds["encoder-decoder"] = outputs, inputs, [block.encdec_attention for block in decoder]
    seen: dict[str, np.ndarray] = {}
    context = Context(observer=lambda path, weights: seen.update({path: np.asarray(weights)[0]}))
    model((np.array([source], np.int32), np.array([target], np.int32)), context=context)
    return {
        kind: Attention(queries, keys, np.stack([seen[layer.path] for layer in layers]))
        for kind in KINDS
        if kind in kinds
        for queries, keys, layers in [kinds[kind]]
    }


def checked_ids(task: Task, text: str, target: str | None) -> tuple[Source, list[int] | None]:
    """A language model is shown reading the text, and then any target. Nothing is searched for."""
    source = source_ids(task.source(text), task.vocabulary, "--text")
    given = None
    if target is not None:
        given = sentence_ids(task.target(target), task.vocabulary.target, "--target")
    if not task.continues:
        return source, given
    if len(ids := [*source[:-1], *(given or [EOS_ID])[:-1]]) > task.hparams.max_length:
        raise UserError(f"{len(ids):,} tokens are more than the model's max_length. Give fewer.")
    return Source([EOS_ID]), ids


def of_sentence(
    model: "Transformer", task: Task, search: DecodeHParams, text: str, target: str | None
) -> Sentence:
    """Without a `target`, for the model's own output."""
    source, ids = checked_ids(task, text, target)
    if ids is None:
        engine = TensorFlowEngine.of_models([model], task)
        [beams] = Translator(engine, task, model.hparams.max_length).search([source], search)
        ids = [*beams[0].ids, EOS_ID]
        target = task.output(text, [task.vocabulary.decode(ids[:-1])])[0]
    return Sentence(text, target or "", observe(model, task, source, ids))


def source_ids(text: str, vocabulary: Vocabulary, flag: str, languages: Direction = None) -> Source:
    prompt, text = vocabulary.prompt(text, languages)
    return prompt.source(sentence_ids(text, vocabulary.source, flag)[:-1])


def sentence_ids(text: str, vocabulary: Side, flag: str) -> list[int]:
    (ids,) = vocabulary.encode([text])
    if not ids:
        raise UserError(f"{flag} is blank. Give a sentence.")
    if len(ids) >= MAX_TOKENS:
        raise UserError(f"{flag} has {len(ids) + 1:,} tokens. At most {MAX_TOKENS:,} are drawn.")
    return [*ids, EOS_ID]


def _labels(ids: Sequence[int], task: Task, side: Side) -> list[str]:
    """The text that each token adds. If that continues a word, it begins with a hyphen."""
    written = ids[:-1] if ids[-1] == EOS_ID else ids
    symbols, whole = task.symbol_labels(), side.decode(written)
    labels, start = [], 0
    for count, number in enumerate(written, start=1):
        so_far = side.decode(ids[:count])
        end = max(start, len(os.path.commonprefix([whole, so_far])))  # noqa: RUF071
        if number in symbols:
            labels.append(symbols[number])
        elif text := whole[start:end].strip():
            labels.append(f"-{text}" if start and whole[start - 1 : start + 1].isalnum() else text)
        else:
            labels.append(NO_TEXT)
        start = end
    return labels + [END] * (ids[-1] == EOS_ID)


@dataclasses.dataclass(frozen=True)
class Choice:
    """Layers and heads are counted from 0 here, and from 1 for people."""

    kind: str
    layer: int
    heads: list[int]
    word: str | None = None

    @classmethod
    def checked(
        cls,
        hparams: HParams,
        kind: str | None = None,
        layer: int | None = None,
        heads: Sequence[int] = (),
        word: str | None = None,
    ) -> "Choice":
        kind = kind or ("decoder" if hparams.decoder_only else "encoder-decoder")
        if kind not in KINDS:
            raise unknown_name("kind", kind, KINDS)
        if hparams.decoder_only and kind != "decoder":
            raise UserError("a language model has only a decoder. Leave out --kind.")
        depth = hparams.layers("encoder" if kind == "encoder" else "decoder")
        width = hparams.num_heads
        layer = max(depth - 1, 1) if layer is None else layer  # the paper shows 5 of 6
        for name, numbers, count in [("layer", [layer], depth), ("head", heads, width)]:
            if outside := [number for number in numbers if not 1 <= number <= count]:
                raise UserError(f"there is no {name} {outside[0]}. This model has 1 to {count}.")
        return cls(kind, layer - 1, sorted({head - 1 for head in heads} or range(width)), word)

    def queries(self, attention: Attention) -> list[int]:
        """The tokens of the word's first occurrence, in any case, if a word was chosen."""
        if self.word is None:
            return []
        labels, wanted = attention.queries, self.word.casefold()
        words: list[list[int]] = []
        for place, label in enumerate(labels):
            if words and label[0] == "-" and label[1:2].isalnum():
                words[-1] += range(words[-1][-1] + 1, place + 1)
            elif label != NO_TEXT:
                words.append([place])
        for first, *rest in words + [[place] for place in range(len(labels))]:
            if (labels[first] + "".join(labels[p][1:] for p in rest)).casefold() == wanted:
                return [first, *rest]
        raise UserError(f"--word={self.word:.60} is not among: {' '.join(labels):.500}")
