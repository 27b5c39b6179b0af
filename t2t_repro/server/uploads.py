"""From an uploaded file to its translation, for LibreTranslate's route and for the page."""

import asyncio
import io
import re
from pathlib import PureWindowsPath

from t2t_repro.base.errors import UserError
from t2t_repro.documents.files import DocumentFile, read_document
from t2t_repro.documents.formats import SUFFIXES
from t2t_repro.server import limits
from t2t_repro.server.catalogue import Catalogue
from t2t_repro.server.files import File, Files
from t2t_repro.server.gate import as_http
from t2t_repro.server.protocol import AUTO, TranslateFile
from t2t_repro.server.service import Service
from t2t_repro.server.sharing import Ticket
from t2t_repro.text.files import codec_name

MAX_GROWTH = 5
WORDS_OF_XML = re.compile(r"<(?:\w+:)?(?:t|p|h|span)(?: [^<>]*)?>([^<]+)")


class Uploads:
    def __init__(self, service: Service) -> None:
        self._service, self.files = service, Files()

    async def translated(self, ticket: Ticket, fields: TranslateFile) -> File:
        file = self._added(ticket, fields)
        try:
            await self._translate(file, fields)
        except BaseException:
            self.files.remove(file)
            raise
        return file

    def begin(self, ticket: Ticket, fields: TranslateFile) -> File:
        """The work goes on for as long as someone asks about it."""

        async def work() -> None:
            try:
                await self._translate(file, fields)
            except Exception as error:
                file.error = as_http(error).detail

        self.files.keep(file := self._added(ticket, fields), limits.ABANDONED_SECONDS)
        ticket.hold()
        file.task = asyncio.create_task(work())
        file.task.add_done_callback(lambda _: ticket.release())
        return file

    def asked_about(self, token: str) -> File:
        if not (file := self.files.get(token)).name:
            self.files.keep(file, limits.ABANDONED_SECONDS)
        return file

    def _added(self, ticket: Ticket, fields: TranslateFile) -> File:
        if _name(fields).suffix.lower() not in SUFFIXES:
            raise UserError(
                f"file must be an upload whose name ends in one of {', '.join(SUFFIXES)}."
            )
        return self.files.add(ticket.client, len(fields.file))

    async def _translate(self, file: File, fields: TranslateFile) -> None:
        name, catalogue, source = _name(fields), self._service.catalogue, fields.source
        format, encoding = (
            SUFFIXES[name.suffix.lower()],
            fields.encoding and codec_name(fields.encoding),
        )
        try:
            read = await asyncio.to_thread(
                read_document, io.BytesIO(fields.file), format, name.name, encoding
            )
        except UserError as error:
            raise UserError(str(error).replace("--encoding", "encoding")) from None
        if source.lower() == AUTO:
            source, _ = await asyncio.to_thread(_detected, catalogue, read, fields.target)
        model = catalogue.model(source, fields.target, fields.model)
        order = fields.order([read.text], format=format, name=name.name)
        [answer] = await self._service.translate(file.client, model, order, file.progress)
        if len(answer.text) > MAX_GROWTH * max(
            limits.BODY_BYTES, len(read.text)
        ):  # a glossary can do that
            raise UserError("the translation is too large to keep. Split the file.")
        file.content = await asyncio.to_thread(read.encoded, answer.text)
        file.name = f"{name.stem}_{model.target}{name.suffix}" if model else name.name
        file.doubts, file.pivot = answer.doubts, model.pivot if model else None
        self.files.finish(file)


def _detected(catalogue: Catalogue, file: DocumentFile, target: str) -> tuple[str, float]:
    """Not by a zip's XML. A program's keys, like a catalogue's targets, say little."""
    text = file.text
    if file.package:
        text = " ".join(WORDS_OF_XML.findall(text))
    is_mixed = file.format not in ("text", "html", "markdown", "srt", "vtt") and not file.package
    return catalogue.detect_source(text, target, is_mixed)


def _name(fields: TranslateFile) -> PureWindowsPath:
    return PureWindowsPath(fields.filename[-200:])  # which knows both kinds of slash
