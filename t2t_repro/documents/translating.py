"""A document's sentences as requests to the Translator, and its results as sentences again."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from t2t_repro.base.console import Advance
from t2t_repro.base.errors import UserError
from t2t_repro.config import DecodeHParams
from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.formats.strings.plurals import categories_of
from t2t_repro.documents.journal import Journal
from t2t_repro.documents.memory.excerpts import Excerpt, excerpt_of, for_the_model, whole
from t2t_repro.documents.memory.index import MAX_LENGTH
from t2t_repro.documents.memory.lookup import Exact, Memory
from t2t_repro.documents.parts import Role, text_of
from t2t_repro.documents.restoring import Translation, needs_alignment, restored, shown
from t2t_repro.documents.segmenting import Sentence
from t2t_repro.inference.alignment import Alignment
from t2t_repro.inference.checks import REQUIRED
from t2t_repro.inference.phrases import Phrase
from t2t_repro.inference.pivot import Pivot
from t2t_repro.inference.requests import Request, Result
from t2t_repro.inference.translator import Translator
from t2t_repro.text.languages import language_tag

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
    excerpts: tuple[Excerpt, Excerpt | None] | None = None  # for a memory: it, and its segment
    is_one_of_many_forms: bool = False  # of a plural, and no memory says which of those it has

    def request(self, search: DecodeHParams) -> Request:
        about = self.text, search, self.line, self.languages, self.phrases
        return Request(*about, checked=True, no_full_stop=self.text[-1].isalnum())


class Found(NamedTuple):
    result: Result
    alignment: Alignment | None
    exact: Exact | None = None


def query_of(sentence: Sentence, for_a_memory: bool = False) -> Query:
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
    query = Query(*about, tuple(phrases), needs_alignment(sentence), tokens)
    if not for_a_memory:
        return query
    is_form = sentence.languages and any(part.number for part in sentence.parts)
    forms = (
        categories_of(language_tag(sentence.languages[1]))
        if is_form and sentence.languages
        else set()
    )
    return query._replace(
        excerpts=_excerpts(sentence), is_one_of_many_forms=bool(forms & {"two", "few"})
    )


def _excerpts(sentence: Sentence) -> tuple[Excerpt, Excerpt | None]:
    names = {id(part): name for name, (_, part) in sentence.placeholders.items()}
    own, segment = excerpt_of(sentence.parts, names), sentence.segment
    if not segment or len(segment.parts) > MAX_LENGTH or len(text_of(segment.parts)) > MAX_LENGTH:
        return own, None
    all_of_it = whole(segment)[0]._replace(key=segment.key)
    if "\n" in all_of_it.text and not segment.has_lines:  # it could not write them again
        return own, None
    return (own._replace(key=segment.key), None) if all_of_it.text == own.text else (own, all_of_it)


class DocumentJob:
    """How one model's documents are to be translated.

    Sentences may be from many documents, in any of its directions.
    """

    def __init__(
        self,
        translator: Translator | Pivot,
        search: DecodeHParams,
        memory_for: Callable[[Languages | None], Memory | None] | None = None,
    ) -> None:
        if search.return_beams or search.write_beam_scores:
            raise UserError("return_beams and write_beam_scores are for t2t-decoder only.")
        if search.samples:
            raise UserError("sampling_method=random is for t2t-decoder and t2t-eval only.")
        self._translator, self.search, self._memory_for = translator, search, memory_for
        self.n_best = search.updated({"return_beams": True, "beam_size": ALTERNATIVES_BEAM})

    def translate(
        self,
        sentences: Sequence[Sentence],
        progress: Advance | None = None,
        journal: Journal | None = None,
    ) -> list[Translation]:
        queries = [query_of(sentence, bool(self._memory_for)) for sentence in sentences]
        found = self.best(queries, progress, journal)
        return [restored(sentence, *own) for sentence, own in zip(sentences, found, strict=True)]

    def best(
        self,
        queries: Sequence[Query],
        progress: Advance | None = None,
        journal: Journal | None = None,
    ) -> list[Found]:
        def translated(own: list[Request]) -> list[Result]:
            return [results[0] for results in self._translator.translate(own, progress=progress)]

        looked_up = list(map(self._looked_up, queries))
        keys = [(q.text, q.phrases, q.languages) for q in queries]
        distinct = {
            k: own for k, own in zip(keys, looked_up, strict=True) if isinstance(own, Request)
        }
        if progress:
            progress(len(queries) - len(distinct))
        asked = list(distinct.values())
        found = journal.results(asked, translated, progress) if journal else translated(asked)
        best = dict(zip(distinct, found, strict=True))
        both = zip(keys, looked_up, strict=True)
        return self._aligned(
            queries, [own if isinstance(own, Found) else Found(best[k], None) for k, own in both]
        )

    def _looked_up(self, query: Query) -> Request | Found:
        request = query.request(self.search)
        if not (query.excerpts and self._memory_for):
            return request
        if not (memory := self._memory_for(query.languages)):
            return request
        if not query.is_one_of_many_forms and (exact := memory.exact(*query.excerpts)):
            if exact.has_tags:
                return Found(Result(query.text), None, exact)
            text = for_the_model(exact.template, query.excerpts[0])
            if all(own.find(text) for own in query.phrases if own.kind == "placeholder"):
                return Found(Result(text), None, exact)
        return request._replace(matches=memory.matches(query.excerpts[0]))

    def alternatives(self, queries: Sequence[Query]) -> list[list[Found]]:
        """For each, the hypotheses of a wider search that have all its phrases, best first."""
        found = self._translator.translate(query.request(self.n_best) for query in queries)
        kept = [[r for r in own if not any(d.kind in REQUIRED for d in r.doubts)] for own in found]
        owners = [query for query, own in zip(queries, kept, strict=True) for _ in own]
        aligned = iter(
            self._aligned(owners, [Found(result, None) for own in kept for result in own])
        )
        return [[next(aligned) for _ in own] for own in kept]

    def _aligned(self, queries: Sequence[Query], found: list[Found]) -> list[Found]:
        both = enumerate(zip(queries, found, strict=True))
        rows = [row for row, (q, own) in both if q.needs_alignment and q.text != own.result.text]
        asked = [(queries[row].request(self.search), found[row].result) for row in rows]
        alignments = dict(zip(rows, self._translator.align(asked), strict=True))
        return [own._replace(alignment=alignments.get(row)) for row, own in enumerate(found)]
