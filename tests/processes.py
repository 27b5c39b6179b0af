"""Real processes that start in moments: they are forked from one that has imported TensorFlow."""

import importlib
import multiprocessing
import os
import resource
import runpy
import sys
import time
from pathlib import Path

from tests.shortcuts import collect_seldom, use_grappler, without_graphs

FORKING = multiprocessing.get_context("forkserver")
PRELOADED = ["t2t_repro.training.loop", "t2t_repro.bin.t2t_trainer", "t2t_repro.layers"]
FORKING.set_forkserver_preload([*PRELOADED, "filelock", "matplotlib.figure", "sacrebleu"])
PATIENCE = 120  # seconds: only a hang takes this long


def fork(function, *arguments):
    process = FORKING.Process(target=_start, args=(function, *arguments), daemon=True)
    process.start()
    return process


def _start(function, *arguments):
    collect_seldom()
    function(*arguments)


def exit_code(process):
    process.join(PATIENCE)
    return process.exitcode


def wait_until(condition, pause=0.001):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(pause)


def run_command(flags, largest_file=resource.RLIM_INFINITY, name="t2t_trainer"):
    """On one CPU thread, with its messages in the file `log`."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    run_with({"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}, "log", flags, name)


def run_eagerly(*arguments):
    with without_graphs():
        run_command(*arguments)


def run_script(path):
    use_grappler(False)
    runpy.run_path(path, run_name="__main__")


def run_with(environment, log, flags, name="t2t_trainer"):
    os.environ.update(environment)
    use_grappler(False)
    with Path(log).open("w") as file:
        os.dup2(file.fileno(), 2)
    sys.exit(importlib.import_module(f"t2t_repro.bin.{name}").main(flags))
