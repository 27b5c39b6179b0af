"""The page's files, and the two routes that are for the page alone."""

from collections.abc import Callable
from importlib import resources
from typing import Any

from fastapi import FastAPI, Request, Response

from t2t_repro.analysis.attention_pictures import hash_of
from t2t_repro.base.errors import UserError
from t2t_repro.documents.parts import escaping
from t2t_repro.documents.restoring import shown
from t2t_repro.server.access import Access
from t2t_repro.server.protocol import OneText, read_fields
from t2t_repro.server.service import Service

FILES = {"/": "index.html", "/page.css": "page.css", "/page.js": "page.js"}
TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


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
        return {"text": answer.document.text, "sentences": described}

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
