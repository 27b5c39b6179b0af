"""The base class of problems: what to learn."""

import hashlib
import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, final

from t2t_repro.base.errors import UserError, reporting_user_code
from t2t_repro.data.directory import DataDirectory
from t2t_repro.data.sources import Sources
from t2t_repro.text.pairs import Pair
from t2t_repro.text.vocabulary import SentencePieceVocabulary, Vocabulary

Split = Literal["train", "dev", "test"]
SPLITS: tuple[Split, ...] = ("train", "dev", "test")


class Problem:
    """Pairs of texts: what the model is given, and what it should give back."""

    task: str  # a key of registry.TASKS
    hparams_set = "transformer_tiny_v2"  # the default for this problem
    source_flags: tuple[str, ...] = ()  # the fields of Sources that it uses
    sources = Sources()
    languages: tuple[str, str] = ("source", "target")
    vocab_size: int = 8_000
    synthetic: bool = False  # if true, every score says so
    is_lenient = False  # it leaves no pairs out: only for a run that began on such data

    def __init__(self, name: str, reverse: bool = False) -> None:
        self.name = name
        self.reverse = reverse  # both directions share their data; it is swapped when read

    def generate_samples(self, data_dir: Path, tmp_dir: Path, split: Split) -> Iterable[Pair]:
        """(source, target) strings of "train", "dev" or "test". Only "test" may be empty.

        Raw files belong in `tmp_dir`, which may be read-only if they are there already.
        Anything else that must be written goes under `data_dir`.
        """
        raise UserError(f"problem {self.name} must define generate_samples.")

    def fingerprint(self, data_dir: Path, tmp_dir: Path) -> str:
        """Changes whenever the samples do, so that stale data is never reused.

        By default it reads them all, on every start of the trainer. Override it for a corpus
        that is large or has a fixed version.
        """
        digest = hashlib.sha256()
        for split in SPLITS:
            for pair in self.pairs(data_dir, tmp_dir, split):
                digest.update(json.dumps([split, pair]).encode())
        return digest.hexdigest()

    def has_the_same_files(self, earlier: str, now: str) -> bool:
        """Whether two fingerprints differ only in how two releases read the text."""
        return False

    def leaves_pairs_out(self) -> bool:
        """Whether training pairs are left out that data of the same fingerprint may have."""
        return False

    def ready_data(self, vocab_size: int, vocabulary: Vocabulary | None) -> DataDirectory | None:
        """The data, if the problem has it in ids already and need not be generated from text."""
        return None

    def report(self) -> str:
        """What the user should know of the text. It is kept with the data, and shown on its use."""
        return ""

    def as_the_model_sees(self, pairs: Iterator[Pair], given: Vocabulary | None) -> Iterator[Pair]:
        """The training pairs to encode, in the `given` vocabulary or in one to be learned."""
        return pairs

    def vocabulary_from_sample(self, sample: list[Pair], size: int) -> Vocabulary:
        texts, tags = itertools.chain.from_iterable(sample), [*filter(None, self.corpus_tags())]
        return SentencePieceVocabulary.learn(texts, size, tags=tags)

    def corpus_tags(self) -> dict[str, list[str]]:
        """The tags that its sources begin with, each with the model's languages. Blank is none."""
        return {}

    @final
    def checked_fingerprint(self, data_dir: Path, tmp_dir: Path) -> str:
        with reporting_user_code(f"problem {self.name}"):
            return str(self.fingerprint(data_dir, tmp_dir))

    @final
    def check(self) -> None:
        for flag in self.sources.given():
            if flag not in self.source_flags:
                raise UserError(f"--{flag} has no effect on {self.name}. See --registry_help.")
        self.sources.shares()
        if self.reverse and self.task != "translation":
            raise UserError(f"{self.name} is a {self.task} problem, and cannot be reversed.")
        if type(self.vocab_size) is not int or self.vocab_size < 1:
            raise UserError(f"problem {self.name}: vocab_size must be a whole number above 0.")
        if "languages" in self.source_flags:  # the files say, and need not be opened yet
            return
        match self.languages:
            case (str(), str()):
                pass
            case _:
                raise UserError(f'problem {self.name}: languages must be a pair, as ("en", "de").')

    @final
    def pairs(self, data_dir: Path, tmp_dir: Path, split: Split) -> Iterator[Pair]:
        """`generate_samples`, checked."""
        with reporting_user_code(f"problem {self.name}"):
            for sample in self.generate_samples(data_dir, tmp_dir, split):
                match sample:
                    case (str(source), str(target)):
                        yield source, target
                    case _:
                        raise UserError(
                            f"problem {self.name}: generate_samples must yield (source, target) "
                            f"strings, but gave {sample!r:.80}."
                        )


class TranslationProblem(Problem):
    """A parallel corpus. Subclass it, write `generate_samples`, and register the class."""

    task = "translation"


def direction_of(problem: Problem) -> list[str]:
    """The languages of the model's source and target."""
    return list(problem.languages[:: -1 if problem.reverse else 1])
