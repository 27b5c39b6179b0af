"""families/ has a tiny model of each, and what transformers computed. See record_families.py."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import load_file, save_file

import t2t_repro
from t2t_repro.bin import t2t_attention, t2t_decoder, t2t_exporter, t2t_import, t2t_trainer
from t2t_repro.run.directory import Run
from t2t_repro.text.vocabulary import sources_of
from tests.convert.published.test_import import ENGINES, PAIRS, SOURCES, edited

FAMILIES = Path(__file__).with_name("families")
NAMES = ["bart", "mbart", "mbart50", "m2m100", "nllb", "mt5", "madlad"]
# Our id for each of their first four.
FIRST = {"mt5": [0, 1, 2, 3], "madlad": [2, 0, 1, 3]}


def imported(family, folder=None, to="run"):
    flags = {} if family in ("bart", "mt5") else {"languages": "en,de"}
    return Run.open(t2t_repro.import_model(folder or FAMILIES / family, output_dir=to, **flags))


def ours_for_theirs(family, run):
    return np.array([*FIRST.get(family, [3, 0, 1, 2]), *range(4, len(run.vocabulary()))])


def weights_of(run):
    return dict(run.checkpoints.for_decoding())


@pytest.mark.usefixtures("eagerly")
@pytest.mark.parametrize(("family", "flags"), [("bart", {}), ("mt5", {"prefix": "the cat: "})])
def test_a_published_model_is_fine_tuned_to_labels_with_its_prefix(family, flags):
    parent = t2t_repro.import_model(FAMILIES / family, output_dir="parent", **flags)
    rows = (f"The {'old ' * n}dog.\t{['Hund', 'die Katze'][n % 2]}\n" for n in range(30))
    Path("text.tsv").write_text("".join(rows))
    child = t2t_repro.train(warm_start_from=parent, train_files="text.tsv", train_steps=1)
    model, source = t2t_repro.load(child), "A cat."
    assert {own.text for own in model.n_best([source], beam_size=3)[0]} == {"Hund", "die Katze"}
    assert model.encode(source) == t2t_repro.load(parent).encode(source)
    inputs, _ = next(iter(t2t_repro.dataset(output_dir=child)))
    assert model.decode(inputs[0], source=True).startswith(f"{flags.get('prefix', '')}The ")


@pytest.mark.parametrize("family", NAMES)
def test_ids_and_logits_are_transformers_own(family):
    run, expected = imported(family), np.load(FAMILIES / family / "expected.npz")
    ours, vocabulary = ours_for_theirs(family, run), run.vocabulary()
    model = t2t_repro.load(run.path).transformer()
    for number, (text, translation) in enumerate(PAIRS[:3]):
        [source] = sources_of(vocabulary, [text])
        target = [*source.prompt.forced, *vocabulary.target.encode([translation])[0], 1]
        read = [*source[1:], source[0]] if family == "mbart" else source
        assert read == ours[expected[f"source_{number}"]].tolist()
        assert target == ours[expected[f"target_{number}"]].tolist()
        logits = model((np.array([source]), np.array([target])))[0, -3:].numpy()
        np.testing.assert_allclose(logits[:, ours], expected[f"logits_{number}"], atol=5e-5)


@pytest.mark.parametrize(
    ("family", "engine"),
    [
        pytest.param(name, engine, marks=[pytest.mark.slow] * is_slow)
        for name in NAMES
        for engine in ENGINES
        for is_slow in [engine == "tensorflow" and name in ("mbart50", "m2m100", "mt5")]
    ],
)
def test_greedy_searches_are_transformers_own(family, engine):
    run, expected = imported(family), np.load(FAMILIES / family / "expected.npz")
    changes = {"beam_size": 1, "min_length": 0, "length_ratio": 1, "extra_length": 12}
    search = run.settings.hparams.decoding().updated(changes)
    sources = sources_of(run.vocabulary(), SOURCES[:3])
    found = t2t_repro.load(run.path, engine=engine)._translator.search(sources, search)
    for number, (source, [best]) in enumerate(zip(sources, found, strict=True)):
        wanted = ours_for_theirs(family, run)[expected[f"greedy_{number}"]].tolist()
        assert [*source.prompt.forced, *best.ids, 1][:12] == wanted


@pytest.mark.parametrize("engine", ENGINES)
def test_bart_is_text2text_with_its_own_lengths_and_a_cut_input(call, engine):
    run, expected = imported("bart"), np.load(FAMILIES / "bart/expected.npz")
    assert run.settings.task == "text2text"
    model = t2t_repro.load(run.path, engine=engine)
    search, sources = run.settings.hparams.decoding(), sources_of(run.vocabulary(), SOURCES[:3])
    for number, [best] in enumerate(model._translator.search(sources, search)):
        assert 4 <= len(best.ids) <= 11  # min_length=6 and max_length=14, less three ids
        if engine == "tensorflow":
            wanted = ours_for_theirs("bart", run)[expected[f"beam_{number}"]].tolist()
            assert [3, *best.ids, 1] == wanted
    [ids] = run.vocabulary().source.encode(SOURCES[:1])
    line = f"{SOURCES[0]} " * 40
    assert model.translate([line], max_input_size=len(ids) + 2) == model.translate(SOURCES[:1])
    if engine == "ctranslate2":
        done = call(t2t_decoder, "--output_dir=run", "--engine=ctranslate2", stdin=line.encode())
        assert "reads only the first 256" in done.err


@pytest.mark.parametrize("text", ["Zoë 😀 </s> <mask> 北京", "<s>a  b<pad>"])
def test_byte_pairs_spell_any_text_and_special_tokens_in_it_stay_text(text):
    side = imported("bart").vocabulary().source
    [ids] = side.encode([text])
    assert min(ids) > 3
    assert side.decode(ids) == " ".join(text.split())


@pytest.mark.parametrize("family", NAMES)
def test_all_three_file_formats_give_the_same_weights_and_so_does_an_export(family):
    run = imported(family)
    folders = [t2t_repro.export_model(run.path, format="huggingface")]
    ours, theirs = (load_file(f / "model.safetensors") for f in (folders[0], FAMILIES / family))
    for name, tensor in ours.items():
        np.testing.assert_allclose(tensor, theirs[name], rtol=1e-6, err_msg=name)
    for name in ("zip", "older"):
        folders.append(shutil.copytree(FAMILIES / family, Path(name)))
        Path(name, "model.safetensors").unlink()
        Path(name, f"{name}.bin").rename(Path(name, "pytorch_model.bin"))
    for number, folder in enumerate(folders):
        again = imported(family, folder, f"again{number}")
        assert again.settings.hparams.decoding() == run.settings.hparams.decoding()
        assert again.vocabulary().prompt("") == run.vocabulary().prompt("")
        for name, weight in weights_of(run).items():
            np.testing.assert_allclose(weights_of(again)[name], weight, rtol=1e-6, err_msg=name)


def test_a_model_saved_without_its_head_and_in_shards_of_both_pytorch_formats():
    whole, folder = weights_of(imported("nllb")), shutil.copytree(FAMILIES / "nllb", Path("model"))
    tensors = load_file(folder / "model.safetensors")
    save_file(
        {n.removeprefix("model."): t for n, t in tensors.items()}, folder / "model.safetensors"
    )
    headless = weights_of(imported("nllb", folder, "headless"))
    (folder / "model.safetensors").unlink()
    homes = {name: ["zip.bin", "older.bin"][n % 2] for n, name in enumerate(tensors)}
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": homes}))
    for found in (headless, weights_of(imported("nllb", folder, "sharded"))):
        assert all(np.array_equal(found[name], weight) for name, weight in whole.items())


@pytest.mark.parametrize(
    ("family", "change", "flags", "message"),
    [
        ("nllb", bool, ["--languages=en,zh"], "for zh, model has zho_Hans, zho_Hant. Give one"),
        ("nllb", bool, ["--languages=en,es"], "does not write es. It writes ace_Arab,"),
        ("nllb", bool, ["--prefix=a"], "--prefix is for one direction"),
        ("nllb", bool, ["--revision=main"], "--revision is for a name"),
        ("nllb", edited("config.json", d_model=40_000), [], "million parameters, and needs"),
        ("m2m100", bool, ["--languages=en,zh_TW"], "does not write zh_TW"),
        ("m2m100", lambda f: (f / "special_tokens_map.json").unlink(), [], "not those of a m2m"),
        ("mbart", edited("generation_config.json", decoder_start_token_id=2), [], "--languages"),
        ("bart", lambda f: (f / "merges.txt").write_text("a b c"), [], "merges.txt of model is"),
        (
            "bart",
            lambda f: (f / "model.safetensors").write_text("version https://git-lfs.github.com"),
            [],
            "git lfs pull",
        ),
    ],
)
def test_a_refusal_names_its_cause(call, family, change, flags, message):
    change(shutil.copytree(FAMILIES / family, Path("model")))
    assert message in call(t2t_import, "--model=model", "--output_dir=run", *flags).refusal()
    assert not Path("run").exists()


@pytest.mark.slow
@pytest.mark.parametrize("family", ["nllb", "mt5"])
def test_a_saved_model_forces_the_tag_and_cuts_a_text2text_input(call, family):
    t2t_repro.import_model(FAMILIES / family, output_dir="run")
    if family == "nllb":
        assert "several directions" in call(t2t_exporter, "--output_dir=run").refusal()
    flags, search = {"languages": "en,fr"}, {"length_ratio": 1}
    if family == "mt5":
        flags, search = {}, {"max_input_size": 20, "extra_length": 9}
    spelt = ",".join(f"{name}={value}" for name, value in search.items())
    served = tf.saved_model.load(t2t_repro.export_model("run", decode_hparams=spelt, **flags))
    found = [text.decode() for text in served.serve(tf.constant(SOURCES))["text"].numpy()]
    assert found == t2t_repro.load("run").translate(SOURCES, repair=False, **flags, **search)


@pytest.mark.slow_after_the_first
@pytest.mark.usefixtures("eagerly")
@pytest.mark.parametrize("family", ["bart", "mbart"])
def test_fine_tuning_starts_from_the_parents_loss_and_can_be_exported(call, family):
    parent = imported(family, to="parent")
    long = f"{'The old dog sees no cat. ' * 9}\tJa.\n"
    Path("text.tsv").write_text("en\tde\n" + long + "".join(f"{s}\t{t}\n" for s, t in PAIRS[:3]))
    Path("dev.tsv").write_text("en\tde\nThe dog.\tDer Hund.\n")
    files = ["--train_files=text.tsv", "--dev_files=dev.tsv", "--warm_start_from=parent"]
    search = "--hparams=length_ratio=0,extra_length=4,min_length=0,beam_size=1"
    result = call(t2t_trainer, *files, search, "--train_steps=1", "--output_dir=child")
    assert result.status == 0, result.err
    assert f"{4 if family == 'bart' else 3} training pairs" in result.err
    child = Run.open(Path("child"))
    assert child.settings.task == parent.settings.task
    loss = t2t_repro.load("parent").score([("The dog.", "Der Hund.")])[0]
    assert child.records()[0]["loss"] == pytest.approx(loss, abs=0.01)
    assert t2t_repro.export_model("child", format="huggingface").is_dir()
    assert call(t2t_attention, "--output_dir=child", "--text=The dog.", "--target=Der").status == 0
