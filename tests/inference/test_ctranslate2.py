"""CTranslate2 is an independent implementation of the model, so it also checks ours."""

import dataclasses
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import ctranslate2
import numpy as np
import pytest
import tensorflow as tf

import t2t_repro
from t2t_repro.bin import t2t_decoder, t2t_eval, t2t_exporter
from t2t_repro.inference.engines import ctranslate2 as ctranslate2_engine
from t2t_repro.run.directory import Run
from tests.random_models import random_model

ENGINE = "--engine=ctranslate2"


@pytest.fixture
def random_run(copied_run):
    """The trained run's vocabulary, around a model with random weights."""

    def random_run(overrides):
        model = random_model(overrides, len(copied_run.vocabulary()))
        run = Run(copied_run.path, dataclasses.replace(copied_run.settings, hparams=model.hparams))
        run.save_settings()
        shutil.rmtree(run.checkpoints.directory)
        run.checkpoints.write(
            "weights", 1, ((n, w.numpy()) for n, w in model.named_weights().items())
        )
        return run, model

    return random_run


@pytest.mark.slow_after_the_first
@pytest.mark.parametrize(
    "overrides",
    [
        "norm_position=post",
        "norm_position=pre,norm_epsilon=0.1",
        "pos=learned,max_length=20,shared_embedding_and_softmax_weights=false",
    ],
)
def test_token_scores_and_greedy_translations_are_ours(random_run, overrides):
    run, model = random_run(overrides)
    vocabulary, pairs = run.vocabulary(), run.held_out("test")
    theirs = ctranslate2.Translator(str(t2t_repro.export_model(run.path, format="ctranslate2")))
    for pair in [*pairs[:5], (pairs[0][0], pairs[0][1] * 5)]:
        source, target = vocabulary.encode(pair)
        logits = model((np.array([[*source, 1]]), np.array([[*target, 1]])))
        ours = tf.gather(tf.nn.log_softmax(logits[0]), [*target, 1], batch_dims=1)
        spelt = ([[vocabulary.pieces()[number] for number in ids]] for ids in (source, target))
        np.testing.assert_allclose(theirs.score_batch(*spelt)[0].log_probs, ours, atol=1e-3)

    engines = [t2t_repro.load(run.path, engine=name) for name in ("tensorflow", "ctranslate2")]
    sources = [source for source, _ in pairs]
    greedy = [
        engine.translate(sources, beam_size=1, extra_length=3, repair=False) for engine in engines
    ]
    assert len(set(greedy[0])) > 3
    assert np.mean(np.equal(*greedy)) >= 0.99
    np.testing.assert_allclose(*(engine.score(pairs) for engine in engines), atol=1e-3)


def test_int8_is_smaller_and_loses_at_most_half_a_point(call, trained_run, user_cache):
    flags = [f"--output_dir={trained_run.path}", "--json", ENGINE]
    full, small = (
        json.loads(call(t2t_eval, *flags, f"--quantization={kind}").out)
        for kind in ("float32", "int8")
    )
    assert small["bleu"] > full["bleu"] - 0.5 > 90
    assert small["loss"] != full["loss"]
    [large_file], [small_file] = (user_cache.rglob(f"*-{k}/model.bin") for k in ("float32", "int8"))
    assert small_file.stat().st_size < large_file.stat().st_size


def test_the_engine_converts_once_for_each_set_of_weights_and_never_imports_tensorflow(
    call, copied_run, monkeypatch, user_cache
):
    program = "import sys; sys.modules['tensorflow'] = None; "
    program += "from t2t_repro.bin.t2t_decoder import main; sys.exit(main())"
    command = [sys.executable, "-c", program, "--output_dir=copy", ENGINE]
    first = subprocess.run(command, input="The dog sees a cat.\n\n", capture_output=True, text=True)
    assert first.stdout == "Der Hund sieht eine Katze.\n\n", first.stderr
    assert "Converting" in first.stderr

    Path("copy").rename("moved")
    n_best = "--decode_hparams=return_beams=true"
    again = call(t2t_decoder, "--output_dir=moved", ENGINE, n_best, stdin=b"The dog sees a cat.")
    assert "Converting" not in again.err
    assert len(set(again.out.split("\t"))) == 4

    monkeypatch.setattr(ctranslate2_engine, "MODELS_KEPT", 1)
    shutil.copy("moved/checkpoints/weights-00000300.npz", "moved/checkpoints/weights-00000600.npz")
    assert "Converting" in call(t2t_decoder, "--output_dir=moved", ENGINE).err
    [model] = user_cache.rglob("model.bin")
    whole = model.read_bytes()
    for damaged in (whole[:5000], whole[:5000] + b"!" + whole[5001:]):  # the second would load
        model.write_bytes(damaged)
        assert "It is converted again" in call(t2t_decoder, "--output_dir=moved", ENGINE).err
        assert model.read_bytes() == whole


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [("attention_key_channels=8", "d_k=2 and d_v=4"), ("attention_radius=3", "attention_radius")],
)
def test_what_the_format_cannot_express_is_refused(call, random_run, overrides, reason):
    random_run(overrides)
    for command, flag in [(t2t_decoder, ENGINE), (t2t_exporter, "--format=ctranslate2")]:
        assert reason in call(command, "--output_dir=copy", flag).refusal()


