"""Sentences from concurrent requests, through the model together.

Only the work itself leaves the event loop's thread, so nothing here needs a lock.
"""

import asyncio
import contextlib
import dataclasses
import itertools
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from t2t_repro.base.console import Advance
from t2t_repro.documents.translating import Query
from t2t_repro.server.sharing import Client

BATCH_SENTENCES, BATCH_TOKENS = 32, 800
# A batch's clients are awaited again for this share of its time, up to a limit in seconds.
PATIENCE, LONGEST_WAIT = 0.5, 0.05

Result = TypeVar("Result")
Work = Callable[[Sequence[Query]], list[Result]]


@dataclasses.dataclass(eq=False)
class Job:
    client: Client
    work: Work
    sentences: Sequence[Query]
    waiting: list[int]  # the longest last
    progress: Advance | None
    results: dict[int, Any] = dataclasses.field(default_factory=dict)
    finished: asyncio.Future[None] = dataclasses.field(default_factory=asyncio.Future)


Batch = list[tuple[Job, int]]


class Batcher:
    """Clients take turns, a batch each, and so do a client's jobs. Others get what room is left."""

    def __init__(self, threads: int, urgent: "Batcher | None" = None) -> None:
        """While an `urgent` one has work, this one uses only half of its threads."""
        self._threads, self._urgent = threads, urgent
        self._pool, self._idle = ThreadPoolExecutor(threads), threads
        self._jobs: list[Job] = []
        self._turns: dict[Client, int] = {}  # when each that is waiting came, or last had one
        self._clock = itertools.count(1)
        self._workers = set[asyncio.Task]()
        self._arrival = asyncio.Event()
        self._expected = 0  # requests that workers are waiting for

    @property
    def waiting(self) -> int:
        return sum(len(job.waiting) for job in self._jobs)

    async def run(
        self,
        client: Client,
        work: Work[Result],
        sentences: Sequence[Query],
        progress: Advance | None = None,
    ) -> list[Result]:
        """If this is cancelled, its sentences leave the queue."""
        if not sentences:
            return []
        order = sorted(range(len(sentences)), key=lambda row: sentences[row].tokens)
        self._jobs.append(job := Job(client, work, sentences, order, progress))
        self._turns.setdefault(client, next(self._clock))
        self._arrival.set()
        if self._idle and len(self._jobs) > self._expected:
            self._start_worker()
        try:
            await job.finished
        finally:
            with contextlib.suppress(ValueError):
                self._jobs.remove(job)
            if not any(other.client == client for other in self._jobs):
                self._turns.pop(client, None)
        return [job.results[row] for row in range(len(sentences))]

    def _start_worker(self) -> None:
        self._idle -= 1
        self._workers.add(worker := asyncio.create_task(self._work()))
        worker.add_done_callback(self._workers.discard)

    async def _work(self) -> None:
        while self._jobs and not self._gives_way():
            batch, began = self._take(), time.monotonic()
            if self._jobs and self._idle:
                self._start_worker()
            await self._do(batch)
            answered = sum(job.finished.done() for job in dict(batch))
            await self._gather(answered, min(PATIENCE * (time.monotonic() - began), LONGEST_WAIT))
        self._idle += 1

    def _gives_way(self) -> bool:
        is_urgent = bool(self._urgent and self._urgent._workers)
        return is_urgent and self._threads - self._idle > math.ceil(self._threads / 2)

    async def _gather(self, requests: int, seconds: float) -> None:
        """Clients that are answered together ask again together. The first must not go alone."""
        if requests < 2:
            return
        self._expected += requests
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while len(self._jobs) < requests:
                    self._arrival.clear()
                    await self._arrival.wait()
        self._expected -= requests

    def _take(self) -> Batch:
        """It leaves each idle thread its share."""
        size = min(math.ceil(self.waiting / (1 + self._idle)), BATCH_SENTENCES)
        jobs = sorted(self._jobs, key=lambda job: self._turns[job.client])
        batch, tokens = list[tuple[Job, int]](), 0
        for job in (job for job in jobs if job.work == jobs[0].work):
            count = len(batch)
            while job.waiting and len(batch) < size:
                tokens += job.sentences[job.waiting[-1]].tokens
                if batch and tokens > BATCH_TOKENS:
                    break
                batch.append((job, job.waiting.pop()))
            if len(batch) == count:
                break
            self._turns[job.client] = next(self._clock)
            self._jobs.remove(job)
            self._jobs += [job] * bool(job.waiting)
        return batch

    async def _do(self, batch: Batch) -> None:
        jobs, sentences = list(dict(batch)), [job.sentences[row] for job, row in batch]
        try:
            loop = asyncio.get_running_loop()
            results = await loop.run_in_executor(self._pool, jobs[0].work, sentences)
        except Exception as error:
            for job in jobs:
                if len(jobs) > 1:  # only the one that caused it should fail
                    await self._do([item for item in batch if item[0] is job])
                elif not job.finished.done():
                    job.finished.set_exception(error)
            return
        for (job, row), result in zip(batch, results, strict=True):
            job.results[row] = result
            if job.progress:
                job.progress(1)
            if len(job.results) == len(job.sentences) and not job.finished.done():
                job.finished.set_result(None)
