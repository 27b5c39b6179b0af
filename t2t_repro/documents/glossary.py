"""The user's own terms, and their translations."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.data.readers import labels
from t2t_repro.data.readers.corpus import Entry, Languages, tidy
from t2t_repro.data.readers.formats import directions_named, names_both, open_corpora
from t2t_repro.text.segmentation import WORD

MAX_TERM = 200  # characters
MAX_TERMS = 1_000_000
AFTER_A_HYPHEN = re.compile(r"(?<=[^\W\d]-)")
PLAIN = str.maketrans("’‐‑", "'--")
CONTROLS = re.compile("[\0-\x08\x0e-\x1b\x7f-\x9f\xad\u200b\ufeff]")
ADVICE = re.compile(r"Choose two .*--languages.*")  # of the corpus readers
HEADING = re.compile(r"(source |original )?(term|word|phrase)s?", re.IGNORECASE)


class Term(NamedTuple):
    start: int
    end: int
    translation: str


class Glossary:
    """A term's small letters match either case, and its capitals only capitals."""

    def __init__(
        self, pairs: Iterable[tuple[str, str]] = (), under: "Glossary | None" = None
    ) -> None:
        """Its own terms come before those of the one that lies `under` it."""
        self._under = under
        self._terms: dict[tuple[str, ...], dict[tuple[str, ...], str]] = {}  # by lower case
        self._lengths: dict[str, set[int]] = {}  # in words, by the first word
        self._count = 0
        self.add(pairs)

    def read(self, path: Path, languages: Languages | None, encoding: str | None) -> None:
        try:
            conflicts = self.add(_pairs_in(path, languages, encoding, MAX_TERMS - self._count))
        except UserError as error:
            headings = " and ".join(languages or ("source", "target"))
            advice = f"In its first row, head the terms' two columns {headings}."
            raise UserError(ADVICE.sub(advice, str(error))) from None
        if conflicts:
            console.warn(
                f"the first of several translations is used for {', '.join(conflicts):.200}."
            )

    def add(self, pairs: Iterable[tuple[str, str]]) -> list[str]:
        """Returns the terms that had another translation already."""
        conflicts = dict[str, None]()
        for source, target in ((_clean(source), _clean(target)) for source, target in pairs):
            if not source or not target or max(len(source), len(target)) > MAX_TERM:
                raise UserError(
                    f"a term and its translation need 1 to {MAX_TERM} characters each, "
                    f"unlike {source!r:.60} and {target!r:.60}."
                )
            key = _folded(words := tuple(WORD.findall(source)))
            if self._terms.setdefault(key, {}).setdefault(words, target) != target:
                conflicts[source] = None
            self._lengths.setdefault(key[0], set()).add(len(key))
            self._count += 1
        return list(conflicts)

    def __bool__(self) -> bool:
        return bool(self._terms or self._under)

    def find(self, text: str) -> list[Term]:
        """Whole words only. Of terms that overlap, the longest."""
        found, taken = list[Term](), bytearray(len(text))
        for term in sorted(self._matches(text), key=lambda term: term.start - term.end):
            if not any(taken[term.start : term.end]):
                taken[term.start : term.end] = b"\1" * (term.end - term.start)
                found.append(term)
        return sorted(found)

    def _matches(self, text: str) -> Iterator[Term]:
        matches = list(WORD.finditer(text)) if self._terms else []
        words = tuple(unicodedata.normalize("NFC", match[0]) for match in matches)
        folded = _folded(words)
        for start, first in enumerate(folded):
            if AFTER_A_HYPHEN.match(text, matches[start].start()):  # `on-board` has no board
                continue
            for end in (start + length for length in self._lengths.get(first, ())):
                spellings = self._terms.get(folded[start:end], {}) if end <= len(words) else {}
                others = (t for s, t in spellings.items() if _has_its_capitals(s, words[start:end]))
                if translation := spellings.get(words[start:end]) or next(others, None):
                    yield Term(matches[start].start(), matches[end - 1].end(), translation)
        yield from self._under._matches(text) if self._under else ()


def read_glossaries(
    paths: Iterable[Path], pairs: Sequence[Languages], encoding: str | None = None
) -> dict[Languages, Glossary]:
    """Among several directions, a table is for those whose languages it names."""
    glossaries: dict[Languages, Glossary] = {}
    for path in paths:
        names = functools.partial(names_both, [path])
        if not (fitting := pairs if len(pairs) == 1 else directions_named(pairs, names)):
            Glossary().read(path, None, encoding)  # for its own error, if it has one
            raise UserError(f"{path} names no model's languages. Give it headings such as en,de.")
        for pair in fitting:
            glossaries.setdefault(pair, Glossary()).read(path, labels.named(pair), encoding)
    return glossaries


def _pairs_in(
    path: Path, languages: Languages | None, encoding: str | None, room: int
) -> list[tuple[str, str]]:
    pairs, left_out = list[tuple[str, str]](), list[str]()
    for corpus in open_corpora([path], encoding, languages):
        for number, entry in enumerate(corpus.entries()):
            place = f"{corpus.name}, line {entry.line}"
            source, target = _clean(entry.source or ""), _clean(entry.target or "")
            if max(len(source), len(target)) > MAX_TERM or len(pairs) >= room:
                raise UserError(
                    f"{place}: the limits are {MAX_TERMS:,} terms, of {MAX_TERM} characters each."
                )
            if entry.fault or not source or not target:
                left_out.append(place)
            elif number or not _is_header(entry):
                pairs.append((source, target))
    if not pairs:
        raise UserError(f"{path} has no term with a translation.")
    console.note(f"{path} has {counted(len(pairs), 'term')}, such as {' -> '.join(pairs[0])}.")
    if left_out:
        rows = counted(len(left_out), "row")
        console.warn(f"left out {rows} without both languages, first at {left_out[0]}.")
    return pairs


def _is_header(entry: Entry) -> bool:
    """`Term` beside `German`, which is too little for the corpus readers to go by."""
    return bool(HEADING.fullmatch(tidy(entry.source))) and any(
        labels.understand(tidy(entry.target))
    )


def _clean(text: str) -> str:
    return tidy(CONTROLS.sub("", text))


def _has_its_capitals(term: tuple[str, ...], words: tuple[str, ...]) -> bool:
    pairs = zip("".join(term), "".join(words), strict=False)
    return all(found.isupper() for wanted, found in pairs if wanted.isupper())


def _folded(words: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word.casefold().translate(PLAIN) for word in words)
