"""Each kind of vocabulary as TensorFlow ops."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf
import tensorflow_text

from t2t_repro.text.characters import FIRST_BYTE, CharacterVocabulary
from t2t_repro.text.mapped import MappedVocabulary
from t2t_repro.text.vocabulary import PAD_ID, Vocabulary


class Speller(tf.Module):
    def __init__(self, spellings: Sequence[bytes]) -> None:
        super().__init__()
        self.spellings = tf.constant(spellings)

    def detokenize(self, ids: tf.RaggedTensor) -> tf.Tensor:
        pieces = tf.gather(self.spellings, ids.values)
        joined = tf.strings.unsorted_segment_join(pieces, ids.value_rowids(), ids.nrows())
        return tf.strings.unicode_transcode(joined, "UTF-8", "UTF-8", errors="replace")


class MappedTokenizer(Speller):
    def __init__(self, vocabulary: MappedVocabulary) -> None:
        source, target = vocabulary.source, vocabulary.target
        super().__init__(list(map(target.spelling, range(len(target)))))
        self.cutter = tensorflow_text.SentencepieceTokenizer(source.model, tf.string)
        self.ids = _table(source.ids, source.unknown)

    def tokenize(self, text: tf.Tensor) -> tf.RaggedTensor:
        return tf.ragged.map_flat_values(self.ids.lookup, self.cutter.tokenize(text))


class CharacterTokenizer(Speller):
    def __init__(self, vocabulary: CharacterVocabulary) -> None:
        super().__init__(vocabulary.spellings)
        self._keeps_lines = vocabulary.keeps_lines
        self.tags, self.characters, self.spaced = (
            _table({" ": PAD_ID} | ids)  # a table cannot be empty
            for ids in (vocabulary.tags, vocabulary.characters, vocabulary.spaced)
        )

    def tokenize(self, text: tf.Tensor) -> tf.RaggedTensor:
        if self._keeps_lines:
            return self._spelt(text)
        text = tf.strings.strip(text)
        tags = self.tags.lookup(tf.strings.regex_replace(text, " .*", ""))
        text = tf.where(tags > PAD_ID, tf.strings.regex_replace(text, "^[^ ]+ ?", ""), text)
        symbols = tf.ragged.map_flat_values(self.spaced.lookup, tf.strings.split(text, " "))
        is_spaced = tf.reduce_all(symbols > PAD_ID, axis=1)
        parts = [tags[:, None], symbols * tf.cast(is_spaced, tf.int32)[:, None]]
        ids = tf.concat([*parts, self._spelt(tf.where(is_spaced, "", text))], axis=1)
        return tf.ragged.boolean_mask(ids, ids > PAD_ID)

    def _spelt(self, text: tf.Tensor) -> tf.RaggedTensor:
        """A known character's id takes the place of its first byte, and the others go."""
        characters = tf.strings.unicode_split(text, "UTF-8")
        each = tf.strings.bytes_split(characters.values)
        known = tf.gather(self.characters.lookup(characters.values), each.value_rowids())
        octets = tf.cast(tf.io.decode_raw(each.values, tf.uint8, fixed_length=1)[:, 0], tf.int32)
        kept = (known == PAD_ID) | (octets // 64 != 2)
        ids = tf.where(known == PAD_ID, FIRST_BYTE + octets, known)
        rows = tf.gather(characters.value_rowids(), each.value_rowids())
        return tf.RaggedTensor.from_value_rowids(ids[kept], rows[kept], characters.nrows())


def graph_tokenizer(vocabulary: Vocabulary) -> Any:
    if isinstance(vocabulary, MappedVocabulary):
        return MappedTokenizer(vocabulary)
    if isinstance(vocabulary.source, CharacterVocabulary):
        return CharacterTokenizer(vocabulary.source)
    # Not FastSentencepieceTokenizer, which encodes as if every model were a unigram one.
    return tensorflow_text.SentencepieceTokenizer(vocabulary.to_bytes())


def _table(ids: Mapping[str, int], otherwise: int = PAD_ID) -> tf.lookup.StaticHashTable:
    entries = tf.lookup.KeyValueTensorInitializer(list(ids), list(ids.values()))
    return tf.lookup.StaticHashTable(entries, otherwise)
