"""Processes that parse long texts. Unlike a thread, one holds up no request, and can be killed."""

import asyncio
import contextlib
import os
import pickle
import signal
import struct
import sys
import traceback
import weakref
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO, TypeVar

from t2t_repro.base.errors import UserError
from t2t_repro.server import limits
from t2t_repro.server.reading import Order, Reader
from t2t_repro.server.sharing import Client

SHORT, MEDIUM = 1000, 50_000  # characters: in the event loop, and in a process that is soon free
BRIEF = 2  # seconds in that one, after which a text is taken for long
NICENESS = 5  # the model comes first
WAITING = 10  # times the limit on the processor's time, which a busy machine gives slowly
LENGTH = struct.Struct("!Q")

Result = TypeVar("Result")


class Parsers:
    def __init__(self, readers: Sequence[Reader]) -> None:
        self._readers, content = readers, pickle.dumps(readers)
        self._medium, self._long = (
            _Lane([_Parser(content)]),
            _Lane([_Parser(content), _Parser(content)]),
        )

    async def run(
        self, client: Client, work: Callable[..., Result], reader: int, order: Order, *more: Any
    ) -> Result:
        """`work` takes the reader of that number, the order and the rest."""
        size = (
            sum(len(text) + 50 for text in order.texts)
            - 50
            + sum(len(a + b) for a, b in order.terms)
        )
        if size <= SHORT:
            return work(self._readers[reader], order, *more)
        call = work, reader, order, *more
        with contextlib.suppress(TimeoutError):
            if size <= MEDIUM:
                return await self._medium.run(client, min(BRIEF, limits.PARSE_SECONDS), call)
        try:
            return await self._long.run(client, limits.PARSE_SECONDS, call)
        except TimeoutError:
            raise UserError(
                f"the text takes over {limits.PARSE_SECONDS} seconds to parse. Split it."
            ) from None

    async def close(self) -> None:
        for parser in (*self._medium.parsers, *self._long.parsers):
            await parser.end()


class _Lane:
    """A client has one place in the queue, and so the clients take turns."""

    def __init__(self, parsers: list["_Parser"]) -> None:
        self.parsers, self._free = parsers, asyncio.LifoQueue[_Parser]()
        self._turns = weakref.WeakValueDictionary[Client, asyncio.Lock]()
        for parser in parsers:
            self._free.put_nowait(parser)

    async def run(self, client: Client, seconds: float, call: tuple) -> Any:
        """A brief call is finished even for a client that has left: a new process costs more."""
        async with self._turns.setdefault(client, asyncio.Lock()):
            parser = await self._free.get()
            task = asyncio.create_task(parser.run(seconds, call))
            task.add_done_callback(lambda own: self._finished(own, parser))
            return await (asyncio.shield(task) if seconds <= BRIEF else task)

    def _finished(self, task: asyncio.Task, parser: "_Parser") -> None:
        if not task.cancelled():
            task.exception()  # or asyncio would log one that nobody waits for, with its text
        self._free.put_nowait(parser)


class _Parser:
    """Its process begins with its first call, and again after it was killed."""

    def __init__(self, readers: bytes) -> None:
        self._readers = readers
        self._process: asyncio.subprocess.Process | None = None

    async def run(self, seconds: float, call: tuple) -> Any:
        """Raises TimeoutError after so many seconds of the processor's time."""
        message = await asyncio.to_thread(pickle.dumps, (seconds, call))
        try:
            async with asyncio.timeout(WAITING * (seconds + 1)):
                answer = await self._exchange(message)
        except BaseException as error:
            is_dead = isinstance(error, asyncio.IncompleteReadError)
            if await self.end(kill=not is_dead) == -signal.SIGPROF:
                raise TimeoutError from None
            raise
        if isinstance(result := await asyncio.to_thread(pickle.loads, answer), Exception):
            raise result
        return result

    async def end(self, kill: bool = True) -> int | None:
        process, self._process = self._process, None
        if process and kill:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
        if process:
            await process.communicate()
        return process.returncode if process else None

    async def _exchange(self, message: bytes) -> bytes:
        messages = [message]
        if not self._process or self._process.returncode is not None:
            messages.insert(0, self._readers)
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", __name__),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                start_new_session=True,  # Ctrl-C is for the server, which finishes its requests
            )
        assert self._process.stdin
        assert self._process.stdout
        for own in messages:
            self._process.stdin.writelines([LENGTH.pack(len(own)), own])
        (size,) = LENGTH.unpack(await self._process.stdout.readexactly(LENGTH.size))
        return await self._process.stdout.readexactly(size)


def _received(stream: BinaryIO) -> Any:
    if not (head := stream.read(LENGTH.size)):  # the server has ended
        sys.exit()
    return pickle.loads(stream.read(*LENGTH.unpack(head)))


def _serve(calls: BinaryIO, answers: BinaryIO) -> None:
    os.nice(NICENESS)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    readers = _received(calls)
    while True:
        seconds, (work, reader, *arguments) = _received(calls)
        signal.setitimer(signal.ITIMER_PROF, seconds)  # which ends the process
        try:
            answer = pickle.dumps(work(readers[reader], *arguments))
        except UserError as error:
            answer = pickle.dumps(error)
        except Exception as error:  # its message may quote the text
            print(f"A parser failed with {type(error).__name__}:", file=sys.stderr)
            traceback.print_tb(error.__traceback__)
            answer = pickle.dumps(RuntimeError())
        answers.write(LENGTH.pack(len(answer)) + answer)
        answers.flush()


if __name__ == "__main__":
    _serve(sys.stdin.buffer, sys.stdout.buffer)
