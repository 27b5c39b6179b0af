"""What the server takes, and what is too long for its event loop. See docs/server.md."""

import asyncio
from collections.abc import Callable, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

BODY_BYTES = 5_000_000  # and so a file's
HEAD_BYTES = 200_000  # with the query string
BODY_SECONDS = 60
CHARACTERS = 200_000  # of a request's texts together
TEXTS = 2_000
REQUESTS_IN_HAND = 256
BYTES_IN_HAND = 25_000_000
DOWNLOAD_BYTES = 200_000_000  # together
DOWNLOAD_SECONDS = 1800

SHORT_CHARACTERS = 4000
Result = TypeVar("Result")

_threads = ThreadPoolExecutor(4)


async def in_thread_if_long(texts: Sequence[Sized], work: Callable[[], Result]) -> Result:
    """Work on a long text leaves the event loop, which would otherwise answer no one meanwhile."""
    if sum(len(text) + 100 for text in texts) <= SHORT_CHARACTERS:
        return work()
    return await asyncio.get_running_loop().run_in_executor(_threads, work)
