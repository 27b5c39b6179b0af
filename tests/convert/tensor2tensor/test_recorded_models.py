"""The authors' own program is the judge of our arithmetic."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import t2t_repro
from t2t_repro.bin import (
    t2t_ablate,
    t2t_avg_all,
    t2t_bleu,
    t2t_decoder,
    t2t_eval,
    t2t_exporter,
    t2t_trainer,
)
from t2t_repro.convert.locating import find_weights
from t2t_repro.metrics.bleu import OriginalBleu
from t2t_repro.run.directory import Run
from t2t_repro.text.lines import read_lines
from t2t_repro.text.vocabulary import pad
from t2t_repro.training.setup.configuring import configure
from t2t_repro.training.setup.options import TrainingOptions

BOTH = pytest.mark.parametrize("name", ["prenorm", "postnorm"])
DEVELOPMENT_LOSS = {"prenorm": 2.525427, "postnorm": 2.5934865}  # the original's t2t-eval
SHAPE = "num_hidden_layers=2,hidden_size=64,filter_size=256,num_heads=4"


def original_bleu(translations, references, cased):
    bleu = OriginalBleu(cased)
    bleu.add(list(zip(translations, references, strict=True)))
    return bleu.score()


def lines(path):
    return list(read_lines(path))


def variables(folder):
    reader = tf.train.load_checkpoint(str(folder / "model.ckpt-2000"))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def save(folder, step, arrays):
    prefix, names = str(folder / f"model.ckpt-{step}"), list(arrays)
    tensors = [tf.constant(array) for array in arrays.values()]
    tf.raw_ops.SaveV2(
        prefix=prefix, tensor_names=names, shape_and_slices=[""] * len(names), tensors=tensors
    )


def change_hparams(folder, **changes):
    path = folder / "hparams.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def weights(path):
    return dict(np.load(find_weights(path)[1].path))


@BOTH
def test_logits_and_all_translations_are_the_originals(recorded, name):
    folder = recorded / name
    model, expected = t2t_repro.load(folder), np.load(folder / "logits.npz")
    pair = tuple(pad([expected[f"{side}_{k}"] for k in range(4)]) for side in ("inputs", "targets"))
    for k, logits in enumerate(model.transformer()(pair).numpy()):
        theirs = expected[f"logits_{k}"]
        np.testing.assert_allclose(logits[: len(theirs)], theirs, atol=1e-4, rtol=0)
    for file, beam_size in [("greedy.de", 1), ("beam4.de", 4)]:
        ours = model.translate(
            lines(folder / "inputs.en"), beam_size=beam_size, extra_length=50, repair=False
        )
        assert len(ours) == 100
        assert ours == lines(folder / file)


@pytest.mark.slow_after_the_first
@BOTH
def test_development_perplexity_is_the_originals(call, recorded, name):
    flags = [f"--output_dir={recorded / name}", "--decode_hparams=beam_size=1,extra_length=5"]
    scores = json.loads(call(t2t_eval, *flags, f"--data_dir={recorded}", "--json").out)
    assert scores["loss"] == pytest.approx(DEVELOPMENT_LOSS[name], abs=1e-5)
    assert scores["step"] == 2000
    assert "Give --data_dir with its dev shards" in call(t2t_eval, *flags).refusal()


@BOTH
def test_bleu_is_the_originals(call, recorded, name):
    folder = recorded / name
    expected, references = json.loads((folder / "bleu.json").read_text()), folder / "reference.de"
    beam = lines(folder / "beam4.de")
    for translations, scores in [
        (beam, expected),
        (lines(folder / "greedy.de"), expected["greedy"]),
        ([line.lower() for line in beam], expected["beam4_lowercased"]),
    ]:
        for variant in ("cased", "uncased"):
            ours = original_bleu(translations, lines(references), cased=variant == "cased")
            assert ours == pytest.approx(scores[f"{variant}_unrounded"], abs=1e-5)
    out = call(t2t_bleu, "--translation", folder / "beam4.de", "--reference", references).out
    assert out.splitlines()[-2:] == [
        f"BLEU_{variant} = {expected[variant]:6.2f}" for variant in ("uncased", "cased")
    ]


def test_bleu_smooths_as_the_original_does():
    # Precisions 2/3, 1/(2 * 2) and 1/(4 * 1), no 4-grams, and no brevity penalty.
    expected = 100 * (2 / 3 / 4 / 4) ** 0.25
    assert original_bleu(["a x c"], ["a b c"], cased=True) == pytest.approx(expected)


@BOTH
def test_ctranslate2_gives_the_originals_greedy_translations(call, recorded, name):
    folder = recorded / name
    flags = ["--engine=ctranslate2", "--decode_hparams=beam_size=1,alpha=0.6,batch_size=32"]
    flags.append("--decode_hparams=repair=false")
    done = call(
        t2t_decoder, "--output_dir", folder, "--decode_from_file", folder / "inputs.en", *flags
    )
    assert done.out.splitlines() == lines(folder / "greedy.de")
    assert "decode hparam batch_size had no effect" in done.err


@pytest.mark.slow
def test_exports_go_beside_the_original_and_give_its_translations(call, recorded):
    folder = recorded / "prenorm"
    assert "--format=saved_model_ids" in call(t2t_exporter, "--output_dir", folder).refusal()
    done = call(t2t_exporter, "--output_dir", folder, "--format=ctranslate2")
    assert Path(done.out.strip()).samefile("t2t_export/prenorm/ctranslate2/1")
    version = call(t2t_exporter, "--output_dir", folder, "--format=saved_model_ids").out.strip()
    vocabulary = find_weights(folder)[0].vocabulary()
    assert (
        Path(version, "vocabulary.model").read_bytes() == next(folder.glob("vocab*")).read_bytes()
    )
    model = tf.saved_model.load(version)
    ids = pad(vocabulary.encode(lines(folder / "inputs.en")))
    rows = model.signatures["serving_default"](ids=ids)["ids"].numpy()
    assert [vocabulary.decode(row[row > 0]) for row in rows] == lines(folder / "beam4.de")


def test_untied_embeddings_each_go_to_their_place(original):
    arrays, expected = variables(original), np.load(original / "logits.npz")
    scope = "transformer/symbol_modality_4121_64"
    table = np.concatenate([arrays.pop(f"{scope}/shared/weights_{n}") for n in range(16)])
    inputs, targets = expected["inputs_0"], expected["targets_0"]
    only = [table * np.isin(np.arange(4121), ids)[:, None] for ids in (inputs, targets)]
    for kind, rows in zip(["input_emb", "target_emb", "softmax"], [*only, -table], strict=True):
        shards = enumerate(np.array_split(rows, 16))
        arrays |= {f"{scope}/{kind}/weights_{n}": shard for n, shard in shards}
    save(original, 3000, arrays)
    with pytest.raises(t2t_repro.UserError, match="shared_embedding_and_softmax_weights"):
        find_weights(original)
    change_hparams(original, shared_embedding_and_softmax_weights=False)
    logits = t2t_repro.load(original).transformer()((inputs[None], targets[None]))
    np.testing.assert_allclose(logits[0], -expected["logits_0"], atol=1e-4)


def test_projections_that_cannot_lie_side_by_side_are_refused(call, original):
    arrays = variables(original)
    name = "transformer/body/encoder/layer_0/self_attention/multihead_attention/k/kernel"
    save(original, 3000, arrays | {name: arrays[name][:8]})
    assert "does not fit its hparams" in call(t2t_avg_all, "--model_dir", original).refusal()


def test_without_hparams_json_a_set_has_the_originals_meaning(call, original, old_data):
    expected = weights(original)
    (original / "hparams.json").unlink()
    next(original.glob("vocab.*")).unlink()
    flags = ["--model_dir", original, "--data_dir", old_data]
    assert "no hparams.json" in call(t2t_avg_all, *flags).refusal()
    wrong = ["--hparams_set=transformer_base_v1", f"--hparams={SHAPE}"]
    assert "does not fit its hparams" in call(t2t_avg_all, *flags, *wrong).refusal()
    call(t2t_avg_all, *flags, "--hparams_set=transformer_base", f"--hparams={SHAPE}")
    assert Run.open(Path("avg")).settings.hparams.norm_position == "pre"
    np.testing.assert_equal(weights(Path("avg")), expected)


def test_averaging_leaves_out_step_zero_and_gives_a_run_of_ours(call, original):
    arrays, single = variables(original), weights(original)
    for step, factor in [(0, 100), (10_000, 2)]:
        save(original, step, {name: array * factor for name, array in arrays.items()})
    assert "only 2 checkpoints" in call(t2t_avg_all, "--model_dir", original, "--n=3").refusal()
    assert call(t2t_avg_all, "--model_dir", original, "--output_dir=mean").status == 0
    np.testing.assert_equal(weights(original / "model.ckpt-2000.index"), single)
    shutil.rmtree(original)
    assert find_weights(Path("mean"))[1].path.name == "average-00010000.npz"
    for name, mean in weights(Path("mean")).items():
        np.testing.assert_allclose(mean, 1.5 * single[name], rtol=1e-6)


@pytest.mark.slow
def test_fine_tuning_on_original_shards_starts_at_its_loss_and_improves(call, recorded, old_data):
    """It trains on the development shard, the only one that was recorded."""
    flags = [
        *("--warm_start_from", recorded / "postnorm", "--data_dir", old_data, "--output_dir=tuned"),
        "--problem=translate_ende_multi30k",
    ]
    recipe = "--hparams=learning_rate_warmup_steps=1,tokens_per_update=1024,"
    recipe += "beam_size=1,extra_length=0,learning_rate="

    def loss_after(steps, rate):
        assert call(t2t_trainer, *flags, recipe + rate, f"--train_steps={steps}").status == 0
        return json.loads(lines(Path("tuned/metrics.jsonl"))[-1])["loss"]

    assert loss_after(1, "0") == pytest.approx(DEVELOPMENT_LOSS["postnorm"], abs=1e-5)
    assert loss_after(25, "2e-3") < DEVELOPMENT_LOSS["postnorm"] - 0.05


def test_no_command_writes_into_an_original_directory(call, original, monkeypatch):
    before = sorted(original.iterdir())
    for model in (original, original / "model.ckpt-2000"):
        assert "--warm_start_from" in call(t2t_trainer, "--output_dir", model).refusal()
    assert "Change --data_dir" in call(t2t_trainer, "--data_dir", original).refusal()
    assert "Change --output_dir" in call(t2t_ablate, "--rows=E", "--output_dir", original).refusal()
    monkeypatch.chdir(original)
    assert "Give --output_dir" in call(t2t_avg_all, "--model_dir=.").refusal()
    assert "Give --export_dir" in call(t2t_exporter, "--output_dir=.").refusal()
    assert sorted(original.iterdir()) == before


def test_the_flags_of_fine_tuning_describe_the_new_run(original, old_data):
    (original / "hparams.json").unlink()
    (original / "flags.txt").write_text(f"--hparams_set=transformer_base\n--hparams={SHAPE}\n")
    vocabulary = next(original.glob("vocab.*")).rename(old_data / "vocab.another.4096.subwords")
    vocabulary.write_bytes(vocabulary.read_bytes().replace(b"'Hund_'", b"'Hunt_'"))
    flags = {"problem": "translate_ende_multi30k", "hparams": "learning_rate_schedule=linear"}
    config = configure(TrainingOptions(warm_start_from=original, data_dir=old_data, **flags))
    assert (
        config.settings.hparams.hidden_size,
        config.settings.hparams.learning_rate_schedule,
    ) == (64, "linear")
    assert "Hund_" in config.vocabulary.pieces()


def cut(path, share=0.5):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])


def drop_last_entries(folder):
    path = next(folder.glob("vocab.*"))
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-21]))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: cut(next(f.glob("*.data-00001*")), 0.9), "is truncated or damaged"),
        (lambda f: cut(next(f.glob("*.index"))), "is truncated or damaged"),
        (lambda f: next(f.glob("*.data-00001*")).unlink(), "is truncated or damaged"),
        (lambda f: next(f.glob("*.index")).unlink(), ".index does not exist"),
        (lambda f: next(f.glob("vocab.*")).unlink(), "there is no vocab.*.subwords"),
        (drop_last_entries, "needs a vocabulary of 4,121 entries, but"),
        (lambda f: cut(f / "hparams.json"), "hparams.json is damaged"),
        (lambda f: change_hparams(f, num_hidden_layers=1), "nothing uses its"),
        (lambda f: change_hparams(f, hidden_size="64"), "hidden_size must be like 512"),
        (lambda f: change_hparams(f, ffn_layer="sru"), "ffn_layer=sru is not implemented"),
        (lambda f: change_hparams(f, proximity_bias=True), "proximity_bias=True is not"),
    ],
)
def test_a_model_that_cannot_be_opened_names_the_cause(call, original, damage, message):
    damage(original)
    assert message in call(t2t_decoder, "--output_dir", original, stdin=b"Hello.\n").refusal()


def test_a_recipe_that_we_lack_stops_training_but_not_decoding(call, original):
    change_hparams(original, optimizer="adafactor")
    done = call(t2t_avg_all, "--model_dir", original)
    assert (done.status, "optimizer=adafactor is not implemented" in done.err) == (0, True)
    assert "optimizer=adafactor" in call(t2t_trainer, "--warm_start_from", original).refusal()
