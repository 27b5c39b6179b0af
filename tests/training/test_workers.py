"""Several machines, as real processes on loopback."""

import contextlib
import json
import os
import shutil
import signal
import socket
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

from t2t_repro.base.errors import UserError
from t2t_repro.bin import t2t_trainer
from t2t_repro.run.checkpoints import Checkpoints
from t2t_repro.training.devices.cluster import Cluster
from t2t_repro.training.devices.workers import Workers
from tests.processes import exit_code, fork, run_with, wait_until
from tests.shortcuts import without_graphs

CHECKPOINTS = Checkpoints(Path("folder0/checkpoints"))


@contextlib.contextmanager
def two_workers(*flags, second=()):
    """Each has an --output_dir of its own, as if they shared no disk."""
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        addresses = [f"127.0.0.1:{server.getsockname()[1]}" for server in (a, b)]
    workers = []
    for index in (0, 1):
        config = {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}}
        arguments = [*flags, *second * index, f"--output_dir=folder{index}"]
        workers.append(fork(run_with, {"TF_CONFIG": json.dumps(config)}, f"log{index}", arguments))
    try:
        yield workers
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


def statuses(workers):
    return list(map(exit_code, workers))


def logs():
    return [Path(f"log{index}").read_text() for index in (0, 1)]


def test_one_replica_eight_and_two_workers_resume_to_the_same_gradient(call, speck):
    # With beta1 = 0, Adam's first moment is the last gradient. Three buckets of a sentence or
    # two each are unequal, and leave some of eight replicas with nothing.
    hparams = "layer_prepostprocess_dropout=0,optimizer_adam_beta1=0"
    hparams += ",tokens_per_update=90,tokens_per_bucket=30"
    flags = [*speck, f"--hparams={hparams}", "--local_eval_frequency=0"]
    with without_graphs():
        call(t2t_trainer, *flags, "--train_steps=3", "--output_dir=one")
    for name in ("eight", "folder0"):
        shutil.copytree("one", name)

    flags.append("--train_steps=4")
    with without_graphs():
        call(t2t_trainer, *flags, "--output_dir=one")
    call(t2t_trainer, *flags, "--output_dir=eight", "--cpu_replicas=8")
    with two_workers(*flags) as workers:
        assert statuses(workers) == [0, 0], logs()
    assert not Path("folder1").exists()

    one, *others = (
        np.load(f"{run}/checkpoints/state-00000004.npz") for run in ("one", "eight", "folder0")
    )
    gradients = [name for name in one if name.endswith("adam_m")]
    assert all(np.abs(one[name]).max() > 1e-4 for name in gradients)
    for other in others:
        for name in gradients:
            np.testing.assert_allclose(other[name], one[name], atol=1e-6, err_msg=name)


@pytest.mark.slow
def test_a_killed_worker_stops_the_other_and_a_restart_resumes_until_one_is_told_to_stop(speck):
    flags = [*speck, "--local_eval_frequency=0"]  # the restart learns its hparams from the chief
    with two_workers(*flags, "--hparams=checkpoint_steps=10") as (chief, other):
        wait_until(lambda: CHECKPOINTS.steps("weights"))
        other.kill()
        assert exit_code(chief) == 2
    assert logs()[0].splitlines()[-1].startswith("error: another worker has stopped")

    saved = CHECKPOINTS.resumable_steps()[-1]
    with two_workers(*flags) as workers:
        wait_until(lambda: CHECKPOINTS.resumable_steps()[-1] > saved)
        workers[1].terminate()
        assert statuses(workers) == [143, 143], logs()
    for log in logs():
        assert f"Resuming at step {saved:,}" in log
        assert f"Stopped at step {CHECKPOINTS.resumable_steps()[-1]:,}." in log


@pytest.mark.slow
def test_a_chief_that_goes_silent_stops_the_other(speck):
    with two_workers(*speck, "--local_eval_frequency=0") as (chief, other):
        wait_until(Path("folder0/metrics.jsonl").exists)
        os.kill(chief.pid, signal.SIGSTOP)
        assert exit_code(other) == 2
    assert logs()[1].splitlines()[-1].startswith("error: another worker has stopped")


@pytest.mark.slow
def test_every_worker_reports_a_loss_that_is_not_finite(speck):
    with two_workers(*speck, "--hparams=learning_rate=1e9", "--local_eval_frequency=0") as workers:
        assert statuses(workers) == [2, 2], logs()
    chief, other = (log.splitlines()[-1] for log in logs())
    assert chief == other
    assert "the checkpoints are unharmed" in other


@pytest.mark.slow
def test_workers_end_a_budget_in_minutes_at_the_same_step(speck):
    flags = [*speck, "--train_minutes=0.1", "--hparams=learning_rate_schedule=linear"]
    with two_workers(*flags, "--local_eval_frequency=100") as workers:
        assert statuses(workers) == [0, 0], logs()
    assert f"Finished at step {CHECKPOINTS.steps('weights')[-1]:,}." in logs()[1]


def test_a_peer_may_vanish_during_the_last_exchange_but_not_the_one_before(monkeypatch):
    def part(*replies):
        workers = Workers(
            tf.distribute.get_strategy(), Cluster(("localhost:1", "localhost:2"), index=0)
        )
        monkeypatch.setattr(workers, "_sum", exchange := mock.Mock(side_effect=replies))
        with workers.noticing_broken_links():
            workers.part()
        return exchange.call_count

    lost = tf.errors.UnavailableError(None, None, "Socket closed")
    assert part(np.zeros((2, 1)), lost) == 2
    with pytest.raises(UserError, match="another worker has stopped"):
        part(lost)


@pytest.mark.slow
def test_a_preflight_runs_across_workers(speck):
    with two_workers(*speck, "--preflight", "--local_eval_frequency=0") as workers:
        assert statuses(workers) == [0, 0], logs()
    assert ["Saving and restoring" in log for log in logs()] == [True, False]
    assert not Path("folder0").exists()


def test_workers_with_different_settings_are_refused_by_name(speck):
    with two_workers(*speck, second=["--hparams=label_smoothing=0.2"]) as workers:
        assert statuses(workers) == [2, 2]
    assert "the chief has label_smoothing=0.1, but 127.0.0.1:" in logs()[0]
    assert not Path("folder0").exists()


def config(cluster, job="worker", index=0):
    return json.dumps({"cluster": cluster, "task": {"type": job, "index": index}})


def test_the_chief_comes_before_the_workers(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", config({"worker": ["localhost:2"], "chief": ["localhost:1"]}))
    assert Cluster.from_environment() == Cluster(("localhost:1", "localhost:2"), index=1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{'cluster': 1}", "is not JSON"),
        ("[]", 'needs a "cluster"'),
        (config({"worker": ["localhost:1"]}, index="0"), "whole-number"),
        (config({"worker": ["localhost:1"]}, index=1), "worker 1, which its cluster does not"),
        (config({"worker": ["localhost"]}), "host:port"),
        (config({"worker": ["localhost:1", "localhost:1"]}), "an address twice"),
        (config({"worker": ["localhost:1"], "ps": ["localhost:2"]}), "'ps' job"),
    ],
)
def test_a_bad_tf_config_says_what_is_wrong(call, monkeypatch, text, message):
    monkeypatch.setenv("TF_CONFIG", text)
    assert message in call(t2t_trainer).refusal()
