"""The user's own terms, and their translations."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.data.readers import labels
from t2t_repro.data.readers.corpus import Entry, Languages, tidy
from t2t_repro.data.readers.formats import open_corpora
from t2t_repro.text.segmentation import WORD

MAX_TERM = 200  # characters
MAX_TERMS = 1_000_000
HEADING = re.compile(r"(source |original )?(term|word|phrase)s?", re.IGNORECASE)


class Term(NamedTuple):
    start: int
    end: int
    translation: str


class Glossary:
    """Case is ignored, except that `IT` is not `it`, and that a term of the same case wins."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        self._terms: dict[tuple[str, ...], dict[tuple[str, ...], str]] = {}  # by lower case
        self._lengths: dict[str, set[int]] = {}  # in words, by the first word
        self.conflicts: list[str] = []
        for source, target in ((tidy(source), tidy(target)) for source, target in pairs):
            if not source or not target or max(len(source), len(target)) > MAX_TERM:
                raise UserError(
                    f"a term and its translation need 1 to {MAX_TERM} characters each, "
                    f"unlike {source!r:.60} and {target!r:.60}."
                )
            key = _folded(words := tuple(WORD.findall(source)))
            if self._terms.setdefault(key, {}).setdefault(words, target) != target:
                self.conflicts.append(source)
            self._lengths.setdefault(key[0], set()).add(len(key))

    def __bool__(self) -> bool:
        return bool(self._terms)

    def find(self, text: str) -> list[Term]:
        """Whole words only. Of terms that overlap, the longest."""
        found: list[Term] = []
        for term in sorted(self._matches(text), key=lambda term: term.start - term.end):
            if all(term.end <= other.start or other.end <= term.start for other in found):
                found.append(term)
        return sorted(found)

    def _matches(self, text: str) -> Iterator[Term]:
        matches = list(WORD.finditer(text)) if self._terms else []
        words = tuple(match[0] for match in matches)
        folded = _folded(words)
        for start, first in enumerate(folded):
            for end in (start + length for length in self._lengths.get(first, ())):
                spellings = self._terms.get(folded[start:end], {}) if end <= len(words) else {}
                others = (t for s, t in spellings.items() if not _is_acronym("".join(s)))
                if translation := spellings.get(words[start:end]) or next(others, None):
                    yield Term(matches[start].start(), matches[end - 1].end(), translation)


def read_glossary(path: Path, languages: Languages | None, encoding: str | None) -> Glossary:
    pairs, left_out = list[tuple[str, str]](), list[str]()
    for corpus in open_corpora([path], encoding, languages):
        for number, entry in enumerate(corpus.entries()):
            place = f"{corpus.name}, line {entry.line}"
            source, target = tidy(entry.source), tidy(entry.target)
            if max(len(source), len(target)) > MAX_TERM or len(pairs) >= MAX_TERMS:
                raise UserError(
                    f"{place}: the limits are {MAX_TERMS:,} terms, of {MAX_TERM} characters each."
                )
            if entry.fault or not source or not target:
                left_out.append(place)
            elif number or not _is_header(entry):
                pairs.append((source, target))
    if not pairs:
        raise UserError(f"{path} has no term with a translation.")
    glossary = Glossary(pairs)
    console.note(f"{path} has {counted(len(pairs), 'term')}, such as {' -> '.join(pairs[0])}.")
    if left_out:
        rows = counted(len(left_out), "row")
        console.warn(f"left out {rows} without both languages, first at {left_out[0]}.")
    if conflicts := list(dict.fromkeys(glossary.conflicts)):
        console.warn(f"the first of several translations is used for {', '.join(conflicts):.200}.")
    return glossary


def _is_header(entry: Entry) -> bool:
    """`Term` beside `German`, which is too little for the corpus readers to go by."""
    return bool(HEADING.fullmatch(tidy(entry.source))) and any(
        labels.understand(tidy(entry.target))
    )


def _is_acronym(term: str) -> bool:
    return term.isupper() and term.isalpha()


def _folded(words: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word.casefold().replace("’", "'") for word in words)
