"""Beyond the paper: showing the model other spellings of its words in pieces.

BPE-dropout (Provilkov et al. 2020) skips merges while it encodes. This undoes them afterwards,
which needs only the ids on disk, and a seed.
"""

import numpy as np
import tensorflow as tf

from t2t_repro.base.errors import UserError
from t2t_repro.text.vocabulary import PAD_ID, Vocabulary

ROUNDS = 2  # the halves of a piece may be split once more


class SubwordDropout:
    def __init__(self, vocabulary: Vocabulary, rate: float) -> None:
        if vocabulary.kind != "sentencepiece" or vocabulary.symbols:
            raise UserError(
                "subword_dropout is for plain subwords that t2t-repro has learned. "
                "Give --hparams=subword_dropout=0."
            )
        self.rate = rate
        self.halves = _halves(vocabulary.pieces())

    def __call__(self, sentences: tf.RaggedTensor, seed: tf.Tensor) -> tf.RaggedTensor:
        """The same text, with each piece split in two at the given rate."""
        ids, rows = sentences.values, sentences.value_rowids()
        open_to_split = tf.ones_like(ids, tf.bool)
        for own_seed in tf.unstack(tf.random.split(seed, ROUNDS, alg="philox")):
            chosen = tf.random.stateless_uniform(tf.shape(ids), own_seed, alg="philox") < self.rate
            whole = tf.stack([ids, tf.fill(tf.shape(ids), PAD_ID)], axis=1)
            pairs = tf.where((chosen & open_to_split)[:, None], tf.gather(self.halves, ids), whole)
            places = tf.where(pairs != PAD_ID)
            ids, rows = tf.gather_nd(pairs, places), tf.gather(rows, places[:, 0])
            open_to_split = tf.gather(chosen & open_to_split, places[:, 0])
        return tf.RaggedTensor.from_value_rowids(ids, rows, sentences.nrows(), validate=False)


def _halves(pieces: list[str]) -> np.ndarray:
    """For each id the two that were merged into it, or else itself and padding.

    Pieces are numbered in the order of their merges, and single characters come last.
    """
    ids = {piece: number for number, piece in enumerate(pieces)}

    def merged_at(cut: tuple[str, str]) -> int:
        return max(ids[half] if len(half) > 1 else 0 for half in cut)

    table = np.full((len(pieces), 2), PAD_ID, np.int32)
    for piece, number in ids.items():
        cuts = [(piece[:i], piece[i:]) for i in range(1, len(piece))]
        if known := [cut for cut in cuts if cut[0] in ids and cut[1] in ids]:
            table[number] = [ids[half] for half in min(known, key=merged_at)]
        else:
            table[number, 0] = number
    return table
