import dataclasses
import json
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import t2t_repro
from t2t_repro.bin import t2t_avg_all, t2t_decoder, t2t_eval, t2t_trainer
from t2t_repro.run.directory import Run

FLAGS = ["--model_dir=copy", "--output_dir=averaged"]


@pytest.fixture
def numbered(copied_run):
    """Twenty weights of 40 kB, equal to their step. Steps 700 and 2000 were saved by the clock."""
    shutil.rmtree(copied_run.checkpoints.directory)
    for step in [*range(300, 2401, 300), 700, 2000, 2450]:
        arrays = ((f"w{i}", np.full(10_000, step, np.float32)) for i in range(20))
        copied_run.checkpoints.write("weights", step, arrays)
    hparams = copied_run.settings.hparams.overridden("average_checkpoints=2")
    Run(copied_run.path, dataclasses.replace(copied_run.settings, hparams=hparams)).save_settings()
    return copied_run


def mean():
    return np.load(Run.open(Path("averaged")).checkpoints.for_decoding().path)["w7"][0]


def test_the_output_is_a_run_that_needs_nothing_else(call, copied_run, data_dir):
    assert call(t2t_avg_all, *FLAGS, "--n=2").status == 0
    first, second = (np.load(copied_run.checkpoints.path("weights", step)) for step in (300, 600))
    average = np.load("averaged/checkpoints/average-00000600.npz")
    for name in first:
        np.testing.assert_allclose(average[name], (first[name] + second[name]) / 2, atol=1e-6)

    assert json.loads(call(t2t_eval, "--output_dir=averaged", "--json").out)["bleu"] > 80
    shutil.rmtree("copy")
    result = call(t2t_decoder, "--output_dir=averaged", stdin=b"The girl sees a horse.")
    assert "Using the averaged checkpoints up to step 600" in result.err
    assert result.out == "Das Mädchen sieht ein Pferd.\n"
    refusal = call(t2t_trainer, "--output_dir=averaged", f"--data_dir={data_dir}").refusal()
    assert "--warm_start_from" in refusal


@pytest.mark.parametrize(
    ("flags", "steps"),
    [
        ([], [2400, 2450]),
        (["--n=4"], [1800, 2100, 2400, 2450]),
        (["--n=10"], [600, 700, 900, 1200, 1500, 1800, 2000, 2100, 2400, 2450]),
    ],
)
def test_saves_by_the_clock_count_only_when_the_others_are_too_few(call, numbered, flags, steps):
    call(t2t_avg_all, *FLAGS, *flags)
    assert mean() == pytest.approx(np.mean(steps))


def test_eleven_models_are_averaged_in_the_memory_of_two(call, numbered):
    tracemalloc.start()
    call(t2t_avg_all, *FLAGS, "--n=11")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert mean() == pytest.approx(1450)
    assert peak < 2 * 20 * 40_000


def test_a_damaged_checkpoint_is_left_out_with_a_warning(call, numbered):
    numbered.checkpoints.path("weights", 2400).write_bytes(b"")
    assert "weights-00002400.npz is damaged" in call(t2t_avg_all, *FLAGS, "--n=3").err
    assert mean() == (2100 + 2450) / 2


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--n=3", "only 2 checkpoints"),
        ("--output_dir=copy", "copy exists already"),
        ("--model_dir=absent", "absent is not a run"),
    ],
)
def test_a_mistake_writes_nothing(call, copied_run, flag, message):
    assert message in call(t2t_avg_all, *FLAGS, flag).refusal()
    assert [path.name for path in Path().iterdir()] == ["copy"]


@pytest.mark.usefixtures("eagerly")
def test_what_is_handed_on_holds_no_sentence_and_no_path(call, tmp_path):
    (folder := tmp_path / "clients").mkdir()
    pairs = "".join(
        f"Patient {n} is well again.\tPatient {n} ist wieder wohlauf.\n" for n in range(30)
    )
    (folder / "notes.tsv").write_text(pairs)
    small = (
        "num_hidden_layers=1,hidden_size=8,tokens_per_update=64,extra_length=1,checkpoint_steps=1"
    )
    flags = {"problem": "parallel_text", "train_files": [folder / "notes.tsv"], "hparams": small}
    flags |= {"local_eval_frequency": 0, "data_dir": folder / "data"}
    parent = t2t_repro.train(**flags, vocab_size=300, train_steps=1, output_dir=folder / "parent")
    run = t2t_repro.train(**flags, warm_start_from=parent, train_steps=2, output_dir=folder / "run")
    call(t2t_avg_all, f"--model_dir={run}", "--output_dir=out/mean", "--n=2")
    t2t_repro.save(t2t_repro.load(run).transformer(), "out/saved", like="out/mean")
    t2t_repro.export_model(run, "out/fast", format="ctranslate2")
    for content in (path.read_bytes() for path in Path("out").rglob("*") if path.is_file()):
        assert not any(
            s in content for s in (b"is well", b"clients", b"notes.tsv", bytes(tmp_path))
        )

    for name in ("mean", "saved"):
        flags = f"--output_dir=out/{name}", "--engine=ctranslate2"
        assert "dev set of 1 pair" in call(t2t_eval, *flags).out
    shutil.rmtree(run)
    assert "Give --test_files" in call(t2t_eval, *flags).refusal()
    assert "30 pairs" in call(t2t_eval, *flags, f"--test_files={folder}/notes.tsv").out


@pytest.mark.parametrize(("name", "kind"), [("averaged", "average"), ("t5", "best")])
def test_a_model_with_nothing_to_average_is_copied_without_its_text(call, name, kind):
    model = Run.open(Path(__file__).parents[1] / "released/f4dc44d" / name)
    assert call(t2t_avg_all, f"--model_dir={model.path}", "--output_dir=again").status == 0
    again = Run.open(Path("again"))
    assert (again.held_out("dev"), again.settings.sources) == ([], {})
    ours, theirs = (np.load(run.checkpoints.for_decoding(kind).path) for run in (again, model))
    assert all(np.array_equal(ours[name], theirs[name]) for name in theirs)
