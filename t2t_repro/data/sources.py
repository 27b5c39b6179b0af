"""The flags that tell a problem where the user's own files are."""

import dataclasses
import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from t2t_repro.errors import UserError

FILE_FLAGS = ("train_files", "dev_files", "test_files", "silver_files")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sources:
    """Each use of a files flag is one string, which may list several paths with commas."""

    train_files: list[str] | None = None
    dev_files: list[str] | None = None
    test_files: list[str] | None = None
    silver_files: list[str] | None = None
    gold_share: float | None = None

    def given(self) -> dict[str, Any]:
        """The flags that have a value."""
        names = Sources.__dataclass_fields__
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def paths(self, flag: str) -> list[Path]:
        """All that the flag names, each of which exists and can be read more than once."""
        paths = [path for use in getattr(self, flag) or [] for path in _listed(use, flag)]
        for path in paths:
            if not path.exists():
                raise UserError(f"--{flag}: {path} does not exist.")
            if not (path.is_file() or path.is_dir()):
                raise UserError(
                    f"--{flag}: {path} is read twice, so it cannot be a pipe or device."
                )
        return paths

    def to_store(self) -> dict[str, Any]:
        """With absolute paths, so that a run resumes from any folder."""
        return {
            flag: [",".join(str(p.absolute()) for p in _listed(use, flag)) for use in value]
            if flag in FILE_FLAGS
            else value
            for flag, value in self.given().items()
        }


def _listed(use: str, flag: str) -> list[Path]:
    # Not Path.exists, which raises if a long list is too long to be one name.
    names = [use] if os.path.exists(use) else list(filter(None, use.split(",")))  # noqa: PTH110
    if not names:
        raise UserError(f"--{flag} is empty. Give a file or folder.")
    return [Path(name).expanduser() if name.startswith("~/") else Path(name) for name in names]


def files_under(path: Path) -> Iterator[Path]:
    """The file itself, or a folder's files at any depth, in order and without hidden ones."""
    if not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        if not child.name.startswith("."):
            yield from files_under(child)


def digest_of(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
