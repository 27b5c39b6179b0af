import json
import random

import pytest

from t2t_repro.base.errors import UserError
from t2t_repro.bin import t2t_datagen
from t2t_repro.data.directory import DataDirectory
from t2t_repro.data.records import read_shard
from t2t_repro.text.lines import read_lines
from t2t_repro.text.vocabulary_kinds import SubwordVocabulary

PROBLEM = "--problem=translate_ende_multi30k"
ENTRIES = ["<pad>_", "<EOS>_", "ab_", "it's", *"ab' \\_u;0123456789"]


def small(entries=ENTRIES, ending="\n"):
    return SubwordVocabulary("".join(f"'{entry}'{ending}" for entry in entries).encode())


def test_every_recorded_line_encodes_and_decodes_as_in_the_original(recorded):
    vocabulary = SubwordVocabulary.read(recorded / "vocab.translate_ende_wmt32k.32768.subwords")
    cases = [json.loads(line) for line in read_lines(recorded / "subwords.jsonl")]
    assert (len(vocabulary), len(cases)) == (33_708, 300)
    for case in cases:
        assert vocabulary.encode_exactly(case["text"]) == case["ids"]
        assert vocabulary.decode_exactly(case["ids"]) == case["text"]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_any_text_survives_a_round_trip(ending):
    vocabulary, rng = small(ending=ending), random.Random(0)
    assert len(SubwordVocabulary(vocabulary.to_bytes() + 2 * ending.encode())) == len(ENTRIES)
    assert vocabulary.encode(["ab ab"]) == [[2, 2]]
    for _ in range(500):
        text = "".join(rng.choices("ab _\\u;1'\n\té語\u0301😀", k=rng.randrange(12)))
        assert vocabulary.decode_exactly(vocabulary.encode_exactly(text)) == text


def test_output_stays_on_one_line_whatever_the_model_spells():
    vocabulary = small()

    def spelt(text):
        return vocabulary.decode([ENTRIES.index(character) for character in text])

    assert spelt("a\\10;b\\9;a_") == "a b a"
    assert spelt("\\1114112;\\55296;\\" + "9" * 5000 + ";_") == "\u3013" * 3


def test_a_vocabulary_that_cannot_spell_the_text_says_so():
    with pytest.raises(UserError, match="lacks ';'"):
        small([entry for entry in ENTRIES if entry != ";"]).encode(["é"])


def test_original_shards_keep_their_ids_and_vocabulary(call, old_data):
    def pairs(path):
        return sorted(zip(*(side.to_list() for side in read_shard(str(path))), strict=True))

    done = call(t2t_datagen, PROBLEM, "--data_dir", old_data)
    data = DataDirectory.open(old_data / done.out.strip())
    assert data.vocabulary().to_bytes() == next(old_data.glob("vocab.*")).read_bytes()
    assert pairs(data.shards[0]) == pairs(next(old_data.glob("*-train-*")))
    assert data.pair_counts["train"] == data.pair_counts["dev"] == 1014


@pytest.mark.parametrize(
    ("pattern", "damage", "message"),
    [
        ("*-train-*", lambda p: p.write_bytes(p.read_bytes()[:-7]), "truncated or damaged"),
        ("*-train-*", lambda p: p.rename(f"{str(p)[:-1]}2"), "their names say 2"),
        ("*-dev-*", lambda p: p.unlink(), "has no translate_ende_multi30k-dev-*"),
        ("vocab.*", lambda p: p.unlink(), "need one vocab.translate_ende_multi30k"),
        (
            "vocab.*",
            lambda p: p.rename(p.with_name("vocab.b.8.subwords")),
            "has vocab.b.8.subwords",
        ),
        ("vocab.*", lambda p: p.write_bytes(small().to_bytes()), "does not fit a vocabulary of 22"),
    ],
)
def test_damaged_original_data_names_the_cause(call, old_data, pattern, damage, message):
    damage(next(old_data.glob(pattern)))
    assert message in call(t2t_datagen, PROBLEM, "--data_dir", old_data).refusal()
