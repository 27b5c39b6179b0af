"""The fields of each request and answer, and reading them from JSON, a form or the query."""

import asyncio
import codecs
import re
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import parse_qs

import pydantic_core
from pydantic import BaseModel, Field, ValidationError, field_validator
from pydantic_core import PydanticCustomError
from starlette.datastructures import UploadFile
from starlette.requests import Request

from t2t_repro.base.errors import UserError, as_user_error
from t2t_repro.documents.glossary import MAX_TERM
from t2t_repro.documents.memory.index import MAX_LENGTH
from t2t_repro.inference.requests import Doubt
from t2t_repro.server import limits
from t2t_repro.server.gate import Access
from t2t_repro.server.reading import Order

AUTO = "auto"
JSON = "application/json"
JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+(?:"|\\?\Z)', re.DOTALL)
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
Text = Annotated[str, Field(min_length=1, max_length=limits.CHARACTERS)]
Code = Annotated[str, Field(min_length=1, max_length=40)]


Texts = Annotated[list[str], Field(min_length=1, max_length=limits.TEXTS)]
Unit = Annotated[str, Field(min_length=1, max_length=MAX_LENGTH)]
Term = Annotated[str, Field(max_length=MAX_TERM)]
Terms = Annotated[dict[Term, Term], Field(max_length=limits.TERMS)]


class Keyed(BaseModel):
    api_key: str | None = None


class Detect(Keyed):
    q: Text | Texts = Field(description="A list is taken as one text")


class Pair(Keyed):
    source: Code = Field(description="A code from /languages, or auto")
    target: Code
    model: str | None = Field(None, description="One of the pair's names in /models")
    glossary: Terms = Field({}, description="Terms, with their translations. In a form, as JSON.")

    @field_validator("glossary", mode="before")
    @classmethod
    def _from_json(cls, given: Any) -> Any:
        try:
            return _json(given.encode()) if isinstance(given, str) else given
        except ValueError:
            raise PydanticCustomError("json", 'Give a JSON object, as {"cat": "Katze"}') from None

    def order(self, texts: list[str], **others: Any) -> Order:
        return Order(texts, terms=tuple(self.glossary.items()), **others)


class OneText(Pair):
    q: Text


class OneSentence(OneText):
    sentence: int = Field(ge=0)
    translation: str = Field("", max_length=20_000)


class Translate(Pair):
    q: Text | Texts
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, ge=0, description="At most 5 are given, and none for HTML")


class TranslateFile(Pair):
    file: bytes = Field(json_schema_extra={"format": "binary"})
    encoding: Code | None = Field(None, description="Of a file that is not UTF-8, as cp1252")
    filename: str = Field(
        "", description="Its suffix gives the format. By default, the file's own."
    )


class Suggest(Keyed):
    q: Unit
    s: Unit = Field(description="Its translation")
    source: Code
    target: Code


class Detected(BaseModel):
    confidence: float
    language: str


class Translated(BaseModel):
    translatedText: str | list[str]
    doubts: list[Doubt] | list[list[Doubt]]
    detectedLanguage: Detected | list[Detected] | None = None
    alternatives: list[str] | list[list[str]] | None = None
    pivot: str | None = None  # the language that any of the texts went through


class TranslatedFile(BaseModel):
    translatedFileUrl: str
    doubts: list[Doubt]
    pivot: str | None = None


class Language(BaseModel):
    code: str
    name: str
    targets: list[str]


class NamedModel(BaseModel):
    name: str
    targets: dict[str, list[str]]  # of each source


class Error(BaseModel):
    error: str


Fields = TypeVar("Fields", bound=Keyed)


def described(kind: type[Keyed]) -> dict[str, Any]:
    """For OpenAPI, since FastAPI by itself takes a field from one place only."""
    types = [MULTIPART] if kind is TranslateFile else [JSON, FORM, MULTIPART]
    content = {name: {"schema": kind.model_json_schema()} for name in types}
    return {"requestBody": {"content": content, "description": "Or in the query string"}}


async def read_fields(request: Request, kind: type[Fields], access: Access) -> Fields:
    """It also admits the request, now that its key is known."""
    with as_user_error("the request is not in UTF-8.", UnicodeDecodeError):
        fields = _form(request.scope["query_string"]) | await _body(request)
    request.state.ticket.admit(access.checked_key(fields.get("api_key")))
    given = {name: value for name, value in fields.items() if value not in (None, "", [])}
    if isinstance(texts := given.get("q"), list | str):
        if len(texts) > limits.TEXTS and isinstance(texts, list):
            raise UserError(f"q has {len(texts):,} texts. The limit is {limits.TEXTS:,}.")
        if (
            sum(map(len, map(str, texts) if isinstance(texts, list) else [texts]))
            > limits.CHARACTERS
        ):
            raise UserError(f"q is over the limit of {limits.CHARACTERS:,} characters.")
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[-1 if isinstance(texts, list) else 0]
        reason = "missing or empty" if fault["type"] == "missing" else fault["msg"]
        raise UserError(f"{fault['loc'][0]}: {reason[0].lower()}{reason[1:]}.") from None


async def _body(request: Request) -> dict[str, Any]:
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == MULTIPART:
        async with request.form(
            max_files=1, max_fields=2 * limits.TEXTS, max_part_size=limits.BODY_BYTES
        ) as form:
            grouped: dict[str, list] = {}
            for name, value in form.multi_items():
                grouped.setdefault(name, []).append(value)
            fields = {name: _one_or_all(values) for name, values in grouped.items()}
            if isinstance(file := form.get("file"), UploadFile):
                return {"filename": file.filename} | fields | {"file": await file.read()}
            return fields
    body = (await request.body()).removeprefix(codecs.BOM_UTF8)
    if not body or not (kind == JSON or body.lstrip().startswith(b"{")):  # curl -d calls it a form
        if len(body) > 13 * limits.CHARACTERS:  # a character takes at most 12
            raise UserError(f"q is over the limit of {limits.CHARACTERS:,} characters.")
        return (
            _form(body)
            if len(body) <= limits.SMALL_BODY_BYTES
            else await asyncio.to_thread(_form, body)
        )
    try:
        fields = _json(body)
    except ValueError as error:
        raise UserError(f"the body is not JSON in UTF-8 ({error}).") from None
    if not isinstance(fields, dict):
        raise UserError("the body must be a JSON object.")
    return fields


def _json(content: bytes) -> Any:
    """Millions of values would take seconds to make, before any key is checked."""
    most = 2 * (limits.TEXTS + limits.TERMS)
    is_small = content.count(b'"') <= limits.CHARACTERS + 2 * most
    if not is_small or sum(map(JSON_STRING.sub(b"", content).count, b",[{")) > most:
        raise UserError(f"there are too many values. The limit is {limits.TEXTS:,} texts.")
    return pydantic_core.from_json(content)


def _form(encoded: bytes) -> dict[str, Any]:
    """Starlette would read bytes that are not percent-encoded, as `curl -d` sends, as Latin-1."""
    if encoded.count(b"&") > 2 * limits.TEXTS:
        raise UserError(f"there are too many fields. The limit is {limits.TEXTS:,} texts.")
    fields = parse_qs(encoded.decode(), keep_blank_values=True, errors="strict")
    return {name: _one_or_all(values) for name, values in fields.items()}


def _one_or_all(values: list) -> Any:
    return values[0] if len(values) == 1 else values
