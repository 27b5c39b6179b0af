"""The page's files, and the routes that only the page uses."""

import time
from collections.abc import Callable
from importlib import resources
from typing import Any

from fastapi import APIRouter, Request, Response

from t2t_repro.analysis.attention_pictures import hash_of
from t2t_repro.base.errors import UserError
from t2t_repro.server.files import File
from t2t_repro.server.gate import Access
from t2t_repro.server.languages import name_of
from t2t_repro.server.models import Model
from t2t_repro.server.protocol import OneSentence, OneText, TranslateFile, read_fields
from t2t_repro.server.service import Service
from t2t_repro.server.uploads import Uploads
from t2t_repro.text.languages import is_right_to_left

TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
MAX_DOUBTS = 200  # of a file


def page_routes(service: Service, uploads: Uploads, access: Access) -> APIRouter:
    router, catalogue = APIRouter(include_in_schema=False), service.catalogue
    for file in resources.files(__package__).joinpath("page").iterdir():
        serve = _serving(file.read_bytes(), TYPES[file.name.rpartition(".")[2]])
        router.get(f"/{file.name}".replace("index.html", ""))(serve)
    rivals = {",".join(p): [m.name for m in own] for p, own in catalogue.models.items() if own[1:]}

    def model_for(fields: OneText) -> Model:
        if not (model := catalogue.model(fields.source, fields.target, fields.model)):
            raise UserError("source and target are the same.")
        return model

    @router.get("/frontend/catalogue")
    async def described() -> dict[str, Any]:
        leftward = list(filter(is_right_to_left, catalogue.languages))
        return {"rightToLeft": leftward, "models": rivals}

    @router.post("/frontend/sentences")
    async def sentences(request: Request) -> dict[str, Any]:
        model = model_for(fields := await read_fields(request, OneText, access))
        order = fields.order([fields.q], by_sentence=True)
        [answer] = await service.translate(request.state.ticket.client, model, order)
        return {
            "text": answer.text,
            "sentences": [sentence._asdict() for sentence in answer.sentences],
            "pivot": model.pivot and name_of(model.pivot),
            "hasAttention": bool(model.attention_page),
        }

    @router.post("/frontend/alternatives")
    async def alternatives(request: Request) -> list[dict[str, Any]]:
        fields = await read_fields(request, OneSentence, access)
        about = request.state.ticket.client, model_for(fields), fields.order([fields.q])
        return [choice._asdict() for choice in await service.choices(*about, fields.sentence)]

    @router.post("/frontend/attention")
    async def attention(request: Request) -> dict[str, str]:
        fields = await read_fields(request, OneSentence, access)
        about = request.state.ticket.client, model_for(fields), fields.order([fields.q])
        return {"page": await service.attention_page(*about, fields.sentence, fields.translation)}

    @router.post("/frontend/files")
    async def upload(request: Request) -> dict[str, Any]:
        fields = await read_fields(request, TranslateFile, access)
        return _state_of(uploads.begin(request.state.ticket, fields))

    @router.get("/frontend/files/{token}")
    async def state(token: str, response: Response) -> dict[str, Any]:
        response.headers["Cache-Control"] = "no-store"
        return _state_of(uploads.asked_about(token))

    @router.post("/frontend/files/{token}/remove")
    async def remove(token: str) -> dict[str, Any]:
        uploads.files.remove(uploads.files.get(token))
        return {}

    return router


def _state_of(file: File) -> dict[str, Any]:
    state = {"token": file.token, "failure": file.error} | vars(file.progress)
    if file.name:
        doubts = [{"line": own.line, "message": own.message} for own in file.doubts[:MAX_DOUBTS]]
        state |= {"link": file.path, "seconds": file.expires - time.monotonic()}
        state |= {"doubts": doubts, "doubtCount": len(file.doubts)}
    return state


def _serving(content: bytes, media_type: str) -> Callable:
    policy = (  # which the attention page inherits, in its frame
        f"default-src 'none'; script-src 'self' '{hash_of('js')}'; "
        f"style-src 'self' '{hash_of('css')}'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-cache"}

    async def file() -> Response:
        return Response(content, headers=headers, media_type=media_type)

    return file
