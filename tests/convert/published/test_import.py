"""recorded/ has tiny random models, and what transformers and Marian computed. See record.py."""

import functools
import http.server
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import sentencepiece
import tensorflow as tf
from safetensors.numpy import load_file, save_file

import t2t_repro
from t2t_repro.base.errors import UserError
from t2t_repro.bin import t2t_attention, t2t_decoder, t2t_exporter, t2t_import, t2t_trainer
from t2t_repro.run.directory import Run
from t2t_repro.text.lines import read_lines
from tests.random_models import random_ids, random_model

RECORDED = Path(__file__).with_name("recorded")
PAIRS = [tuple(pair) for pair in json.loads((RECORDED / "pairs.json").read_bytes())["pairs"]]
SOURCES = [source for source, _ in PAIRS]
ENGINES = ["tensorflow", "ctranslate2"]


def imported(model, to="run"):
    return Run.open(t2t_repro.import_model(RECORDED / model, languages="en,de", output_dir=to))


def ids_of(run, pair):
    sides = run.vocabulary().encode(pair[:1]), run.vocabulary().target.encode(pair[1:])
    return [[*ids, 1] for [ids] in sides]


def logits_of(run, pairs=PAIRS):
    model = t2t_repro.load(run.path).transformer()
    return [model(tuple(np.array([ids]) for ids in ids_of(run, p)))[0].numpy() for p in pairs]


def greedy(run, engine, **search):
    translator = t2t_repro.load(run.path, engine=engine)._translator
    hparams = run.settings.hparams.decoding().updated({"beam_size": 1, **search})
    return [beams[0] for beams in translator.search([ids_of(run, p)[0] for p in PAIRS], hparams)]


@pytest.mark.parametrize("model", ["t5", "flan_t5", "marian_mt"])
def test_logits_and_greedy_searches_are_transformers_own(model):
    run, expected = imported(model), np.load(RECORDED / model / "expected.npz")
    size = len(run.vocabulary())
    ours_for_theirs = np.roll(np.arange(size), -1 if model == "marian_mt" else 0)
    for number, logits in enumerate(logits_of(run)):
        wanted = expected[f"logits_{number}"]
        np.testing.assert_allclose(logits[-8:, ours_for_theirs], wanted, atol=2e-5)
    for engine in ENGINES:
        for number, found in enumerate(greedy(run, engine, length_ratio=1, extra_length=12)):
            wanted = ours_for_theirs[expected[f"greedy_{number}"]].tolist()
            assert [*found.ids, 1][:12] == wanted


@pytest.mark.parametrize("engine", ENGINES)
def test_a_zip_gives_marians_own_translations_and_scores(engine):
    shutil.make_archive("opus", "zip", RECORDED, "marian")
    run = Run.open(t2t_repro.import_model("opus.zip", languages="en,German"))
    assert run.path == Path("t2t_train/opus")
    assert run.settings.origin == {"model": "opus.zip", "licence": "CC0 1.0 Universal"}
    assert (run.settings.languages, run.settings.hparams.beam_size) == (["en", "deu"], 6)
    pieces = run.vocabulary().pieces()
    assert {"no", "null", "true", "1.0", "~"} < {*pieces}
    expected = json.loads((RECORDED / "marian/expected.json").read_bytes())
    for found, wanted in zip(greedy(run, engine, length_ratio=1, alpha=0), expected, strict=True):
        assert [pieces[number] for number in found.ids] == wanted["pieces"]
        if engine == "tensorflow":  # CTranslate2 leaves the end out of its first softmax
            assert found.score == pytest.approx(wanted["score"], abs=1e-3)


def test_a_model_that_marian_trained_gives_its_scores_and_translations(shared_data):
    marian = shared_data / "marian"
    translator = t2t_repro.load(t2t_repro.import_model(marian / "model"))
    sides = (
        list(read_lines(shared_data / f"multi30k/val.{side}.gz"))[:100] for side in ("en", "de")
    )
    pairs = list(zip(*sides, strict=True))
    scores = [-score.cross_entropy for score in translator._translator.score(pairs)]
    np.testing.assert_allclose(scores, np.loadtxt(marian / "val100.logprob"), atol=1e-3)
    found = translator.translate([source for source, _ in pairs], beam_size=1, repair=False)
    assert found == (marian / "val100.greedy.de").read_text().splitlines()


