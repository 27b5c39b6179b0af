"""Any text and what it should become, in the files that it came in."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from t2t_repro import registry
from t2t_repro.base.errors import UserError
from t2t_repro.data.problem import Text2TextProblem
from t2t_repro.data.readers import formats, labels
from t2t_repro.data.readers.corpus import Corpus, Entry, Languages
from t2t_repro.data.readers.language_columns import OTHER_LANGUAGES

from .parallel_text import ParallelText

SAMPLED_PAIRS = 2000
MIN_USES = 10  # of each source, for the sources to look like labels


@registry.register_problem
class Text2text(Text2TextProblem, ParallelText):
    """Summaries, labels, transliteration and the like, from the files that parallel_text reads."""

    def check_text(self) -> None:
        """A label often stands before its text."""
        if self._wanted or self.reverse:
            return
        entries = self._parts["train"][0].corpus.entries()
        pairs = [entry.tidied() for entry in itertools.islice(entries, SAMPLED_PAIRS)]
        sources, targets = (len({pair[side] for pair in pairs}) for side in (0, 1))
        if targets >= MIN_USES * sources > 0:
            raise UserError(
                f"the first side has only {sources:,} values, such as {pairs[0][0]!r:.40}. "
                "If those are the labels to predict, give the sides the other way round, as with "
                "--languages=2,1. To write a text for each, give --languages=1,2."
            )

    @functools.cached_property
    def languages(self) -> Languages:  # type: ignore[override]
        """As they were asked for, so that the run can find the same columns in other files."""
        named = (part.corpus.languages for part in self._parts["train"] if part.corpus.languages)
        return self._wanted or next(named, Text2TextProblem.languages)

    @functools.cached_property
    def _wanted(self) -> Languages | None:
        """The columns that the user names, or else those with usual headings."""
        if (named := self.sources.language_pair()) or not self.sources.train_files:
            return named
        first = self.sources.paths("train_files")[0]
        return labels.usual_sides(formats.first_row(first, self.sources.encoding))

    def _open(self, paths: Sequence[Path], wanted: Languages | None) -> list[Corpus]:
        corpora = formats.open_corpora(paths, self.sources.encoding, wanted, lists=True)
        return list(map(_in_any_language, corpora))


def _in_any_language(corpus: Corpus) -> Corpus:
    def entries() -> Iterator[Entry]:
        for entry in corpus.entries():
            yield entry._replace(fault=None) if entry.fault == OTHER_LANGUAGES else entry

    return dataclasses.replace(corpus, entries=entries)
