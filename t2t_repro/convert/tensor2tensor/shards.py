"""The original's data directories: TFRecord shards beside a `.subwords` vocabulary."""

import functools
import hashlib
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from t2t_repro.base import console
from t2t_repro.base.cache import cache_home
from t2t_repro.base.errors import UserError
from t2t_repro.base.runtime import start_tensorflow
from t2t_repro.base.storage import write_atomically
from t2t_repro.convert.tensor2tensor.folders import (
    has_checkpoints,
    problem_of,
    refuse_writing,
    shards_of,
    vocabulary_files,
)
from t2t_repro.data import examples
from t2t_repro.data.directory import VOCABULARY, DataDirectory, Recipe, write_manifest
from t2t_repro.data.encoding import Encoded, deal_to_shards
from t2t_repro.data.generation import ensure_folder, write_held_out
from t2t_repro.data.problem import SPLITS, Split, TranslationProblem
from t2t_repro.data.sources import digest_of
from t2t_repro.text.pairs import Pair
from t2t_repro.text.vocabulary import EOS_ID, Vocabulary
from t2t_repro.text.vocabulary_kinds import SubwordVocabulary

LANGUAGES = re.compile(r"translate_([a-z]{2})([a-z]{2})(_|$)")


def languages_of(problem: str) -> tuple[str, str]:
    named = LANGUAGES.match(problem)
    return (named[1], named[2]) if named else TranslationProblem.languages


def read_ids(shards: list[Path], vocab_size: int) -> Iterator[tuple[list[int], list[int]]]:
    """Without the ends of sentence. It runs no op, so devices can still be arranged afterwards."""
    start_tensorflow()
    import tensorflow as tf
    from google.protobuf.message import DecodeError

    for path in shards:
        try:
            for record in tf.compat.v1.io.tf_record_iterator(str(path)):
                features = tf.train.Example.FromString(record).features.feature
                if "inputs" not in features or "targets_segmentation" in features:
                    raise UserError(f"{path} has no inputs, or is packed. That is not implemented.")
                sides = [features[name].int64_list.value[:] for name in ("inputs", "targets")]
                for ids in sides:
                    if ids[-1:] != [EOS_ID] or not 0 < min(ids) <= max(ids) < vocab_size:
                        raise UserError(f"{path} does not fit a vocabulary of {vocab_size:,}.")
                yield sides[0][:-1], sides[1][:-1]
        except (tf.errors.OpError, DecodeError):
            raise UserError(f"{path} is truncated or damaged. Copy it again.") from None


def read_text(shards: list[Path], vocabulary: SubwordVocabulary) -> Iterator[Pair]:
    for source, target in read_ids(shards, len(vocabulary)):
        yield vocabulary.decode_exactly(source), vocabulary.decode_exactly(target)


class OriginalData(TranslationProblem):
    """A problem that the original has generated, whether or not its code is at hand."""

    def __init__(self, name: str, reverse: bool, folder: Path) -> None:
        super().__init__(name, reverse)
        self.languages, self._folder = languages_of(name), folder
        files = vocabulary_files(folder)
        found = ", ".join(path.name for path in files) or "none"
        own = [path for path in files if problem_of(path) == name]
        if len(files := own or [path for path in files if not problem_of(path)]) != 1:
            raise UserError(
                f"the shards of {name} in {folder} need one vocab.{name}.<size>.subwords beside "
                f"them. It has {found:.300}. Copy a shared one to that name."
            )
        self._vocabulary = SubwordVocabulary.read(files[0])
        self.vocab_size = len(self._vocabulary)

    def generate_samples(self, data_dir: Path, tmp_dir: Path, split: Split) -> Iterator[Pair]:
        return read_text(shards_of(self._folder, self.name, split), self._vocabulary)

    def fingerprint(self, data_dir: Path, tmp_dir: Path) -> str:
        return self._digest

    def ready_data(self, vocab_size: int, vocabulary: Vocabulary | None) -> DataDirectory | None:
        """Its ids are dealt into shards of our size. Another vocabulary needs the text again."""
        content = self._vocabulary.to_bytes()
        if vocabulary and vocabulary.to_bytes() != content:
            refuse_writing(self._folder)
            return None
        if vocab_size != self.vocab_size:
            raise UserError(f"--vocab_size cannot change the shards in {self._folder}.")
        recipe = Recipe(self.name, self._digest, vocab_size, hashlib.sha256(content).hexdigest())
        ours_to_write = os.access(self._folder, os.W_OK) and not has_checkpoints(self._folder)
        root = self._folder if ours_to_write else cache_home() / "data"
        return ensure_folder(root, recipe, functools.partial(self._write, recipe))

    @functools.cached_property
    def _digest(self) -> str:
        shards = (shards_of(self._folder, self.name, split) for split in SPLITS)
        return digest_of(itertools.chain(*shards))

    def _write(self, recipe: Recipe, path: Path) -> None:
        console.note(f"Reading tensor2tensor's shards of {self.name} in {self._folder}.")
        counts = write_held_out(path, functools.partial(self.generate_samples, path, path))
        if not counts["dev"]:
            raise UserError(f"{self._folder} has no {self.name}-dev-* shard to evaluate on.")
        write_atomically(path / VOCABULARY, self._vocabulary.to_bytes())
        shards = shards_of(self._folder, self.name, "train")
        total = len(shards) * sum(1 for _ in read_ids(shards[:1], self.vocab_size))  # nearly
        read = Counter[str]()

        def chunks() -> Iterator[Encoded]:
            pairs = read_ids(shards, self.vocab_size)
            while chunk := list(itertools.islice(pairs, 10_000)):
                read["pairs"] += len(chunk)
                kept = [[[*ids, EOS_ID] for ids in pair] for pair in chunk if all(pair)]
                records = [examples.example(*map(examples.packed, pair)) for pair in kept]
                yield records, Counter(max(map(len, pair)) for pair in kept)

        if not (lengths := deal_to_shards(chunks(), max(total, 1), path)):
            raise UserError(f"the training shards of {self.name} in {self._folder} are empty.")
        counts |= {"train": lengths.total(), "dropped_empty": read["pairs"] - lengths.total()}
        write_manifest(path, recipe, counts, lengths, self._vocabulary.kind)
