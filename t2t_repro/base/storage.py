"""Writing to disk safely: atomic files and folders, one writer at a time, versioned JSON.

A writer holds a lock on its partial file. The system releases that if it dies, on any machine.
"""

import contextlib
import errno
import fcntl
import json
import os
import re
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from t2t_repro.base import console
from t2t_repro.base.errors import UserError, as_user_error

PARTIAL_SUFFIX = ".partial"
PARTIAL_NAME = re.compile(rf"\..+\.[0-9]+\{PARTIAL_SUFFIX}", re.DOTALL)
ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP)

OPEN_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


@contextlib.contextmanager
def partial_for(target: Path, folder: bool = False) -> Iterator[Path]:
    """An empty file or folder beside `target`. It is removed unless the block renames it."""
    remove_abandoned(target.parent)
    partial = target.with_name(f".{target.name:.50}.{secrets.randbelow(10**9)}{PARTIAL_SUFFIX}")
    with claimed(partial, folder), _removed_on_signals(partial):
        try:
            yield partial
        finally:
            _remove(partial)


@contextlib.contextmanager
def claimed(path: Path, folder: bool = False) -> Iterator[None]:
    """Makes the file or folder if it is new, and waits until no other process has it."""
    while True:
        if folder:
            path.mkdir(exist_ok=True)
        try:
            descriptor = os.open(path, os.O_RDONLY if folder else os.O_RDWR | os.O_CREAT, 0o666)
        except FileNotFoundError:
            if folder:  # not yet locked, it was taken for abandoned
                continue
            raise
        try:
            with contextlib.suppress(OSError):  # with no locks, nothing is taken for abandoned
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            if path.exists() and os.path.samestat(path.stat(), os.fstat(descriptor)):
                yield
                return
        finally:
            os.close(descriptor)


def remove_abandoned(directory: Path) -> None:
    """Clears what killed writers left in that one folder."""
    for partial in directory.glob(f".*{PARTIAL_SUFFIX}"):
        if PARTIAL_NAME.fullmatch(partial.name):
            with contextlib.suppress(OSError):  # it is in use, gone, or another user's
                descriptor = os.open(partial, os.O_RDONLY if partial.is_dir() else os.O_RDWR)
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove(partial)
                finally:
                    os.close(descriptor)


def _remove(partial: Path) -> None:
    with contextlib.suppress(OSError):
        shutil.rmtree(partial) if partial.is_dir() else partial.unlink()


@contextlib.contextmanager
def _removed_on_signals(partial: Path) -> Iterator[None]:
    """For the signals that would end the process with no `finally` run. They still end it."""

    def remove_and_end(number: int, frame: object) -> None:
        _remove(partial)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    may_set = threading.current_thread() is threading.main_thread()
    unhandled = [n for n in ENDING_SIGNALS if may_set and signal.getsignal(n) is signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, remove_and_end)
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path`, and its permissions, only if the block succeeds."""
    # A device, a pipe, or a file that the shell has opened must be written to, not replaced.
    if str(path).startswith(OPEN_DESCRIPTORS) or (path.exists() and not path.is_file()):
        with path.open("ab") as file:
            yield file
        return
    target = path.resolve()  # through any link
    try:
        if target.exists() and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        with partial_for(target) as partial:
            with partial.open("wb") as file:
                if target.exists():
                    shutil.copymode(target, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        sync(target.parent)
    except OSError as error:
        if error.errno and str(error.filename or PARTIAL_SUFFIX).endswith(PARTIAL_SUFFIX):
            error.filename = str(path)
        raise


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)


@contextlib.contextmanager
def atomic_folder(path: Path, partial: Path | None = None) -> Iterator[Path]:
    """An empty folder, which becomes `path` only if the block succeeds.

    A caller that holds a lock can name it, so that the next holder clears it on any file system.
    """
    with contextlib.ExitStack() as stack:
        path.parent.mkdir(parents=True, exist_ok=True)
        if partial:
            shutil.rmtree(partial, ignore_errors=True)  # left by a process that was killed
            partial.mkdir()
            stack.callback(shutil.rmtree, partial, ignore_errors=True)
        else:
            partial = stack.enter_context(partial_for(path, folder=True))
        yield partial
        for written in [*partial.rglob("*"), partial]:
            sync(written)
        partial.rename(path)
        sync(path.parent)


def sync(path: Path) -> None:
    """Makes a file, or a folder's list of names, outlast a power cut, where the system can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def exclusive(lock_file: Path, if_taken: str, wait: bool = False) -> Iterator[None]:
    """Holds a lock, which the system releases if the process dies."""
    import filelock  # slow to import

    lock = filelock.FileLock(lock_file, preserve_lock_file=True)
    try:
        held = lock.acquire(blocking=False)
    except filelock.Timeout:
        if not wait:
            raise UserError(if_taken) from None
        console.note(if_taken)
        held = lock.acquire()
    with held:
        yield


def write_versioned(path: Path, version: int, fields: dict[str, Any]) -> None:
    write_atomically(
        path, (json.dumps({"format_version": version, **fields}, indent=2) + "\n").encode()
    )


def read_versioned(path: Path, version: int, remedy: str) -> dict[str, Any]:
    """The fields that `write_versioned` stored, unless they are in a later format."""
    with as_user_error(
        f"{path} is damaged. {remedy}", ValueError, KeyError, TypeError, AttributeError
    ):
        fields = json.loads(path.read_bytes())
        is_later = fields.pop("format_version") > version
    if is_later:
        raise UserError(f"{path} was written by a later release. Upgrade t2t-repro to open it.")
    return fields
