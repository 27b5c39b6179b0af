"""What `precision=auto` means on a CPU. A run settles that when it begins, and keeps it."""

import os
from pathlib import Path

from t2t_repro.base.runtime import uses_onednn
from t2t_repro.config import HParams
from t2t_repro.training.distributed.cluster import Cluster

CPU_INFO = Path("/proc/cpuinfo")


def for_a_new_run(hparams: HParams) -> str:
    """The machines of a cluster must agree, and their processors may not."""
    alone = Cluster.from_environment().size == 1
    return "bfloat16" if alone and bfloat16_pays(hparams) else "float32"


def bfloat16_pays(hparams: HParams) -> bool:
    """It does only through oneDNN, on a processor with instructions for it."""
    has_them = CPU_INFO.exists() and b"avx512_bf16" in CPU_INFO.read_bytes().split()
    unlimited = uses_onednn() == "1" and "ONEDNN_MAX_CPU_ISA" not in os.environ
    return has_them and unlimited and hparams.xla != "on"
