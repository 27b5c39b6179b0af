"""Real processes that start in moments: they are forked from one that has imported TensorFlow."""

import importlib
import multiprocessing
import os
import resource
import sys
import time
from pathlib import Path

FORKING = multiprocessing.get_context("forkserver")
FORKING.set_forkserver_preload(["t2t_repro.training.loop", "t2t_repro.bin.t2t_trainer"])
PATIENCE = 120  # seconds: only a hang takes this long


def fork(function, *arguments):
    process = FORKING.Process(target=function, args=arguments, daemon=True)
    process.start()
    return process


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


def run_unoptimised(flags):
    """It reaches its first update in two thirds of the time."""
    import tensorflow as tf

    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    run_command(flags)


def run_with(environment, log, flags, name="t2t_trainer"):
    os.environ.update(environment)
    with Path(log).open("w") as file:
        os.dup2(file.fileno(), 2)
    sys.exit(importlib.import_module(f"t2t_repro.bin.{name}").main(flags))
