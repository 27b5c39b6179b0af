"""Writing to disk safely: files that appear whole, one writer at a time, versioned JSON."""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from t2t_repro.errors import UserError

PARTIAL_SUFFIX = ".partial"


@contextlib.contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block succeeds."""
    if path.exists() and not path.is_file():  # a device or a pipe must be written to, not replaced
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()  # through any link
    partial = target.with_name(f".{target.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_whole(path: Path, content: bytes) -> None:
    with whole_file(path) as file:
        file.write(content)


def remove_partial_files(directory: Path) -> None:
    """Clears what a killed writer left. The caller must hold the directory's lock."""
    for partial in directory.rglob(f".*{PARTIAL_SUFFIX}"):
        partial.unlink()


@contextlib.contextmanager
def exclusive(lock_file: Path, if_taken: str) -> Iterator[None]:
    """Holds a lock, which the system releases if the process dies."""
    with lock_file.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(if_taken) from None
        yield


def write_versioned(path: Path, version: int, fields: dict[str, Any]) -> None:
    write_whole(path, (json.dumps({"format_version": version, **fields}, indent=2) + "\n").encode())


def read_versioned(path: Path, version: int, remedy: str) -> dict[str, Any]:
    """The fields that `write_versioned` stored, unless they are in a later format."""
    try:
        fields = json.loads(path.read_bytes())
        is_later = fields.pop("format_version") > version
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UserError(f"{path} is damaged. {remedy}") from None
    if is_later:
        raise UserError(f"{path} was written by a later release. Upgrade t2t-repro to open it.")
    return fields
