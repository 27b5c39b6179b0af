"""A run that has been edited, cut short or pruned gives status 2 or the right result."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from t2t_repro.bin import (
    t2t_attention,
    t2t_avg_all,
    t2t_decoder,
    t2t_eval,
    t2t_exporter,
    t2t_trainer,
)
from t2t_repro.inference.translator import Translator
from t2t_repro.run.checkpoints import Checkpoints

RUN = "--output_dir=copy"
NEWEST = Path("copy/checkpoints/weights-00000600.npz")
USES = [
    (t2t_decoder, RUN),
    (t2t_decoder, RUN, "--engine=ctranslate2"),
    (t2t_eval, RUN),
    (t2t_exporter, RUN),
    (t2t_attention, RUN, "--text=A dog."),
]
pytestmark = pytest.mark.usefixtures("copied_run")


def edit(**changes):
    settings = json.loads(Path("copy/run.json").read_text())
    for name, value in changes.items():
        (settings["hparams"] if name in settings["hparams"] else settings)[name] = value
    Path("copy/run.json").write_text(json.dumps(settings))


def rewrite(change):
    weights = {name: change(array) for name, array in np.load(NEWEST).items()}
    np.savez(NEWEST, **weights)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"norm_position": "post"}, "trained with norm_position=pre, not post"),
        ({"num_heads": 2}, "trained with num_heads=4, not 2"),  # no shape depends on it
        ({"task": "tagging"}, "tagging"),
        ({"languages": ["en"]}, "languages must be a source and a target"),
        ({"sources": "a.tsv"}, "sources must be a dict, not 'a.tsv'"),
    ],
)
def test_an_edited_run_json_is_refused_by_every_command(call, data_dir, changes, message):
    edit(**changes)
    others = (t2t_avg_all, "--model_dir=copy"), (t2t_trainer, RUN, f"--data_dir={data_dir}")
    for use in (*USES, *others):
        refusal = call(*use).refusal()
        assert message in refusal, use
        assert "run.json" in refusal


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"norm_position": "post"}, "no use for"),
        ({"num_hidden_layers": 1}, "no use for"),
        ({"task": "parsing"}, "not one for parsing"),
        ({"task": "tagging"}, "unknown task 'tagging'"),
        ({"vocabulary_kind": "subwords"}, "cannot be read as the vocabulary_kind 'subwords'"),
    ],
)
def test_so_is_one_whose_checkpoint_records_no_settings_as_in_format_1(call, changes, message):
    rewrite(lambda array: array)
    assert not zipfile.ZipFile(NEWEST).comment
    edit(**changes)
    for use in USES[:2]:
        assert message in call(*use).refusal()


def test_a_test_set_cut_at_the_end_of_a_line_is_refused(call):
    path = Path("copy/test.jsonl")
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:150]))
    for use in (t2t_eval, RUN, "--eval_use_test_set"), (t2t_avg_all, "--model_dir=copy"):
        assert "test.jsonl has 150 pairs, but was written with 200" in call(*use).refusal()


def test_weights_that_are_not_finite_are_refused(call):
    rewrite(lambda array: array * np.nan)
    for use in (*USES, (t2t_avg_all, "--model_dir=copy")):
        assert "weights-00000600.npz has values that are not finite" in call(*use).refusal()


def test_so_are_weights_that_overflow(call):
    rewrite(lambda array: array * np.float32(1e30))
    for use in USES[:3]:
        assert "scores are not finite" in call(*use, stdin=b"A dog.").refusal(), use


@pytest.mark.parametrize(
    ("command", "flag", "target"),
    [
        (t2t_decoder, "--decode_to_file", NEWEST),
        (t2t_decoder, "--decode_to_file", "copy/checkpoints/../vocabulary.model"),
        (t2t_decoder, "--decode_to_file", "link"),
        (t2t_attention, "--to", "copy/curves.png"),
        (t2t_exporter, "--export_dir", "copy/checkpoints"),
        (t2t_avg_all, "--output_dir", "copy/checkpoints/average-00000700.npz"),
        (t2t_trainer, "--data_dir", "copy/events"),
    ],
)
def test_no_output_takes_the_place_of_a_runs_own_file(call, command, flag, target):
    Path("link").symlink_to("copy/run.json")
    refusal = call(command, f"{flag}={target}").refusal()
    assert f"{flag}: {target} is one of" in refusal


def test_nor_that_of_data_or_an_old_model_but_a_new_name_beside_them_is_fine(call, data_dir):
    Path("model.ckpt-5.index").touch()
    for target in (next(data_dir.glob("demo_ende-*/train-*")), "model.ckpt-5.index"):
        assert "own files" in call(t2t_decoder, f"--decode_to_file={target}").refusal()
    assert call(*USES[0], f"--decode_to_file={NEWEST}.de").status == 0


@pytest.mark.parametrize("use", USES[:2])
def test_a_checkpoint_that_is_pruned_while_the_engine_starts_is_still_read(call, monkeypatch, use):
    def prune_and_load(*arguments, **keywords):
        shutil.rmtree("copy/checkpoints")
        return load(*arguments, **keywords)

    load = Translator.open
    monkeypatch.setattr(Translator, "open", prune_and_load)
    assert call(*use, stdin=b"The girl sees a horse.").out == "Das Mädchen sieht ein Pferd.\n"


@pytest.mark.parametrize("use", [USES[0], (t2t_avg_all, "--model_dir=copy")])
def test_one_that_is_pruned_before_it_is_opened_gives_way_to_the_next(call, monkeypatch, use):
    def save_prune_and_open(self, path, original=Checkpoints.open):
        if NEWEST.exists():
            NEWEST.rename(self.path("weights", 900))
        return original(self, path)

    monkeypatch.setattr(Checkpoints, "open", save_prune_and_open)
    result = call(*use)
    assert (result.status, "step 900" in result.err) == (0, True)
