"""A request's texts as sentences for the model, and its results as texts again.

For a long text these run in another process, so each parses the text for itself.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.document import Document
from t2t_repro.documents.formats import Format
from t2t_repro.documents.glossary import Glossary
from t2t_repro.documents.parts import Role, escaping
from t2t_repro.documents.restoring import Translation, restored, shown
from t2t_repro.documents.segmenting import Sentence
from t2t_repro.documents.translating import Found, Query, query_of
from t2t_repro.inference.requests import Doubt

MAX_ALTERNATIVES = 5


class Reader(NamedTuple):
    """Of one direction of a model."""

    read: Callable[[str, Format, str, Languages, Glossary], Document]
    languages: Languages  # as the model names them
    glossary: Glossary
    has_a_memory: bool = False


class Order(NamedTuple):
    texts: list[str]
    format: Format = "text"
    name: str = "q"  # for a malformed text's error
    terms: tuple[tuple[str, str], ...] = ()
    alternatives: int = 0
    by_sentence: bool = False  # whether its answer has each sentence

    def documents(self, reader: Reader) -> list[Document]:
        glossary = Glossary(self.terms, under=reader.glossary)
        how = self.format, self.name, reader.languages, glossary
        return [reader.read(text, *how) for text in self.texts]


class Choice(NamedTuple):
    """A sentence's translation, as the page shows it."""

    source: str
    translation: str
    warnings: list[str]


class Answer(NamedTuple):
    text: str
    doubts: list[Doubt]
    alternatives: list[str]
    sentences: list[Choice]


class Wording(NamedTuple):
    """A sentence as the model has it, and as its user has."""

    query: Query
    source: str
    placeholders: dict[str, str]
    marks: list[str]  # that the model never sees


def queries(reader: Reader, order: Order) -> list[Query]:
    sentences = (own for document in order.documents(reader) for own in document.sentences)
    return [_query(reader, own, order.by_sentence) for own in sentences]


def _query(reader: Reader, sentence: Sentence, is_alone: bool) -> Query:
    """The page shows each sentence's own translation, so it takes none of a whole paragraph."""
    own = dataclasses.replace(sentence, segment=None) if is_alone else sentence
    return query_of(own, reader.has_a_memory)


def answers(
    reader: Reader, order: Order, best: list[Found], others: list[list[Found]]
) -> list[Answer]:
    """The k-th alternative has each sentence's k-th other translation, where it has so many."""
    found, n_best, result = iter(best), iter(others), []
    for document in order.documents(reader):
        ranked = [_ranked(own, [next(found), *next(n_best, [])]) for own in document.sentences]
        first = document.translated([own[0] for own in ranked])
        count = min(order.alternatives, MAX_ALTERNATIVES, max(map(len, ranked), default=1) - 1)
        texts = (
            document.translated([own[rank if rank < len(own) else 0] for own in ranked]).text
            for rank in range(1, count + 1)
        )
        both = zip(document.sentences, ranked, strict=True) if order.by_sentence else ()
        alternatives = [text for text in dict.fromkeys(texts) if text != first.text]
        result.append(
            Answer(first.text, first.doubts, alternatives, [_choice(s, t[0]) for s, t in both])
        )
    return result


def wording(reader: Reader, order: Order, number: int) -> Wording | None:
    for own in order.documents(reader)[0].sentences[number : number + 1]:
        names = {name: part.term or part.markup for name, (_, part) in own.placeholders.items()}
        marks = [part.markup.strip() for _, part in own.marks if part.role is not Role.WRAP]
        return Wording(_query(reader, own, True), shown(own.parts), names, [*filter(None, marks)])
    return None


def choices(reader: Reader, order: Order, number: int, found: list[Found]) -> list[Choice]:
    sentence = order.documents(reader)[0].sentences[number]
    return [_choice(sentence, translation) for translation in _ranked(sentence, found)]


def _ranked(sentence: Sentence, found: list[Found]) -> list[Translation]:
    distinct: dict[str, Found] = {}
    for own in found:
        distinct.setdefault(own.result.text, own)
    translations = [restored(sentence, *own) for own in distinct.values()]
    return translations[:1] + [
        own for own in translations[1:] if own.output != translations[0].output
    ]


def _choice(sentence: Sentence, translation: Translation) -> Choice:
    warnings = [doubt.message for doubt in translation.doubts]
    return Choice(shown(sentence.parts), escaping(str)(translation.output), warnings)
