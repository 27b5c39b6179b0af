import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from t2t_repro.base.storage import exclusive
from t2t_repro.bin import t2t_eval, t2t_trainer
from t2t_repro.run.directory import LOCK, Run
from t2t_repro.training import loop
from t2t_repro.training.update.train_step import StepResult, TrainStep
from tests.processes import wait_until

SMALL = "num_hidden_layers=1,hidden_size=16,filter_size=16,tokens_per_update=200,extra_length=1"


@pytest.fixture
def train(call, data_dir):
    """Trains a very small model, by default without evaluating it."""

    def train(*flags, hparams="", to="run"):
        common = [f"--data_dir={data_dir}", f"--output_dir={to}", "--local_eval_frequency=0"]
        return call(t2t_trainer, *common, f"--hparams={SMALL},{hparams}", *flags)

    return train


def records(path, kind):
    lines = (Path(path) / "metrics.jsonl").read_text().splitlines()
    return [record for record in map(json.loads, lines) if record["kind"] == kind]


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_model_really_learns_the_demo_task(call, trained_run):
    result = call(t2t_eval, f"--output_dir={trained_run.path}", "--eval_use_test_set", "--json")
    scores = json.loads(result.out)
    assert scores["bleu"] > 90
    assert scores["perplexity"] == pytest.approx(np.exp(scores["loss"]))
    assert (scores["step"], scores["split"], scores["synthetic"]) == (600, "test", True)


def test_metrics_and_tensorboard_have_the_same_curves(trained_run):
    training = records(trained_run.path, "train")
    assert [record["step"] for record in training] == list(range(50, 601, 50))
    assert training[-1]["loss"] < training[0]["loss"] / 5
    assert [record["step"] for record in records(trained_run.path, "dev")] == [300, 600]

    [file] = (trained_run.path / "events").iterdir()
    events = map(
        tf.compat.v1.Event.FromString, tf.data.TFRecordDataset(str(file)).as_numpy_iterator()
    )
    points = {(v.tag, e.step): tf.make_ndarray(v.tensor) for e in events for v in e.summary.value}
    assert points["train_synthetic/loss", 600] == pytest.approx(training[-1]["loss"])
    [final] = records(trained_run.path, "final")
    assert points["final_synthetic/bleu", 600] == pytest.approx(final["bleu"])


@pytest.mark.slow
def test_replicas_train_average_and_evaluate_as_t2t_eval_does(train, call):
    flags = ["--train_steps=21", "--cpu_replicas=2", "--keep_checkpoint_max=1"]
    hparams = "checkpoint_steps=2,average_checkpoints=3,learning_rate_warmup_steps=1"
    result = train(*flags, "--local_eval_frequency=99", hparams=hparams)
    assert "with 2 CPU replicas" in result.err
    assert result.out.endswith("(beam 4) on synthetic data\n")
    assert Run.open(Path("run")).checkpoints.steps("weights") == [18, 20, 21]
    evaluation = call(t2t_eval, "--output_dir=run", "--json")
    assert "averaged checkpoints up to step 21" in evaluation.err
    assert json.loads(evaluation.out)["loss"] == pytest.approx(records("run", "final")[0]["loss"])


