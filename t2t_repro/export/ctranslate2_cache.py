"""The user's cache of converted models, so that the CTranslate2 engine converts only once."""

import contextlib
import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from t2t_repro import console
from t2t_repro.errors import UserError
from t2t_repro.export import ctranslate2_model
from t2t_repro.export.ctranslate2_model import Quantization
from t2t_repro.run.checkpoints import content_digest
from t2t_repro.run.directory import Run
from t2t_repro.storage import PARTIAL_SUFFIX, exclusive, whole_folder

MODELS_KEPT = 8


@contextlib.contextmanager
def converted(run: Run, checkpoint: Path, quantization: Quantization) -> Iterator[Path]:
    """The model's folder, which no other process changes until the block ends."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = home / "t2t-repro" / "ctranslate2"
    path = cache / _key(run, checkpoint, quantization)
    if path.exists() and not os.access(cache, os.W_OK):  # as in a container's image
        yield path
        return
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with exclusive(cache / ".lock", "Waiting for another process's conversion.", wait=True):
            if path.exists():
                path.touch()
            else:
                console.note(f"Converting for CTranslate2, once, into {path}.")
                with whole_folder(path, cache / f".converting{PARTIAL_SUFFIX}") as partial:
                    ctranslate2_model.write(run, checkpoint, quantization, partial)
                _prune(cache)
            yield path
    except OSError as error:
        raise UserError(
            f"cannot use the cache in {cache}: {error.strerror}. Set XDG_CACHE_HOME to move it."
        ) from None


def _key(run: Run, checkpoint: Path, quantization: Quantization) -> str:
    hparams = run.settings.hparams
    ingredients = [
        ctranslate2_model.REVISION,
        content_digest(checkpoint),
        run.settings.vocabulary_sha256,
        [getattr(hparams, name) for name in hparams.architecture()],
        ctranslate2_model.positions(hparams),
    ]
    return f"{hashlib.sha256(json.dumps(ingredients).encode()).hexdigest()[:24]}-{quantization}"


def _prune(cache: Path) -> None:
    by_last_use = sorted(cache.glob("[0-9a-f]*-*"), key=lambda path: path.stat().st_mtime)
    for path in by_last_use[:-MODELS_KEPT]:
        shutil.rmtree(path)
