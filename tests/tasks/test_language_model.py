import json
import math
import random
from pathlib import Path

import keras
import numpy as np
import pytest

import t2t_repro
from t2t_repro import UserError, layers, registry
from t2t_repro.bin import t2t_attention, t2t_decoder, t2t_eval, t2t_trainer
from t2t_repro.data.directory import DataDirectory
from t2t_repro.data.sources import Sources
from t2t_repro.run.directory import Run
from t2t_repro.run.weights import weight_shapes
from t2t_repro.text.characters import CharacterVocabulary
from tests.random_models import random_model
from tests.tasks.examples import SMALL, run_example, served

VERSE = "The king\tsays  no.\n"
SHORT = "max_length=24,tokens_per_update=384,extra_length=40,layer_prepostprocess_dropout=0"


def prose(lines, seed=0):
    rng = random.Random(seed)
    words = ["où", "king", "  ", "海", "sea", "\u200b", "wind", "\t", "ship"]
    return "".join(f"{' '.join(rng.choices(words, k=rng.randrange(20)))}\n" for _ in range(lines))


def stored(split, **flags):
    problem = registry.problem("language_model", Sources(**flags))
    return [text for _, text in problem.pairs(Path(), Path(), split)]


def test_the_pages_example_learns_a_verse_and_goes_on_past_its_window(call):
    Path("plays.txt").write_text(VERSE * 300)
    _, scored, sampled = run_example(call, "language-models.md", 80, SHORT)
    assert "for each character" in scored.out
    assert sampled.out.count("\n") == 1
    scores = json.loads(call(t2t_eval, "--output_dir=bard", "--json").out)
    assert scores["nats_per_character"] == pytest.approx(scores["loss"])
    assert scores["bits_per_character"] == pytest.approx(scores["loss"] / math.log(2))
    assert scores["loss"] < 0.1

    model, prompts = t2t_repro.load("bard"), ["The king", VERSE * 3 + "The", ""]
    expected = [(VERSE * 4)[8:48], (VERSE * 4)[3:43], ""]
    assert model.translate(prompts) == expected
    assert served(t2t_repro.export_model("bard"), prompts) == expected
    decoded = call(t2t_decoder, "--output_dir=bard", stdin=b"no.\\nThe king\\tsays\n")
    assert decoded.out.startswith("  no.\\nThe king\\tsays  no.")

    Path("lines").write_text("The king\\tsays\nThe\t king\nThe\t gnik\n\n")
    *losses, blank = call(t2t_decoder, "--output_dir=bard", "--score_file=lines").out.splitlines()
    assert (float(losses[1]) < 0.2, float(losses[2]) > 2, blank) == (True, True, "")
    ids = np.array([model.encode("The king\tsays")])
    each = keras.ops.sparse_categorical_crossentropy(ids, model.transformer()(ids), True)
    assert float(losses[0]) == pytest.approx(np.mean(each), abs=1e-4)

    assert call(t2t_attention, "--output_dir=bard", "--text=The king").status == 0
    [(kind, found)] = model.attention("The king").kinds.items()
    assert (kind, found.weights.shape, found.queries[:2]) == ("decoder", (1, 2, 8, 8), ["T", "-h"])
    with pytest.raises(UserError, match="decoder_only"):
        t2t_repro.load("bard", engine="ctranslate2")


@pytest.mark.parametrize("overrides", ["pos=rotary", "pos=learned,norm_position=pre", "pos=none"])
def test_it_has_no_encoder_sees_no_future_and_steps_as_it_reads(overrides):
    model = random_model(f"{overrides},softmax_bias=true", kind=layers.LanguageModel)
    shapes = {name: tuple(weight.shape) for name, weight in model.named_weights().items()}
    assert shapes == weight_shapes(model.hparams, model.vocab_size)
    assert not any("enc" in name for name in shapes)
    ids = np.random.default_rng(0).integers(2, 23, (2, 6), np.int32)
    state, steps = model.start(ids), []
    for last in np.pad(ids[:, :-1], [(0, 0), (1, 0)]).T:
        logits, state = model.step(keras.ops.convert_to_tensor(last), state)
        steps.append(logits)
    np.testing.assert_allclose(np.stack(steps, axis=1), model(ids), atol=1e-4)
    model.save("model.keras")
    np.testing.assert_allclose(keras.saving.load_model("model.keras")(ids), model(ids))


