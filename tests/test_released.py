"""What users have stored, and the programs that they have written, work in every later release.

Each folder in released/ was written by the first release of its format, beside what that release
gave for it. Never change or regenerate one: add another for a new format. All text is synthetic.
"""

import argparse
import importlib
import json
import shutil
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf

import t2t_repro
import t2t_repro.layers
from t2t_repro.bin import t2t_ablate, t2t_avg_all, t2t_decoder, t2t_eval, t2t_trainer
from t2t_repro.training.update.train_step import TrainStep
from tests.shortcuts import with_grappler

RELEASED = sorted(Path(__file__).with_name("released").glob("format-*"))
FILES = {"translation": "--train_files=pairs.tsv", "parser": "--train_files=trees.mrg"}


@pytest.fixture(params=RELEASED, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def stored(release):
    """The last record of each kind in a finished run, in a copy of the folder."""
    shutil.copytree(release, ".", dirs_exist_ok=True)
    return last_records()


@pytest.fixture(params=FILES)
def stopped(release, request):
    """What the release gave for a run that was stopped half way, in a copy of its folder."""
    return opened(release / request.param) | {"files": FILES[request.param]}


def opened(folder):
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    return json.loads(Path("expected.json").read_text())


def last_records():
    records = map(json.loads, Path("run/metrics.jsonl").read_text().splitlines())
    return {record["kind"]: record for record in records}


def assert_same(ours, theirs):
    """For JSON. Later releases may add keys, and other processors round otherwise."""
    if isinstance(theirs, dict):
        for key in theirs:
            assert_same(ours[key], theirs[key])
    elif isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        assert ours == (pytest.approx(theirs, 1e-4, 1e-4) if type(theirs) is float else theirs)


def test_it_decodes_and_scores_as_its_own_release_did(call, stored):
    result = call(t2t_decoder, "--output_dir=run", stdin=b"The bird hears a woman.")
    assert result.out.endswith(" Vogel hört eine Frau.\n")
    assert call(t2t_avg_all, "--model_dir=run", "--output_dir=again").status == 0
    for run in ("run", "again"):
        scores = json.loads(call(t2t_eval, f"--output_dir={run}", "--json").out)
        for name in ("step", "loss", "bleu"):
            assert scores[name] == pytest.approx(stored["final"][name], rel=1e-4)


def test_it_resumes_on_its_data_where_it_was(call, stored):
    step = stored["train"]["step"]
    flags = ["--t2t_usr_dir=corpus", "--data_dir=data", "--output_dir=run"]
    result = call(t2t_trainer, *flags, f"--train_steps={step + 20}", "--local_eval_frequency=0")
    assert f"Resuming at step {step}" in result.err
    resumed = last_records()["train"]
    assert resumed["step"] == step + 20
    assert resumed["loss"] == pytest.approx(stored["train"]["loss"], rel=0.15)
    assert resumed["seconds"] > stored["train"]["seconds"]


@pytest.fixture
def thirty_updates(call, monkeypatch):
    """Interrupts the trainer, as a smaller budget would change the rate. Gives the losses."""

    def thirty_updates(*flags):
        losses, weights, update = [], [], TrainStep.update

        def watched(self, *arguments):
            if not losses:
                weights.append(dict(self.weights))
            if len(losses) == 30:
                weights.append(dict(self.weights))
                raise KeyboardInterrupt
            losses.append((result := update(self, *arguments)).loss)
            return result

        monkeypatch.setattr(TrainStep, "update", watched)
        monkeypatch.setattr(
            "t2t_repro.training.update.train_step.batches_per_replica", lambda strategy: 1
        )  # as recorded
        result = call(t2t_trainer, *flags, "--data_dir=data", "--local_eval_frequency=0")
        assert result.status == 130, result.err
        assert len(list(Path("data").glob("*/data.json"))) == 1  # the stored data served
        return losses, *weights

    return thirty_updates


def test_a_stopped_run_goes_on_to_its_releases_losses_and_weights(stopped, thirty_updates):
    with with_grappler():
        losses, _, weights = thirty_updates("--output_dir=run", stopped["files"])
    assert losses == pytest.approx(stopped["losses"][100:130], rel=1e-3)
    expected = np.load("resumed.npz")
    assert list(weights) == list(expected)
    for name in expected:
        np.testing.assert_allclose(weights[name], expected[name], atol=2e-3, err_msg=name)


def test_the_same_seed_gives_the_same_first_weights_and_losses(stopped, thirty_updates):
    settings = json.loads(Path("run/run.json").read_text())
    hparams = ",".join(f"{name}={value}" for name, value in settings["hparams"].items())
    flags = [f"--{name}={settings[name]}" for name in ("problem", "vocab_size", "hparams_set")]
    losses, first, _ = thirty_updates(*flags, f"--hparams={hparams}", stopped["files"])
    assert_same({name: w.ravel()[:3].tolist() for name, w in first.items()}, stopped["initial"])
    assert losses == pytest.approx(stopped["losses"][:30], rel=1e-3)


def test_a_stopped_run_decodes_scores_and_exports_as_in_its_release(call, stopped):
    search = "--decode_hparams=write_beam_scores=true"
    decoded = call(t2t_decoder, "--output_dir=run", "--decode_from_file=input.txt", search)
    assert decoded.out == stopped["decoder"]
    scores = json.loads(call(t2t_eval, "--output_dir=run", "--json").out)
    assert_same(scores, {k: v for k, v in stopped["eval"].items() if k != "signature"})

    export = tf.saved_model.load(t2t_repro.export_model("run"))
    lines = Path("input.txt").read_text().splitlines()
    texts = export.signatures["serving_default"](text=tf.constant(lines))["text"].numpy()
    expected = [line.partition("\t")[0] for line in stopped["decoder"].splitlines()]
    assert [text.decode() for text in texts] == expected


@pytest.mark.usefixtures("eagerly")
def test_an_ablation_keeps_its_table_and_takes_another_row(call, release):
    expected = opened(release / "translation")["ablation"]
    settings = json.loads(Path("ablation/base-seed1/run.json").read_text())
    hparams = ",".join(f"{name}={value}" for name, value in settings["hparams"].items())
    flags = ["--problem=parallel_text", FILES["translation"], "--vocab_size=400", "--data_dir=data"]
    flags += ["--output_dir=ablation", f"--hparams={hparams}"]
    again = call(t2t_ablate, *flags, "--rows=E")
    assert (again.out, "Run 1" in again.err) == (expected, False)
    more = call(t2t_ablate, *flags, "--rows=dropout_0").out.splitlines()
    (added,) = set(more) - set(expected.splitlines())
    assert added.startswith("| (D) dropout_0 |")


def test_a_keras_file_of_the_public_layers_loads_with_its_optimizer(release):
    expected = opened(release / "keras")
    model, ids = keras.saving.load_model("layers.keras"), np.array(expected["ids"])
    np.testing.assert_allclose(model(ids), expected["outputs"], atol=1e-4)
    assert int(model.optimizer.iterations) == 2


def test_a_keras_file_of_a_parser_loads(release):
    expected = opened(release / "parser")
    model, ids = keras.saving.load_model("parser.keras"), np.array(expected["ids"])
    np.testing.assert_allclose(model(ids)[..., :4], expected["outputs"], atol=1e-4)
    model.save("again.keras")
    np.testing.assert_array_equal(keras.saving.load_model("again.keras")(ids), model(ids))


def test_every_command_keeps_its_flags(release):
    for name, flags in json.loads((release / "flags.json").read_text()).items():
        spy = mock.patch.object(
            argparse.ArgumentParser, "parse_known_args", autospec=True, side_effect=SystemExit
        )
        with spy as parse, pytest.raises(SystemExit):
            importlib.import_module(f"t2t_repro.bin.{name}").main([])
        actions = parse.call_args.args[0]._actions
        assert {action.option_strings[-1] for action in actions} >= flags.keys()


@pytest.mark.usefixtures("eagerly")
def test_a_program_that_uses_every_public_name_gives_the_same_results(release):
    path = release / "program.py"
    # The changelog's step for having the model's own output.
    program = path.read_text().replace("search = {", 'search = {"repair": False, ')
    names = {"__file__": str(path), "__name__": "program"}
    exec(compile(program, path, "exec"), names)
    assert_same(names["results"], json.loads((release / "program.json").read_text()))
