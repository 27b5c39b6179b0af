"""A document's sentences as requests to the Translator, and its results as sentences again."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from t2t_repro.base.console import Advance
from t2t_repro.base.errors import UserError
from t2t_repro.config import DecodeHParams
from t2t_repro.documents.journal import Journal
from t2t_repro.documents.parts import Role
from t2t_repro.documents.restoring import Translation, needs_alignment, restored, shown
from t2t_repro.documents.segmenting import Sentence
from t2t_repro.inference.alignment import Alignment
from t2t_repro.inference.checks import REQUIRED
from t2t_repro.inference.phrases import Phrase
from t2t_repro.inference.pivot import Pivot
from t2t_repro.inference.requests import Request, Result
from t2t_repro.inference.translator import Translator

ALTERNATIVES_BEAM = 6
SMALL_NUMBER = re.compile(r"(?<![\w.,])\d\d?(?![.,]?\w)")


class Query(NamedTuple):
    """What a model needs of a sentence. Unlike that, it can go to another process."""

    text: str
    line: int
    languages: tuple[str, str] | None
    phrases: tuple[Phrase, ...]
    needs_alignment: bool
    tokens: int

    def request(self, search: DecodeHParams) -> Request:
        how = {"checked": True, "no_full_stop": self.text[-1].isalnum()}
        return Request(self.text, search, self.line, self.languages, self.phrases, **how)


class Found(NamedTuple):
    result: Result
    alignment: Alignment | None


def query_of(sentence: Sentence) -> Query:
    phrases = [
        Phrase(name, at, at + len(name), "placeholder", shown([part]))
        for name, (at, part) in sentence.placeholders.items()
    ]
    phrases += [Phrase(term.translation, *term[:2], "term") for term in sentence.terms]
    # Beside a sign or a power that the model does not see, a number may not become a word.
    marked = {at for at, part in sentence.marks if part.role is Role.EMPTY}
    for number in SMALL_NUMBER.finditer(sentence.text) if marked else ():
        is_free = all(number.end() <= p.start or p.end <= number.start() for p in phrases)
        if is_free and marked & {*number.span()}:
            phrases.append(Phrase(number[0], *number.span(), "character"))
    tokens = sentence.tokens + sum(len(term.translation) // 4 for term in sentence.terms)
    about = sentence.text, sentence.line, sentence.languages
    return Query(*about, tuple(phrases), needs_alignment(sentence), tokens)


class DocumentJob:
    """How one model's documents are to be translated.

    Sentences may be from many documents, in any of its directions.
    """

    def __init__(self, translator: Translator | Pivot, search: DecodeHParams) -> None:
        if search.return_beams or search.write_beam_scores:
            raise UserError("return_beams and write_beam_scores are for t2t-decoder only.")
        if search.samples:
            raise UserError("sampling_method=random is for t2t-decoder and t2t-eval only.")
        self._translator, self.search = translator, search
        self.n_best = search.updated({"return_beams": True, "beam_size": ALTERNATIVES_BEAM})

    def translate(
        self,
        sentences: Sequence[Sentence],
        progress: Advance | None = None,
        journal: Journal | None = None,
    ) -> list[Translation]:
        found = self.best(list(map(query_of, sentences)), progress, journal)
        return [restored(sentence, *own) for sentence, own in zip(sentences, found, strict=True)]

    def best(
        self,
        queries: Sequence[Query],
        progress: Advance | None = None,
        journal: Journal | None = None,
    ) -> list[Found]:
        def translated(own: list[Request]) -> list[Result]:
            return [results[0] for results in self._translator.translate(own, progress=progress)]

        distinct = {(q.text, q.phrases, q.languages): q.request(self.search) for q in queries}
        if progress:
            progress(len(queries) - len(distinct))
        asked = list(distinct.values())
        found = journal.results(asked, translated, progress) if journal else translated(asked)
        best = dict(zip(distinct, found, strict=True))
        return self._aligned(queries, [best[q.text, q.phrases, q.languages] for q in queries])

    def alternatives(self, queries: Sequence[Query]) -> list[list[Found]]:
        """For each, the hypotheses of a wider search that have all its phrases, best first."""
        found = self._translator.translate(query.request(self.n_best) for query in queries)
        kept = [[r for r in own if not any(d.kind in REQUIRED for d in r.doubts)] for own in found]
        owners = [query for query, own in zip(queries, kept, strict=True) for _ in own]
        aligned = iter(self._aligned(owners, [result for own in kept for result in own]))
        return [[next(aligned) for _ in own] for own in kept]

    def _aligned(self, queries: Sequence[Query], results: list[Result]) -> list[Found]:
        both = list(zip(queries, results, strict=True))
        rows = [row for row, (q, r) in enumerate(both) if q.needs_alignment and q.text != r.text]
        found = self._translator.align(
            [(queries[n].request(self.search), results[n]) for n in rows]
        )
        alignments = dict(zip(rows, found, strict=True))
        return [Found(result, alignments.get(row)) for row, result in enumerate(results)]
