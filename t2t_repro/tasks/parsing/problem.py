"""The base class of treebanks."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.data.problem import SPLITS, Problem, Split
from t2t_repro.data.sources import digest_of
from t2t_repro.tasks.parsing.linearization import in_vocabulary_order, linearize, with_known_labels
from t2t_repro.tasks.parsing.treebanks import COPYRIGHT_MARK, parse_tree, read_trees
from t2t_repro.tasks.parsing.trees import as_the_model_reads, bracketed, clean, words_of
from t2t_repro.text.files import File, files_under
from t2t_repro.text.lines import read_lines
from t2t_repro.text.pairs import Pair
from t2t_repro.text.vocabulary import SentencePieceVocabulary, Vocabulary


class ParsingProblem(Problem):
    """Its pairs are a tokenised sentence and that sentence's cleaned tree."""

    task = "parsing"
    languages = ("sentence", "tree")
    hparams_set = "transformer_parsing_tiny"

    def __init__(self, name: str, reverse: bool = False) -> None:
        super().__init__(name, reverse)
        self._tree_files: dict[str, list[Path]] = {}
        self._symbols: set[str] = set()  # of every training tree: a sample would miss the rare ones

    def files(self, tmp_dir: Path, split: Split) -> list[Path]:
        raise NotImplementedError

    def generate_samples(self, data_dir: Path, tmp_dir: Path, split: Split) -> Iterator[Pair]:
        return self.sentences_and_trees(self.files(tmp_dir, split))

    def fingerprint(self, data_dir: Path, tmp_dir: Path) -> str:
        digests = [digest_of(self.files(tmp_dir, split)) for split in SPLITS]
        return " ".join(filter(None, [*digests, self.sources.encoding]))

    def as_the_model_sees(self, pairs: Iterator[Pair], given: Vocabulary | None) -> Iterator[Pair]:
        for sentence, tree in pairs:
            symbols = linearize(clean(parse_tree(tree)))
            self._symbols.update(filter(None, symbols.split(" ")))
            known = with_known_labels(symbols, given) if given else symbols
            yield as_the_model_reads(sentence), known
        if given and (unknown := sorted(self._symbols - given.symbols.keys())):
            console.warn(f"the vocabulary lacks {' '.join(unknown):.200}. They become X or XX.")

    def vocabulary_from_sample(self, sample: list[Pair], size: int) -> Vocabulary:
        sentences = (sentence for sentence, _ in sample)
        return SentencePieceVocabulary.learn(sentences, size, in_vocabulary_order(self._symbols))

    def sentences_and_trees(self, files: Iterable[Path]) -> Iterator[Pair]:
        for file in files:
            for placed in read_trees(file, self.sources.encoding):
                tree = clean(placed.tree)
                yield " ".join(words_of(tree)), bracketed(tree)

    def tree_files(self, flag: str) -> list[Path]:
        """What the flag names. In a folder, a licence or a read-me is passed over."""
        if flag not in self._tree_files:
            paths, encoding = self.sources.paths(flag), self.sources.encoding
            files = (file for path in paths for file in _treebank(path, encoding))
            self._tree_files[flag] = list({file.resolve(): file for file in files}.values())
        return self._tree_files[flag]


def _treebank(path: Path, encoding: str | None) -> list[Path]:
    if not path.is_dir():
        return [path]
    has_trees = {file: _has_trees(file, encoding) for file in files_under(path)}
    if not any(has_trees.values()):
        raise UserError(f"{path} has no file of bracketed trees.")
    if others := [str(file.relative_to(path)) for file, kept in has_trees.items() if not kept]:
        console.note(f"Leaving out what has no trees in {path}: {', '.join(others):.200}")
    return [file for file, kept in has_trees.items() if kept]


def _has_trees(file: Path, encoding: str | None) -> bool:
    """Text in a wrong encoding is refused, not passed over, if it begins as a tree does."""
    with file.open("rb") as stream:
        if stream.read(100).lstrip().startswith(b"("):
            return True
    with contextlib.suppress(UserError):  # it is not text
        if File(file).suffix == ".psd":  # which may begin with a comment
            return True
        text = (line.lstrip() for line in read_lines(file, encoding))
        return next(filter(None, text), "").startswith(("(", COPYRIGHT_MARK))
    return False
