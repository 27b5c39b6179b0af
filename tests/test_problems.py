import re
from pathlib import Path

import pytest

from t2t_repro import registry
from t2t_repro.bin import t2t_datagen
from t2t_repro.data.problem import SPLITS


def pairs(name, split, tmp_dir=None):
    return list(registry.problem(name).pairs(Path(), tmp_dir, split))


@pytest.mark.parametrize(("name", "word"), [("multi30k_ende", "Mann"), ("multi30k_enfr", "homme")])
def test_multi30k_has_its_published_sizes(shared_data, name, word):
    splits = [pairs(name, split, shared_data / "multi30k") for split in SPLITS]
    assert list(map(len, splits)) == [29_000, 1_014, 1_000]
    about_a_man = [target for source, target in splits[0] if source.startswith("A man ")]
    assert sum(word in target for target in about_a_man) > 0.95 * len(about_a_man)


def test_a_damaged_multi30k_file_is_named_and_kept(call):
    Path("val.en.gz").write_bytes(b"half")
    result = call(t2t_datagen, "--problem=multi30k_ende", "--tmp_dir=.")
    assert "val.en.gz is damaged" in result.refusal()
    assert Path("val.en.gz").read_bytes() == b"half"


def test_the_demos_held_out_sentences_are_unseen():
    sentences = [source for split in SPLITS for source, _ in pairs("demo_ende", split)]
    assert len(set(sentences)) == len(sentences) == 20_400


@pytest.mark.parametrize(
    ("english", "german"),
    [
        (r"^The old man ", r"^Der alte Mann "),
        (r"^A small child ", r"^Ein kleines Kind "),
        (r"(sees?|seen) an old dog\b", r" einen alten Hund\b"),
        (r"(helps?|helped) the children", r" den Kindern\b"),
        (r"(gives?|given) a woman", r" einer Frau\b"),
        (r"^Today the \w+ sleeps?\b", r"^Heute (schläft|schlafen) d"),
        (r" that .* has not .*seen", r", dass .* nicht .*gesehen hat\.$"),
        (r"^Do the \w+ help ", r"^Helfen die .*\?$"),
    ],
)
def test_the_demos_german_is_grammatical(english, german):
    targets = [t for source, t in pairs("demo_ende", "train") if re.search(english, source)]
    assert targets
    assert [target for target in targets if not re.search(german, target)] == []
