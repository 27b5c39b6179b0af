"""What commit f4dc44d stored, under defaults that have changed since. See record_f4dc44d.py."""

import json
import shutil
from pathlib import Path
from unittest import mock

import ctranslate2
import pytest
import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the ops of an export's tokeniser)

import t2t_repro
from t2t_repro import registry
from t2t_repro.base.errors import UserError
from t2t_repro.bin import t2t_ablate, t2t_decoder, t2t_eval, t2t_trainer
from t2t_repro.data.generation import ensure_data
from t2t_repro.data.sources import Sources
from t2t_repro.run.directory import Run
from t2t_repro.training.update.train_step import TrainStep

RELEASE = Path(__file__).with_name("released") / "f4dc44d"
EXPECTED = json.loads((RELEASE / "expected.json").read_text())


@pytest.fixture(autouse=True)
def _in_a_copy(_in_an_empty_folder):
    shutil.copytree(RELEASE, ".", dirs_exist_ok=True)


def folders():
    return sorted(path for path in Path().glob("t2t_*/*") if path.is_dir())


def assert_decodes(call, expected, *flags):
    search = "--decode_hparams=write_beam_scores=true"
    lines = call(t2t_decoder, *flags, "--decode_from_file=input.txt", search).out.splitlines()
    for ours, theirs in zip(lines, expected.splitlines(), strict=True):
        (text, score), (same_text, same_score) = ours.split("\t"), theirs.split("\t")
        assert (text, float(score)) == (same_text, pytest.approx(float(same_score), abs=0.011))


@pytest.mark.parametrize(
    ("name", "command"),
    [("stopped", t2t_trainer), ("ablation", t2t_ablate), ("tuned", t2t_trainer)],
)
def test_the_same_command_goes_on_with_its_own_set_and_data(call, monkeypatch, name, command):
    """Each began on what is now left out or turned round, and none names its set."""

    def watched(self, *arguments):
        losses.append((result := update(self, *arguments)).loss)
        return result

    losses, update, before = [], TrainStep.update, folders()
    monkeypatch.setattr(TrainStep, "update", watched)
    monkeypatch.setattr(
        "t2t_repro.training.update.train_step.batches_per_replica", lambda strategy: 1
    )
    result = call(command, *EXPECTED[name]["flags"])
    assert result.status == 0, result.err
    assert losses == pytest.approx(EXPECTED[name]["losses"], rel=1e-3)
    assert folders() == before
    if name != "tuned":
        assert result.out == EXPECTED[name]["printed"]


@pytest.mark.slow
@pytest.mark.usefixtures("eagerly")
@pytest.mark.parametrize(("name", "command"), [("stopped", t2t_trainer), ("ablation", t2t_ablate)])
def test_so_it_does_with_files_that_are_now_refused(call, monkeypatch, name, command):
    refuse = mock.Mock(side_effect=UserError("this release cannot read it."))
    monkeypatch.setattr("t2t_repro.data.readers.formats.open_corpora", refuse)
    result = call(command, *EXPECTED[name]["flags"])
    assert (result.status, refuse.called) == (0, True), result.err
    assert "cannot read it" in call(command, *EXPECTED[name]["flags"], "--output_dir=new").refusal()


def test_data_that_is_made_again_for_such_a_run_has_the_rows_that_it_had():
    Path("odd.tsv").write_text(Path("pairs.tsv").read_text() + "A tab\tin it.\tEin Tab.\n")
    counts = []
    for has_begun in (False, True):
        sources = Sources(train_files=["odd.tsv"], dev_files=["dev.tsv"])
        problem = registry.problem("parallel_text", sources)
        begun_with = problem.fingerprint(Path(), Path()) if has_begun else None
        data = ensure_data(problem, Path("data"), vocab_size=400, begun_with=begun_with)
        counts.append(data.pair_counts["train"])
    assert counts == [197, 201]


@pytest.mark.usefixtures("eagerly")
def test_a_new_run_beside_them_gets_the_new_set_and_data_of_its_own(call):
    flags = [*EXPECTED["stopped"]["flags"][:-1], "--train_steps=1", "--local_eval_frequency=0"]
    before = folders()
    result = call(t2t_trainer, *flags, "--output_dir=new")
    assert "Dropped, source in --dev_files or --test_files: 3" in result.err
    assert Run.open(Path("new")).settings.hparams_set == "transformer_tiny_v3"
    assert len(folders()) == len(before) + 1


def test_the_evaluator_counts_what_such_a_run_trained_on(call):
    scores = json.loads(call(t2t_eval, "--json", "--engine=ctranslate2").out)
    assert scores["trained_on"] == 3


@pytest.mark.parametrize("tag", ["de", "en"])
def test_a_tagged_run_decodes_as_it_did(call, tag):
    assert_decodes(call, EXPECTED["tagged"][tag], "--output_dir=tagged", f"--tag={tag}")


def test_an_average_keeps_its_own_held_out_text(call):
    shutil.rmtree("tagged")
    scores = json.loads(call(t2t_eval, "--output_dir=averaged", "--json").out)
    for name in ("step", "loss", "bleu", "chrf"):
        assert scores[name] == pytest.approx(EXPECTED["averaged"][name], rel=1e-4, abs=1e-4)


def test_an_imported_t5_and_each_of_its_exports_translate_as_they_did(call):
    assert_decodes(call, EXPECTED["t5"], "--output_dir=t5")
    sources, vocabulary = (
        Path("input.txt").read_text().splitlines(),
        Run.open(Path("t5")).vocabulary(),
    )
    texts = [line.partition("\t")[0] for line in EXPECTED["t5"].splitlines()]
    model = tf.saved_model.load("exports/saved_model/1")
    assert [text.decode() for text in model.serve(tf.constant(sources))["text"].numpy()] == texts

    model = tf.saved_model.load("exports/saved_model_ids/1")
    ids = model.serve(tf.constant(vocabulary.source.encode(sources[:1])))["ids"]
    assert vocabulary.decode(ids.numpy()[0].tolist()) == texts[0]

    again = t2t_repro.import_model("exports/huggingface/1", output_dir="again")
    pairs = list(zip(sources, sources, strict=True))
    losses = t2t_repro.load("t5").score(pairs)
    assert t2t_repro.load(again).score(pairs) == pytest.approx(losses, abs=1e-4)

    [ids], pieces = vocabulary.encode(sources[:1]), vocabulary.pieces()
    source, target = ([[pieces[n] for n in own]] for own in (ids, ids[len(vocabulary.prefix) :]))
    [scored] = ctranslate2.Translator("exports/ctranslate2/1").score_batch(source, target)
    assert -sum(scored.log_probs) / len(scored.log_probs) == pytest.approx(losses[0], abs=1e-3)
    exported = t2t_repro.load("exports/ctranslate2")
    assert exported.score(pairs) == pytest.approx(losses, abs=1e-3)
    assert exported.translate(sources) == t2t_repro.load("t5", engine="ctranslate2").translate(
        sources
    )


def test_its_exports_folder_takes_the_next_version():
    path = t2t_repro.export_model("t5", "exports/ctranslate2", format="ctranslate2")
    assert path.name == "2"
