"""Work on a long text leaves the event loop, which would otherwise answer no one meanwhile."""

import asyncio
from collections.abc import Callable, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

SHORT_CHARACTERS = 4000
Result = TypeVar("Result")

_threads = ThreadPoolExecutor(4)


async def aside(texts: Sequence[Sized], work: Callable[[], Result]) -> Result:
    if sum(len(text) + 100 for text in texts) <= SHORT_CHARACTERS:
        return work()
    return await asyncio.get_running_loop().run_in_executor(_threads, work)
