"""LibreTranslate's routes, the translated files that they hand out, /metrics, and the page."""

import asyncio
import functools
import io
import secrets
from collections.abc import Callable
from importlib import resources
from pathlib import PureWindowsPath
from typing import Any, NamedTuple
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException

from t2t_repro.analysis.attention_pictures import hash_of
from t2t_repro.base.errors import UserError
from t2t_repro.documents.document import read_document
from t2t_repro.documents.formats import SUFFIXES
from t2t_repro.documents.parts import escaping
from t2t_repro.documents.restoring import shown
from t2t_repro.server import limits, protocol
from t2t_repro.server.gate import Access, busy
from t2t_repro.server.languages import name_of
from t2t_repro.server.limits import in_thread_if_long
from t2t_repro.server.protocol import Detected, OneText, described, read_fields
from t2t_repro.server.service import Answer, Service
from t2t_repro.text.files import codec_name

AUTO = "auto"
FORM_BYTES = 2000  # around a file

FILES = {"/": "index.html", "/page.css": "page.css", "/page.js": "page.js"}
TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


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


def add_text_routes(app: FastAPI, service: Service, access: Access) -> None:
    @app.post(
        "/translate", openapi_extra=described(protocol.Translate), response_model_exclude_none=True
    )
    async def translate(request: Request) -> protocol.Translated:
        """If q is a list, so is each field of the answer."""
        fields = await read_fields(request, protocol.Translate, access)
        texts = fields.q if isinstance(fields.q, list) else [fields.q]
        sources, detected = [fields.source] * len(texts), None
        if fields.source.lower() == AUTO:
            found = await in_thread_if_long(
                texts, lambda: [service.detect_source(t, fields.target, True) for t in texts]
            )
            detected = [Detected(language=code, confidence=share) for code, share in found]
            sources = [code for code, _ in found]
        others = fields.alternatives if fields.format == "text" else 0
        answers, pivot = dict[int, Answer](), None
        for source in dict.fromkeys(sources):
            rows = [row for row in range(len(texts)) if sources[row] == source]
            model, own = service.model(source, fields.target), [texts[row] for row in rows]
            translated = await service.translate(model, own, fields.format, "q", others)
            pivot = pivot or (model.pivot if model else None)
            answers.update(zip(rows, translated, strict=True))
        in_order = [answers[row] for row in range(len(texts))]

        def shaped(values: list | None) -> Any:
            return values if isinstance(fields.q, list) else values and values[0]

        return protocol.Translated(
            translatedText=shaped([answer.document.text for answer in in_order]),
            detectedLanguage=shaped(detected),
            pivot=pivot,
            alternatives=shaped(
                [a.alternatives for a in in_order] if fields.alternatives else None
            ),
        )

    @app.post("/detect", openapi_extra=described(protocol.Detect))
    async def detect(request: Request) -> list[Detected]:
        """Among the languages that are served, the likeliest first."""
        ranked = service.detect((await read_fields(request, protocol.Detect, access)).q)
        likely = [pair for pair in ranked if pair[1]] or ranked[:1]
        return [Detected(language=code, confidence=share) for code, share in likely]


def add_file_routes(app: FastAPI, service: Service, access: Access) -> None:
    downloads = Downloads()

    @app.post(
        "/translate_file",
        openapi_extra=described(protocol.TranslateFile),
        response_model_exclude_none=True,
    )
    async def translate_file(request: Request) -> protocol.TranslatedFile:
        fields = await read_fields(request, protocol.TranslateFile, access)
        name = PureWindowsPath(fields.filename[-200:])  # which knows both kinds of slash
        if not (format := SUFFIXES.get(name.suffix.lower())):
            raise UserError(
                f"file must be an upload whose name ends in one of {', '.join(SUFFIXES)}."
            )
        downloads.check_room()
        encoding = fields.encoding and codec_name(fields.encoding)
        read = functools.partial(
            read_document, io.BytesIO(fields.file), format, name.name, encoding
        )
        try:
            file = await in_thread_if_long([fields.file], read)
        except UserError as error:
            raise UserError(str(error).replace("--encoding", "encoding")) from None
        source = fields.source
        if source.lower() == AUTO:
            source, _ = service.detect_source(file.text, fields.target, False)
        model = service.model(source, fields.target)
        [(document, _, _)] = await service.translate(model, [file.text], format, name.name)
        filename = f"{name.stem}.{model.target}{name.suffix}" if model else name.name
        stored = downloads.add(filename, file.encoded(document.text))
        address = str(request.url_for("download_file", name=stored))
        pivot = model.pivot if model else None
        return protocol.TranslatedFile(
            translatedFileUrl=address, doubts=document.doubts, pivot=pivot
        )

    @app.get("/download_file/{name}", response_class=Response)
    async def download_file(name: str) -> Response:
        return downloads.response(name)


def add_other_routes(app: FastAPI, service: Service, access: Access) -> None:
    names = {code: name_of(code) for code in service.languages}

    @app.get("/languages")
    @app.post("/languages", include_in_schema=False)  # as libretranslatepy 2.1.1 asks
    async def languages() -> list[protocol.Language]:
        return [
            protocol.Language(code=code, name=name, targets=service.targets[code])
            for code, name in names.items()
        ]

    @app.get("/frontend/settings")
    async def settings() -> dict[str, Any]:
        source, target = ({"code": c, "name": names[c]} for c in next(iter(service.models)))
        return {
            "apiKeys": bool(access.keys),
            "keyRequired": bool(access.keys),
            "charLimit": limits.CHARACTERS,
            "fileLimit": limits.BODY_BYTES - FORM_BYTES,
            "filesTranslation": True,
            "supportedFilesFormat": list(SUFFIXES),
            "frontendTimeout": 300,
            "suggestions": False,
            "language": {"source": source, "target": target},
        }

    @app.post("/suggest", include_in_schema=False)
    async def suggest() -> None:
        raise HTTPException(403, "suggestions are not taken.")

    @app.get("/health")
    @app.head("/health", include_in_schema=False)
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        content = generate_latest(service.metrics.registry)
        return Response(content, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def add_page_routes(app: FastAPI, service: Service, access: Access) -> None:
    for path, name in FILES.items():
        app.get(path, include_in_schema=False)(_serving(name))

    @app.post("/frontend/sentences", include_in_schema=False)
    async def sentences(request: Request) -> dict[str, Any]:
        fields = await read_fields(request, OneText, access)
        model = service.model(fields.source, fields.target)
        [answer] = await service.translate(model, [fields.q], "text", "q")
        described = [
            {
                "source": shown(sentence.parts),
                "translation": escaping(str)(translation.output),
                "warnings": [doubt.message for doubt in translation.doubts],
            }
            for sentence, translation in answer.sentences
        ]
        pivot = {"pivot": name_of(model.pivot)} if model and model.pivot else {}
        return {"text": answer.document.text, "sentences": described, **pivot}

    @app.post("/frontend/attention", include_in_schema=False)
    async def attention(request: Request) -> dict[str, str]:
        fields = await read_fields(request, OneText, access)
        if not (model := service.model(fields.source, fields.target)):
            raise UserError("source and target are the same.")
        return {"page": await service.attention_page(model, fields.q)}


def _serving(name: str) -> Callable:
    content = resources.files(__package__).joinpath(f"page/{name}").read_bytes()
    policy = (  # which the attention page inherits, in its frame
        f"default-src 'none'; script-src 'self' '{hash_of('js')}'; "
        f"style-src 'self' '{hash_of('css')}'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-cache"}

    async def file() -> Response:
        return Response(content, headers=headers, media_type=TYPES[name.partition(".")[2]])

    return file
