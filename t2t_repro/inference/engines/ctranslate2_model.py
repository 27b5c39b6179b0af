"""A checkpoint in CTranslate2's model specification. Nothing here imports TensorFlow."""

import importlib.util
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np

from t2t_repro.base.errors import UserError, check_choice
from t2t_repro.config import MAX_SCORED_LENGTH, HParams
from t2t_repro.inference.engines.shortlist import Shortlist
from t2t_repro.model.variants.position_tables import MAX_DISTANCE
from t2t_repro.run.checkpoints import Checkpoint
from t2t_repro.run.directory import BUILT_IN_MODEL, RESTORE, Run
from t2t_repro.run.weights import added_table, embedding_names, weight_shapes
from t2t_repro.text.vocabulary import EOS_ID, PAD_ID, Vocabulary

Quantization = Literal["float32", "bfloat16", "int8"]
Reader = Callable[[str], Any]  # of the checkpoint's arrays
NO_SAMPLING = (
    "sampling_method=random needs the TensorFlow engine: CTranslate2 has one stream of random "
    "numbers, so a line's sample would depend on its batch."
)
VOCABULARY_MAP = "vmap.txt"  # its name for a shortlist
REVISION = 2  # of the conversion: raising it renews what users have in their caches


def check_quantization(quantization: str, with_ctranslate2: bool, flag: str) -> None:
    check_choice("quantization", quantization, Quantization)
    if quantization == "int8" and not with_ctranslate2:
        raise UserError(f"--quantization=int8 needs {flag}.")
    if quantization == "bfloat16" and with_ctranslate2:
        raise UserError("--quantization=bfloat16 is for TensorFlow. For CTranslate2, give int8.")


def check(run: Run) -> None:
    hparams = run.settings.hparams
    if not importlib.util.find_spec("ctranslate2"):
        raise UserError(
            "CTranslate2 is not installed. In your clone, run: pip install -e '.[ctranslate2]'"
        )
    names = "decoder_only", "feed_next_word", "attention_radius"
    beyond = [name for name in names if getattr(hparams, name)]
    beyond += ["pos=rotary"] * (hparams.pos == "rotary")
    beyond += [f"your model {run.settings.model}"] * (run.settings.model != BUILT_IN_MODEL)
    if hparams.pos == "relative" and hparams.use_target_space_embedding:
        beyond.append("use_target_space_embedding with pos=relative")
    if beyond:
        raise UserError(f"CTranslate2 cannot express {beyond[0]}. Use TensorFlow or a SavedModel.")
    if hparams.key_size != hparams.value_size:
        raise UserError(
            "CTranslate2 needs d_k and d_v to be equal, and this model has "
            f"d_k={hparams.key_size} and d_v={hparams.value_size}. Use TensorFlow or a SavedModel."
        )


def positions(hparams: HParams) -> int:
    """The longest sequence that the converted model takes: its positions are a table."""
    return max(MAX_SCORED_LENGTH, hparams.decoding().limit(hparams.max_length)) + 1


def write(run: Run, checkpoint: Checkpoint, quantization: Quantization, path: Path) -> None:
    from ctranslate2.specs import Activation, TransformerSpec
    from ctranslate2.specs.model_spec import OPTIONAL

    hparams, vocabulary = run.settings.hparams, run.vocabulary()
    pieces = vocabulary.target.pieces()
    activations = {"relu": Activation.RELU, "gelu": Activation.GELUTanh, "swish": Activation.SWISH}
    activations["gelu_erf"] = Activation.GELU
    spec = TransformerSpec.from_config(
        (hparams.layers("encoder"), hparams.layers("decoder")),
        hparams.num_heads,
        pre_norm=hparams.norm_position == "pre",
        activation=activations[hparams.activation],
        alignment_heads=hparams.num_heads,
        relative_attention_bias=hparams.pos == "relative",
        layernorm_embedding=hparams.embedding_norm,
        ffn_glu=hparams.gated_ffn,
        rms_norm=hparams.norm_type == "rms",
    )
    shapes = weight_shapes(hparams, len(pieces))

    def read(name: str) -> Any:
        """CTranslate2's mark for none, if this model has no such bias."""
        if name not in shapes:
            return OPTIONAL
        return checkpoint.weight(name, shapes[name])  # CTranslate2 checks none

    tables = spec.encoder.embeddings[0], spec.decoder.embeddings, spec.decoder.projection
    for table, name in zip(tables, embedding_names(hparams), strict=True):
        table.weight = read(name)
    spec.decoder.projection.bias = read(f"{hparams.embeddings()[-1]}/bias")
    for name in ("encoder", "decoder"):
        _fill_stack(getattr(spec, name), read, name, hparams)
    checkpoint.check_names(shapes)
    spec.decoder.start_from_zero_embedding = not (hparams.learned_start or hparams.start_id)
    spec.register_source_vocabulary(vocabulary.source.pieces())
    spec.register_target_vocabulary(pieces)
    spec.validate()
    spec.config.layer_norm_epsilon = hparams.norm_epsilon
    spec.config.bos_token = pieces[PAD_ID]
    spec.config.decoder_start_token = pieces[hparams.start_id]
    spec.config.eos_token = pieces[EOS_ID]
    if "<unk>" not in pieces:  # CTranslate2 would add one, past the end of the embedding
        spec.config.unk_token = pieces[PAD_ID]
    spec.config.add_source_eos = not hparams.source_tag_last
    spec.optimize(quantization)
    spec.save(str(path))


