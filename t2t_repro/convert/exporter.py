"""Numbered versions in an export directory, as TensorFlow Serving expects."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.errors import UserError, check_choice
from t2t_repro.base.storage import (
    PARTIAL_SUFFIX,
    atomic_folder,
    exclusive,
    read_versioned,
    write_atomically,
    write_versioned,
)
from t2t_repro.convert.huggingface import folder as huggingface
from t2t_repro.inference.engines import ctranslate2_model
from t2t_repro.inference.engines.ctranslate2_model import Quantization
from t2t_repro.inference.shortlists import Shortlists
from t2t_repro.run.checkpoints import Checkpoint
from t2t_repro.run.directory import EXPORT_DESCRIPTION, VOCABULARY, Run
from t2t_repro.run.exports import FORMAT_VERSION
from t2t_repro.run.locating import with_weights
from t2t_repro.text.characters import CharacterVocabulary
from t2t_repro.text.mapped import TokenizerSide
from t2t_repro.text.vocabulary_kinds import sentencepiece_models

Format = Literal["saved_model", "saved_model_ids", "ctranslate2", "huggingface"]
# Of its settings.
OPTIONAL = ("origin", "tags", "multilingual", "synthetic", "vocabulary_sha256", "labels")


def export(
    run: Run,
    checkpoint: Checkpoint,
    export_dir: Path | None,
    format: Format,
    quantization: Quantization,
    decode_hparams: str,
    inference_only: bool = False,
    shortlist: bool = False,
) -> Path:
    """Writes the next version, and returns its folder."""
    check_choice("format", format, Format)
    with_weights(run)
    if format.startswith("saved_model"):
        run.with_one_direction()
    if quantization == "bfloat16":
        raise UserError("--quantization=bfloat16 is for decoding a run, and not for an export.")
    if shortlist and format == "huggingface":
        raise UserError("transformers has no shortlist. Leave out --shortlist.")
    ctranslate2_model.check_quantization(
        quantization, format == "ctranslate2", "--format=ctranslate2"
    )
    search = run.settings.hparams.decoding().overridden(decode_hparams)
    if search.samples:
        raise UserError("an export cannot have sampling_method=random. Sample with t2t-decoder.")
    if search.repair:
        raise UserError("an export returns the model's own output. Leave out repair=true.")
    if format == "ctranslate2":
        ctranslate2_model.check(run)
    elif format == "huggingface":
        huggingface.check(run, inference_only)
    elif search.write_beam_scores:
        console.warn("write_beam_scores has no effect: an export always returns scores.")
    task = registry.task_of(run)
    task.check_search(search)
    vocabulary = task.vocabulary
    fits_a_graph = sentencepiece_models(vocabulary) or vocabulary.kind == CharacterVocabulary.kind
    if format == "saved_model" and not fits_a_graph:
        kind = ".subwords" if vocabulary.kind == "subwords" else "tokenizer.json"
        raise UserError(
            f"a {kind} vocabulary cannot go into a graph. "
            "Give --format=saved_model_ids or --format=ctranslate2."
        )
    if task.writes_trees and format == "ctranslate2" and search.constrained:
        raise UserError(
            "CTranslate2's search cannot be constrained, so it can write malformed trees. Export a "
            "SavedModel, or if your client repairs them, give --decode_hparams=constrained=false."
        )
    if task.writes_trees and format == "saved_model" and not search.constrained:
        raise UserError(
            "an export cannot repair its output. Keep constrained=true, or use saved_model_ids."
        )
    if task.labels and format in ("ctranslate2", "huggingface"):
        console.warn("other programs' searches do not keep to the labels, which export.json lists.")
    listed = (
        Shortlists(run, checkpoint, format == "ctranslate2").for_export() if shortlist else None
    )

    with _next_version(export_dir or run.path / "export" / format, format) as (path, partial):
        console.note(f"Exporting {run.describe(checkpoint)}.")
        if format == "ctranslate2":
            ctranslate2_model.write(run, checkpoint, quantization, partial)
            if listed:
                ctranslate2_model.write_shortlist(listed, vocabulary, partial)
            for side, model in sentencepiece_models(vocabulary).items():
                write_atomically(partial / f"{side}.spm", model)
            if isinstance(vocabulary.source, TokenizerSide):
                write_atomically(partial / "tokenizer.json", vocabulary.source.model)
        elif format == "huggingface":
            huggingface.write(run, checkpoint, search, partial)
        else:
            model = task.load_model(run.settings.hparams, checkpoint)
            from t2t_repro.convert import saved_model

            saved_model.write(model, task, search, format == "saved_model_ids", partial, listed)
        write_atomically(partial / VOCABULARY, vocabulary.to_bytes())
        description = {
            "format": format,
            "task": run.settings.task,
            "problem": run.settings.problem,
            "languages": run.settings.languages,
            "vocabulary_kind": vocabulary.kind,
            "checkpoint": checkpoint.path.name,
            "max_length": run.settings.hparams.max_length,
            "decode_hparams": {k: v for k, v in vars(search).items() if k != "repair"},
            "prefix": [vocabulary.source.pieces()[number] for number in vocabulary.prefix],
        }
        particulars = {"quantization": quantization} if format == "ctranslate2" else {}
        forced = () if run.settings.multilingual else vocabulary.prompt("")[0].forced
        optional = {name: getattr(run.settings, name) for name in OPTIONAL}
        optional["target_prefix"] = [vocabulary.target.pieces()[number] for number in forced]
        optional["shortlist"] = bool(listed)
        optional["source_tag_last"] = run.settings.hparams.source_tag_last
        description |= {name: value for name, value in optional.items() if value}
        write_versioned(partial / EXPORT_DESCRIPTION, FORMAT_VERSION, description | particulars)
    return path


@contextlib.contextmanager
def _next_version(export_dir: Path, format: str) -> Iterator[tuple[Path, Path]]:
    """The version's folder, and the one to fill, whose name a watching server ignores."""
    if export_dir.exists() and not export_dir.is_dir():
        raise UserError(f"--export_dir: {export_dir} is a file, not a folder.")
    if (export_dir / EXPORT_DESCRIPTION).exists():
        raise UserError(
            f"--export_dir: {export_dir} is one version. Give the folder that holds it."
        )
    export_dir.mkdir(parents=True, exist_ok=True)
    with exclusive(export_dir / ".lock", f"Waiting for another export to {export_dir}.", wait=True):
        versions = {int(p.name): p for p in export_dir.iterdir() if p.name.isdecimal()}
        newest = max(versions, default=0)
        if versions and (described := versions[newest] / EXPORT_DESCRIPTION).is_file():
            theirs = read_versioned(described, FORMAT_VERSION, "Give another --export_dir.")
            if theirs.get("format") != format:
                raise UserError(
                    f"{export_dir} holds {theirs.get('format')} exports, and a server would take "
                    f"this {format} for their next version. Give another --export_dir."
                )
        path = export_dir / str(newest + 1)
        with atomic_folder(path, export_dir / f".exporting{PARTIAL_SUFFIX}") as partial:
            yield path, partial
