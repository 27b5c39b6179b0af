"""Copies of a run to hand on. They hold none of its sentences, and no path.

A copy knows its source only by a digest. Where that run is, the user's cache remembers.
"""

import contextlib
import dataclasses
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from t2t_repro.base.cache import cache_home
from t2t_repro.base.errors import UserError
from t2t_repro.base.storage import write_atomically
from t2t_repro.run.directory import Run
from t2t_repro.run.locating import RUNS_ROOT


def create_copy(source: Run, path: Path, **changes: Any) -> Run:
    """A run in `path` with the source's vocabulary and settings, and no checkpoint yet."""
    settings = source.settings
    private: dict = {
        "sources": {},
        "data_dir": None,
        "data_fingerprint": "",  # which a user's problem may make of paths
        "warm_start_from": settings.warm_start_from and "",
        "vocabulary_from": None,
        "teacher": None,
        "source_run": settings.source_run or _remember(source),
    }
    copy = Run(path, dataclasses.replace(settings, **private | changes))
    copy.create(source.vocabulary(), {"dev": [], "test": []})
    return copy


def source_of(run: Run) -> Run | None:
    """The run that has the held-out text and knows the data. Unless this is a copy, itself."""
    if not (digest := run.settings.source_run):
        return run
    for path in filter(Run.exists, _places(run, digest)):
        with contextlib.suppress(UserError, OSError):
            found = Run.open(path)
            is_alike = found.settings.vocabulary_sha256 == run.settings.vocabulary_sha256
            if is_alike and _digest(found) == digest:
                return found
    return None


def _digest(run: Run) -> str:
    ingredients = [run.settings.data_fingerprint, run.held_out("dev"), run.held_out("test")]
    return hashlib.sha256(ascii(ingredients).encode()).hexdigest()


def _remember(run: Run) -> str | None:
    if not (run.held_out("dev") or run.held_out("test")):
        return None
    digest = _digest(run)
    with contextlib.suppress(OSError, RuntimeError):  # there may be no home to write to
        (folder := _record(digest)).mkdir(parents=True, exist_ok=True)
        path = os.fsencode(run.path.resolve())
        write_atomically(folder / hashlib.sha256(path).hexdigest()[:16], path)
    return digest


def _places(run: Run, digest: str) -> Iterator[Path]:
    """If the cache does not know it, the source may still be nearby."""
    with contextlib.suppress(OSError, RuntimeError):
        yield from [Path(os.fsdecode(file.read_bytes())) for file in _record(digest).glob("[!.]*")]
    for folder in (run.path.resolve().parent, RUNS_ROOT, Path()):
        with contextlib.suppress(OSError):
            yield from sorted(settings.parent for settings in folder.glob("*/run.json"))


def _record(digest: str) -> Path:
    return cache_home() / "source_runs" / hashlib.sha256(digest.encode()).hexdigest()[:24]
