"""Which of some sources a model was trained on, by the shards that it read."""

import zlib
from collections.abc import Collection, Sequence

import numpy as np

from t2t_repro.base import console
from t2t_repro.data.directory import DataDirectory
from t2t_repro.data.examples import side_of_shard
from t2t_repro.data.readers.survey import sentence_key
from t2t_repro.text.tags import ids_of
from t2t_repro.text.vocabulary import EOS_ID


def occur_in(
    data: DataDirectory, side: int, tags: Collection[str], sources: Sequence[str]
) -> list[bool]:
    """For each source. As in holding out, case, spaces and punctuation do not count."""
    vocabulary = data.vocabulary()
    ignored = {EOS_ID, *ids_of(tags, vocabulary).values()}

    def text(ids: Sequence[int]) -> str:
        return vocabulary.source.decode([number for number in ids if number not in ignored])

    # Decoding a large corpus would take many minutes. A sum over a sentence's letters is the same
    # however it is cut into pieces, and rules out nearly all sentences at once.
    letters = np.array([_sum_of_letters(text([number])) for number in range(len(vocabulary))])
    encoded = vocabulary.encode(sources)
    sums, seen = [letters[ids].sum() for ids in encoded], set()
    with console.progress("Comparing with the training data") as report:
        for done, shard in enumerate(data.shards):
            report(done / len(data.shards), shard.name)
            ids, starts = side_of_shard(shard, side)
            ends = [*starts[1:], len(ids)]
            for row in np.flatnonzero(np.isin(np.add.reduceat(letters[ids], starts), sums)):
                seen.add(sentence_key(text(ids[starts[row] : ends[row]].tolist())))
    return [bool(ids) and sentence_key(text(ids)) in seen for ids in encoded]


def _sum_of_letters(text: str) -> int:
    return sum(
        zlib.crc32(letter.encode()) ** 2 >> 24 for letter in text.casefold() if letter.isalnum()
    )
