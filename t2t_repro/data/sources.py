"""The flags that tell a problem where the user's own files are."""

import dataclasses
import hashlib
import itertools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from t2t_repro.base.errors import UserError
from t2t_repro.base.options import LIST, PATHS, POSITIVE, POSITIVE_WHOLE, TEXT, Options, flag
from t2t_repro.data.mixing import Share, shares_of
from t2t_repro.text.files import codec_name

FILE_FLAGS = ("train_files", "dev_files", "test_files", "silver_files")
MAX_COMMAS_IN_PATH = 5
ENCODING = TEXT._replace(metavar="NAME", parse=codec_name)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sources(Options):
    """Each use of a files flag is one string, which may list several paths with commas."""

    train_files: list[str] | None = flag(PATHS, "your files or folders, with commas, or repeated")
    dev_files: list[str] | None = flag(PATHS, "the same (default: a share of the training set)")
    test_files: list[str] | None = flag(PATHS, "the same, for testing")
    tfds_name: str | None = flag(TEXT, "for --problem=tfds: the data set, as glue/sst2")
    corpus_weights: list[str] | None = flag(LIST, "how often each --train_files is seen, as 4,1")
    corpus_tags: list[str] | None = flag(LIST, "a tag for each one's sources, as de,fr or ,bt")
    silver_files: list[str] | None = flag(PATHS, "automatically parsed trees, to train on as well")
    gold_share: float | None = flag(POSITIVE, "of gold trees beside --silver_files (default: 0.1)")
    languages: str | None = flag(TEXT, "source and target, as en,de; or two headings or columns")
    encoding: str | None = flag(ENCODING, "of input that is not UTF-8 or marked UTF-16, as cp1252")
    max_words: int | None = flag(POSITIVE_WHOLE, "drop your longer training pairs (default: 250)")
    max_length_ratio: float | None = flag(
        POSITIVE, "and those with more unequal sides (default: 5)"
    )

    def __post_init__(self) -> None:
        if not self.tfds_name:  # of which a language model reads one feature
            self.language_pair()
        if self.encoding is not None:
            codec_name(self.encoding)

    def language_pair(self) -> tuple[str, str] | None:
        if self.languages is None:
            return None
        names = [name.strip() for name in self.languages.split(",")]
        if len(names) != 2 or not all(names) or names[0].lower() == names[1].lower():
            raise UserError(f"--languages takes two, as en,de, not {self.languages!r:.80}.")
        return names[0], names[1]

    def shares(self) -> list[Share]:
        """One for each use of --train_files."""
        return shares_of(len(self.train_files or []), self.corpus_weights, self.corpus_tags)

    def given(self) -> dict[str, Any]:
        """The flags that have a value."""
        names = Sources.__dataclass_fields__
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def paths(self, flag: str) -> list[Path]:
        return list(itertools.chain(*self.uses(flag)))

    def uses(self, flag: str) -> list[list[Path]]:
        """What each use of the flag names. All of it exists and can be read more than once."""
        uses = [listed(use, flag) for use in getattr(self, flag) or []]
        for path in itertools.chain(*uses):
            if not path.exists():
                raise UserError(f"--{flag}: {path} does not exist.")
            if not (path.is_file() or path.is_dir()):
                raise UserError(
                    f"--{flag}: {path} is read twice, so it cannot be a pipe or device."
                )
        return uses

    def to_store(self) -> dict[str, Any]:
        """With absolute paths, so that a run resumes from any folder."""
        return {
            flag: [",".join(str(p.absolute()) for p in listed(use, flag)) for use in value]
            if flag in FILE_FLAGS
            else value
            for flag, value in self.given().items()
        }


def listed(use: str, flag: str) -> list[Path]:
    """A comma separates paths, unless it is part of one that exists."""
    parts, paths = use.split(","), []
    while parts:
        counts = range(min(len(parts), MAX_COMMAS_IN_PATH + 1), 1, -1)
        # Not Path.exists, which raises if the name is too long.
        count = next((n for n in counts if os.path.exists(_path(parts[:n]))), 1)  # noqa: PTH110
        paths += [_path(parts[:count])] * any(parts[:count])
        del parts[:count]
    if not paths:
        raise UserError(f"--{flag} is empty. Give a file or folder.")
    return paths


def _path(parts: list[str]) -> Path:
    name = ",".join(parts)
    return Path(name).expanduser() if name.startswith("~/") else Path(name)


def digest_of(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
