"""What the routes ask for: a model by its languages, and texts through it."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from starlette.exceptions import HTTPException

from t2t_repro.base.errors import UserError
from t2t_repro.documents.document import Document, TranslatedDocument
from t2t_repro.documents.formats import Format
from t2t_repro.documents.restoring import Translation
from t2t_repro.documents.segmenting import Sentence
from t2t_repro.server.batcher import Batcher, Work
from t2t_repro.server.gate import Metrics
from t2t_repro.server.languages import Detector, closeness, code_of
from t2t_repro.server.limits import SHORT_CHARACTERS, in_thread_if_long
from t2t_repro.server.models import Model

SHORT_SENTENCES = 8  # a request with more goes in the queue for documents
MAX_ALTERNATIVES = 5
MAX_LISTED = 20  # directions, in a message
SURE = 0.5  # the probability above which a text is taken to be in the target's language already

Result = TypeVar("Result")


class Answer(NamedTuple):
    document: TranslatedDocument
    sentences: list[tuple[Sentence, Translation]]
    alternatives: list[str]


class Service:
    def __init__(self, models: Sequence[Model]) -> None:
        self.models = {(model.source, model.target): model for model in models}
        self.languages = list(dict.fromkeys(code for pair in self.models for code in pair))
        self.targets: dict[str, list[str]] = {code: [] for code in self.languages}
        for source, target in self.models:
            self.targets[source].append(target)
        threads = max(model.threads for model in models)
        # Each has its own threads, so that neither kind of request waits for the other.
        self._short, self._long = Batcher(threads), Batcher(threads)
        self._detector = Detector()
        self.metrics = Metrics(lambda: self._short.waiting + self._long.waiting)

    def described(self) -> str:
        if len(self.models) > MAX_LISTED:
            return f"{len(self.models):,} directions among {len(self.languages)} languages"
        return ", ".join(
            f"{model.source} to {model.target}{f' (through {model.pivot})' * bool(model.pivot)}"
            for model in self.models.values()
        )

    def detect(self, text: str) -> list[tuple[str, float]]:
        """The languages that are served, the likeliest first, with their shares of 100."""
        return _as_shares(self._detector.ranked(text, self.languages))

    def detect_source(self, text: str, target: str, may_be_target: bool) -> tuple[str, float]:
        """The likeliest of the languages that can be translated to the target."""
        code, ranked = self._served(target), self._detector.ranked(text, self.languages)
        for (source, probability), share in zip(ranked, _as_shares(ranked), strict=True):
            is_target = may_be_target and probability > SURE and closeness(source, code)
            if is_target or self._closest(source, code):
                return share
        raise self._unserved(ranked[0][0], code)

    def model(self, source: str, target: str) -> Model | None:
        """None if there is nothing to translate, the two being one language."""
        first, second = self._served(source), self._served(target)
        if not (model := self._closest(first, second)) and not closeness(first, second):
            raise self._unserved(first, second)
        return model

    async def translate(
        self, model: Model | None, texts: list[str], format: Format, name: str, others: int = 0
    ) -> list[Answer]:
        """With up to so many `others` as alternatives. `name` is for a malformed text's error."""
        if not model:
            return [Answer(TranslatedDocument(text, []), [], []) for text in texts]
        documents = await in_thread_if_long(
            texts, lambda: [model.read(text, format, name) for text in texts]
        )
        sentences = [sentence for document in documents for sentence in document.sentences]
        best = await self._run(model.job.translate, sentences)
        self.metrics.sentences.labels(model.source, model.target).inc(len(sentences))
        n_best = await self._run(model.job.alternatives, sentences) if others else []
        found = dict(zip(sentences, best, strict=True)), dict(zip(sentences, n_best, strict=False))
        return await in_thread_if_long(
            texts, lambda: [_answer(d, *found, others) for d in documents]
        )

    async def attention_page(self, model: Model, text: str) -> str:
        """Of the first sentence."""
        if not (sentences := model.read(text[:SHORT_CHARACTERS], "text", "q").sentences):
            raise UserError("there is no sentence to draw.")
        return (await self._long.run(model.attention_pages, sentences[:1]))[0]

    async def _run(self, work: Work[Result], sentences: list[Sentence]) -> list[Result]:
        batcher = self._short if len(sentences) <= SHORT_SENTENCES else self._long
        try:
            return await batcher.run(work, sentences)
        except UserError as error:  # of the server's user, not of its client
            raise HTTPException(500, str(error)) from None

    def _closest(self, source: str, target: str) -> Model | None:
        sources = (code for code in self.targets if closeness(code, source))
        pairs = [(s, t) for s in sources for t in self.targets[s] if closeness(t, target)]
        fits = {p: closeness(p[0], source) * closeness(p[1], target) for p in pairs}
        return self.models[max(fits, key=fits.__getitem__)] if fits else None

    def _served(self, name: str) -> str:
        code = code_of(name)
        near = [served for served in self.languages if closeness(code, served)]
        if code not in near and len(scripts := [c for c in near if len(c) == len(code) + 5]) > 1:
            raise UserError(f"for {name!r:.40} there are {' and '.join(scripts)}. Give one.")
        if near:
            return code
        raise UserError(f"{name!r:.40} is not supported. There are {', '.join(self.languages)}.")

    def _unserved(self, source: str, target: str) -> UserError:
        return UserError(f"{source} to {target} is not supported. There is {self.described()}.")


def _as_shares(ranked: list[tuple[str, float]]) -> list[tuple[str, float]]:
    total = sum(probability for _, probability in ranked) or 1
    return [(code, round(100 * probability / total, 1)) for code, probability in ranked]


def _answer(
    document: Document,
    best: dict[Sentence, Translation],
    n_best: dict[Sentence, list[Translation]],
    others: int,
) -> Answer:
    """The k-th alternative has each sentence's k-th other translation, where it has so many."""
    own = [(sentence, best[sentence]) for sentence in document.sentences]
    translated = document.translated([translation for _, translation in own])
    choices = [
        [
            *{t.target: t for t in n_best.get(sentence, []) if t.target != first.target}.values(),
            first,
        ]
        for sentence, first in own
    ]
    texts = (
        document.translated([choice[min(rank, len(choice) - 1)] for choice in choices]).text
        for rank in range(min(others, MAX_ALTERNATIVES, max(map(len, choices), default=1) - 1))
    )
    return Answer(translated, own, [t for t in dict.fromkeys(texts) if t != translated.text])
