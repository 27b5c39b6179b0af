"""A memory's units, found by their source's text, by its shape, or by words that it shares."""

import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.memory.excerpts import PLACE, Excerpt, excerpt_in
from t2t_repro.text.segmentation import INNER_STOP, WORD, has_words, sentences_of

MAX_LENGTH = 2000  # characters of a unit that is used whole
MAX_PARAGRAPH = 20_000  # of one whose sentences are
WORDS_ASKED, CANDIDATES, ALIKE = 16, 40, 5
MAX_RATIO = 3  # of two sentences' lengths, for one to be taken for the other's translation
WHOLE = 1 << 40  # a unit ranks above any that was cut from another
MARK = re.compile(r"[^\w\ufffc]")


class Unit(NamedTuple):
    source: str
    target: str
    key: str = ""  # or context, which tells one `Open` from another


def words_of(shape: str) -> list[str]:
    return [own for own in WORD.findall(shape.casefold()) if not MARK.match(own)]


class Index:
    """In a folder, or else in memory."""

    def __init__(self, languages: Languages, folder: Path | None = None) -> None:
        import tantivy

        fields = tantivy.SchemaBuilder()
        fields.add_text_field("keys", tokenizer_name="whitespace", index_option="basic")
        fields.add_text_field("words", tokenizer_name="whitespace", index_option="freq")
        fields.add_bytes_field("unit", stored=True)
        fields.add_unsigned_field("rank", fast=True)
        self._tantivy, self._schema, self._languages = tantivy, fields.build(), languages
        self._index = tantivy.Index(self._schema, str(folder) if folder else None)
        self._index.config_reader("manual")

    def __len__(self) -> int:
        return self._index.searcher().num_docs

    def add(self, units: Iterable[Unit]) -> None:
        """Of two with one source, the later wins."""
        writer, ranks = self._index.writer(100_000_000, 1), itertools.count(len(self))
        for unit in units:
            for own in dict.fromkeys([unit, *self._sentences(unit)]):
                if max(map(len, own[:2])) > MAX_LENGTH:
                    continue
                shape, document = excerpt_in(own.source).shape, self._tantivy.Document()
                document.add_text("keys", " ".join(_keys(own.source, shape, own.key)))
                document.add_text("words", " ".join(words_of(shape)))
                document.add_bytes("unit", "\0".join([*own[:2], shape]).encode())
                document.add_unsigned("rank", next(ranks) + WHOLE * (own == unit))
                writer.add_document(document)
        writer.commit()
        writer.wait_merging_threads()
        self._index.reload()

    def alike(self, wanted: Excerpt) -> Iterator[Unit]:
        """Those with its key, then with its very text, then with other tags or placeholders."""
        searcher = self._index.searcher()
        for key in _keys(wanted.text, wanted.shape, wanted.key):
            query = self._tantivy.Query.term_query(self._schema, "keys", key, "basic")
            for _, address in searcher.search(query, ALIKE, False, "rank").hits:
                yield Unit(*searcher.doc(address)["unit"][0].decode().split("\0")[:2])

    def near(self, words: list[str]) -> Iterator[tuple[Unit, list[str]]]:
        """Each with its own words. They are those that BM25 ranks best, by the rarest words."""
        searcher, query = self._index.searcher(), self._tantivy.Query
        counts = sorted((searcher.doc_freq("words", own), own) for own in {*words} - {PLACE})
        asked = [word for count, word in counts if count][:WORDS_ASKED]
        terms = (query.term_query(self._schema, "words", word, "freq") for word in asked)
        any_word = query.boolean_query([(self._tantivy.Occur.Should, term) for term in terms])
        for _, address in searcher.search(any_word, CANDIDATES, False).hits:
            source, target, shape = searcher.doc(address)["unit"][0].decode().split("\0")
            yield Unit(source, target), words_of(shape)

    def _sentences(self, unit: Unit) -> list[Unit]:
        """If both sides have as many, of like lengths."""
        is_several = "\n" in unit.source or INNER_STOP.search(unit.source)
        if not is_several or max(map(len, unit[:2])) > MAX_PARAGRAPH:
            return []
        for by_line in (False, True):
            sources, targets = map(_split, unit[:2], self._languages, [by_line] * 2)
            if len(sources) == len(targets) > 1:
                found = list(map(Unit, sources, targets))
                usual = len(unit.target) / len(unit.source)
                ratios = ((len(b) + 10) / (len(a) * usual + 10) for a, b, _ in found)
                return found * all(1 / MAX_RATIO < ratio < MAX_RATIO for ratio in ratios)
        return []


def _split(text: str, language: str, by_line: bool) -> list[str]:
    lines = text.split("\n") if by_line else [text]
    found = (line[slice(*span)].strip() for line in lines for span in sentences_of(line, language))
    return list(filter(has_words, found))


def _keys(text: str, shape: str, key: str) -> list[str]:
    names = [f"key {key} {text}"] * bool(key) + [f"text {text}", f"shape {shape}"]
    return [
        hashlib.blake2b(own.encode(errors="replace"), digest_size=8).hexdigest() for own in names
    ]
