"""LibreTranslate's routes, with /models and /metrics."""

import asyncio
import re
from collections.abc import Callable
from typing import Any, TypeVar

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException

from t2t_repro.base.errors import UserError
from t2t_repro.documents.formats import SUFFIXES
from t2t_repro.documents.memory.index import Unit
from t2t_repro.server import limits, protocol
from t2t_repro.server.gate import Access
from t2t_repro.server.languages import name_of
from t2t_repro.server.parsers import SHORT
from t2t_repro.server.protocol import AUTO, Detected, described, read_fields
from t2t_repro.server.reading import Answer
from t2t_repro.server.service import Service
from t2t_repro.server.uploads import Uploads

FORM_BYTES = 2000  # around a file
PREFIX = re.compile(r"(?:/[\w.~%-]+)*")
NO_TAG = re.compile("<(?=[a-zA-Z/!?])")

Result = TypeVar("Result")


def add_text_routes(app: FastAPI, service: Service, access: Access) -> None:
    catalogue = service.catalogue

    @app.post(
        "/translate", openapi_extra=described(protocol.Translate), response_model_exclude_none=True
    )
    async def translate(request: Request) -> protocol.Translated:
        """If q is a list, so is each field of the answer."""
        fields = await read_fields(request, protocol.Translate, access)
        texts = fields.q if isinstance(fields.q, list) else [fields.q]
        sources, detected = [fields.source] * len(texts), None
        if fields.source.lower() == AUTO:
            found = await _detecting(texts, lambda t: catalogue.detect_source(t, fields.target))
            detected = [Detected(language=code, confidence=share) for code, share in found]
            sources = [code for code, _ in found]
        is_html = fields.format == "html"
        answers, pivot = dict[int, Answer](), None
        for source in dict.fromkeys(sources):
            rows = [row for row in range(len(texts)) if sources[row] == source]
            model = catalogue.model(source, fields.target, fields.model)
            own = [_with_its_end(texts[row]) if is_html and model else texts[row] for row in rows]
            order = fields.order(
                own, format=fields.format, alternatives=0 if is_html else fields.alternatives
            )
            translated = await service.translate(request.state.ticket.client, model, order)
            pivot = pivot or (model.pivot if model else None)
            answers.update(zip(rows, translated, strict=True))
        in_order = [answers[row] for row in range(len(texts))]

        def shaped(values: list | None) -> Any:
            return values if isinstance(fields.q, list) else values and values[0]

        return protocol.Translated(
            translatedText=shaped([answer.text for answer in in_order]),
            doubts=shaped([answer.doubts for answer in in_order]),
            detectedLanguage=shaped(detected),
            pivot=pivot,
            alternatives=shaped(
                [a.alternatives for a in in_order] if fields.alternatives else None
            ),
        )

    @app.post("/detect", openapi_extra=described(protocol.Detect))
    async def detect(request: Request) -> list[Detected]:
        """The likeliest first."""
        q = (await read_fields(request, protocol.Detect, access)).q
        [ranked] = await _detecting([q if isinstance(q, str) else "\n".join(q)], catalogue.detect)
        likely = [pair for pair in ranked if pair[1]] or ranked[:1]
        return [Detected(language=code, confidence=share) for code, share in likely]


async def _detecting(texts: list[str], detect: Callable[[str], Result]) -> list[Result]:
    if len(texts) == 1 and len(texts[0]) <= SHORT:
        return [detect(texts[0])]
    return [await asyncio.to_thread(detect, text) for text in texts]


def _with_its_end(fragment: str) -> str:
    """The `<` of `x <y` begins no tag, if none ends after it."""
    tags, last, rest = fragment.rpartition(">")
    return tags + last + NO_TAG.sub("&lt;", rest)


def add_file_routes(app: FastAPI, uploads: Uploads, access: Access) -> None:
    @app.post(
        "/translate_file",
        openapi_extra=described(protocol.TranslateFile),
        response_model_exclude_none=True,
    )
    async def translate_file(request: Request) -> protocol.TranslatedFile:
        fields = await read_fields(request, protocol.TranslateFile, access)
        file = await uploads.translated(request.state.ticket, fields)
        prefix = PREFIX.findall(request.headers.get("x-forwarded-prefix", ""))[0]
        address = f"{str(request.base_url).removesuffix('/')}{prefix}/{file.path}"
        return protocol.TranslatedFile(
            translatedFileUrl=address, doubts=file.doubts, pivot=file.pivot
        )

    @app.get("/download_file/{name}", response_class=Response)
    async def download_file(name: str) -> Response:
        return uploads.files.download(name)


def add_other_routes(app: FastAPI, service: Service, access: Access) -> None:
    catalogue, by_name = service.catalogue, dict[str, dict[str, list[str]]]()
    names = {code: name_of(code) for code in catalogue.languages}
    for (source, target), own in catalogue.models.items():
        for model in (model for model in own if model.name):
            by_name.setdefault(model.name, {}).setdefault(source, []).append(target)

    @app.get("/languages")
    @app.post("/languages", include_in_schema=False)  # as libretranslatepy 2.1.1 asks
    async def languages() -> list[protocol.Language]:
        return [
            protocol.Language(code=code, name=name, targets=catalogue.targets[code])
            for code, name in names.items()
        ]

    @app.get("/models")
    async def models() -> list[protocol.NamedModel]:
        return [protocol.NamedModel(name=name, targets=own) for name, own in by_name.items()]

    @app.get("/frontend/settings")
    async def settings() -> dict[str, Any]:
        source, target = ({"code": c, "name": names[c]} for c in next(iter(catalogue.models)))
        return {
            "apiKeys": bool(access.keys),
            "keyRequired": bool(access.keys),
            "charLimit": limits.CHARACTERS,
            "fileLimit": limits.BODY_BYTES - FORM_BYTES,
            "filesTranslation": True,
            "supportedFilesFormat": list(SUFFIXES),
            "frontendTimeout": 300,
            "suggestions": bool(service.writable),
            "language": {"source": source, "target": target},
        }

    @app.post(
        "/suggest",
        openapi_extra=described(protocol.Suggest),
        include_in_schema=bool(service.writable),
    )
    async def suggest(request: Request) -> dict[str, bool]:
        """Adds a translation to the memory, for the next request."""
        if not service.writable:
            raise HTTPException(403, "suggestions are not taken.")
        fields = await read_fields(request, protocol.Suggest, access)
        source = fields.source
        if source.lower() == AUTO:
            source, _ = await asyncio.to_thread(catalogue.detect_source, fields.q, fields.target)
        if not (model := catalogue.model(source, fields.target)):
            raise UserError("source and target are the same.")
        unit = Unit(fields.q, fields.s)
        await asyncio.to_thread(service.writable.add, model.reader.languages, unit)
        return {"success": True}

    @app.get("/health")
    @app.head("/health", include_in_schema=False)
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        content = generate_latest(service.metrics.registry)
        return Response(content, media_type=CONTENT_TYPE_PLAIN_0_0_4)
