"""Files that are or have been translated, in memory, under names that cannot be guessed."""

import asyncio
import dataclasses
import secrets
import time
from collections.abc import AsyncIterator
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import StreamingResponse

from t2t_repro.inference.requests import Doubt
from t2t_repro.server import limits
from t2t_repro.server.service import Progress
from t2t_repro.server.sharing import Client, Shares

CHUNK_BYTES = 1 << 18
ENTRY_BYTES = 2000  # what even an empty file costs


@dataclasses.dataclass(eq=False)
class File:
    client: Client
    token: str = dataclasses.field(default_factory=lambda: secrets.token_urlsafe(24))
    progress: Progress = dataclasses.field(default_factory=Progress)
    task: asyncio.Task | None = None  # for the page, which asks about it from time to time
    error: str = ""
    name: str = ""  # of its translation, once there is one
    content: bytes = b""
    doubts: list[Doubt] = dataclasses.field(default_factory=list)
    pivot: str | None = None
    size: int = 0  # that it holds of the room
    streams: int = 0
    is_downloaded: bool = False
    expires: float = 0
    timer: asyncio.TimerHandle | None = None

    @property
    def path(self) -> str:
        """LibreTranslate's clients name a download by what follows the first dot."""
        return f"download_file/{self.token}.{quote(self.name, safe='')}"


class Files:
    def __init__(self) -> None:
        self._files: dict[str, File] = {}
        self._room = Shares(lambda: limits.DOWNLOAD_BYTES)

    def add(self, client: Client, size: int) -> File:
        """Room is made only of files that have been downloaded, the oldest first."""
        size += ENTRY_BYTES
        spare = [own for own in self._files.values() if own.is_downloaded and not own.streams]
        self._room.check(client, size - sum(own.size for own in spare))
        for old in spare:
            if self._room.total + size > limits.DOWNLOAD_BYTES:
                self.remove(old)
        file = File(client)
        self._files[file.token] = file
        self._resize(file, size)
        return file

    def finish(self, file: File) -> None:
        doubts = sum(len(own.source) + len(own.translation) + 200 for own in file.doubts)
        self._resize(file, len(file.content) + doubts + ENTRY_BYTES)
        self.keep(file, limits.DOWNLOAD_SECONDS)

    def keep(self, file: File, seconds: float) -> None:
        if file.timer:
            file.timer.cancel()
        file.expires = time.monotonic() + seconds
        file.timer = asyncio.get_running_loop().call_later(seconds, self.remove, file)

    def remove(self, file: File) -> None:
        """It holds its room for as long as it is being sent."""
        self._files.pop(file.token, None)
        if not file.streams:
            self._resize(file, 0)
        if file.task:
            file.task.cancel()
        if file.timer:
            file.timer.cancel()

    def get(self, token: str) -> File:
        if not (file := self._files.get(token)):
            raise HTTPException(404, "there is no such file, or it has expired.")
        return file

    def download(self, name: str) -> StreamingResponse:
        """An attachment, so that an uploaded page never runs as one of ours."""
        if not (file := self.get(name.partition(".")[0])).name:
            raise HTTPException(404, "the file has not been translated yet.")

        async def chunks() -> AsyncIterator[bytes]:
            file.streams += 1
            try:
                for start in range(0, len(file.content), CHUNK_BYTES):
                    yield file.content[start : start + CHUNK_BYTES]
                    await asyncio.sleep(0)  # to hear whether the client has left
                file.is_downloaded = True
            finally:
                file.streams -= 1
                if file.token not in self._files:
                    self.remove(file)

        plain = quote(file.name, safe="")
        names = f"filename={plain}" if plain == file.name else f"filename*=utf-8''{plain}"
        headers = {
            "Content-Disposition": f"attachment; {names}",
            "Content-Length": str(len(file.content)),
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }
        return StreamingResponse(chunks(), headers=headers, media_type="application/octet-stream")

    def _resize(self, file: File, size: int) -> None:
        self._room.add(file.client, size - file.size)
        file.size = size