def test_weights_of_another_shape_are_refused(call, copied_run):
    settings = copied_run.path / "run.json"
    settings.write_text(settings.read_text().replace('size": 128', 'size": 32'))
    newest = copied_run.checkpoints.path("weights", 600)
    np.savez(newest, **dict(np.load(newest)))  # without its record of the settings
    refusal = call(t2t_exporter, "--output_dir=copy", "--format=ctranslate2").refusal()
    assert "kernel_1 has the shape (64, 128)" in refusal


def test_a_line_gets_the_same_beams_alone_and_beside_a_longer_one(call, random_run):
    random_run("")
    flags = ["--output_dir=copy", ENGINE]
    flags.append("--decode_hparams=extra_length=2,return_beams=true,write_beam_scores=true")
    alone = call(t2t_decoder, *flags, stdin=b"The dog.\n").out
    assert call(t2t_decoder, *flags, stdin=b"The dog.\nThe old dog sees a cat.").out.startswith(
        alone
    )


@pytest.mark.parametrize("search", [{"beam_size": 1}, {"beam_size": 3}, {"alpha": 0.0}])
def test_in_a_batch_each_line_keeps_its_own_limit_whether_or_not_it_meets_it(trained_run, search):
    model = t2t_repro.load(trained_run.path, engine="ctranslate2")
    lines = [source for source, _ in trained_run.held_out("dev")[:40]]
    together = model.translate(lines, extra_length=0, **search)
    assert together == [model.translate([line], extra_length=0, **search)[0] for line in lines]
    assert 0 < np.sum(np.equal(together, model.translate(lines, **search))) < len(lines)


def test_without_the_extra_the_message_says_how_to_get_it(call, trained_run, monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    assert (
        "[ctranslate2]" in call(t2t_decoder, f"--output_dir={trained_run.path}", ENGINE).refusal()
    )


@pytest.mark.parametrize(("cores", "batches", "threads"), [(1, 1, 1), (2, 2, 1), (16, 4, 4)])
def test_a_loaded_model_spends_cores_on_batches_first(
    copied_run, monkeypatch, cores, batches, threads
):
    monkeypatch.setattr(ctranslate2_engine, "available_cores", lambda: cores)
    monkeypatch.setattr(ctranslate2, "Translator", made := mock.Mock())
    t2t_repro.load(copied_run.path, engine="ctranslate2")
    assert made.call_args.kwargs == {"inter_threads": batches, "intra_threads": threads}


@pytest.mark.parametrize("model", ["own", "t5", "marian", "marian_mt"])
def test_the_guides_example_gives_what_the_engine_gives(random_run, capfd, model):
    """With random weights, each setting of the search shows."""
    run, _ = random_run("alpha=0.2,beam_size=3,extra_length=7")
    if model != "own":
        folder = Path(__file__).parents[1] / "convert/published/recorded" / model
        search = {"languages": "en,de", "decode_hparams": "no_repeat_ngram_size=2"}
        run = Run.open(t2t_repro.import_model(folder, **search))
    t2t_repro.export_model(run.path, "fast", format="ctranslate2")
    guide = (Path(__file__).parents[2] / "docs/export.md").read_text(encoding="utf-8")
    exec(re.findall(r"```python\n(.*?)```", guide, re.S)[-1], {})
    [expected] = t2t_repro.load(run.path, engine="ctranslate2").translate(
        ["Two dogs play in the snow."], repair=False
    )
    assert re.findall(r"[!-~]+", capfd.readouterr().out) == re.findall(r"[!-~]+", expected)
