"""A model's weights by name and shape, for whatever has no Keras model at hand."""

import fnmatch
import re
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np

from t2t_repro.base.errors import UserError
from t2t_repro.config import HParams
from t2t_repro.model.variants import position_tables
from t2t_repro.model.variants.position_tables import BUCKETS

Shapes = dict[str, tuple[int, ...]]
STACKS = ("encoder", "decoder")
# Each of our kernels is some of the projections q, k, v and o, side by side.
KERNELS = {
    "self_attention": {"query_key_value": "qkv", "output": "o"},
    "encdec_attention": {"query": "q", "key_value": "kv", "output": "o"},
}


def embedding_names(hparams: HParams) -> list[str]:
    """The source's table, the target's, and the softmax's."""
    return [f"{name}/table" for name in hparams.embeddings()]


def weight_shapes(hparams: HParams, vocab_size: int) -> Shapes:
    hidden, inner = hparams.hidden_size, hparams.filter_size
    keys, values = hparams.num_heads * hparams.key_size, hparams.num_heads * hparams.value_size
    output: Shapes = {"output": (values, hidden)}
    norm: Shapes = {"norm/scale": (hidden,)}
    if hparams.norm_type == "layer":
        norm["norm/bias"] = (hidden,)
    sublayers: dict[str, Shapes] = {
        "self_attention": {"query_key_value": (hidden, 2 * keys + values), **output},
        "encdec_attention": {
            "query": (hidden, keys),
            "key_value": (hidden, keys + values),
            **output,
        },
    }
    if hparams.attention_bias:
        for own in sublayers.values():
            own |= {f"{name}_bias": shape[1:] for name, shape in own.items()}
    dense = sublayers.setdefault("feed_forward", {})
    kernels = {"1": (hidden, inner), "2": (inner, hidden), "gate": (hidden, inner)}
    for name in ["1", "2", *["gate"] * hparams.gated_ffn]:
        dense[f"kernel_{name}"] = kernels[name]
        if hparams.ffn_bias:
            dense[f"bias_{name}"] = kernels[name][1:]

    groups: dict[str, Shapes] = {}
    for stack in filter(hparams.layers, STACKS):
        is_alone = stack == "encoder" or hparams.decoder_only
        kinds = [kind for kind in sublayers if not (is_alone and kind == "encdec_attention")]
        for i in range(hparams.layers(stack)):
            for j, kind in enumerate(kinds):
                groups[f"{stack}/layer_{i}/{kind}"] = sublayers[kind]
                groups[f"{stack}/layer_{i}/residual_{j}"] = norm
        if hparams.norm_position == "pre":
            groups[stack] = norm
        if hparams.embedding_norm:
            groups[f"{stack}/inputs"] = norm
        if hparams.pos == "learned":
            rows = hparams.position_offset + hparams.max_length
            groups[f"{stack}/positions"] = {"table": (rows, hidden)}
        elif hparams.pos == "relative":
            groups[f"{stack}/positions"] = {"table": (BUCKETS, hparams.num_heads)}
    shapes: Shapes = dict.fromkeys(embedding_names(hparams), (vocab_size, hidden))
    if hparams.softmax_bias:
        shapes[f"{hparams.embeddings()[-1]}/bias"] = (vocab_size,)
    if hparams.use_target_space_embedding and not hparams.decoder_only:
        shapes["encoder/target_space"] = (hidden,)
    return shapes | {f"{path}/{name}": s for path, own in groups.items() for name, s in own.items()}


def kernel_names(hparams: HParams) -> set[str]:
    """The matrices inside the layers."""
    shapes = weight_shapes(hparams, 1).items()
    return {name for name, shape in shapes if "/layer_" in name and len(shape) == 2}


def held_types(hparams: HParams, precision: str) -> dict[str, str]:
    """Each weight's, in decoding. Only those that products read are rounded."""
    rounded = dict.fromkeys([*kernel_names(hparams), *embedding_names(hparams)], precision)
    return dict.fromkeys(weight_shapes(hparams, 1), "float32") | rounded


def frozen(names: Collection[str], freeze: str) -> set[str]:
    """Those that the patterns match. A pattern may also name a part, as `encoder` does."""
    found = set[str]()
    for pattern in re.findall(r"[^\s+|]+", freeze):
        wholes = pattern, f"{pattern.rstrip('/')}/*"
        if not (own := {n for n in names if any(fnmatch.fnmatchcase(n, w) for w in wholes)}):
            examples = ", ".join(list(names)[:: max(len(names) // 3, 1)])
            raise UserError(
                f"freeze: no weight's name matches {pattern!r:.80}. Names are like {examples}, and "
                "* stands for anything."
            )
        found |= own
    if len(found) == len(names):
        raise UserError(f"freeze={freeze:.80} leaves no weight to train.")
    return found


def added_table(
    read: Callable[[str], np.ndarray], stack: str, hparams: HParams, length: int
) -> np.ndarray:
    """All that a stack adds to its embeddings, for each position. `read` gives a weight."""
    places = hparams.position_offset + np.arange(length)
    if hparams.pos == "learned":
        table = read(f"{stack}/positions/table").take(places, axis=0, mode="clip")
    else:
        table = position_tables.table(hparams.pos, places[-1] + 1, hparams.hidden_size)[places]
    if stack == "encoder" and hparams.use_target_space_embedding:
        table += read("encoder/target_space")
    return table


class Sublayer(NamedTuple):
    stack: str
    layer: int
    place: int  # in its layer
    kind: str

    def ours(self, name: str) -> str:
        owner = f"residual_{self.place}" if name.startswith("norm/") else self.kind
        return f"{self.stack}/layer_{self.layer}/{owner}/{name}"


def sublayers(hparams: HParams) -> Iterator[Sublayer]:
    for stack in STACKS:
        kinds = ["self_attention", *["encdec_attention"] * (stack == "decoder"), "feed_forward"]
        for layer in range(hparams.layers(stack)):
            yield from (Sublayer(stack, layer, *numbered) for numbered in enumerate(kinds))
