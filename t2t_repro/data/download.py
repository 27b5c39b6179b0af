"""Verified downloads. A file under its final name is always complete."""

import contextlib
import dataclasses
import hashlib
import http.client
import os
import ssl
import time
import urllib.error
import urllib.request
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from pathlib import Path
from typing import Any

import tenacity

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.base.storage import claimed, remove_abandoned, sync

RETRY_DELAYS = (1, 5, 20)  # seconds, after each failure that made no progress
MAX_RETRY_AFTER = 600  # seconds
BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
BROKEN = (
    ConnectionResetError,
    ConnectionAbortedError,
    TimeoutError,
    ssl.SSLEOFError,
    http.client.HTTPException,
)
TIMEOUT_SECONDS = 30


@dataclasses.dataclass(frozen=True)
class Download:
    url: str
    sha256: str | None  # only problems written for tensor2tensor have none
    name: str = ""

    @property
    def filename(self) -> str:
        return self.name or self.url.rpartition("/")[2]

    def fetch(self, directory: Path) -> Path:
        """The verified file in `directory`. If it is there already, no network is used."""
        path = directory / self.filename
        if path.exists():
            if not self.matches(path):
                raise UserError(
                    f"{path} is damaged or incomplete: its checksum is wrong. "
                    f"Remove it to download it again, or replace it with {self.url}"
                )
            return path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            remove_abandoned(path.parent)
            with claimed(part := path.with_name(f".{path.name}.download")):
                try:
                    if not path.exists():  # another process may have had it first
                        _Transfer(self, part).complete()
                        sync(part)
                        part.replace(path)
                finally:
                    if part.exists() and not (self.sha256 and part.stat().st_size):
                        part.unlink()  # only a checksum can vouch for it later
        except (OSError, http.client.HTTPException) as error:
            raise UserError(
                f"{path} is missing, and downloading it failed ({_cause(error)}). "
                f"Try again, or fetch {self.url} by hand and put it there."
            ) from None
        return path

    def matches(self, path: Path) -> bool:
        if self.sha256 is None:
            return True
        with path.open("rb") as file:
            return self.sha256 == hashlib.file_digest(file, "sha256").hexdigest()


class _Transfer:
    """Each attempt goes on from the end of `part`, if the server allows."""

    def __init__(self, download: Download, part: Path) -> None:
        self._download, self._part = download, part
        self._version = ""  # of the server's file, as If-Range names it
        self._resumable = bool(download.sha256 and self._size)
        self._failures = self._furthest = 0  # since the last progress, and where that ended
        self._started_again = False

    @property
    def _size(self) -> int:
        return self._part.stat().st_size

    def complete(self) -> None:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._may_pass),
            wait=self._delay,
            before_sleep=self._warn,
        )
        try:
            retrying(self._attempt)
        except BaseException:
            if not self._resumable:
                os.truncate(self._part, 0)
            raise

    def _attempt(self) -> None:
        start = self._size if self._resumable else 0
        headers = {"Range": f"bytes={start}-"} if start else {}
        headers |= {"If-Range": self._version} if start and self._version else {}
        request = urllib.request.Request(self._download.url, headers=headers)
        try:
            with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
                start = self._receive(response, start)
        except urllib.error.HTTPError as error:
            if not start or error.code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise  # otherwise there is nothing after what we have
        if not self._download.matches(self._part):
            self._resumable = False
            if start and not self._started_again:
                self._failures, self._furthest, self._started_again = 0, 0, True
                raise ConnectionResetError("the parts do not fit together")
            raise OSError("what arrived has the wrong checksum")

    def _receive(self, response: Any, start: int) -> int:
        """Returns where this reply began."""
        headers = response.headers
        if response.status != HTTPStatus.PARTIAL_CONTENT:
            start, tag = 0, headers.get("ETag", "")
            self._version = tag if tag.startswith('"') else headers.get("Last-Modified", "")
            has_ranges = headers.get("Accept-Ranges") == "bytes"
            self._resumable = has_ranges and bool(self._version or self._download.sha256)
        elif not headers.get("Content-Range", "").startswith(f"bytes {start}-"):
            self._resumable = False
            raise ConnectionResetError("the server sent another part than was asked for")
        size = start + int(headers["Content-Length"]) if "Content-Length" in headers else 0
        with (
            self._part.open("ab" if start else "wb") as file,
            console.progress(f"Downloading {self._download.filename}") as report,
        ):
            while chunk := response.read1(1 << 20):
                file.write(chunk)
                report(file.tell() / size if size else None, f"{file.tell() / 1e6:,.0f} MB")
        if self._size < size:
            raise ConnectionResetError("the transfer was cut short")
        return start

    def _may_pass(self, error: BaseException) -> bool:
        """A busy server or a broken transfer is worth another try. No network at all is not."""
        if self._resumable and self._size > self._furthest:
            self._failures, self._furthest = 0, self._size
        self._failures += 1
        if self._failures > len(RETRY_DELAYS):
            return False
        if isinstance(error, urllib.error.HTTPError):
            is_busy = error.code in BUSY or error.code >= 500
            return is_busy and _retry_after(error) <= MAX_RETRY_AFTER
        if isinstance(error, urllib.error.URLError):
            return isinstance(error.reason, BROKEN) or bool(self._version)  # it has answered
        return isinstance(error, BROKEN)

    def _delay(self, state: Any) -> float:
        return max(RETRY_DELAYS[self._failures - 1], _retry_after(state.outcome.exception()))

    def _warn(self, state: Any) -> None:
        cause = _cause(state.outcome.exception())
        console.warn(
            f"{self._download.url}: {cause}. Trying again in {state.upcoming_sleep:.0f} s."
        )


def _retry_after(error: BaseException) -> float:
    """In seconds. The header may also give a date."""
    value = getattr(error, "headers", {}).get("Retry-After", "0")
    with contextlib.suppress(ValueError):
        is_date = not value.strip().isdecimal()
        return parsedate_to_datetime(value).timestamp() - time.time() if is_date else int(value)
    return 0


def _cause(error: BaseException) -> str:
    wait = _retry_after(error)
    asked = f"; the server asks to wait {console.duration(wait)}" * (wait > MAX_RETRY_AFTER)
    return f"{getattr(error, 'reason', None) or error}{asked}"
