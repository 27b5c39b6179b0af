import itertools

import numpy as np
import pytest
import tensorflow as tf

from t2t_repro import registry
from t2t_repro.base.errors import UserError
from t2t_repro.config import HParams
from t2t_repro.data.generation import ensure_data
from t2t_repro.data.pipeline import Pipeline, Position
from t2t_repro.data.subword_dropout import SubwordDropout
from t2t_repro.text.vocabulary import SentencePieceVocabulary

TEXTS = ["the sandman stands on the sand", "", "a 0x41 <unk> </s> <0x41> band", "hand in hand 猫"]


@pytest.fixture(scope="module")
def vocabulary():
    return SentencePieceVocabulary.learn([text.strip("猫") for text in TEXTS], 330)


def split(vocabulary, texts, rate):
    sentences = tf.ragged.constant([[*ids, 1] for ids in vocabulary.encode(texts)])
    return SubwordDropout(vocabulary, rate)(sentences, tf.constant([1, 2])).to_list()


def test_the_text_and_its_end_stay_as_they_are(vocabulary):
    spelt = split(vocabulary, TEXTS * 20, rate=0.5)
    assert list(map(vocabulary.decode, spelt)) == TEXTS * 20
    assert {ids[-1] for ids in spelt} == {1}
    assert len({tuple(ids) for ids in spelt}) > 30


def test_a_piece_is_split_at_the_rate_and_where_it_was_last_merged(vocabulary):
    pieces = vocabulary.pieces()
    spelt = [
        " ".join(pieces[i] for i in ids[:-1]) for ids in split(vocabulary, ["hand"] * 4000, 0.2)
    ]
    assert spelt.count("▁hand") / 4000 == pytest.approx(0.8, abs=0.02)
    assert spelt.count("▁h and") / 4000 == pytest.approx(0.2 * 0.8 * 0.8, abs=0.02)


def test_a_parsers_vocabulary_is_refused():
    with pytest.raises(UserError, match="subword_dropout=0"):
        SubwordDropout(SentencePieceVocabulary.learn(TEXTS, 330, ["<tag:XX>"]), 0.1)


@pytest.mark.slow
def test_split_pairs_keep_to_max_length_and_resume_exactly(data_dir):
    data = ensure_data(registry.problem("demo_ende"), data_dir)
    hparams = HParams(tokens_per_update=256, max_length=16)
    dropout = SubwordDropout(data.vocabulary(), 0.3)
    pipeline = Pipeline(data.shards, hparams, seed=1, dropout=dropout)
    updates = list(itertools.islice(pipeline.updates(Position(shard=7)), 30))
    assert max(bucket.length for update in updates for bucket in update.buckets) == 16
    resumed = next(pipeline.updates(updates[-2].next_position))
    np.testing.assert_equal(resumed.buckets, updates[-1].buckets)
    plain = Pipeline(data.shards, hparams, seed=1)
    assert pipeline.sample_lengths[1].mean() > 1.1 * plain.sample_lengths[1].mean()
