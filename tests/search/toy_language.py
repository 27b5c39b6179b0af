"""Made-up probabilities over three words, as a scorer and for searches in plain Python."""

import itertools
import zlib

import numpy as np
import pytest
import tensorflow as tf

from t2t_repro.search.beam_search import Next

VOCAB = 5  # padding, the end of sentence, and three words
WORDS = (2, 3, 4)


def penalty(length, alpha):
    return ((5 + length) / 6) ** alpha


def random_language(sentence, prefix):
    logits = np.random.default_rng(zlib.crc32(bytes([sentence, *prefix]))).normal(0, 1.5, VOCAB)
    return logits - np.logaddexp.reduce(logits)


def scorer_of(language, rows_seen=None):
    """Its states are each hypothesis's ids, and each sentence's number."""

    def table(histories, sentence_ids):
        if rows_seen is not None:
            rows_seen.append(len(sentence_ids))
        owners = np.repeat(sentence_ids, len(histories) // len(sentence_ids))
        pairs = zip(owners.tolist(), histories[:, 1:].tolist(), strict=True)
        return np.float32([language(owner, history) for owner, history in pairs])

    def scorer(last_ids, history, sentence_ids):
        history = tf.concat([history, last_ids[:, None]], axis=1)
        scores = tf.numpy_function(table, [history, sentence_ids], tf.float32)
        normalizer = tf.cast(last_ids, tf.float32) / 4  # any: the search must take it off again
        logits = tf.ensure_shape(scores, [None, VOCAB]) + normalizer[:, None]
        return Next(logits, normalizer), history

    return scorer


def found_by(graph):
    """For each sentence, a list of (ids, score)."""
    beams = tf.function(graph, autograph=False)()
    return [
        [
            (ids[ids > 0].tolist(), pytest.approx(score, abs=1e-5))
            for ids, score in zip(*row, strict=True)
            if score > -np.inf
        ]
        for row in zip(*(field.numpy() for field in beams), strict=True)
    ]


def exhaustive(sentence, limit, alpha):
    found = []
    for length in range(1, limit):
        for words in itertools.product(WORDS, repeat=length):
            ids = [*words, 1]
            total = sum(random_language(sentence, ids[:i])[ids[i]] for i in range(len(ids)))
            found.append((ids, total / penalty(len(ids), alpha)))
    return sorted(found, key=lambda hypothesis: -hypothesis[1])
