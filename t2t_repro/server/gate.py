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
from t2t_repro.text.lines import read_lines

ORIGIN = re.compile(r"([a-z][a-z0-9+.-]*)://(\[[0-9a-f:.]+\]|[^/:@\s?#*]+)(:\d+)?")
USUAL_PORTS = {("http", ":80"), ("https", ":443")}

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

CLIENT_LEFT = 499  # as nginx logs it


@dataclasses.dataclass(frozen=True)
class Access:
    keys: Sequence[str] = ()
    origins: Sequence[str] = ()

    def check_key(self, given: object) -> None:
        if not self.keys:
            return
        if not given:
            raise HTTPException(400, "this server needs an api_key.")
        # Digests are all of one length, and every key is compared.
        theirs = _digest(str(given))
        if not sum(hmac.compare_digest(_digest(key), theirs) for key in self.keys):
            raise HTTPException(403, "the api_key is not valid.")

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


def busy() -> HTTPException:
    return HTTPException(429, "the server is busy. Try again soon.", {"Retry-After": "1"})


class Gate:
    def __init__(self, app: ASGIApp, access: Access, metrics: Metrics) -> None:
        self._app, self._access, self._metrics = app, access, metrics
        self._in_hand: dict[int, int] = {}  # the size of each POST

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.monotonic(), CLIENT_LEFT

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            if scope["method"] == "POST":
                headers = Headers(scope=scope)
                self._access.check_origin(headers.get("origin"), headers.get("host"))
                self._admit(scope, int(headers.get("content-length", 0)))
                await self._post(scope, receive, noting_status)
            else:
                await self._app(scope, receive, noting_status)
        except Exception as error:
            await error_response(_as_http(error))(scope, receive, noting_status)
        finally:
            self._in_hand.pop(id(scope), None)
            self._record(scope, status, time.monotonic() - began)

    def _admit(self, scope: Scope, size: int) -> None:
        if size > limits.BODY_BYTES:
            raise HTTPException(413, f"the body is over the limit of {limits.BODY_BYTES:,} bytes.")
        self._in_hand[id(scope)] = max(size, self._in_hand.get(id(scope), 0))
        sizes = self._in_hand.values()
        if len(sizes) > limits.REQUESTS_IN_HAND or sum(sizes) > limits.BYTES_IN_HAND:
            raise busy()

    async def _post(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Reads the body, and then works for as long as the client waits."""
        body = bytearray()
        message: Message = {"more_body": True}
        try:
            async with asyncio.timeout(limits.BODY_SECONDS):
                while message.get("more_body"):
                    body += (message := await receive()).get("body", b"")
                    self._admit(scope, len(body))  # a chunked body names no length
        except TimeoutError:
            raise HTTPException(408, "the body took too long to arrive.") from None
        if message["type"] == "http.disconnect":
            return

        async def replay() -> Message:
            return {"type": "http.request", "body": bytes(body)}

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
        known = (r.path for r in scope["app"].routes if r.path == scope["path"])
        route = route or next(known, "other")
        self._metrics.requests.labels(route, status).inc()
        if status < 400:  # refusals are quick, and would flatter the latency
            self._metrics.seconds.labels(route).observe(seconds)
        if scope["method"] == "POST" or status >= 400:
            console.note(f"{time.strftime('%F %T')} {route} {status} {1000 * seconds:.0f} ms")


def _as_http(error: Exception) -> HTTPException:
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, UserError):
        return HTTPException(400, str(error))
    frames = "".join(traceback.format_tb(error.__traceback__))  # its message may quote the text
    console.note(f"A request failed with {type(error).__name__}:\n{frames}")
    return HTTPException(500, "the request failed. The server's log says where.")