def test_the_models_own_penalty_divides_by_the_length():
    run = imported("t5")
    assert (run.settings.hparams.beam_size, run.settings.origin["licence"]) == (3, "cc0-1.0")
    plain, own = (greedy(run, "tensorflow", alpha=alpha)[0] for alpha in (0, 1))
    length = min(
        len(own.ids) + 1, run.settings.hparams.decoding().limit(len(ids_of(run, PAIRS[0])[0]))
    )
    assert own.score == pytest.approx(plain.score / length)


def test_a_saved_model_has_the_prefix_and_both_sides_also_for_a_long_line(call):
    run = imported("marian_mt")
    lines = [*SOURCES, "", "<é> " + " ".join(SOURCES * 3)]
    search = "--decode_hparams=length_ratio=1,extra_length=0,repair=false"
    decoded = call(t2t_decoder, "--output_dir=run", search, stdin="\n".join(lines).encode())
    assert "is translated in parts" in decoded.err
    export = call(t2t_exporter, "--output_dir=run", search).out.strip()
    lines_out = decoded.out.splitlines()
    model = tf.saved_model.load(export)
    served = model.serve(tf.constant(lines))["text"].numpy()
    assert [text.decode() for text in served] == [" ".join(line.split()) for line in lines_out]
    description = json.loads(Path(export, "export.json").read_text())
    assert (description["prefix"], description["origin"]) == ([">>deu<<"], run.settings.origin)


@pytest.mark.usefixtures("eagerly")
def test_fine_tuning_needs_no_problem_and_scores_the_parent_first(call):
    parent = imported("t5", "parent")
    Path("text.tsv").write_text("en\tde\n" + "".join(f"{s}\t{t}\n" for s, t in PAIRS[:3]))
    files = ["--train_files=text.tsv", "--dev_files=dev.tsv", "--warm_start_from=parent"]
    Path("dev.tsv").write_text("en\tde\nThe dog.\tDer Hund.\n")
    search = "--hparams=length_ratio=1,extra_length=0,beam_size=1,tokens_per_update=60"
    search += ",learning_rate=5e-4,learning_rate_warmup_steps=20"
    result = call(t2t_trainer, *files, search, "--train_steps=2", "--output_dir=child")
    assert result.status == 0, result.err
    loss = t2t_repro.load("parent").score([("The dog.", "Der Hund.")])[0]
    assert f"Before fine-tuning, development set: perplexity {np.exp(loss):.2f}" in result.err
    child = Run.open(Path("child"))
    assert child.settings.origin == parent.settings.origin
    assert 0 < np.abs(logits_of(child)[0] - logits_of(parent)[0]).max() < 0.05
    [shard] = Path("t2t_data").glob("*/train-*")
    stored = [
        tf.train.Example.FromString(r.numpy()).features.feature
        for r in tf.data.TFRecordDataset(str(shard))
    ]
    assert ids_of(parent, PAIRS[0]) in [
        [list(f[k].int64_list.value) for k in ("inputs", "targets")] for f in stored
    ]

    assert "swaps ids" in call(t2t_trainer, *files, "--problem=parallel_text_rev").refusal()
    assert "--warm_start_from" in call(t2t_trainer, *files[:2], "--output_dir=parent").refusal()
    assert call(t2t_attention, "--output_dir=child", "--text=The dog.", "--target=Der").status == 0


@pytest.mark.parametrize("model", ["t5", "flan_t5", "marian_mt"])
def test_an_export_has_the_tensors_that_transformers_saved(model):
    export = t2t_repro.export_model(imported(model).path, format="huggingface")
    ours, theirs = (
        load_file(folder / "model.safetensors") for folder in (export, RECORDED / model)
    )
    assert {*theirs} - {*ours} <= {
        f"{stack}.embed_tokens.weight" for stack in ("encoder", "decoder")
    }
    for name, tensor in ours.items():
        np.testing.assert_allclose(tensor, theirs[name], rtol=1e-6, err_msg=name)


@pytest.mark.parametrize(
    "overrides",
    ["", "pos=learned,use_target_space_embedding=true,shared_embedding_and_softmax_weights=false"],
)
def test_the_papers_model_is_the_same_as_marian_mt(trained_run, overrides):
    """Its norms have another ε, and its positions are others."""
    model = random_model(f"norm_epsilon=0.01,{overrides}", len(trained_run.vocabulary()))
    run = t2t_repro.save(model, "run", like=trained_run.path)
    with pytest.raises(UserError, match=r"save_pretrained drops them.*--inference_only"):
        t2t_repro.export_model(run, format="huggingface")
    export = t2t_repro.export_model(run, format="huggingface", inference_only=True)
    again = t2t_repro.load(t2t_repro.import_model(export)).transformer()
    pair = random_ids([5, 3]), random_ids([4, 4], seed=1)
    np.testing.assert_allclose(again(pair)[..., 1:], model(pair)[..., 1:], atol=5e-5)