def test_long_text_is_scored_once_in_windows_that_fit():
    task = registry.TASKS["language_model"](CharacterVocabulary.learn([("a", "b")]))
    task.hparams.max_length = 16
    for prompt, size in [(0, 5), (0, 16), (3, 17), (40, 1), (40, 100)]:
        ids = list(range(2, 2 + prompt + size))
        windows = task.to_score([*ids[:prompt], 1], ids[prompt:])
        assert [n for _, scored in windows for n in scored] == ids[prompt:]
        for source, scored in windows:
            both = [*source.prompt.forced, *scored]
            assert both == list(range(both[0], both[-1] + 1))
            assert len(both) <= 16
            assert len(source.prompt.forced) >= min(4, scored[0] - 2)


@pytest.mark.parametrize(
    "text", [prose(400), prose(400).replace("\n", " ") + "\n", "x" * 9000 + "\n"]
)
def test_the_end_is_held_out_and_no_character_is_lost(text):
    Path("a.txt").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    train, dev = (stored(split, train_files=["a.txt"]) for split in ("train", "dev"))
    assert max(map(len, train)) <= 4096
    train, dev = "".join(train), "".join(dev)
    assert text in (train + dev, train[:-1] + dev)  # a split line gets an end
    assert 0.045 < len(dev) / len(text) < 0.06


@pytest.mark.parametrize("vocab_type", ["character", "subword"])
def test_windows_are_the_text_exactly_and_each_seed_cuts_it_elsewhere(vocab_type):
    Path("a.txt").write_text(text := prose(300), "utf-8")
    Path("dev.txt").write_text(prose(10, 1), "utf-8")
    flags = {"train_files": "a.txt", "dev_files": "dev.txt", "vocab_type": vocab_type}
    vocabulary = DataDirectory.open(t2t_repro.generate_data("language_model", **flags)).vocabulary()
    epochs = []
    for seed in (1, 2):
        batches = t2t_repro.dataset("language_model", **flags, random_seed=seed, hparams=SHORT)
        windows = [ids for _, targets in batches.as_numpy_iterator() for ids in targets.tolist()]
        assert {*map(len, windows)} == {24}
        epochs.append(texts := sorted(map(vocabulary.decode, windows)))
        assert all(own in text + text for own in texts)
        assert 0.98 < sum(map(len, texts)) / len(text) <= 1
    assert epochs[0] != epochs[1]


def test_development_text_that_is_trained_on_is_refused(call):
    Path("all.txt").write_text(prose(300), "utf-8")
    Path("end.txt").write_text(prose(300)[-4000:], "utf-8")
    flags = ["--problem=language_model", "--train_files=all.txt", "--test_files=end.txt"]
    assert "also in the training text" in call(t2t_trainer, *flags).refusal()


def test_it_resumes_exactly_and_two_replicas_learn_the_same():
    Path("a.txt").write_text(prose(60), "utf-8")
    hparams = f"{SMALL},{SHORT},learning_rate_schedule=constant,optimizer=adam"
    flags = {"problem": "language_model", "train_files": "a.txt", "local_eval_frequency": 0}
    flags |= {"hparams_set": "transformer_tiny", "hparams": hparams.replace("=40", "=9")}

    def weights(name, *steps, **more):
        for step in steps:
            run = t2t_repro.train(**flags, **more, output_dir=name, train_steps=step)
        return dict(Run.open(run).checkpoints.newest())

    whole, resumed = weights("whole", 9), weights("resumed", 4, 9)
    two = weights("two", 9, cpu_replicas=2)
    for name, array in whole.items():
        np.testing.assert_array_equal(resumed[name], array)
        np.testing.assert_allclose(two[name], array, atol=2e-3)
    with pytest.raises(UserError, match="must fit in max_length=24"):
        t2t_repro.load("whole").translate(["a"], extra_length=24)
