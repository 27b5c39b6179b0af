"""Which checkpoint a command uses."""

import json
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import t2t_repro
from t2t_repro.base.errors import UserError
from t2t_repro.bin import (
    t2t_attention,
    t2t_decoder,
    t2t_eval,
    t2t_exporter,
    t2t_server,
    t2t_translate,
)
from t2t_repro.registry import problem
from t2t_repro.run.directory import Run
from t2t_repro.server import serving
from t2t_repro.training.setup.configuring import configure
from t2t_repro.training.setup.options import TrainingOptions
from t2t_repro.training.setup.teacher import find_teacher

ENGINE = "--engine=ctranslate2"


@pytest.fixture
def arranged(copied_run):
    """The copy with these files, each unlike the others, and evaluations at these steps."""
    weights = dict(np.load(copied_run.checkpoints.path("weights", 600)))

    def arranged(files="weights-1 best-1 weights-2", evaluated=(1, 2)):
        shutil.rmtree(copied_run.checkpoints.directory)
        for kind, step in (name.split("-") for name in files.split()):
            arrays = ((name, w + np.float32(int(step) / 1e4)) for name, w in weights.items())
            copied_run.checkpoints.write(kind, int(step), arrays)
        records = [json.dumps({"kind": "dev", "step": step}) + "\n" for step in evaluated]
        Path("copy/metrics.jsonl").write_text("".join(records))
        return Run.open(copied_run.path)

    return arranged


@pytest.mark.parametrize(
    ("files", "evaluated", "chosen"),
    [
        ("weights-1 best-1 weights-2", [1, 2], "best-00000001"),
        ("best-0 weights-2", [0, 2], "best-00000000"),
        ("weights-1 best-1 weights-2", [1], "weights-00000002"),
        ("weights-1 best-1 weights-2 average-2", [1, 2], "average-00000002"),
        ("best-1 average-2 weights-2 weights-3", [1, 2, 3], "best-00000001"),
        ("best-1 average-2 weights-2 weights-3", [1, 2], "weights-00000003"),
        ("weights-1 weights-2", [], "weights-00000002"),
    ],
)
def test_the_default_is_a_final_average_or_the_best_or_the_newest(
    arranged, files, evaluated, chosen
):
    assert arranged(files, evaluated).checkpoints.for_decoding().path.stem == chosen


@pytest.mark.parametrize(
    "command",
    [
        [t2t_decoder, ENGINE],
        [t2t_eval, ENGINE],
        [t2t_exporter, "--format=ctranslate2"],
        [t2t_translate, ENGINE, "--input=a.txt", "--output=b.txt"],
        [t2t_server, ENGINE, "--port=0"],
        [t2t_attention, "--text=The dog.", "--target=Der Hund."],
    ],
    ids=lambda command: command[0].__name__,
)
def test_every_command_says_which_it_uses_and_takes_another(call, arranged, monkeypatch, command):
    arranged()
    monkeypatch.setattr(serving, "server_of", mock.Mock())
    Path("a.txt").write_text("The dog sees a cat.")
    assert "step 1 of copy, its best" in call(*command, "--output_dir=copy").err
    Path("b.txt").unlink(missing_ok=True)
    last = call(*command, "--output_dir=copy", "--checkpoint_path=last")
    assert "step 2 of copy, its last" in last.err
    absent = call(*command, "--output_dir=copy", "--checkpoint_path=average")
    assert "copy has no average checkpoint" in absent.refusal()


def test_parents_teachers_ensembles_and_python_choose_alike(call, arranged, capfd):
    arranged()
    for choice, step in (None, 1), ("last", 2):
        options = TrainingOptions(warm_start_from=Path("copy"), checkpoint_path=choice)
        assert configure(options).parent_weights.step == step
        find_teacher(Path("copy"), choice, problem("demo_ende"), None).load()
        assert f"Using step {step} of copy" in capfd.readouterr().err
        t2t_repro.load(["copy", "copy"], checkpoint=choice)
        assert capfd.readouterr().err.count(f"step {step} of copy") == 2
        export = t2t_repro.export_model("copy", format="ctranslate2", checkpoint=choice)
        assert f"{step}.npz" in json.loads((export / "export.json").read_text())["checkpoint"]
    with pytest.raises(UserError, match="no average"):
        t2t_repro.load("copy", checkpoint="average")


def test_a_student_that_began_with_the_last_weights_finds_them_again(arranged, capfd):
    arranged()
    known = find_teacher(Path("copy"), "last", problem("demo_ende"), None).fingerprint
    find_teacher(Path("copy"), None, problem("demo_ende"), known).load()
    assert "Using step 2 of copy" in capfd.readouterr().err


@pytest.mark.parametrize("choice", [None, "best"])
def test_a_damaged_best_gives_way_to_the_same_weights_and_not_to_worse(arranged, choice):
    checkpoints = arranged().checkpoints
    checkpoints.path("best", 1).write_bytes(b"")
    assert checkpoints.for_decoding(choice).path == checkpoints.path("weights", 1)
