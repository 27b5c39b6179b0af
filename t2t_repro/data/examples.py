"""Serialized `tf.train.Example`s, from text and back to ids. Nothing here imports TensorFlow.

Encoding a corpus is mostly encoding the same words again. So each word's ids are kept in protobuf's
own packed form, and a sentence is those bytes joined, with no message to build. On
Multi30k that is 2.5 times as fast as encoding whole sentences into protobuf's messages.
"""

import functools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from t2t_repro.text.vocabulary import EOS_ID, Side

WORDS_REMEMBERED = 500_000  # about 100 MB
LONGEST_WORD = 30  # in a script without spaces, a "word" is a sentence that will not come again
CONTINUING_BYTES = bytes(range(0x80, 0x100))  # every varint ends with one that is not among them


class PackedWords(dict[str, bytes]):
    def __init__(self, vocabulary: Side) -> None:
        self._vocabulary = vocabulary

    def __missing__(self, word: str) -> bytes:
        ids = packed(self._vocabulary.encode([word])[0])
        if len(self) < WORDS_REMEMBERED and len(word) <= LONGEST_WORD:  # common words come early
            self[word] = ids
        return ids

    def sentence(self, text: str) -> bytes:
        """With the end of sentence. Blank text gives nothing."""
        apart = self._vocabulary.splits_at_spaces and "▁" not in text  # its own sign for a space
        words = text.split(" ") if apart else [text]
        ids = b"".join(map(self.__getitem__, words))
        return ids and ids + _varint(EOS_ID)


def packed(ids: Iterable[int]) -> bytes:
    return b"".join(map(_varint, ids))


def count_ids(packed_ids: bytes) -> int:
    return len(packed_ids.translate(None, CONTINUING_BYTES))


def example(inputs: bytes, targets: bytes) -> bytes:
    features = (
        _header(b"inputs", len(inputs)) + inputs + _header(b"targets", len(targets)) + targets
    )
    return _field(1, features)  # Example.features


def side_of_shard(path: Path, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The ids of all its inputs (0) or targets (1), end to end, and where each sentence begins."""
    joined = b"".join(_packed_ids(record, side) for record in _records(path.read_bytes()))
    octets = np.frombuffer(joined, np.uint8).astype(np.int32)
    ends = np.flatnonzero(octets < 0x80) + 1
    starts = np.r_[0, ends][:-1]
    places = np.arange(len(octets)) - np.repeat(starts, ends - starts)
    ids = np.add.reduceat((octets & 0x7F) << (7 * places), starts)
    return ids, np.r_[0, np.flatnonzero(ids == EOS_ID) + 1][:-1]


def lengths_in(path: Path) -> list[np.ndarray]:
    """Those of a shard's inputs, and of its targets."""
    records = list(_records(path.read_bytes()))
    return [np.array([count_ids(_packed_ids(own, side)) for own in records]) for side in (0, 1)]


def _records(content: bytes) -> Iterator[bytes]:
    """A TFRecord is its length in 8 bytes, a checksum in 4, itself, and another checksum."""
    at = 0
    while at < len(content):
        size = int.from_bytes(content[at : at + 8], "little")
        yield content[at + 12 : at + 12 + size]
        at += size + 16


def _packed_ids(record: bytes, side: int) -> bytes:
    """Of a record as `example` writes it."""
    features = _first_field(record)[0]
    entries = _first_field(features)[1] if side else features
    feature = _first_field(_first_field(entries)[0])[1]  # after the name
    for _ in ("value", "int64_list", "its value"):
        feature = _first_field(feature)[0]
    return feature


def _first_field(message: bytes) -> tuple[bytes, bytes]:
    """Its content, and all that follows it."""
    size, at = message[1] & 0x7F, 2
    while message[at - 1] >= 0x80:
        size, at = size | (message[at] & 0x7F) << 7 * (at - 1), at + 1
    return message[at : at + size], message[at + size :]


@functools.lru_cache(maxsize=4096)
def _header(name: bytes, size: int) -> bytes:
    """What comes before `size` bytes of ids in an entry of Features.feature."""
    feature = _field(3, _field(1, bytes(size)))  # Feature.int64_list, and its Int64List.value
    entry = _field(1, _field(1, name) + _field(2, feature))
    return entry[: len(entry) - size]


def _field(number: int, content: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(content)) + content


@functools.lru_cache(maxsize=1 << 16)
def _varint(number: int) -> bytes:
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
    )
