"""The kind of a flag that names where to write: never over a stored model's or data's own files."""

import os
import re
from pathlib import Path

from t2t_repro.base.errors import UserError
from t2t_repro.base.options import PATH, local_path

HELD_OUT = r"vocabulary\.model|(dev|test)\.jsonl"
# The files by which a folder is known, and the rest of what docs/formats.md lists in it.
OWN_FILES = {
    ("run.json",): rf"run\.json|{HELD_OUT}|metrics\.jsonl|curves\.png|\.trainer\.lock"
    r"|checkpoints(/[a-z]+-\d+\.npz)?|events(/events\.out\..*)?",
    ("data.json", "vocabulary.model"): rf"data\.json|{HELD_OUT}|report\.txt|train-\d+-of-\d+",
    ("export.json", "vocabulary.model"): r"(export|config|\w+_vocabulary)\.json|vocabulary\.model"
    r"|(generation_config|tokenizer(_config)?|(target_)?vocab)\.json|\w+\.spm"
    r"|(spiece|sentencepiece\.bpe)\.model"
    r"|model\.(bin|safetensors)|(saved_model|fingerprint)\.pb|variables(/variables\..*)?",
    ("ablation.json",): r"ablation\.json",
    # tensor2tensor's model, and its data
    (
        "*.ckpt*.index",
    ): r"checkpoint|hparams\.json|flags\.txt|.*\.ckpt.*\.(index|meta|data-[\dof-]+)",
    ("vocab.*",): r"vocab\..*\.(subwords|\d+)|.+-(train|dev|test)-\d{5}-of-\d{5}",
}


def output_path(value: str | os.PathLike[str]) -> Path:
    path = local_path(value)
    target = Path(os.path.realpath(path))  # Path.resolve raises on a loop of links
    for folder in target.parents[:2]:
        for marks, own in OWN_FILES.items():
            is_own = re.fullmatch(own, target.relative_to(folder).as_posix())
            if is_own and all(any(folder.glob(mark)) for mark in marks):
                raise UserError(
                    f"{path} is one of {folder}'s own files, and is never overwritten. "
                    "Give another name."
                )
    return path


OUTPUT = PATH._replace(accept=output_path)


def refuse_overwriting(source: Path, target: Path | None, flag: str) -> None:
    if target and target.is_dir():
        raise UserError(f"{flag}: {target} is a folder. Give a file's name.")
    if target and target.is_file() and source.exists() and target.samefile(source):
        raise UserError(f"{flag} would overwrite the input, {target}. Give another name.")