@pytest.mark.parametrize(
    "overrides", ["", "attention_bias=true,shared_embedding_and_softmax_weights=false"]
)
def test_the_papers_sinusoids_need_no_table_that_saving_again_would_lose(trained_run, overrides):
    model = random_model(overrides, len(trained_run.vocabulary()))
    run = t2t_repro.save(model, "run", like=trained_run.path)
    export = t2t_repro.export_model(run, format="huggingface")
    assert not any("positions" in name for name in load_file(export / "model.safetensors"))
    again = t2t_repro.load(t2t_repro.import_model(export)).transformer()
    pair = random_ids([5, 3]), random_ids([4, 4], seed=1)
    np.testing.assert_allclose(again(pair)[..., 1:], model(pair)[..., 1:], atol=5e-5)


def test_a_model_that_transformers_cannot_hold_is_refused_by_name(call, trained_run):
    flags = f"--output_dir={trained_run.path}", "--format=huggingface", "--export_dir=out"
    message = call(t2t_exporter, *flags).refusal()
    assert "MarianMT cannot have norm_position=pre; T5 cannot have norm_type=layer" in message
    assert not Path("out").exists()


def edited(name, **changes):
    def edit(folder):
        fields = json.loads((folder / name).read_text()) | changes
        (folder / name).write_text(json.dumps({k: v for k, v in fields.items() if v is not None}))

    return edit


def with_tensors(**changes):
    def edit(folder):
        tensors = load_file(folder / "model.safetensors") | changes
        save_file({k: v for k, v in tensors.items() if v is not None}, folder / "model.safetensors")

    return edit


def cut(name):
    return lambda folder: (folder / name).write_bytes((folder / name).read_bytes()[:200])


def as_a_student(folder):
    arrays = dict(np.load(folder / "model.npz"))
    text = b"transformer-decoder-autoreg: rnn\n" + arrays["special:model.yml"].tobytes()
    np.savez(folder / "model.npz", **arrays | {"special:model.yml": np.frombuffer(text, np.int8)})


