"""The flags that tell a problem where the user's own files are."""

import dataclasses
import hashlib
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
        """The flags that have a value, as a run stores them."""
        names = Sources.__dataclass_fields__
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def paths(self, flag: str) -> list[Path]:
        """All that the flag names, each of which exists."""
        uses = getattr(self, flag) or []
        names = [n for use in uses for n in ([use] if Path(use).exists() else use.split(",")) if n]
        paths = [Path(name).expanduser() if name.startswith("~/") else Path(name) for name in names]
        if missing := [path for path in paths if not path.exists()]:
            raise UserError(f"--{flag}: {missing[0]} does not exist.")
        return paths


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
