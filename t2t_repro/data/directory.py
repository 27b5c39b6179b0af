"""A problem's generated data on disk. docs/formats.md describes the files."""

import contextlib
import dataclasses
import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from t2t_repro.base.console import counted, percentiles
from t2t_repro.base.errors import UserError
from t2t_repro.base.storage import read_versioned, write_versioned
from t2t_repro.config import HParams
from t2t_repro.text.pairs import Pair, read_json_pairs
from t2t_repro.text.vocabulary import Vocabulary
from t2t_repro.text.vocabulary_kinds import load_vocabulary

DEFAULT_DATA_DIR = Path("t2t_data")
FORMAT_VERSION = 1
MANIFEST = "data.json"
VOCABULARY = "vocabulary.model"
REPORT = "report.txt"


@dataclasses.dataclass(frozen=True)
class Recipe:
    """What the data is built from. Each recipe gets a folder of its own."""

    problem: str
    fingerprint: str
    vocab_size: int
    given_vocabulary: str | None = None  # its SHA-256, if it is not learned from this text
    teacher: str | None = None  # the fingerprint of the model that wrote the training targets
    vocab_type: str = "subword"

    @property
    def folder_name(self) -> str:
        vocabulary = self.given_vocabulary or self.vocab_size
        ingredients = [self.fingerprint, vocabulary, *filter(None, [self.teacher])]
        ingredients += [self.vocab_type] * (self.vocab_type != Recipe.vocab_type)
        digest = hashlib.sha256(json.dumps(ingredients).encode())
        return f"{self.problem}-{digest.hexdigest()[:12]}"


@dataclasses.dataclass(frozen=True)
class DataDirectory:
    path: Path
    recipe: Recipe
    vocabulary_sha256: str
    pair_counts: dict[str, int]  # by split, and those dropped
    length_counts: dict[str, int]  # training pairs, by the length of their longer side
    file_sizes: dict[str, int]  # in bytes
    vocabulary_kind: str = "sentencepiece"

    @classmethod
    def open(cls, path: Path) -> "DataDirectory":
        """Opens the folder, having checked that no file is missing or cut short."""
        remedy = f"Remove {path} to have it generated again."
        try:
            fields = read_versioned(path / MANIFEST, FORMAT_VERSION, remedy)
            data = cls(path, Recipe(**fields.pop("recipe")), **fields)
        except (FileNotFoundError, KeyError, TypeError):
            raise UserError(f"{path / MANIFEST} is missing or damaged. {remedy}") from None
        for name, size in data.file_sizes.items():
            if not (path / name).is_file() or (path / name).stat().st_size != size:
                raise UserError(f"{path / name} is missing or has changed. {remedy}")
        if hashlib.sha256((path / VOCABULARY).read_bytes()).hexdigest() != data.vocabulary_sha256:
            raise UserError(f"{path / VOCABULARY} has changed. {remedy}")
        return data

    @classmethod
    def find(cls, data_dir: Path, fingerprint: str, vocabulary: str) -> "DataDirectory | None":
        """A whole folder of that text, in the vocabulary with that SHA-256."""
        for manifest in sorted(data_dir.glob(f"[!.]*/{MANIFEST}")):
            with contextlib.suppress(UserError, OSError):
                data = cls.open(manifest.parent)
                if (data.recipe.fingerprint, data.vocabulary_sha256) == (fingerprint, vocabulary):
                    return data
        return None

    def tokens(self, cut_at: int | None = None) -> int:
        """Of the training pairs' longer sides."""
        lengths = ((int(length), count) for length, count in self.length_counts.items())
        return sum(min(length, cut_at or length) * count for length, count in lengths)

    @property
    def shards(self) -> list[Path]:
        return [self.path / name for name in sorted(self.file_sizes) if name.startswith("train-")]

    def pairs_longer_than(self, max_length: int) -> int:
        return sum(
            count for length, count in self.length_counts.items() if int(length) > max_length
        )

    def summary(self) -> str:
        counts, limit = self.pair_counts, HParams.max_length
        lengths = Counter({int(length): count for length, count in self.length_counts.items()})
        empty = counts["dropped_empty"]
        return (
            f"Generated {self.recipe.problem}, with {len(self.vocabulary()):,} pieces: "
            f"{counted(counts['train'], 'training pair')}, {counts['dev']:,} development, "
            f"{counts['test']:,} test.\n"
            f"  Pieces in a pair's longer side: {percentiles(lengths)}.\n"
            f"  Kept, but over the usual max_length of {limit}: {self.pairs_longer_than(limit):,}."
            + (f" Dropped for an empty side: {empty:,}." if empty else "")
        )

    def vocabulary(self) -> Vocabulary:
        return load_vocabulary(self.vocabulary_kind, (self.path / VOCABULARY).read_bytes())

    def held_out(self, split: str, reverse: bool = False) -> Iterable[Pair]:
        """The development or test pairs, unfiltered."""
        for source, target in read_json_pairs(self.path / f"{split}.jsonl"):
            yield (target, source) if reverse else (source, target)


def write_manifest(
    path: Path,
    recipe: Recipe,
    pair_counts: dict[str, int],
    length_counts: dict[int, int],
    kind: str,
) -> None:
    """Describes the files now in `path`."""
    fields = {
        "recipe": dataclasses.asdict(recipe),
        "vocabulary_sha256": hashlib.sha256((path / VOCABULARY).read_bytes()).hexdigest(),
        "vocabulary_kind": kind,
        "pair_counts": pair_counts,
        "length_counts": dict(sorted(length_counts.items())),
        "file_sizes": {file.name: file.stat().st_size for file in sorted(path.iterdir())},
    }
    write_versioned(path / MANIFEST, FORMAT_VERSION, fields)
