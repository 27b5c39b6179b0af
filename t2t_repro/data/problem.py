"""The base class of problems: what to learn."""

import hashlib
import itertools
import json
import statistics
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, final

from t2t_repro.base.errors import UserError, check_choice, reporting_user_code
from t2t_repro.data.directory import DataDirectory
from t2t_repro.data.sources import Sources
from t2t_repro.text.characters import CharacterVocabulary
from t2t_repro.text.pairs import Pair, as_row, as_target
from t2t_repro.text.vocabulary import SentencePieceVocabulary, VocabType, Vocabulary

Split = Literal["train", "dev", "test"]
SPLITS: tuple[Split, ...] = ("train", "dev", "test")

EXCERPT = 1000  # characters. SentencePiece learns nothing from a text of over 4,192 bytes.
LONGEST_WORDS = 25  # characters, in a pair that is a word or two
STRETCH = 4096  # characters of running text in a record
SMALL_TEXT = 10_000_000  # characters. From less, characters are learned better than subwords.


class Problem:
    """Pairs of texts: what the model is given, and what it should give back."""

    task: str  # a key of registry.TASKS
    hparams_set = "transformer_tiny_v3"  # the default for this problem
    source_flags: tuple[str, ...] = ()  # the fields of Sources that it uses
    sources = Sources()
    languages: tuple[str, str] = ("source", "target")
    vocab_size: int = 8_000
    vocab_type: VocabType = "subword"
    excerpt: int | None = None  # the characters of each text that subwords are learned from
    takes_original_shards = True  # tensor2tensor's, if they are in --data_dir
    sentences_per_pair = 1  # roughly, so that samples and shards stay within memory
    synthetic: bool = False  # if true, every score says so
    is_lenient = False  # it leaves no pairs out: only for a run that began on such data

    def __init__(self, name: str, reverse: bool = False) -> None:
        self.name = name
        self.reverse = reverse  # both directions share their data; it is swapped when read

    @classmethod
    def for_sources(cls, sources: Sources) -> type["Problem"]:
        """The class to make. It is another only where the flags decide the task."""
        return cls

    def generate_samples(self, data_dir: Path, tmp_dir: Path, split: Split) -> Iterable[Any]:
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
                digest.update(json.dumps([split, as_row(pair)]).encode())
        return digest.hexdigest()

    def has_the_same_files(self, earlier: str, now: str) -> bool:
        """Whether two fingerprints differ only in how two releases read the text."""
        return False

    def leaves_pairs_out(self) -> bool:
        """Whether training pairs are left out that data of the same fingerprint may have."""
        return False

    def check_text(self) -> None:
        """Refuses text on which no new run should begin."""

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
        if self.vocab_type == "character" or (self.vocab_type == "auto" and _are_words(sample)):
            return CharacterVocabulary.learn(sample, tags)
        excerpts = (text[: self.excerpt] for text in texts)
        return SentencePieceVocabulary.learn(excerpts, size, tags=tags)

    def summary(self, data: DataDirectory) -> str:
        return data.summary()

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
        if self.reverse and self.task not in ("translation", "text2text"):
            raise UserError(f"{self.name} is a {self.task} problem, and cannot be reversed.")
        if type(self.vocab_size) is not int or self.vocab_size < 1:
            raise UserError(f"problem {self.name}: vocab_size must be a whole number above 0.")
        check_choice("vocab_type", self.vocab_type, VocabType)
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
            yield from self._as_pairs(self.generate_samples(data_dir, tmp_dir, split))

    def _as_pairs(self, samples: Iterable[Any]) -> Iterator[Pair]:
        for sample in samples:
            match sample:
                case (str(source), str(target)):
                    yield source, target
                case (str(source), [*each]) if self.task == "text2text" and _are_texts(each):
                    yield source, as_target(each)
                case _:
                    raise self._wrong(sample, "(source, target) strings")

    def _wrong(self, sample: object, wanted: str) -> UserError:
        return UserError(
            f"problem {self.name}: generate_samples must yield {wanted}, but gave {sample!r:.80}."
        )


class TranslationProblem(Problem):
    """A parallel corpus. Subclass it, write `generate_samples`, and register the class."""

    task = "translation"


class Text2TextProblem(Problem):
    """Any text and what it should become. A target may be a list of references."""

    task = "text2text"
    hparams_set = "transformer_text2text"
    excerpt: int | None = EXCERPT
    vocab_type: VocabType = "auto"


class LanguageModelProblem(Problem):
    """Running text. `generate_samples` gives lines or whole documents, which are joined.

    It is stored as pairs whose targets are stretches of that text.
    """

    task = "language_model"
    hparams_set = "transformer_language_model"
    languages = ("prompt", "continuation")
    vocab_type: VocabType = "auto"
    sentences_per_pair = 40

    def as_the_model_sees(self, pairs: Iterator[Pair], given: Vocabulary | None) -> Iterator[Pair]:
        return ((".", text) for _, text in pairs)  # a record needs an input, which nothing reads

    def vocabulary_from_sample(self, sample: list[Pair], size: int) -> Vocabulary:
        is_small = sum(len(text) for _, text in sample) < SMALL_TEXT
        if self.vocab_type == "character" or (self.vocab_type == "auto" and is_small):
            return CharacterVocabulary.learn(sample, keeps_lines=True)
        lines = (line[:EXCERPT] for _, text in sample for line in text.split("\n"))
        return SentencePieceVocabulary.learn(lines, size, keeps_lines=True)

    def summary(self, data: DataDirectory) -> str:
        dev, test = (sum(len(text) for _, text in data.held_out(split)) for split in SPLITS[1:])
        return (
            f"Generated {self.name}, with {len(data.vocabulary()):,} pieces: "
            f"{data.tokens() - data.pair_counts['train']:,} tokens for training, {dev:,} "
            f"characters for development, and {test:,} for testing."
        )

    def _as_pairs(self, samples: Iterable[Any]) -> Iterator[Pair]:
        """A stretch ends with a line if it can, and else before a space."""
        rest = ""
        for text in samples:
            if not isinstance(text, str):
                raise self._wrong(text, "strings")
            rest, start = rest + text.removesuffix("\n") + "\n", 0
            while (limit := start + STRETCH) < len(rest):
                end = rest.rfind("\n", start, limit) + 1 or rest.rfind(" ", start + 1, limit)
                yield "", rest[start : (start := end if end > 0 else limit)]
            rest = rest[start:]
        if rest:
            yield "", rest


def _are_texts(items: Sequence[object]) -> bool:
    return all(isinstance(item, str) for item in items)


def _are_words(sample: Sequence[Pair]) -> bool:
    """As in transliteration: both sides are short, and neither is one of a few labels."""
    longer = (max(len(side) - side.count(" ") for side in pair) for pair in sample)
    distinct = min(len({*side}) for side in zip(*sample, strict=True))
    return statistics.median(longer) <= LONGEST_WORDS and 3 * distinct > len({*sample})


def direction_of(problem: Problem) -> list[str]:
    """The languages of the model's source and target."""
    return list(problem.languages[:: -1 if problem.reverse else 1])
