"""The trainer's resident memory as a run goes on. Takes t2t-trainer's own flags."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

import psutil

PERIODS = 10


def main() -> None:
    samples = []
    command = [str(Path(sys.executable).with_name("t2t-trainer")), *sys.argv[1:]]
    with subprocess.Popen(command) as trainer, contextlib.suppress(psutil.NoSuchProcess):
        while trainer.poll() is None:
            samples.append(psutil.Process(trainer.pid).memory_info().rss)
            time.sleep(1)
    if trainer.returncode:
        sys.exit(trainer.returncode)
    each = max(len(samples) // PERIODS, 1)
    starts = range(0, len(samples) - each + 1, each)
    print("| Up to minute |", " | ".join(f"{(i + each) / 60:.0f}" for i in starts), "|")
    print("|---" * (1 + len(starts)) + "|")
    print(
        "| Most memory, GB |",
        " | ".join(f"{max(samples[i : i + each]) / 1e9:.2f}" for i in starts),
        "|",
    )


if __name__ == "__main__":
    main()
