"""The user's cache of converted models. Anything in it can be made again."""

import contextlib
import json
import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from platformdirs.unix import Unix

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.base.storage import PARTIAL_SUFFIX, atomic_folder, exclusive

CHECKSUMS = "checksums.json"


def cache_home() -> Path:
    """By XDG's rules on every system, so that one variable moves it."""
    return Unix("t2t-repro").user_cache_path


@contextlib.contextmanager
def cached(kind: str, key: str, fill: Callable[[Path], None], kept: int) -> Iterator[Path]:
    """The key's folder, filled if it is new or damaged. It does not change within the block."""
    cache = cache_home() / kind
    path = cache / key
    if path.exists() and not os.access(cache, os.W_OK):  # as in a container's image
        if _is_damaged(path):
            raise UserError(f"{path} is damaged, and read-only. Set XDG_CACHE_HOME to move it.")
        yield path
        return
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with exclusive(
            cache / ".lock", "Waiting for another process that uses the cache.", wait=True
        ):
            if _is_damaged(path):
                console.warn(f"{path} is damaged. It is converted again.")
                shutil.rmtree(path)
            shutil.rmtree(unfinished := cache / f".converting{PARTIAL_SUFFIX}", ignore_errors=True)
            if (path / CHECKSUMS).exists():
                path.touch()
            else:
                shutil.rmtree(path, ignore_errors=True)  # nothing vouches for it
                with atomic_folder(path, unfinished) as partial:
                    fill(partial)
                    files = (p.relative_to(partial) for p in partial.rglob("*") if p.is_file())
                    checksums = {str(name): _checksum(partial / name) for name in files}
                    (partial / CHECKSUMS).write_text(json.dumps(checksums))
                by_last_use = sorted(cache.glob("[0-9a-f]*"), key=lambda p: p.stat().st_mtime)
                for old in by_last_use[:-kept]:
                    shutil.rmtree(old)
            yield path
    except OSError as error:
        raise UserError(
            f"cannot use the cache in {cache}: {error.strerror}. Set XDG_CACHE_HOME to move it."
        ) from None


def _is_damaged(path: Path) -> bool:
    """CTranslate2 would load weights with a wrong byte in them, and translate with those."""
    if not (path / CHECKSUMS).exists():
        return False
    try:
        checksums = json.loads((path / CHECKSUMS).read_bytes())
        return any(_checksum(path / name) != checksum for name, checksum in checksums.items())
    except (OSError, ValueError, AttributeError):
        return True


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            checksum = zlib.crc32(chunk, checksum)
    return checksum
