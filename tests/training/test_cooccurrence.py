import numpy as np
import pytest

import t2t_repro
from t2t_repro.data.directory import DataDirectory
from t2t_repro.run.directory import Run
from t2t_repro.run.weights import kernel_names
from t2t_repro.training import cooccurrence

WORDS = {"dog": "Hund", "cat": "Katze", "book": "Buch", "woman": "Frau", "ball": "Ball"}


@pytest.fixture
def data(data_dir):
    return DataDirectory.open(t2t_repro.generate_data("demo_ende", data_dir=data_dir))


def random_table(data, width):
    return np.random.default_rng(0).normal(0, width**-0.5, (len(data.vocabulary()), width))


def translations_in(table, vocabulary):
    """For each English word, the nearest of the German ones."""
    english, german = (np.ravel(vocabulary.encode([*own])) for own in (WORDS, WORDS.values()))
    return [[*WORDS.values()][at] for at in np.argmax(table[english] @ table[german].T, axis=1)]


def test_a_word_begins_near_its_translation_and_an_unused_subword_at_random(data):
    first = random_table(data, 64)
    table = cooccurrence.informed(first, data.shards[0], seed=1)
    assert translations_in(table, data.vocabulary()) == [*WORDS.values()]
    unused = data.vocabulary().pieces().index("<0xFF>")
    np.testing.assert_allclose(table[unused], first[unused], rtol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(table, axis=1), 1, atol=0.4)


@pytest.mark.parametrize(("width", "most"), [(2, 10**7), (1024, 10**7), (16, 1)])
def test_a_table_of_any_width_and_a_single_pair_will_do(data, width, most, monkeypatch):
    monkeypatch.setattr(cooccurrence, "MOST_COOCCURRENCES", most)
    table = cooccurrence.informed(first := random_table(data, width), data.shards[0], seed=1)
    assert table.shape == first.shape
    assert np.isfinite(table).all()


@pytest.mark.usefixtures("eagerly")
def test_a_new_run_begins_so_and_a_resumed_or_fine_tuned_one_keeps_its_weights(
    data_dir, monkeypatch
):
    hparams = "num_hidden_layers=1,hidden_size=64,tokens_per_update=64,freeze=encoder"
    flags = {"problem": "demo_ende", "data_dir": data_dir, "local_eval_frequency": 0}
    run = Run.open(t2t_repro.train(output_dir="run", hparams=hparams, train_steps=1, **flags))
    weights = run.checkpoints.newest()
    assert translations_in(weights["embedding/table"], run.vocabulary()) == [*WORDS.values()]
    large = {n for n in kernel_names(run.settings.hparams) if np.abs(weights[n]).max() > 0.01}
    assert kernel_names(run.settings.hparams) - large == {
        f"decoder/layer_0/{name}"
        for name in ("self_attention/output", "encdec_attention/output", "feed_forward/kernel_2")
    }
    monkeypatch.delattr(cooccurrence, "informed")
    t2t_repro.train(output_dir="run", train_steps=2, **flags)
    t2t_repro.train(output_dir="child", warm_start_from="run", train_steps=1, **flags)
