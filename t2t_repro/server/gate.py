"""What every request passes through: its key and origin, the limits, and the metrics."""

import asyncio
import dataclasses
import hashlib
import hmac
import ipaddress
import re
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.server import limits
from t2t_repro.server.connections import Connection
from t2t_repro.server.sharing import Room, Ticket
from t2t_repro.text.lines import read_lines

ORIGIN = re.compile(r"([a-z][a-z0-9+.-]*)://(\[[0-9a-f:.]+\]|[^/:@\s?#*]+)(:\d+)?")
USUAL_PORTS = {("http", ":80"), ("https", ":443")}

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

CLIENT_LEFT = 499  # as nginx logs it
CHUNK_BYTES = 1 << 16


@dataclasses.dataclass(frozen=True)
class Access:
    keys: Sequence[str] = ()
    origins: Sequence[str] = ()

    def checked_key(self, given: object) -> str:
        """Where no key is needed, any is ignored: a client could pass for many."""
        if not self.keys:
            return ""
        if not given:
            raise HTTPException(400, "this server needs an api_key.")
        # Digests are all of one length, and every key is compared.
        theirs = _digest(str(given))
        if not sum(hmac.compare_digest(_digest(key), theirs) for key in self.keys):
            raise HTTPException(403, "the api_key is not valid.")
        return str(given)

    def check_origin(self, origin: str | None, host: str | None) -> None:
        """Browsers name the page behind each POST. Other clients name none.

        Any site can point its own name at this machine, so a page is taken for ours only if it
        came by an address, or from localhost.
        """
        if origin is None or origin in self.origins or "*" in self.origins:
            return
        parts = ORIGIN.fullmatch(origin)
        if not (parts and f"{parts[2]}{parts[3] or ''}" == host and _is_fixed(parts[2])):
            raise HTTPException(
                403, f"pages from there need --allow_origin={origin if parts else '*':.200}"
            )


def read_keys(path: Path) -> list[str]:
    lines = map(str.strip, read_lines(path))
    if not (keys := [line for line in lines if line and not line.startswith("#")]):
        raise UserError(f"{path} has no key. Put one on each line.")
    return keys


def origin_of(text: str) -> str:
    """As a browser spells it."""
    if text == "*":
        return text
    if not (parts := ORIGIN.fullmatch(text.lower().removesuffix("/"))):
        raise ValueError(text)
    scheme, name, port = parts.groups("")
    return f"{scheme}://{name}{'' if (scheme, port) in USUAL_PORTS else port}"


def _is_fixed(name: str) -> bool:
    try:
        ipaddress.ip_address(name.strip("[]"))
    except ValueError:
        return name == "localhost"
    return True


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


class Metrics:
    def __init__(self, queue_length: Callable[[], int]) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self.requests = Counter("t2t_requests", "Requests", ["route", "status"], registry=own)
        self.seconds = Histogram(
            "t2t_request_seconds", "Time to answer", ["route"], buckets=SECONDS, registry=own
        )
        self.sentences = Counter(
            "t2t_sentences", "Sentences translated", ["source", "target"], registry=own
        )
        queue = Gauge("t2t_queue_sentences", "Sentences waiting for a model", registry=own)
        queue.set_function(queue_length)


def error_response(error: HTTPException) -> JSONResponse:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


class Gate:
    def __init__(self, app: ASGIApp, access: Access, metrics: Metrics) -> None:
        self._app, self._access, self._metrics, self._room = app, access, metrics, Room()
        held = Gauge("t2t_body_bytes", "Large bodies in hand", registry=metrics.registry)
        held.set_function(lambda: self._room.bytes.total)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        began, status = time.monotonic(), CLIENT_LEFT
        connection: Connection = scope["state"]["connection"]
        scope["state"]["ticket"] = ticket = Ticket(self._room, scope["client"][0])
        scope["path"] = re.sub("//+", "/", scope["path"])  # from a URL that ends in a slash
        connection.has_head()

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)
            if message["type"] == "http.response.body" and not message.get("more_body"):
                connection.awaits_head()

        try:
            if scope["method"] == "POST":
                headers = Headers(scope=scope)
                self._access.check_origin(headers.get("origin"), headers.get("host"))
                _check_size(int(headers.get("content-length", 0)))
                if (body := await _body(receive, ticket)) is not None:
                    connection.has_body()
                    await self._post(scope, body, receive, noting_status)
            else:
                connection.has_body()
                await self._app(scope, receive, noting_status)
        except asyncio.CancelledError:  # the grace period is over
            connection.transport.abort()
        except Exception as error:
            await error_response(as_http(error))(scope, receive, noting_status)
        finally:
            ticket.release()
            self._record(scope, status, time.monotonic() - began)

    async def _post(self, scope: Scope, body: bytearray, receive: Receive, send: Send) -> None:
        """Works for as long as the client waits."""

        async def replay() -> Message:
            """A little at a time, so that others get their turn while a form is parsed."""
            chunk = bytes(body[:CHUNK_BYTES])
            del body[:CHUNK_BYTES]
            if body:
                await asyncio.sleep(0)
            return {"type": "http.request", "body": chunk, "more_body": bool(body)}

        work = asyncio.ensure_future(self._app(scope, replay, send))
        leaving = asyncio.ensure_future(receive())
        try:
            await asyncio.wait([work, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
            work.cancel()
        if work.done():
            work.result()

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        """The route's pattern is ours, but a path or a query could hold text or a key."""
        route = getattr(scope.get("route"), "path", None)
        known = (r.path for r in scope["app"].routes if getattr(r, "path", None) == scope["path"])
        route = route or next(known, "other")
        self._metrics.requests.labels(route, status).inc()
        if status < 400:  # refusals are quick, and would flatter the latency
            self._metrics.seconds.labels(route).observe(seconds)
        if scope["method"] == "POST" or status >= 400:
            console.note(f"{time.strftime('%F %T')} {route} {status} {1000 * seconds:.0f} ms")


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise HTTPException(413, f"the body is over the limit of {limits.BODY_BYTES:,} bytes.")


async def _body(receive: Receive, ticket: Ticket) -> bytearray | None:
    """None if the client has left. Only the bytes that have come count against it."""
    body = bytearray()
    message: Message = {"more_body": True}
    try:
        async with asyncio.timeout(limits.BODY_SECONDS):
            while message.get("more_body"):
                body += (message := await receive()).get("body", b"")
                _check_size(len(body))  # a chunked body names no length
                ticket.has_received(len(body))
    except TimeoutError:
        raise HTTPException(408, "the body took too long to arrive.") from None
    return None if message["type"] == "http.disconnect" else body


def as_http(error: Exception) -> HTTPException:
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, UserError):
        return HTTPException(400, str(error))
    frames = "".join(traceback.format_tb(error.__traceback__))  # its message may quote the text
    console.note(f"A request failed with {type(error).__name__}:\n{frames}")
    return HTTPException(500, "the request failed. The server's log says where.")
