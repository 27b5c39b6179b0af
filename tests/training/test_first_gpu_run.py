"""What happens around the first update on a machine with GPUs, which a script stands in for."""

import os
import subprocess
from pathlib import Path
from unittest import mock

import pytest
import tensorflow as tf

from t2t_repro import registry
from t2t_repro.base import nvidia
from t2t_repro.base.errors import UserError
from t2t_repro.bin import t2t_decoder, t2t_eval, t2t_server, t2t_trainer
from t2t_repro.run.directory import Run
from t2t_repro.server import serving
from t2t_repro.training import feed
from t2t_repro.training.update import xla
from t2t_repro.training.update.optimizer import Optimizer
from t2t_repro.training.update.schedule import Budget
from t2t_repro.training.update.xla import wants_xla

ROOT = Path(__file__).parents[2]
NVIDIA_SMI = """#!/bin/sh
if [ "$1" = -L ]; then
    echo "GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-1)"
    echo "  MIG 1g.5gb Device 0: (UUID: MIG-1)"
    echo "GPU 1: NVIDIA A100-SXM4-40GB (UUID: GPU-2)"
elif [ "$1" = --query-gpu=name,compute_cap ]; then
    echo "${CARD:-NVIDIA A100-SXM4-40GB, 8.0}"
else
    echo "NVIDIA A100-SXM4-40GB, $DRIVER"
fi
"""


@pytest.fixture
def two_gpus(tmp_path_factory, monkeypatch):
    script = tmp_path_factory.mktemp("bin") / "nvidia-smi"
    script.write_text(NVIDIA_SMI)
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(script.parent), prepend=os.pathsep)
    monkeypatch.setenv("DRIVER", "550.54.15")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setattr(nvidia, "library_versions", dict)
    return script


@pytest.fixture
def until_the_data(call, monkeypatch):
    def stop(*_):
        raise UserError("here the data would be prepared.")

    monkeypatch.setattr(feed, "ensure_data", stop)
    return lambda *flags: call(t2t_trainer, "--problem=wmt14_ende", *flags).err


@pytest.mark.usefixtures("two_gpus")
def test_gpus_that_tensorflow_cannot_use_are_named_before_the_data(until_the_data, monkeypatch):
    warning, error = until_the_data().splitlines()
    assert "lists 2 GPUs (NVIDIA A100-SXM4-40GB), but TensorFlow can use none" in warning
    assert "libraries are not installed. In your clone, run: pip install -e '.[gpu]'" in warning
    assert "data would be prepared" in error
    monkeypatch.setenv("DRIVER", "470.82.01")
    assert "needs NVIDIA's driver 525, not 470" in until_the_data()


@pytest.mark.usefixtures("two_gpus")
def test_with_driver_and_libraries_in_place_tensorflows_own_complaint_is_quoted(
    until_the_data, monkeypatch
):
    monkeypatch.setattr(nvidia, "library_versions", lambda: dict.fromkeys(nvidia.LIBRARIES))
    monkeypatch.setattr(nvidia, "ASKING", "exit('E0 cuda.cc] failed call to cuInit: NO_DEVICE')")
    assert "It says: failed call to cuInit: NO_DEVICE" in until_the_data()


@pytest.mark.usefixtures("two_gpus")
@pytest.mark.parametrize("command", [[t2t_decoder], [t2t_eval], [t2t_server, "--port=0"]])
def test_every_command_that_would_fall_to_the_cpu_says_so(call, trained_run, monkeypatch, command):
    monkeypatch.setattr(serving, "server_of", mock.Mock())
    flags = [*command, f"--output_dir={trained_run.path}"]
    assert call(*flags).err.count("TensorFlow can use none") == 1
    assert "GPU" not in call(*flags, "--engine=ctranslate2").err


@pytest.mark.usefixtures("two_gpus")
@pytest.mark.parametrize(
    ("card", "named"), [("NVIDIA B200, 10.0", True), ("RTX 5090, 12.0", True), ("H100, 9.0", False)]
)
def test_a_card_newer_than_the_kernels_is_named(until_the_data, monkeypatch, card, named):
    monkeypatch.setenv("CARD", card)
    assert ("(Blackwell or later)" in until_the_data()) == named


@pytest.mark.usefixtures("two_gpus")
def test_whoever_asks_for_the_cpu_is_not_warned(until_the_data, monkeypatch):
    assert "warning" not in until_the_data("--worker_gpu=0")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "warning" not in until_the_data()


def test_make_installs_the_gpu_extra_only_where_there_is_a_gpu(two_gpus):
    def commands():
        return subprocess.check_output(["make", "--dry-run", "-B", "demo"], cwd=ROOT, text=True)

    assert "'.[ctranslate2,dev,gpu]'" in commands()
    two_gpus.write_text("#!/bin/sh\necho No devices were found; exit 6\n")
    assert "'.[ctranslate2,dev]'" in commands()


@pytest.mark.parametrize(
    ("name", "budget", "replicas", "wanted"),
    [
        ("transformer_tiny", Budget(None, 300), 1, False),
        ("transformer_tiny", Budget(2000, None), 1, False),
        ("transformer_base", Budget(100_000, None), 8, True),
        ("transformer_base", Budget(100_000, 600), 8, False),
        ("transformer_big", Budget(10_000, None), 8, False),
        ("transformer_big", Budget(10_000, None), 1, True),
    ],
)
def test_only_long_runs_on_gpus_are_compiled(name, budget, replicas, wanted):
    hparams = registry.hparams(name)
    assert wants_xla(hparams, budget, replicas, on_gpu=True) == wanted
    assert not wants_xla(hparams, budget, replicas, on_gpu=False)
    assert wants_xla(hparams.overridden("xla=on"), budget, replicas, on_gpu=False)


def test_a_run_of_format_1_keeps_its_shapes_and_so_its_dropout_masks():
    run = Run.open(ROOT / "tests/released/format-1/translation/run")
    assert run.settings.hparams.xla_shapes == 40
    wanted = [wants_xla(run.settings.hparams, Budget(30, None), 1, gpu) for gpu in (True, False)]
    assert wanted == [True, False]


@pytest.mark.parametrize("works", [True, False])
def test_the_cache_is_used_only_where_a_trial_finds_that_it_works(works, monkeypatch):
    trial = "import os; open(os.environ['TF_XLA_FLAGS'].split(chr(39))[1] + '/a.pb', 'w')"
    monkeypatch.setattr(xla, "TRIAL", trial if works else "import os; os.abort()")
    monkeypatch.setattr(xla, "_folder", None)
    monkeypatch.setenv("TF_XLA_FLAGS", "")
    xla.enable("CPU")
    assert (xla.FLAG in os.environ["TF_XLA_FLAGS"]) == works
    assert ("a restart is quicker" in xla.describe()) == works
    if works:
        with pytest.raises(UserError, match="now empty"), xla.noticing_damage():
            raise tf.errors.DataLossError(None, None, "cannot parse")
        assert not list(xla._folder.glob("*.pb"))


@pytest.mark.slow
def test_a_preflight_refuses_replicas_that_sum_wrongly(call, speck, monkeypatch):
    apply = Optimizer.apply

    def with_a_share_lost(self, gradients, *rest):
        replicas = tf.distribute.get_replica_context().num_replicas_in_sync
        return apply(self, [gradient / replicas for gradient in gradients], *rest)

    monkeypatch.setattr(Optimizer, "apply", with_a_share_lost)
    message = call(t2t_trainer, *speck, "--preflight", "--cpu_replicas=2").refusal()
    assert "the devices disagree" in message
    assert "the gradient by 5.0e-01" in message
