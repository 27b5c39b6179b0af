"""Real trainers that are stopped, killed, or left without room."""

import os
import random
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from t2t_repro.bin import t2t_decoder
from t2t_repro.run.checkpoints import Checkpoint, Checkpoints
from t2t_repro.run.directory import Run
from tests.processes import exit_code, fork, run_command, run_eagerly, wait_until

CHECKPOINTS = Checkpoints(Path("run/checkpoints"))


@pytest.fixture
def flags(speck):
    return [*speck, "--output_dir=run", "--local_eval_frequency=0", "--keep_checkpoint_max=2"]


def newest_step():
    return max(CHECKPOINTS.steps("weights"), default=0)


def assert_same_as_one_unbroken_run(flags, step, command=run_command):
    for folder in ("run", "unbroken"):
        arguments = [*flags, f"--output_dir={folder}", f"--train_steps={step}"]
        assert exit_code(fork(command, arguments)) == 0, Path("log").read_text()
    for kind in ("weights", "state"):
        ours, theirs = (
            np.load(Run.open(Path(run)).checkpoints.path(kind, step)) for run in ("run", "unbroken")
        )
        for name in set(theirs) - {"progress/seconds"}:
            assert ours[name].tobytes() == theirs[name].tobytes(), name
    assert ours["progress/shard"] >= 2  # it crossed the ends of epochs


@pytest.mark.parametrize("kills", [3, pytest.param(20, marks=pytest.mark.slow)])
def test_after_kills_the_run_opens_and_ends_bit_for_bit_as_if_there_had_been_none(flags, kills):
    flags.append("--hparams=checkpoint_steps=1,average_checkpoints=1")
    rng, kills_while_saving = random.Random(0), 0
    for kill in range(kills):
        before, process = newest_step(), fork(run_eagerly, flags)
        if kill % 4 == 0:  # while it starts, or restores
            time.sleep(rng.uniform(0, 1))
        else:
            wait_until(lambda: newest_step() > before)  # noqa: B023
            time.sleep(rng.uniform(0, 0.05))
        if kill % 4 == 1:
            wait_until(lambda: any(CHECKPOINTS.directory.glob(".*.partial")), pause=0)
        process.kill()
        assert exit_code(process) == -signal.SIGKILL, Path("log").read_text()

        kills_while_saving += any(CHECKPOINTS.directory.glob(".*.partial"))
        for path in CHECKPOINTS.directory.glob("*.npz"):
            Checkpoint(path).read_through()
        if newest_step():
            assert Run.open(Path("run")).checkpoints.resumable_steps()[-1] >= before
    assert kills_while_saving or kills < 20  # a few kills may all miss a save
    assert_same_as_one_unbroken_run(flags, max(newest_step() + 3, 12), run_eagerly)
    assert not list(Path("run").rglob("*.partial"))


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_very_step_that_it_stops_at(flags, number):
    flags.append(
        "--hparams=tokens_per_bucket=150" + ",precision=float16" * (number == signal.SIGINT)
    )
    process = fork(run_command, flags)
    wait_until(Path("run/metrics.jsonl").exists)
    os.kill(process.pid, number)
    assert exit_code(process) == 128 + number
    assert f"Stopped at step {newest_step():,}." in Path("log").read_text()
    assert_same_as_one_unbroken_run(flags, 2 * newest_step())


@pytest.mark.slow
def test_a_disk_without_room_leaves_the_last_good_checkpoint(flags, call):
    assert exit_code(fork(run_eagerly, [*flags, "--train_steps=2"])) == 0
    before = {path: path.read_bytes() for path in CHECKPOINTS.directory.iterdir()}
    too_little = CHECKPOINTS.path("state", 2).stat().st_size // 2
    assert exit_code(fork(run_eagerly, [*flags, "--train_steps=4"], too_little)) == 2
    assert "error: run/checkpoints/state-00000004.npz: File too large" in Path("log").read_text()
    assert {path: path.read_bytes() for path in CHECKPOINTS.directory.iterdir()} == before
    assert "Using step 2" in call(t2t_decoder, "--output_dir=run").err
