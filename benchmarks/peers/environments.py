"""Each peer's own Python environment. None of them is a dependency of the product."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from t2t_repro.base import console

HERE = Path(__file__).parent
# What start_tensorflow does for our process. A "tuned" peer gets it too.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1)}
QUIET = {"PYTHONWARNINGS": "ignore"}
ONEDNN = {"TF_ENABLE_ONEDNN_OPTS": "1", "TF_CPP_MIN_LOG_LEVEL": "3"} | QUIET


def python_of(peer: str | None) -> Path:
    """Installs the peer if need be. None is this project."""
    if peer is None:
        return Path(sys.executable)
    home = HERE.parent / f".venv-{peer}"
    python, requirements = home / "bin" / "python", HERE / f"requirements-{peer}.txt"
    if not (home / "installed").exists():
        console.note(f"Installing {peer} in {home}.")
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", requirements], check=True)
        (home / "installed").touch()
    return python


def variables(chosen: Mapping[str, str]) -> dict[str, str]:
    """This process's, without what starting TensorFlow has added to them."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("TF_", "KERAS_"))}
    return {**kept, **chosen}
