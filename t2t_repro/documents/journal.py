"""A long document's finished sentences, kept beside its output until that has been written."""

import contextlib
import hashlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

import pydantic

from t2t_repro.base import __version__, console
from t2t_repro.base.console import Advance, counted
from t2t_repro.inference.requests import Request, Result

# Sentences between two entries. The first are few, so that even a slow model soon has some.
STRIDES = (32, 64, 128, 192)
ENTRY = pydantic.TypeAdapter(list[tuple[str, Result]])


class Journal:
    """Each line has some results, under a hash of their requests and of the `model`."""

    def __init__(self, output: Path, model: object) -> None:
        self.path, self._model = output.with_name(f"{output.name:.200}.t2t-progress"), model

    def results(
        self,
        requests: list[Request],
        translate: Callable[[list[Request]], list[Result]],
        progress: Advance | None,
    ) -> list[Result]:
        keys, known = list(map(self._key, requests)), dict(self._entries())
        rows = sorted(range(len(requests)), key=lambda row: len(requests[row].text))
        waiting = [row for row in rows if keys[row] not in known]
        if done := len(rows) - len(waiting):
            console.note(f"Going on from {self.path}, which has {counted(done, 'sentence')}.")
            if progress:
                progress(done)
        strides = itertools.chain(STRIDES, itertools.repeat(STRIDES[-1]))
        remaining = iter(waiting)
        while batch := list(itertools.islice(remaining, next(strides))):
            found = translate([requests[row] for row in batch])
            known.update(entry := [*zip((keys[row] for row in batch), found, strict=True)])
            if len(rows) > STRIDES[0]:
                with self.path.open("ab") as file:
                    file.write(b"\n" + ENTRY.dump_json(entry))
        return [known[key] for key in keys]

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)

    def _key(self, request: Request) -> str:
        described = repr((__version__, self._model, request._replace(line=0)))
        return hashlib.sha256(described.encode()).hexdigest()[:32]

    def _entries(self) -> Iterator[tuple[str, Result]]:
        """The line that was being written when the command was stopped may be incomplete."""
        for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
            with contextlib.suppress(pydantic.ValidationError):
                yield from ENTRY.validate_json(line)
