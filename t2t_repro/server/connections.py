"""Deadlines for a connection that is sending a head or has stopped reading, and their number."""

import asyncio
from collections import Counter
from typing import Any, cast

from uvicorn.protocols.http.h11_impl import H11Protocol

from t2t_repro.server import limits
from t2t_repro.server.sharing import network_of

READ_AHEAD_BYTES = 1_000_000  # of requests that came together with an earlier one


class Connection(H11Protocol):
    """The gate finds it in a request's state, and says how far the request has come."""

    def __init__(self, *, app_state: dict[str, Any], **others: Any) -> None:
        super().__init__(app_state=app_state | {"connection": self}, **others)
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._has_work, self._has_dropped, self._since, self._peer = False, False, 0.0, ""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._peer = network_of(self.client[0] if self.client else "")
        self.awaits_head()
        if len(self.connections) > limits.CONNECTIONS:
            self._make_room()

    def connection_lost(self, exc: Exception | None) -> None:
        for name in list(self._timers):
            self._stop(name)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        """Requests are not read ahead. uvicorn would stop reading, and not see the client leave."""
        if self._has_work:
            self._has_dropped |= bool(data.strip())
        else:
            super().data_received(data)

    def pause_writing(self) -> None:
        self._start("stall", limits.STALL_SECONDS)
        super().pause_writing()

    def resume_writing(self) -> None:
        self._stop("stall")
        super().resume_writing()

    def awaits_head(self) -> None:
        self._has_work, self._since = False, self.loop.time()
        if self._has_dropped:  # HTTP has the client send those again
            self.transport.close()
        if self in self.connections:
            is_sending = self.transport.get_write_buffer_size()
            self._start("head", limits.STALL_SECONDS if is_sending else limits.HEAD_SECONDS)

    def has_head(self) -> None:
        self._stop("head")
        if len(self.conn.trailing_data[0]) > READ_AHEAD_BYTES:
            self.transport.abort()

    def has_body(self) -> None:
        self._has_work = True

    def _make_room(self) -> None:
        """The address with the most connections loses the one that has kept us waiting longest."""
        every = cast(set[Connection], self.connections)
        counts = Counter(own._peer for own in every)
        last = max(every, key=lambda own: (counts[own._peer], own._is_idle(), -own._since))
        every.discard(last)
        last.transport.abort()

    def _is_idle(self) -> bool:
        return not self._has_work or "stall" in self._timers

    def _start(self, name: str, seconds: float) -> None:
        self._stop(name)
        unsent = self.transport.get_write_buffer_size()
        self._timers[name] = self.loop.call_later(seconds, self._give_up, name, unsent)

    def _stop(self, name: str) -> None:
        if timer := self._timers.pop(name, None):
            timer.cancel()

    def _give_up(self, name: str, unsent: int) -> None:
        """A slow reader that is still reading a long answer is not cut off."""
        if self.transport.get_write_buffer_size() < unsent:
            self._start(name, limits.STALL_SECONDS)
        else:
            self.transport.abort()
