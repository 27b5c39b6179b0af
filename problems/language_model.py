"""Any running text, for a language model."""

import functools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from t2t_repro import registry
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.data.mixing import Share
from t2t_repro.data.problem import SPLITS, LanguageModelProblem, Split
from t2t_repro.data.readers.formats import files_in
from t2t_repro.data.readers.survey import HELD_OUT_ONE_IN
from t2t_repro.data.sources import digest_of
from t2t_repro.text.files import files_under
from t2t_repro.text.lines import read_lines

MAX_HELD_OUT = 100_000  # characters
LONG_LINE = 1000  # characters. A shorter line is not split between training and development.
PASSAGE, PASSAGES = 120, 50  # characters in each, and how many are looked for in the training text
MIN_PASSAGES = 10


@registry.register_problem
class LanguageModel(LanguageModelProblem):
    """A decoder-only model of your own running text, from --train_files."""

    source_flags: tuple[str, ...] = ("train_files", "dev_files", "test_files")
    source_flags += ("corpus_weights", "encoding")

    def fingerprint(self, data_dir: Path, tmp_dir: Path) -> str:
        if not self.sources.train_files:
            raise UserError(f"{self.name} needs --train_files: files or folders of plain text.")
        uses = [self.sources.uses(f"{split}_files") for split in SPLITS]
        digests = [[digest_of(f for p in use for f in files_under(p)) for use in u] for u in uses]
        copies = [str(share.copies) for share in self.sources.shares()]
        return json.dumps([digests, copies, self.sources.encoding])

    def check_text(self) -> None:
        if not all(self._sizes):
            raise UserError(f"{self.name} has a corpus with no text to train on.")
        for split in filter(self._corpora, SPLITS[1:]):
            seen, total = self._overlaps[split]
            if total >= MIN_PASSAGES and 2 * seen > total:
                raise UserError(
                    f"{seen} of {total} passages of the {split} text are also in the training "
                    "text, so its scores would mean nothing. Keep the two apart."
                )

    def report(self) -> str:
        lines = [f"Training text: {counted(sum(self._sizes), 'character')}."]
        if not self._corpora("dev"):
            held_out = counted(sum(map(self._tail, self._sizes)), "character")
            lines.append(f"Held out for development: about {held_out}, from the end.")
        for split, (seen, total) in self._overlaps.items():
            found = f"warning: {seen} of {total} passages of the {split} text are trained on."
            lines += [found] * bool(seen)
        return "\n".join(lines)

    def generate_samples(self, data_dir: Path, tmp_dir: Path, split: Split) -> Iterator[str]:
        return self._text(split)

    def _corpora(self, split: Split) -> list[Iterable[str]]:
        """The lines of each."""
        return list(map(self._lines, self.sources.uses(f"{split}_files")))

    def _lines(self, paths: list[Path]) -> Iterator[str]:
        for path in paths:
            for file in files_in(path):
                yield from read_lines(file, self.sources.encoding)

    def _text(self, split: Split) -> Iterator[str]:
        if split == "test" or (split == "dev" and self._corpora("dev")):
            yield from (line for corpus in self._corpora(split) for line in corpus)
            return
        copies = [share.copies for share in self.sources.shares() or [Share()]]
        for number, size in enumerate(self._sizes):
            end = size if self._corpora("dev") else size - self._tail(size)
            left = round(end * copies[number]) if split == "train" else 0
            while left > 0:
                yield from _parted(self._corpora("train")[number], min(left, end), after=False)
                left -= end
            if split == "dev":
                yield from _parted(self._corpora("train")[number], end, after=True)

    def _tail(self, size: int) -> int:
        return min(size // HELD_OUT_ONE_IN, MAX_HELD_OUT * size // sum(self._sizes))

    @functools.cached_property
    def _sizes(self) -> list[int]:
        return [sum(len(line) + 1 for line in corpus) for corpus in self._corpora("train")]

    @functools.cached_property
    def _overlaps(self) -> dict[Split, tuple[int, int]]:
        """Of a sample of each held-out text's passages, how many are trained on, and its size."""
        samples = {}
        for split in SPLITS[1:]:
            text = "\n".join(self._text(split))
            starts = range(0, len(text) - PASSAGE, max(len(text) // PASSAGES, PASSAGE))
            samples[split] = {text[start : start + PASSAGE] for start in starts}
        unseen, before = set().union(*samples.values()), ""
        for _, stretch in self._as_pairs(self._text("train")):
            before = before[-PASSAGE:] + stretch
            unseen = {passage for passage in unseen if passage not in before}
        return {split: (len(own - unseen), len(own)) for split, own in samples.items()}


def _parted(lines: Iterable[str], place: int, after: bool) -> Iterator[str]:
    """The lines before that character, or else the others."""
    for line in lines:
        start, place = place, place - len(line) - 1
        if start > 0 > place and len(line) > LONG_LINE:
            yield line[start:] if after else line[:start]
        elif (place < 0) == after:
            yield line