@pytest.mark.parametrize(
    ("model", "change", "languages", "message"),
    [
        ("t5", edited("config.json", model_type="gpt2"), "en,de", "has model_type=gpt2"),
        ("t5", edited("config.json", d_ff=13), "en,de", "has the shape (12, 8), where"),
        ("t5", edited("config.json", d_ff=None), "en,de", "lack 'd_ff'"),
        ("t5", edited("config.json", num_layers=1), "en,de", "has the tensor encoder.block.1"),
        ("t5", edited("config.json", feed_forward_proj="mish"), "en,de", "proj='mish', which is"),
        ("t5", with_tensors(**{"shared.weight": None}), "en,de", "lacks the tensor shared.weight"),
        ("t5", lambda f: (f / "spiece.model").unlink(), "en,de", "has no spiece.model"),
        ("t5", lambda f: (f / "model.safetensors").unlink(), "en,de", "no pytorch_model.bin"),
        ("t5", cut("model.safetensors"), "en,de", "model.safetensors of model is damaged"),
        ("t5", cut("spiece.model"), "en,de", "spiece.model of model is damaged"),
        ("t5", cut("config.json"), "en,de", "config.json of model is damaged"),
        ("t5", bool, "en,es", "Give --languages=en,de or --languages=en,fr."),
        ("marian", bool, "en,es", "does not write es. It writes deu, fra."),
        ("marian", bool, "fr,de", "does not read fr"),
        ("marian", as_a_student, "en,de", "transformer-decoder-autoreg='rnn'"),
        ("marian", cut("model.npz"), "en,de", "model.npz of model is damaged"),
        (
            "marian",
            lambda f: (f / "opus.vocab.yml").write_text("</s>: 0\n<unk>: 1"),
            "en,de",
            "it has 2 pieces",
        ),
        ("marian_mt", edited("config.json", scale_embedding=False), "en,de", "scale_embedding"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_no_run(call, model, change, languages, message):
    change(shutil.copytree(RECORDED / model, Path("model")))
    flags = ["--model=model", "--output_dir=run", *[f"--languages={languages}"] * bool(languages)]
    assert message in call(t2t_import, *flags).refusal()
    assert [path.name for path in Path().iterdir()] == ["model"]


def test_half_precision_shards_and_a_wrong_copy_of_a_tied_table_are_taken():
    import ml_dtypes

    folder = shutil.copytree(RECORDED / "marian_mt", Path("model"))
    tensors = load_file(folder / "model.safetensors")
    tensors["lm_head.weight"] = np.ones_like(tensors["model.shared.weight"])
    (folder / "model.safetensors").unlink()
    homes = {name: f"{number % 2}.safetensors" for number, name in enumerate(tensors)}
    for home, kind in (("0.safetensors", np.float16), ("1.safetensors", ml_dtypes.bfloat16)):
        save_file(
            {n: t.astype(kind) for n, t in tensors.items() if homes[n] == home}, folder / home
        )
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    rounded, exact = (
        logits_of(imported(m, to))[0] for m, to in ((folder.resolve(), "a"), ("marian_mt", "b"))
    )
    np.testing.assert_allclose(rounded, exact, atol=0.05)


def test_a_name_is_downloaded_at_one_revision_and_no_network_is_named(call, monkeypatch):
    snapshot, revisions = shutil.copytree(RECORDED / "t5", Path("abc123")), []

    def download(model, name, revision):
        revisions.append(revision)
        if model != "maker/tiny":
            raise huggingface_hub.errors.LocalEntryNotFoundError("Check your connection.")
        return snapshot / name

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert call(t2t_import, "--model=maker/tiny", "--languages=en,fr").out == "t2t_train/tiny\n"
    assert Run.open(Path("t2t_train/tiny")).settings.origin["revision"] == "abc123"
    assert {*revisions[1:]} == {"abc123"}
    assert "Check your connection" in call(t2t_import, "--model=maker/other").refusal()
    assert "exists already" in call(t2t_import, "--model=maker/tiny").refusal()
    assert "does not exist" in call(t2t_import, "--model=opus.zip").refusal()


def test_the_address_of_a_zip_is_fetched_and_leaves_only_the_run(call):
    shutil.make_archive("served/opus-2020", "zip", RECORDED, "marian")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        model = f"--model=http://127.0.0.1:{server.server_port}"
        done, absent = (call(t2t_import, f"{model}/{n}.zip") for n in ("opus-2020", "other"))
        server.shutdown()
    assert done.out == "t2t_train/opus-2020\n"
    assert "could not download other.zip (File not found)" in absent.refusal()
    assert not list(Path("t2t_train").rglob("*.zip"))
    assert "address must be that of a zip" in call(t2t_import, f"{model}/page").refusal()


@pytest.mark.parametrize("model", ["marian", "marian_mt"])
def test_punctuation_that_opus_mt_normalised_is_read_as_it_was_in_training(model):
    run = imported(model)
    assert run.vocabulary().encode(["no、no。"]) == run.vocabulary().encode(["no,no."])
    export = t2t_repro.export_model(run.path, format="ctranslate2")
    cutter = sentencepiece.SentencePieceProcessor(str(export / "source.spm"))
    assert cutter.encode("no、no。") == cutter.encode("no,no.")


def test_a_t5_with_a_prefix_and_no_languages_is_text2text():
    settings = Run.open(t2t_repro.import_model(RECORDED / "t5", prefix="summarize: ")).settings
    assert (settings.task, settings.hparams.length_ratio) == ("text2text", 0)


def test_a_zips_members_cannot_leave_its_folder(call):
    with zipfile.ZipFile("model.zip", "w") as archive:
        archive.writestr(f"../../{Path.cwd()}/config.json", "{}")
    assert "model_type=None" in call(t2t_import, "--model=model.zip").refusal()
    assert not Path("config.json").exists()


@pytest.mark.parametrize("name", ["opus.vocab.yml", "opus.vocab"])
def test_a_vocabulary_may_have_raw_control_characters_or_be_a_plain_list(name):
    pieces = imported("marian", "first").vocabulary().pieces()[1:]
    pieces[-3:] = ["\x84", "a\u2028", "\x85"]
    folder = shutil.copytree(RECORDED / "marian", Path("model"))
    for file in ("decoder.yml", "opus.vocab.yml"):
        (folder / file).unlink()
    entries = [f'? "{piece}"\n: {number}' for number, piece in enumerate(pieces)]
    (folder / name).write_bytes("\n".join(entries if "yml" in name else pieces).encode())
    shutil.make_archive("opus", "zip", folder)
    assert imported(Path("opus.zip").resolve()).vocabulary().pieces()[1:] == pieces


@pytest.mark.parametrize("engine", ENGINES)
def test_as_in_marian_the_unknown_is_not_written(engine):
    folder = shutil.copytree(RECORDED / "marian", Path("model"))
    arrays = dict(np.load(folder / "model.npz"))
    arrays["decoder_ff_logit_out_b"][0, 1] = 20
    np.savez(folder / "model.npz", **arrays)
    run = imported(folder.resolve())
    written = [greedy(run, engine, length_ratio=1, **s)[0].ids for s in ({}, {"allow_unk": True})]
    assert [2 in ids for ids in written] == [False, True]


def test_a_prefix_can_be_given():
    flags = {"languages": "de,en", "prefix": "to English:"}
    vocabulary = Run.open(t2t_repro.import_model(RECORDED / "t5", **flags)).vocabulary()
    assert vocabulary.source.decode(vocabulary.prefix) == "to English:"


def with_search(model, **settings):
    edited("generation_config.json", **settings)(shutil.copytree(RECORDED / model, Path("model")))
    return ["--model=model", "--languages=en,de", "--output_dir=run"]


@pytest.mark.slow
@pytest.mark.parametrize("model", ["t5", "marian_mt"])
def test_a_ban_on_repeats_is_kept_on_both_engines_and_in_exports(call, model):
    def repeats(ids):
        return len({*itertools.pairwise(ids)}) < len(ids) - 1

    call(t2t_import, *with_search(model, no_repeat_ngram_size=2, do_sample=True, top_k=5))
    run = Run.open(Path("run"))
    assert not run.settings.hparams.decoding().samples
    assert any(repeats(found.ids) for found in greedy(run, "tensorflow", no_repeat_ngram_size=0))
    for engine in ENGINES:
        assert not any(repeats(found.ids) for found in greedy(run, engine))
    export = t2t_repro.export_model("run", format="huggingface")
    assert json.loads((export / "generation_config.json").read_text())["no_repeat_ngram_size"] == 2
    served = tf.saved_model.load(t2t_repro.export_model("run", format="saved_model_ids"))
    [ids] = served.serve(tf.constant(run.vocabulary().source.encode(SOURCES[:1])))["ids"].numpy()
    assert not repeats(np.trim_zeros(ids, "b").tolist())


@pytest.mark.parametrize(
    ("name", "value", "off"),
    [
        ("repetition_penalty", 1.5, "1"),
        ("min_new_tokens", 30, "0"),
        ("forced_bos_token_id", 0, "none"),
        ("bad_words_ids", [[5, 6]], "none"),
        ("suppress_tokens", [7], "none"),
        ("num_beam_groups", 2, "1"),
    ],
)
def test_a_setting_that_we_lack_is_refused_unless_it_is_switched_off(call, name, value, off):
    flags = with_search("t5", **{name: value})
    assert f"give --decode_hparams={name}={off}." in call(t2t_import, *flags).refusal()
    assert "Only" in call(t2t_import, *flags, f"--decode_hparams={name}=3").refusal()
    assert call(t2t_import, *flags, f"--decode_hparams={name}={off},beam_size=2").status == 0
    assert Run.open(Path("run")).settings.hparams.beam_size == 2


def test_settings_that_do_nothing_or_ban_the_unknown_are_taken(call):
    flags = with_search("t5", repetition_penalty=1.0, min_length=1, bad_words_ids=[[0], [2]])
    assert call(t2t_import, *flags).status == 0
    assert not Run.open(Path("run")).settings.hparams.allow_unk


def test_an_import_that_is_terminated_leaves_no_unpacked_copy(tmp_path):
    shutil.make_archive("opus", "zip", RECORDED, "marian")
    program = """if True:
        import signal, t2t_repro
        from t2t_repro.convert import importer
        importer._read = lambda *_: signal.raise_signal(signal.SIGTERM)
        t2t_repro.import_model("opus.zip", output_dir="run")
    """
    done = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | {"TMPDIR": str(tmp_path)}
    )
    assert (done.returncode, os.listdir()) == (-signal.SIGTERM, ["opus.zip"])  # noqa: PTH208
