"""Any treebank of bracketed trees."""

import functools
import zlib
from collections.abc import Iterator
from pathlib import Path

from t2t_repro import registry
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.data.problem import SPLITS, Split
from t2t_repro.data.readers.survey import sentence_key
from t2t_repro.tasks.parsing.problem import ParsingProblem
from t2t_repro.tasks.parsing.treebanks import is_psd
from t2t_repro.text.pairs import Pair

HELD_OUT_ONE_IN = 20
PSD = " psd"


@registry.register_problem
class TreebankParsing(ParsingProblem):
    """Your own trees, from --train_files, --dev_files and --test_files."""

    vocab_size = 3_000
    source_flags = ("train_files", "dev_files", "test_files", "encoding")

    def files(self, tmp_dir: Path, split: Split) -> list[Path]:
        if not self.sources.train_files:
            raise UserError(
                f"{self.name} needs --train_files: files or folders of bracketed trees."
            )
        files = self.tree_files(f"{split}_files")
        if split != "train":
            return files
        held_out = {
            f.resolve() for flag in ("dev_files", "test_files") for f in self.tree_files(flag)
        }
        if both := [file for file in files if file.resolve() in held_out]:
            raise UserError(
                f"{both[0]} is both in --train_files and held out. Train on other files."
            )
        return files

    def fingerprint(self, data_dir: Path, tmp_dir: Path) -> str:
        """Format 1's data of such files has their IDs and traces as words."""
        files = (file for split in SPLITS for file in self.files(tmp_dir, split))
        has_psd = any(is_psd(file, self.sources.encoding) for file in files)
        return super().fingerprint(data_dir, tmp_dir) + PSD * has_psd

    def has_the_same_files(self, earlier: str, now: str) -> bool:
        return earlier + PSD == now

    def leaves_pairs_out(self) -> bool:
        return bool(self._left_out)

    def report(self) -> str:
        if not self._left_out:
            return ""
        return f"Left out: {counted(self._left_out, 'tree')} with a sentence that is held out."

    def generate_samples(self, data_dir: Path, tmp_dir: Path, split: Split) -> Iterator[Pair]:
        if split == "test" or (split == "dev" and self.sources.dev_files):
            yield from self.sentences_and_trees(self.files(tmp_dir, split))
            return
        for sentence, tree in self.sentences_and_trees(self.files(tmp_dir, "train")):
            # By the sentence's hash, so that a repeated one cannot be on both sides.
            is_dev = zlib.crc32(sentence.encode()) % HELD_OUT_ONE_IN == 0
            own = "dev" if is_dev and not self.sources.dev_files else "train"
            if own == split and sentence_key(sentence) not in self._withheld:
                yield sentence, tree

    @functools.cached_property
    def _withheld(self) -> set[int]:
        """The sentences of --dev_files and --test_files."""
        if self.is_lenient:
            return set()
        files = [*self.tree_files("dev_files"), *self.tree_files("test_files")]
        return {sentence_key(sentence) for sentence, _ in self.sentences_and_trees(files)}

    @functools.cached_property
    def _left_out(self) -> int:
        trees = self.sentences_and_trees(self.files(Path(), "train") if self._withheld else [])
        return sum(sentence_key(sentence) in self._withheld for sentence, _ in trees)