def check_shortlist(vocabulary: Vocabulary) -> None:
    if any(re.search("[ \t\r\n]", piece) for piece in vocabulary.target.pieces()):
        raise UserError(
            "CTranslate2's shortlist cannot hold this vocabulary's subwords, some of which have "
            "spaces. Leave out --shortlist, or use TensorFlow."
        )


def write_shortlist(shortlist: Shortlist, vocabulary: Vocabulary, path: Path) -> None:
    """A line with no key lists what every batch may write. The others let a source be copied."""
    pieces = vocabulary.target.pieces()
    lines = ["\t" + " ".join(pieces[number] for number in shortlist.ids)]
    lines += [f"{pieces[n]}\t{pieces[n]}" for n in np.setdiff1d(shortlist.copies, shortlist.ids)]
    (path / VOCABULARY_MAP).write_bytes("\n".join([*lines, ""]).encode())


def read_shortlist(path: Path, vocabulary: Vocabulary) -> list[int]:
    ids = {piece.encode(): number for number, piece in enumerate(vocabulary.target.pieces())}
    first, is_whole, _ = (path / VOCABULARY_MAP).read_bytes().partition(b"\n")
    if not is_whole or not ids.keys() >= {*first.split()} or not first.startswith(b"\t"):
        raise UserError(f"{path / VOCABULARY_MAP} is damaged. {RESTORE}")
    return [ids[piece] for piece in first.split()]


def _fill_stack(spec: Any, read: Reader, stack: str, hparams: HParams) -> None:
    def fill_norm(norm: Any, name: str) -> None:
        norm.gamma = read(f"{name}/norm/scale")
        if hparams.norm_type == "layer":
            norm.beta = read(f"{name}/norm/bias")

    def fill_attention(attention: Any, name: str, *kernels: str) -> None:
        attention.queries_scale = hparams.key_size**-0.5
        for linear, kernel in zip(attention.linear, kernels, strict=True):
            linear.weight = read(f"{name}/{kernel}").T.copy()
            linear.bias = read(f"{name}/{kernel}_bias")

    spec.scale_embeddings = hparams.scale_embedding
    if hparams.embedding_norm:
        fill_norm(spec.layernorm_embedding, f"{stack}/inputs")
    if hparams.pos != "relative":
        spec.position_encodings.encodings = added_table(read, stack, hparams, positions(hparams))
    if hparams.norm_position == "pre":
        fill_norm(spec.layer_norm, stack)
    for i, layer in enumerate(spec.layer):
        name, own, dense = f"{stack}/layer_{i}", layer.self_attention, layer.ffn
        sublayers = [own, dense]
        fill_attention(own, f"{name}/self_attention", "query_key_value", "output")
        if hparams.pos == "relative":
            own.relative_attention_bias = read(f"{stack}/positions/table")
            own.relative_attention_max_distance = np.int32(MAX_DISTANCE)
        if stack == "decoder":
            sublayers.insert(1, other := layer.attention)
            fill_attention(other, f"{name}/encdec_attention", "query", "key_value", "output")
        linears = {"1": dense.linear_0, "2": dense.linear_1}
        for j, linear in (linears | {"gate": getattr(dense, "linear_0_noact", None)}).items():
            if linear:
                linear.weight = read(f"{name}/feed_forward/kernel_{j}").T.copy()
                linear.bias = read(f"{name}/feed_forward/bias_{j}")
        for place, sublayer in enumerate(sublayers):
            fill_norm(sublayer.layer_norm, f"{name}/residual_{place}")