def test_minutes_end_training_shape_the_rate_and_count_time_already_spent(train, monkeypatch):
    now, rates, tokens = [0.0], [], []

    def six_second_update(self, buckets, step, rate):
        now[0] += 6
        rates.append(rate)
        tokens.append(sum(np.count_nonzero(bucket.targets) for bucket in buckets))
        return StepResult([1.0, 1.0])

    monkeypatch.setattr(loop.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(TrainStep, "update", six_second_update)
    hparams = "learning_rate=1,learning_rate_warmup_steps=1"
    result = train("--train_minutes=0.5", "--save_checkpoints_secs=10", hparams=hparams)
    assert rates == pytest.approx([1, 0.8, 0.6, 0.4, 0.2])
    speed = round(sum(tokens[1:3]) / 12)  # the first update's time goes into tracing
    assert f"step 3  loss 1.000  rate 6.0e-01  {speed} tok/s  0:12 left" in result.err
    assert Run.open(Path("run")).checkpoints.steps("weights") == [2, 4, 5]

    assert "has used its budget" in train("--train_minutes=0.5").err
    train("--train_minutes=0.7")
    assert len(rates) == 7


@pytest.mark.usefixtures("eagerly")
def test_a_loss_that_is_not_finite_stops_the_run_and_spares_its_checkpoints(train):
    result = train(
        "--train_steps=9",
        hparams="optimizer=adam,checkpoint_steps=1,learning_rate=1e9,learning_rate_warmup_steps=1",
    )
    assert "lower learning_rate" in result.refusal()
    files = list(Path("run/checkpoints").iterdir())
    assert files
    assert all(np.isfinite(array).all() for file in files for array in np.load(file).values())


def test_results_are_read_late_but_before_anything_is_saved(train, monkeypatch):
    events = []

    class Watched(StepResult):
        @property
        def values(self):
            events.append(-self._tensor)
            return [1.0, np.nan if self._tensor == 6 else 1.0]

    def update(self, buckets, step, rate):
        events.append(step)
        return Watched(step)

    monkeypatch.setattr(loop.time, "monotonic", lambda: 1e-3 * len(events))
    monkeypatch.setattr(TrainStep, "update", update)
    result = train("--train_steps=9", hparams="checkpoint_steps=4")
    assert "norm is nan at step 6" in result.refusal()
    assert list(dict.fromkeys(events)) == [1, -1, 2, 3, 4, -2, -3, -4, 5, 6, 7, 8, -5, -6]
    assert Run.open(Path("run")).checkpoints.steps("weights") == [4]


def test_compiling_counts_against_the_minutes_but_leaves_the_rate_alone(train, monkeypatch):
    now, rates = [0.0], []

    def compile_for_twelve_seconds(train_step, stopping):
        now[0] += 12
        return 12

    def six_second_update(self, buckets, step, rate):
        now[0] += 6
        rates.append(rate)
        if len(rates) == 2:
            signal.raise_signal(signal.SIGTERM)
        return StepResult([1.0, 1.0])

    monkeypatch.setattr(loop.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(loop, "compile_all", compile_for_twelve_seconds)
    monkeypatch.setattr(TrainStep, "update", six_second_update)
    for _ in range(2):  # the restart compiles again
        train("--train_minutes=1", hparams="xla=on,learning_rate=1,learning_rate_warmup_steps=1")
    assert rates == pytest.approx([1, 7 / 8, 3 / 4, 9 / 16, 3 / 8, 3 / 16])
    assert now[0] == 60


@pytest.mark.usefixtures("eagerly")
def test_a_damaged_newest_checkpoint_falls_back_to_the_one_before(call, copied_run, data_dir):
    copied_run.checkpoints.path("weights", 600).write_bytes(b"cut short")
    flags = [f"--data_dir={data_dir}", "--output_dir=copy", "--local_eval_frequency=0"]
    result = call(t2t_trainer, *flags, "--train_steps=302")
    assert "weights-00000600.npz is damaged" in result.err
    assert copied_run.checkpoints.for_decoding().path.name == "weights-00000302.npz"
    assert [record["step"] for record in records("copy", "train")][-2:] == [300, 302]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--hparams=hidden_size=32", "hidden_size=64, not 32"),
        ("--hparams=optimizer=adam", "optimizer=muon, not adam"),
        ("--hparams_set=transformer_base", "--hparams_set=transformer_tiny, not transformer_base"),
        ("--problem=demo_ende_rev", "--problem=demo_ende, not demo_ende_rev"),
        ("--vocab_size=500", "--vocab_size=800, not 500"),
        ("--random_seed=2", "--random_seed=1, not 2"),
    ],
)
def test_a_run_refuses_other_settings_by_name_and_is_unharmed(call, copied_run, flag, message):
    before = snapshot("copy")
    assert message in call(t2t_trainer, "--output_dir=copy", flag).refusal()
    assert snapshot("copy") == before


def test_data_with_another_vocabulary_is_refused(call, copied_run, data_dir):
    settings = copied_run.path / "run.json"
    settings.write_text(settings.read_text().replace(copied_run.settings.vocabulary_sha256, "0"))
    result = call(t2t_trainer, "--output_dir=copy", f"--data_dir={data_dir}")
    assert "another vocabulary" in result.refusal()


def test_two_trainers_cannot_share_a_run(call, copied_run, data_dir):
    with exclusive(copied_run.path / LOCK, ""):
        result = call(t2t_trainer, "--output_dir=copy", f"--data_dir={data_dir}")
    assert "another trainer is using copy" in result.refusal()


def test_someone_elses_files_are_not_overwritten(call):
    Path("dev.jsonl").write_text("mine")
    assert "would overwrite its dev.jsonl" in call(t2t_trainer, "--output_dir=.").refusal()


def test_more_gpus_than_there_are_is_an_error(call):
    assert "TensorFlow sees 0 GPUs" in call(t2t_trainer, "--worker_gpu=8").refusal()
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_ctrl_c_saves_even_if_it_ends_the_reader_of_the_log_too(speck):
    command = [Path(sys.executable).with_name("t2t-trainer"), *speck, "--output_dir=run"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        wait_until(Path("run/metrics.jsonl").exists)
        process.stderr.close()
        process.send_signal(signal.SIGINT)
    assert Run.open(Path("run")).checkpoints.resumable_steps()[0] < 1500


@pytest.mark.slow
def test_sigterm_saves_and_exits_and_tensorflow_stays_quiet(data_dir, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL")
    flags = [f"--data_dir={data_dir}", "--output_dir=run", f"--hparams={SMALL}"]
    command = [Path(sys.executable).with_name("t2t-trainer"), *flags, "--local_eval_frequency=3"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        lines = []
        for line in process.stderr:
            lines.append(line)
            if line.startswith("Step 3,"):
                process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    step = Run.open(Path("run")).checkpoints.resumable_steps()[-1]  # step 3 is the first best
    assert lines[-1] == f"Stopped at step {step}. Run the same command to continue.\n"
    ours = (
        "Learning",
        "Generated",
        "  Pieces",
        "  Kept",
        "Waiting",
        "Training",
        "Step",
        "Counted cost",
        "Achieved",
        "Saving",
        "Stopped",
        "\n",
    )
    assert [line for line in lines if not line.startswith(ours)] == []
