"""A checkpoint in CTranslate2's model specification. Nothing here imports TensorFlow."""

import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from t2t_repro.config import HParams
from t2t_repro.decoding.translator import MAX_SCORED_LENGTH
from t2t_repro.errors import UserError, unknown_name
from t2t_repro.run.checkpoints import open_arrays
from t2t_repro.run.directory import Run
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID

Quantization = Literal["float32", "int8"]
REVISION = 1  # of the conversion: raising it renews what users have in their caches


def check_quantization(quantization: str, with_ctranslate2: bool, flag: str) -> None:
    if quantization not in get_args(Quantization):
        raise unknown_name("quantization", quantization, get_args(Quantization))
    if quantization != "float32" and not with_ctranslate2:
        raise UserError(f"--quantization={quantization} needs {flag}.")


def check(hparams: HParams) -> None:
    if not importlib.util.find_spec("ctranslate2"):
        raise UserError(
            "CTranslate2 is not installed. In your clone, run: pip install -e '.[ctranslate2]'"
        )
    widths = {hparams.num_heads * size for size in (hparams.key_size, hparams.value_size)}
    if widths != {hparams.hidden_size}:
        raise UserError(
            "CTranslate2 needs d_k and d_v to be hidden_size / num_heads, and this model has "
            f"d_k={hparams.key_size} and d_v={hparams.value_size}. Use TensorFlow or a SavedModel."
        )


def positions(hparams: HParams) -> int:
    """The longest sequence that the converted model takes: its positions are a table."""
    return max(MAX_SCORED_LENGTH, hparams.max_length + hparams.extra_length) + 1


def write(run: Run, checkpoint: Path, quantization: Quantization, path: Path) -> None:
    from ctranslate2.specs import TransformerSpec

    hparams, pieces = run.settings.hparams, run.vocabulary().pieces()
    spec = TransformerSpec.from_config(
        hparams.num_hidden_layers, hparams.num_heads, pre_norm=hparams.norm_position == "pre"
    )
    try:
        with open_arrays(checkpoint) as arrays:
            _fill_embeddings(spec, arrays, hparams)
            for name in ("encoder", "decoder"):
                _fill_stack(getattr(spec, name), arrays, name, hparams)
        spec.register_source_vocabulary(pieces)
        spec.register_target_vocabulary(pieces)
        spec.validate()
    except (KeyError, ValueError) as error:
        raise UserError(f"{checkpoint} does not fit this run's settings: {error}") from None
    spec.config.layer_norm_epsilon = hparams.norm_epsilon
    spec.config.bos_token = spec.config.decoder_start_token = pieces[PAD_ID]
    spec.config.eos_token = pieces[EOS_ID]
    spec.config.add_source_eos = True
    spec.optimize(quantization)
    spec.save(str(path))


def _fill_embeddings(spec: Any, arrays: Mapping[str, np.ndarray], hparams: HParams) -> None:
    if hparams.shared_embedding_and_softmax_weights:
        tables = [arrays["embedding/table"]] * 3
    else:
        tables = [arrays[f"{n}/table"] for n in ("source_embedding", "target_embedding", "softmax")]
    specs = (spec.encoder.embeddings[0], spec.decoder.embeddings, spec.decoder.projection)
    for layer, table in zip(specs, tables, strict=True):
        layer.weight = table
    spec.decoder.start_from_zero_embedding = True


def _fill_stack(spec: Any, arrays: Mapping[str, np.ndarray], stack: str, hparams: HParams) -> None:
    def fill_norm(norm: Any, name: str) -> None:
        norm.gamma, norm.beta = arrays[f"{name}/norm/scale"], arrays[f"{name}/norm/bias"]

    def fill_linears(linears: list[Any], name: str, kernels: list[str]) -> None:
        for linear, kernel in zip(linears, kernels, strict=True):
            linear.weight = np.ascontiguousarray(arrays[f"{name}/{kernel}"].T)

    spec.position_encodings.encodings = _position_table(arrays, stack, hparams)
    if hparams.norm_position == "pre":
        fill_norm(spec.layer_norm, stack)
    for i, layer in enumerate(spec.layer):
        name, ffn = f"{stack}/layer_{i}", layer.ffn
        sublayers = [layer.self_attention, ffn]
        kernels = ["query_key_value", "output"]
        fill_linears(layer.self_attention.linear, f"{name}/self_attention", kernels)
        if stack == "decoder":
            sublayers.insert(1, layer.attention)
            kernels = ["query", "key_value", "output"]
            fill_linears(layer.attention.linear, f"{name}/encdec_attention", kernels)
        fill_linears([ffn.linear_0, ffn.linear_1], f"{name}/feed_forward", ["kernel_1", "kernel_2"])
        ffn.linear_0.bias = arrays[f"{name}/feed_forward/bias_1"]
        ffn.linear_1.bias = arrays[f"{name}/feed_forward/bias_2"]
        for j, sublayer in enumerate(sublayers):
            fill_norm(sublayer.layer_norm, f"{name}/residual_{j}")


def _position_table(arrays: Mapping[str, np.ndarray], stack: str, hparams: HParams) -> np.ndarray:
    """CTranslate2's own sinusoids are in another order than the paper's."""
    rows = np.arange(positions(hparams))
    if hparams.pos == "learned":
        return arrays[f"{stack}/positions/table"].take(rows, axis=0, mode="clip")
    channels = np.arange(hparams.hidden_size)
    angles = rows[:, None] / 10000.0 ** (channels // 2 * 2 / hparams.hidden_size)
    return np.where(channels % 2 == 0, np.sin(angles), np.cos(angles)).astype(np.float32)
