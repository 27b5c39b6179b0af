"""Translated files, kept in memory for a while under names that cannot be guessed."""

import asyncio
import secrets
from typing import NamedTuple
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import Response

from t2t_repro.server import limits
from t2t_repro.server.gate import busy


class Download(NamedTuple):
    filename: str
    content: bytes


class Downloads:
    def __init__(self) -> None:
        self._files: dict[str, Download] = {}

    def check_room(self) -> None:
        if sum(len(file.content) for file in self._files.values()) >= limits.DOWNLOAD_BYTES:
            raise busy()

    def add(self, filename: str, content: bytes) -> str:
        self._files[name := secrets.token_urlsafe(24)] = Download(filename, content)
        asyncio.get_running_loop().call_later(limits.DOWNLOAD_SECONDS, self._files.pop, name)
        return name

    def response(self, name: str) -> Response:
        """An attachment, so that an uploaded page never runs as one of ours."""
        if not (file := self._files.get(name)):
            raise HTTPException(404, "there is no such file, or it has expired.")
        headers = {
            "Content-Disposition": f"attachment; filename*=utf-8''{quote(file.filename, safe='')}",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }
        return Response(file.content, headers=headers, media_type="application/octet-stream")
