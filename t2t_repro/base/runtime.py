"""Starting TensorFlow: fast, quiet, and only once it is needed."""

import contextlib
import ctypes
import gc
import logging
import os
import platform
import sys
from collections.abc import Iterator

from t2t_repro.base.errors import UserError
from t2t_repro.base.resources import Threads

_is_a_command = False


def own_the_process() -> None:
    """A command may tune the allocator. A library must leave its host's alone."""
    global _is_a_command
    _is_a_command = True


def start_tensorflow() -> None:
    """Imports TensorFlow. Call this first: the settings below are read during the import.

    Setting TF_CPP_MIN_LOG_LEVEL=0 brings back TensorFlow's own messages.
    """
    if "keras" in sys.modules and sys.modules["keras"].backend.backend() != "tensorflow":
        raise UserError("this needs Keras on TensorFlow. Set KERAS_BACKEND=tensorflow.")
    if "tensorflow" in sys.modules:
        return
    os.environ["KERAS_BACKEND"] = "tensorflow"
    with loading_tensorflow() as quiet, _without_collecting():
        import tensorflow as tf
    Threads.sharing_each_op().settle()
    if quiet:
        tf.get_logger().setLevel(logging.ERROR)
        logging.getLogger("absl").setLevel(logging.ERROR)


@contextlib.contextmanager
def loading_tensorflow() -> Iterator[bool]:
    """Around the loading of its libraries. Gives whether it is to be quiet."""
    if choice := uses_onednn():
        os.environ["TF_ENABLE_ONEDNN_OPTS"] = choice
    # Without this, a decoder takes all of a GPU's memory, and cannot run beside a trainer.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if _is_a_command:
        _keep_freed_memory()
    quiet = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "3"
    with _without_stderr() if quiet else contextlib.nullcontext():
        yield quiet


def uses_onednn() -> str | None:
    """TensorFlow would leave it off on some processors where it doubles the speed of matmul."""
    is_x86 = platform.machine() in ("x86_64", "AMD64")
    return os.environ.get("TF_ENABLE_ONEDNN_OPTS", "1" if is_x86 else None)


def _keep_freed_memory() -> None:
    """Stops glibc from returning large tensors to the system, only to fault them in again.

    Huge pages, or a single arena, would add at most 2%.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    m_trim_threshold, m_mmap_max = -1, -4  # from malloc.h
    libc = ctypes.CDLL(None)
    libc.mallopt(m_trim_threshold, 2**31 - 1)
    libc.mallopt(m_mmap_max, 0)


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """Modules stay for good, so searching them for garbage as they load only takes time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextlib.contextmanager
def _without_stderr() -> Iterator[None]:
    """TensorFlow's C++ code prints a few lines before it reads the log level."""
    sys.stderr.flush()
    original = os.dup(2)
    null = os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(null, 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
        os.close(null)
