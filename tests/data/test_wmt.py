import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from tensorflow_datasets.translate.wmt14 import Wmt14Translate

from t2t_repro.bin import t2t_datagen, t2t_trainer
from t2t_repro.data.directory import DataDirectory
from t2t_repro.run.directory import Run
from t2t_repro.text.pairs import read_aligned
from tests.data.wmt_archives import write_archives


@pytest.fixture(scope="module")
def archives(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("archives")
    return folder, write_archives(shared_data, folder)


@pytest.fixture
def trusted(archives, monkeypatch):
    """The folder of archives, whose checksums the builder now takes for the real ones."""
    monkeypatch.setattr(Wmt14Translate, "url_infos", archives[1])
    return archives[0]


@pytest.mark.slow
@pytest.mark.usefixtures("eagerly")
def test_the_papers_command_makes_a_full_update_through_tfds(call, trusted, shared_data):
    before = sorted(trusted.iterdir())
    smaller = "--hparams=num_hidden_layers=1,hidden_size=32,filter_size=32,extra_length=2"
    flags = ["--problem=wmt14_ende", "--hparams_set=transformer_big", f"--tmp_dir={trusted}"]
    result = call(t2t_trainer, *flags, smaller, "--train_steps=1", "--vocab_size=2000")
    assert result.status == 0, result.err
    assert result.out.startswith("Step 1, development set: perplexity")
    assert sorted(trusted.iterdir()) == before

    run = Run.open(Path("t2t_train/wmt14_ende-transformer_big"))
    assert run.settings.hparams.tokens_per_update == 25_000
    assert run.checkpoints.steps("weights") == [1]
    wmt = shared_data / "wmt14"
    newstest2014 = read_aligned(wmt / "newstest2014.en", wmt / "newstest2014.de")
    # The plain files have single spaces where the SGML, which TFDS reads, has several.
    spaced = [tuple(re.sub(" +", " ", side) for side in pair) for pair in run.held_out("test")]
    assert sorted(spaced) == sorted(newstest2014)


def test_english_french_reads_all_five_corpora_and_warns_of_a_small_vocabulary(call, trusted):
    result = call(t2t_datagen, "--problem=wmt14_enfr", f"--tmp_dir={trusted}")
    data = DataDirectory.open(Path(result.out.strip()))
    assert data.pair_counts == {"train": 5000, "dropped_empty": 0, "dev": 20, "test": 3003}
    assert "too small for 32,000 pieces" in result.err
    assert sum(" the " in source for source, _ in data.held_out("dev")) > 10


def test_archives_that_are_not_the_real_ones_are_refused(call, archives, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**12))
    result = call(t2t_datagen, "--problem=wmt14_ende", f"--tmp_dir={archives[0]}")
    assert "training-parallel-europarl-v7.tgz is damaged" in result.refusal()


def test_a_full_disk_is_found_before_anything_is_downloaded(call, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**9))
    assert "only 1.0 GB free" in call(t2t_datagen, "--problem=wmt14_ende").refusal()
