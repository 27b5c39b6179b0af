"""What the routes ask for: texts through a model, with each client taking its turn."""

import asyncio
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from starlette.exceptions import HTTPException

from t2t_repro.base.console import Advance
from t2t_repro.base.errors import UserError
from t2t_repro.documents.memory.writable import WritableMemory
from t2t_repro.documents.translating import Query
from t2t_repro.server import reading
from t2t_repro.server.batcher import Batcher, Work
from t2t_repro.server.catalogue import Catalogue
from t2t_repro.server.gate import Metrics
from t2t_repro.server.models import Model
from t2t_repro.server.parsers import Parsers
from t2t_repro.server.reading import Answer, Choice, Order, Wording
from t2t_repro.server.sharing import Client

# A request with more, or with a longer sentence, goes in the queue for documents.
SHORT_SENTENCES, SHORT_TOKENS, SHORT_SENTENCE_TOKENS = 8, 200, 80

Result = TypeVar("Result")


@dataclasses.dataclass
class Progress:
    """In sentences."""

    done: int = 0
    total: int | None = None

    def advance(self, count: int) -> None:
        self.done += count


class Service:
    def __init__(self, models: Sequence[Model], writable: WritableMemory | None = None) -> None:
        self.writable = writable
        self.catalogue, self._numbers = Catalogue(models), {own: n for n, own in enumerate(models)}
        self.parsers = Parsers([model.reader for model in models])
        threads = max(model.threads for model in models)
        # Each has its own threads, so that neither kind of request waits for the other.
        self._short = Batcher(threads)
        self._long = Batcher(threads, urgent=self._short)
        self.metrics = Metrics(lambda: self._short.waiting + self._long.waiting)

    async def translate(
        self, client: Client, model: Model | None, order: Order, progress: Progress | None = None
    ) -> list[Answer]:
        if not model:
            return [Answer(text, [], [], []) for text in order.texts]
        queries = await self._parse(client, model, reading.queries, order)
        progress = progress or Progress()
        progress.total = len(queries)
        best = await self._run(client, model.job.best, queries, progress.advance)
        self.metrics.sentences.labels(model.source, model.target).inc(len(queries))
        others = (
            await self._run(client, model.job.alternatives, queries) if order.alternatives else []
        )
        return await self._parse(client, model, reading.answers, order, best, others)

    async def choices(
        self, client: Client, model: Model, order: Order, number: int
    ) -> list[Choice]:
        """The translations of one of a text's sentences, the usual one first."""
        queries = [(await self._wording(client, model, order, number)).query]
        best, [others] = await asyncio.gather(
            self._run(client, model.job.best, queries),
            self._run(client, model.job.alternatives, queries),
        )
        return await self._parse(client, model, reading.choices, order, number, best + others)

    async def attention_page(
        self, client: Client, model: Model, order: Order, number: int, translation: str
    ) -> str:
        if not model.attention_page:
            raise UserError("this model has no attention to draw.")
        wording, draw = await self._wording(client, model, order, number), model.attention_page
        [page] = await self._long.run(
            client, lambda _: [draw(wording, translation)], [wording.query]
        )
        return page

    async def _wording(self, client: Client, model: Model, order: Order, number: int) -> Wording:
        if not (found := await self._parse(client, model, reading.wording, order, number)):
            raise UserError("the text has no such sentence.")
        return found

    async def _parse(
        self, client: Client, model: Model, work: Callable[..., Result], order: Order, *more: Any
    ) -> Result:
        return await self.parsers.run(client, work, self._numbers[model], order, *more)

    async def _run(
        self,
        client: Client,
        work: Work[Result],
        queries: list[Query],
        progress: Advance | None = None,
    ) -> list[Result]:
        sizes = [query.tokens for query in queries[: SHORT_SENTENCES + 1]]
        is_short = len(sizes) <= SHORT_SENTENCES and sum(sizes) <= SHORT_TOKENS
        is_short &= max(sizes, default=0) <= SHORT_SENTENCE_TOKENS
        try:
            return await (self._short if is_short else self._long).run(
                client, work, queries, progress
            )
        except UserError as error:  # of the server's user, not of its client
            raise HTTPException(500, str(error)) from None
