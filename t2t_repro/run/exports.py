"""A CTranslate2 export, opened as a run that can only translate."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Any, NoReturn

from t2t_repro.base.errors import UserError
from t2t_repro.base.storage import read_versioned
from t2t_repro.config import DecodeHParams, HParams
from t2t_repro.run.checkpoints import Checkpoint, Choice, step_of
from t2t_repro.run.directory import EXPORT_DESCRIPTION, RESTORE, VOCABULARY, Run, RunSettings
from t2t_repro.text.pairs import Pair
from t2t_repro.text.vocabulary_kinds import load_vocabulary

FORMAT_VERSION = 1
MODEL = "model.bin"
KEPT = ("constrained", "max_input_size")  # of its search, beside those that are hparams


@dataclasses.dataclass(frozen=True)
class Export(Run):
    """Of its hparams, only those of the search and the input are true."""

    of_the_search: dict[str, Any]

    def search(self) -> DecodeHParams:
        return super().search().updated(self.of_the_search)

    def describe(self, checkpoint: Checkpoint) -> str:
        return f"the export {self.path}"

    def held_out(self, split: str) -> list[Pair]:
        return []


class ExportedWeights(Checkpoint):
    """Only CTranslate2 can read them."""

    def __init__(self, folder: Path, name: str) -> None:
        self.path, self._names = folder / name, []
        self.close = lambda: None  # type: ignore[assignment]

    def __getitem__(self, name: str) -> NoReturn:
        raise UserError(f"{self.path.parent} is an export, and this needs the run it came from.")

    def digest(self) -> str:
        with self.path.with_name(MODEL).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def version_in(path: Path) -> Path | None:
    """The folder itself, or its newest version. None if it is no export."""
    versions = [p for p in path.glob("[0-9]*") if p.name.isdecimal() and not Run.exists(path)]
    for folder in (path, *sorted(versions, key=lambda p: -int(p.name))):
        if (folder / EXPORT_DESCRIPTION).is_file():
            return folder
    return None


def open_export(path: Path, choice: Path | Choice | None) -> tuple[Export, Checkpoint]:
    fields = read_versioned(path / EXPORT_DESCRIPTION, FORMAT_VERSION, RESTORE)
    if fields.get("format") != "ctranslate2":
        raise UserError(
            f"{path} is an export for other programs. Give the run that it came from, or an "
            "export with --format=ctranslate2."
        )
    if choice:
        raise UserError(f"{path} is an export, and has one checkpoint. Leave out {choice}.")
    try:
        step_of(Path(fields["checkpoint"]))
        settings = _settings(fields, (path / VOCABULARY).read_bytes())
        search = {name: value for name, value in fields["decode_hparams"].items() if name in KEPT}
    except (KeyError, TypeError, AttributeError, ValueError, RuntimeError, UserError) as error:
        raise UserError(f"{path} is damaged, or from a later release: {error!s:.200}") from None
    return Export(path, settings, search), ExportedWeights(path, Path(fields["checkpoint"]).name)


def _settings(fields: dict, content: bytes) -> RunSettings:
    vocabulary = load_vocabulary(fields["vocabulary_kind"], content)
    given = fields["decode_hparams"] | fields
    hparams = {name: given[name] for name in HParams().names() if name in given}
    hparams["batch_size"] = max(HParams.batch_size, hparams["max_length"])
    kept = ["task", "problem", "languages", "vocabulary_kind", "origin", "tags", "multilingual"]
    kept += ["labels"]
    # A learned vocabulary's prefix is its tag, with the space before it.
    tags, prefix = fields.get("tags", {}), "".join(fields.get("prefix", [])).lstrip("▁")
    return RunSettings.from_fields(
        {name: fields[name] for name in kept if name in fields}
        | {"hparams": hparams, "hparams_set": "exported", "tag": prefix if prefix in tags else ""}
        | {"synthetic": fields.get("synthetic", False), "data_fingerprint": "", "random_seed": 1}
        | {"vocab_size": len(vocabulary), "warm_start_from": None}
        | {
            "vocabulary_sha256": fields.get(
                "vocabulary_sha256", hashlib.sha256(content).hexdigest()
            )
        }
    )
