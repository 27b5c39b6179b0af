import dataclasses
import math
import re
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

import t2t_repro
from t2t_repro import layers
from t2t_repro.bin import t2t_decoder, t2t_trainer
from t2t_repro.training.setup.options import TrainingOptions
from tests.processes import exit_code, fork, run_script
from tests.random_models import random_ids, small_hparams

GUIDE = (Path(__file__).parents[1] / "docs/python.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def model(trained_run):
    return t2t_repro.load(str(trained_run.path))


@pytest.mark.slow
def test_the_guides_examples_run_one_after_another():
    examples = re.findall(r"```python\n(.*?)```", GUIDE, re.S)
    assert len(examples) >= 3
    Path("examples.py").write_text("\n".join(examples), encoding="utf-8")
    assert exit_code(fork(run_script, "examples.py")) == 0


def test_the_guide_names_the_whole_public_surface():
    names = [*t2t_repro.__all__, *layers.__all__]
    names += [name for name in vars(t2t_repro.TrainedModel) if not name.startswith("_")]
    assert [name for name in names if not re.search(rf"[`.]{name}[`(]", GUIDE)] == []


def test_the_command_and_the_api_take_the_same_flags(capsys):
    with pytest.raises(SystemExit):
        t2t_trainer.main(["--help"])
    flags = set(re.findall(r"^  (?:-h, )?--(\w+)", capsys.readouterr().out, re.M))
    flags -= {"help", "version", "preflight", "t2t_usr_dir", "registry_help"}
    assert flags == {field.name for field in dataclasses.fields(TrainingOptions)}
    assert TrainingOptions.from_keywords(dict.fromkeys(flags)) == TrainingOptions()


def test_it_translates_and_scores_as_the_decoder_does(call, model, trained_run):
    pairs = [
        ("The girl sees a horse.", "Das Ma\u0308dchen sieht ein Pferd."),
        ("Hello world", "Hallo"),
    ]
    Path("pairs").write_text("".join(f"{s}\t{t}\n" for s, t in pairs), encoding="utf-8")
    run = f"--output_dir={trained_run.path}"
    printed = call(t2t_decoder, run, "--score_file=pairs").out.split()
    assert model.score(np.array(pairs)) == pytest.approx(list(map(float, printed)), abs=1e-6)
    assert math.isnan(model.score([("a", "b " * 3000)])[0])

    lines = [pairs[0][0], "", pairs[1][0]]
    search = "--decode_hparams=beam_size=2,extra_length=0"
    printed = call(t2t_decoder, run, search, stdin="\n".join(lines).encode()).out.splitlines()
    assert model.translate(iter(lines), beam_size=np.int64(2), extra_length=0) == printed
    assert model.translate([]) == model.score([]) == []


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda model: model.translate("Hello"), "a list of strings"),
        (lambda model: model.translate([b"Hello"]), "expected a string"),
        (lambda model: model.translate(["\ud800"]), "lone surrogate"),
        (lambda model: model.translate(["a"], beam_size=0), "beam_size must be"),
        (lambda model: model.score(("ab", "cd")), "list of (source, target) pairs"),
        (lambda _: t2t_repro.load("absent"), "absent is not a run"),
        (lambda _: t2t_repro.train(train_step=1), "Did you mean train_steps?"),
        (lambda _: t2t_repro.train(train_steps=0), "whole number above 0"),
        (lambda _: t2t_repro.train(train_steps=1.5), "whole number above 0"),
        (lambda _: t2t_repro.train(train_minutes=math.nan), "a number above 0"),
        (lambda _: t2t_repro.train(hparams={"num_heads": 2}), "must be a string"),
        (
            lambda m: t2t_repro.export_model(m._checkpoint.path, decode_hparams={}),
            "hparams as text",
        ),
        (lambda _: t2t_repro.train(cpu_replicas=9), "TensorFlow has already started"),
        (lambda _: t2t_repro.generate_data("demo_ende", vocab_size=-1), "vocab_size must be"),
    ],
)
def test_a_mistake_is_a_user_error_and_writes_nothing(model, mistake, message):
    with pytest.raises(t2t_repro.UserError, match=re.escape(message)):
        mistake(model)
    assert not list(Path().iterdir())


@pytest.mark.slow
@pytest.mark.usefixtures("eagerly")
def test_every_public_layer_learns_in_a_functional_model_and_loads_in_a_fresh_process():
    hparams = small_hparams("num_hidden_layers=1")
    heads = {"num_heads": 2, "key_size": 3, "value_size": 5, "dropout": 0.1}
    ids = keras.Input((None,), dtype="int32")
    padding = keras.ops.equal(ids, 0)
    x = layers.Embedding(23, 16)(ids)
    memory = layers.EncoderLayer(hparams)(layers.Encoder(hparams)(x, padding), padding)
    x = layers.DecoderLayer(hparams)(layers.Decoder(hparams)(x, memory, padding), memory, padding)
    x += layers.SelfAttention(**heads)(x, padding)
    x += layers.EncoderDecoderAttention(**heads)(x, memory, padding)
    x = keras.layers.Dense(23)(layers.FeedForward(8)(x))
    model = keras.Model(ids, x + layers.Transformer(hparams, 23)((ids, ids)))

    data = random_ids([5, 3, 4])
    before = [weight.numpy() for weight in model.trainable_weights]
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(data, data, epochs=2, verbose=0)
    after = model.trainable_weights
    assert [w.path for w, old in zip(after, before, strict=True) if np.array_equal(w, old)] == []

    model.save("model.keras")
    program = "import keras, numpy, t2t_repro.layers; m = keras.saving.load_model('model.keras'); "
    program += f"numpy.save('logits', m(numpy.array({data.tolist()})))"
    subprocess.run([sys.executable, "-c", program], check=True)
    np.testing.assert_allclose(np.load("logits.npy"), model(data), atol=1e-6)


def test_a_layers_dropout_follows_the_training_flag_of_the_model_around_it():
    model = keras.Sequential([keras.Input((4, 16)), layers.EncoderLayer(small_hparams())])
    x = np.random.default_rng(0).normal(size=(2, 4, 16))
    np.testing.assert_array_equal(model(x), model(x))
    assert not np.allclose(model(x, training=True), model(x), atol=0.01)


def test_the_modules_that_the_guide_names_need_only_the_package_imported():
    names = (
        "registry.hparams",
        "config.HParams",
        "data.problem.TranslationProblem",
        "text.pairs.read_aligned",
    )
    program = f"import t2t_repro; {'; '.join(f't2t_repro.{name}' for name in names)}"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
