import json
from pathlib import Path

import pytest

from t2t_repro import registry
from t2t_repro.base import runtime
from t2t_repro.bin import t2t_trainer
from t2t_repro.config import HParams
from t2t_repro.model.transformer import Transformer
from t2t_repro.training.setup import config
from t2t_repro.training.setup.config import Row
from t2t_repro.training.setup.configuring import configure
from t2t_repro.training.setup.options import TrainingOptions

ZEN_3 = "flags\t\t: fpu avx avx2 fma\n"
SKYLAKE = "flags\t\t: fpu avx2 avx512f avx512bw\n"
ZEN_4 = "flags\t\t: fpu avx2 avx512f avx512_bf16 avx512bw\n"
TWO_MACHINES = {"cluster": {"worker": ["a:1", "b:1"]}, "task": {"type": "worker", "index": 0}}


@pytest.fixture
def processor(monkeypatch):
    monkeypatch.delenv("ONEDNN_MAX_CPU_ISA")
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "1")
    monkeypatch.setattr(runtime, "CPU_INFO", Path("cpuinfo"))
    return runtime.CPU_INFO.write_text


@pytest.mark.parametrize(
    ("flags", "xla", "variables", "expected"),
    [
        (ZEN_4, "auto", {}, "bfloat16"),
        (SKYLAKE, "auto", {}, "float32"),
        (None, "auto", {}, "float32"),
        (ZEN_4, "on", {}, "float32"),
        (ZEN_4, "auto", {"TF_ENABLE_ONEDNN_OPTS": "0"}, "float32"),
        (ZEN_4, "auto", {"ONEDNN_MAX_CPU_ISA": "AVX2"}, "float32"),
        (ZEN_4, "auto", {"TF_CONFIG": json.dumps(TWO_MACHINES)}, "float32"),
    ],
)
def test_bfloat16_is_chosen_only_where_its_instructions_would_run(
    processor, monkeypatch, flags, xla, variables, expected
):
    if flags:
        processor(flags)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert config.cpu_precision_for(HParams(xla=xla)) == expected


def test_a_users_model_and_the_runs_of_a_table_stay_in_float32(processor):
    processor(ZEN_4)
    registry.register_model(type("Mine", (Transformer,), {}))
    configs = [
        configure(TrainingOptions()),
        configure(TrainingOptions(model="mine")),
        configure(TrainingOptions(), row=Row(HParams(), None)),
    ]
    assert [c.settings.cpu_precision for c in configs] == ["bfloat16", "float32", "float32"]


@pytest.mark.slow
@pytest.mark.usefixtures("eagerly")
def test_a_run_keeps_its_precision_on_another_processor_unless_it_is_told(call, speck, processor):
    def train(steps, *flags):
        flags = [*speck, "--output_dir=run", "--local_eval_frequency=0", *flags]
        result = call(t2t_trainer, *flags, f"--train_steps={steps}")
        assert result.status == 0, result.err
        return result.err

    processor(ZEN_4)
    at_home = train(1)
    processor(ZEN_3)
    away = train(2)
    assert all("with the CPU (bfloat16)" in err for err in (at_home, away))
    assert ["precision=float32 is faster" in err for err in (at_home, away)] == [False, True]
    assert "with the CPU (float32)" in train(3, "--hparams=precision=float32")

    processor(ZEN_4)
    settings = json.loads(Path("run/run.json").read_text())
    del settings["cpu_precision"]  # as in the first release
    settings["hparams"]["precision"] = "auto"
    Path("run/run.json").write_text(json.dumps(settings))
    assert "with the CPU (float32)" in train(4)
