"""What NVIDIA's driver sees, and why TensorFlow may see less."""

import importlib.metadata
import os
import re
import subprocess
import sys

from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.runtime import start_tensorflow

INSTALL = "In your clone, run: pip install -e '.[gpu]'"
NAMES = ("cuda-runtime", "cuda-nvcc", "cublas", "cudnn", "cufft", "cusolver", "cusparse", "nccl")
LIBRARIES = [f"nvidia-{name}-cu12" for name in NAMES]
MIN_DRIVER = 525  # for CUDA 12
NEWEST_KERNELS = 9  # the major compute capability that TensorFlow 2.22 is built for: Hopper's
AMPERE = (8, 0)  # the first compute capability with bfloat16
PATIENCE = 60  # seconds
ASKING = "import tensorflow as tf; tf.config.list_physical_devices('GPU')"
COMPLAINT = re.compile(
    r"(failed call to cuInit|Cannot dlopen|Ignoring visible|Could not find cuda).*"
)


def listed_gpus() -> list[str]:
    """There are none if the user has hidden them all."""
    if os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1"):
        return []
    return re.findall(r"^GPU \d+: (.*?)(?: \(UUID.*)?$", _output("nvidia-smi", "-L"), re.MULTILINE)


def sees_several() -> bool:
    return len(listed_gpus()) > 1 and "," in os.environ.get("CUDA_VISIBLE_DEVICES", ",")


def models_and_driver() -> list[str]:
    query = _output("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")
    return sorted({*query.splitlines()})


def library_versions() -> dict[str, str]:
    """Of those that are installed as Python packages, as the gpu extra installs them."""
    found = (p for name in LIBRARIES for p in importlib.metadata.distributions(name=name))
    return {package.name.replace("_", "-"): package.version for package in found}


def warn_of_unusable_gpus(for_the_cpu: str = "CUDA_VISIBLE_DEVICES=-1") -> None:
    """TensorFlow says this among the messages that we hide, and goes on without them.

    Only a machine with a GPU pays for its import here.
    """
    if not (listed := listed_gpus()):
        return
    start_tensorflow()
    import tensorflow as tf

    usable, causes = len(tf.config.list_physical_devices("GPU")), _too_new()
    if usable < len(listed) and not (usable and "CUDA_VISIBLE_DEVICES" in os.environ):
        names = ", ".join(dict.fromkeys(listed))
        outcome = f"only {usable}" if usable else "none, so this would run on the CPU"
        causes = [
            f"nvidia-smi lists {counted(len(listed), 'GPU')} ({names}), but TensorFlow can use "
            f"{outcome}.",
            *causes,
            _cause(usable),
        ]
    if causes:
        console.warn(f"{' '.join(causes)} {for_the_cpu} asks for the CPU.")


def _too_new() -> list[str]:
    """TensorFlow takes such a card, and leaves it to the driver to compile every kernel."""
    query = _output("nvidia-smi", "--query-gpu=name,compute_cap", "--format=csv,noheader")
    cards = dict.fromkeys(re.findall(r"^(.+), (\d{1,2})\.(\d)$", query, re.MULTILINE))
    return [
        f"{name} has compute capability {major}.{minor} (Blackwell or later), which is newer than "
        f"TensorFlow's installed kernels (up to {NEWEST_KERNELS}.0). The driver has to compile "
        "them, which can take half an hour or fail."
        for name, major, minor in cards
        if int(major) > NEWEST_KERNELS
    ]


def _cause(usable: int) -> str:
    driver = re.search(r", (\d+)\.[\d.]+$", "".join(models_and_driver()[:1]))
    if driver and int(driver[1]) < MIN_DRIVER:
        return (
            f"CUDA 12 needs NVIDIA's driver {MIN_DRIVER}, not {driver[1]}. Upgrade it. {INSTALL}."
        )
    if not usable and (missing := sorted({*LIBRARIES} - {*library_versions()})):
        which = "" if len(missing) == len(LIBRARIES) else f" ({', '.join(missing)})"
        return f"CUDA's libraries{which} are not installed. {INSTALL}."
    said = COMPLAINT.search(_output(sys.executable, "-c", ASKING, TF_CPP_MIN_LOG_LEVEL="0"))
    cause = f"It says: {said[0]:.300}" if said else "TF_CPP_MIN_LOG_LEVEL=0 may show why."
    return f"{cause} Check CUDA_VISIBLE_DEVICES and LD_LIBRARY_PATH. {INSTALL}."


def _output(*command: str, **variables: str) -> str:
    try:
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            errors="replace",
            env=os.environ | variables,
            timeout=PATIENCE,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout + done.stderr
