"""Fixtures for all tests. One small trained run is shared, so that the suite stays quick."""

import io
import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from t2t_repro.base.runtime import start_tensorflow

if "PYTEST_XDIST_WORKER" in os.environ:  # each core has a process already
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
COMPILE_SOONER = "--xla_backend_optimization_level=0 --xla_cpu_opt_preset=fast_compile"
os.environ.setdefault("XLA_FLAGS", COMPILE_SOONER)
# Also for the commands that tests start, on a machine that has GPUs.
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
os.environ["TF_XLA_FLAGS"] = "--tf_xla_persistent_cache_directory="
# This limits nothing, but then runs are in float32 on any processor, as the recorded ones were.
os.environ.setdefault("ONEDNN_MAX_CPU_ISA", "DEFAULT")
start_tensorflow()

import tensorflow as tf  # noqa: E402

from t2t_repro import registry  # noqa: E402
from t2t_repro.base.storage import exclusive  # noqa: E402
from t2t_repro.bin import t2t_trainer  # noqa: E402
from t2t_repro.run.directory import Run  # noqa: E402
from tests.shortcuts import (  # noqa: E402
    collect_seldom,
    shared_traces,
    use_grappler,
    with_grappler,
    without_graphs,
)

# Devices must be arranged before TensorFlow runs its first op.
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 8
)
tf.config.list_logical_devices()
tf.debugging.disable_traceback_filtering()
use_grappler(False)
collect_seldom()

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


class Finished(NamedTuple):
    status: int
    out: str
    err: str

    def refusal(self):
        """The message of a command that met a user's mistake, having checked its form."""
        assert (self.status, self.out) == (2, ""), self
        assert "Traceback" not in self.err
        message = self.err[self.err.index("error: ") :]
        assert len(message) < 1000
        return message


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The first process trains the shared run, while the others have tests that need not wait."""
    for item in items:
        marker = item.get_closest_marker("slow_after_the_first")
        if marker and any(item.callspec.indices.values()):
            item.add_marker("slow")
    items.sort(key=lambda item: "trained_run" not in item.fixturenames)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def user_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache := tmp_path_factory.mktemp("cache")))
    return cache


@pytest.fixture(autouse=True)
def _fresh_collective_keys():
    """Strategies in one process would share keys, and clash if their sizes differ."""
    tf.distribute.MirroredStrategy._collective_key_base += 10


@pytest.fixture(autouse=True)
def _fresh_registry(monkeypatch):
    registry.describe()
    monkeypatch.setattr(registry, "_problems", dict(registry._problems))
    monkeypatch.setattr(registry, "_hparams_sets", dict(registry._hparams_sets))
    monkeypatch.setattr(registry, "_replaced_sets", {})
    monkeypatch.setattr(registry, "_schedules", {})
    monkeypatch.setattr(registry, "_models", dict(registry._models))
    for name in [name for name in sys.modules if name.startswith("t2t_usr_")]:
        del sys.modules[name]


@pytest.fixture(scope="session", autouse=True)
def _shared_traces():
    with shared_traces():
        yield


@pytest.fixture
def eagerly():
    with without_graphs():
        yield


@pytest.fixture
def speck(data_dir):
    """The trainer's flags for a very small model on a very small corpus."""
    return [
        f"--t2t_usr_dir={Path(__file__).with_name('few_pairs')}",
        "--problem=few_pairs",
        "--hparams_set=transformer_speck",
        f"--data_dir={data_dir}",
    ]


@pytest.fixture
def call(capfd, monkeypatch):
    """Runs a command's main in this process."""

    def call(command, *flags, stdin=b""):
        capfd.readouterr()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = command.main([str(flag) for flag in flags])
        return Finished(status, *capfd.readouterr())

    return call


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the real corpora in ../shared/data, which are not ours to distribute")
    return SHARED_DATA


@pytest.fixture(scope="session")
def common_folder(tmp_path_factory):
    """The same folder in all of pytest-xdist's processes."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session")
def data_dir(common_folder):
    """Where tests that train on the same problem share its data."""
    return common_folder / "data"


@pytest.fixture(scope="session")
def trained_run(common_folder, data_dir):
    """A model that has learned the demo task. Tests must not change it."""
    path = common_folder / "trained"
    hparams = (
        "num_hidden_layers=2,hidden_size=64,filter_size=128,layer_prepostprocess_dropout=0,"
        "tokens_per_update=768,learning_rate=0.01,learning_rate_warmup_steps=40,"
        "max_length=64,checkpoint_steps=300"
    )
    flags = [f"--data_dir={data_dir}", f"--output_dir={path}", f"--hparams={hparams}"]
    flags.append("--hparams_set=transformer_tiny")
    with (
        exclusive(common_folder / "lock", "Another process is training.", wait=True),
        with_grappler(),
    ):
        if not path.exists():
            assert t2t_trainer.main([*flags, "--train_steps=600"]) == 0
    return Run.open(path)


@pytest.fixture
def copied_run(trained_run, tmp_path):
    """A copy of `trained_run` that a test may change."""
    return Run.open(shutil.copytree(trained_run.path, tmp_path / "copy"))
