"""The routes as one application, and that on a socket."""

import contextlib
import ipaddress
import socket
from collections.abc import AsyncIterator, Iterator
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from t2t_repro.base import __version__
from t2t_repro.base.errors import UserError
from t2t_repro.server import limits, routes
from t2t_repro.server.connections import Connection
from t2t_repro.server.frontend import page_routes
from t2t_repro.server.gate import Access, Gate, error_response
from t2t_repro.server.protocol import Error
from t2t_repro.server.service import Service
from t2t_repro.server.uploads import Uploads


def server_of(service: Service, access: Access) -> uvicorn.Server:
    config = uvicorn.Config(
        _application(service, access),
        http=Connection,
        h11_max_incomplete_event_size=limits.HEAD_BYTES,
        ws="none",
        lifespan="on",
        timeout_graceful_shutdown=limits.GRACE_SECONDS,
        log_config=None,  # its own would close the handlers of other libraries
        log_level="error",
        access_log=False,  # it has the query string
        server_header=False,
    )
    return uvicorn.Server(config)


def bound_socket(host: str, port: int) -> socket.socket:
    """It does not listen yet: clients are refused until the models are warm."""
    with _explaining(host, port):
        [(*kind, _, address), *_] = sorted(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        bound = socket.socket(*kind)  # with TCP named, or asyncio leaves Nagle's delay on
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind(address)
    return bound


def listen(bound: socket.socket) -> None:
    with _explaining(*bound.getsockname()[:2]):  # another may have begun to listen since
        bound.listen(limits.CONNECTIONS)


@contextlib.contextmanager
def _explaining(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", error)
        advice = "Choose another --host or --port."
        raise UserError(f"cannot listen on {host:.100}, port {port} ({cause}). {advice}") from None


def is_loopback(bound: socket.socket) -> bool:
    return ipaddress.ip_address(bound.getsockname()[0]).is_loopback


def address_of(bound: socket.socket) -> str:
    host, port, *_ = bound.getsockname()
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _application(service: Service, access: Access) -> FastAPI:
    async def refused(_: Request, error: Any) -> Response:
        return error_response(error)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await service.parsers.close()

    app = FastAPI(
        lifespan=lifespan,
        title="t2t-server",
        version=__version__,
        responses={"4XX": {"model": Error, "description": "Refused"}},
        exception_handlers={HTTPException: refused},
        docs_url=None,  # these two pages load their scripts from other hosts
        redoc_url=None,
    )
    routes.add_text_routes(app, service, access)
    routes.add_file_routes(app, uploads := Uploads(service), access)
    routes.add_other_routes(app, service, access)
    app.include_router(page_routes(service, uploads, access))
    app.add_middleware(Gate, access=access, metrics=service.metrics)
    if access.origins:
        app.add_middleware(CORSMiddleware, access.origins, ["GET", "POST"], allow_headers=["*"])
    return app
