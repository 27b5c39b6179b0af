"""Values checked against their types, and settings that take `name=value,...` overrides."""

import contextlib
import dataclasses
import functools
import json
import typing
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic_core import SchemaValidator, ValidationError, core_schema

from t2t_repro.base.errors import UserError, unknown_name

LARGE = 2**31  # a bound that is not worth mentioning
KINDS = {"int": "a whole number", "float": "a number", "bool": "true or false"}
KINDS |= {"str": "text", "list": "a list", "dict": "a dict"}


class Bounds:
    """For `Annotated`: pydantic's constraints, and words for them if they are not just bounds."""

    def __init__(self, words: str = "", **constraints: float) -> None:
        self.schema = {"metadata": {"words": words}, **constraints}


def validated(what: str, value: Any, kind: Any, from_text: bool = False) -> Any:
    """`from_text` reads 4 from "4", and true from "yes". Otherwise a value must have its type."""
    try:
        json.dumps(value)  # a run stores it, and pydantic would take NumPy's numbers
        return validator(kind).validate_python(value, strict=not from_text)
    except (TypeError, ValidationError):
        raise UserError(
            f"{what} must be {_in_words(schema_of(kind))}, not {value!r:.80}."
        ) from None


@functools.cache
def validator(kind: Any) -> SchemaValidator:
    return SchemaValidator(schema_of(kind))


def schema_of(kind: Any) -> Any:
    """pydantic's TypeAdapter would do this, but would add a tenth of a second to every command."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is Annotated:
        return schema_of(arguments[0]) | arguments[1].schema
    if origin is Literal:
        return core_schema.literal_schema(list(arguments))
    if origin in (list, dict):
        return getattr(core_schema, f"{origin.__name__}_schema")(*map(schema_of, arguments))
    if origin:
        return core_schema.union_schema(list(map(schema_of, arguments)))
    return {"type": kind.__name__.lower().removesuffix("type")}


def _in_words(schema: Any) -> str:
    schema = schema.get("choices", [schema])[0]
    words = schema.get("metadata", {}).get("words") or " or ".join(schema.get("expected", ()))
    least = f", at least {schema['ge']:g}" if "ge" in schema else ""
    below = f" and below {schema['lt']:g}" if schema.get("lt", LARGE) < LARGE else ""
    return f"{words or KINDS[schema['type']]}{least}{below}"


@dataclasses.dataclass
class Settings:
    """Refuses a misspelt name or an impossible value at the moment it is assigned."""

    def __setattr__(self, name: str, value: Any) -> None:
        if value is not getattr(type(self), name, dataclasses.MISSING):  # defaults are valid
            validated(f"hparam {name}", value, self._type(name))
        super().__setattr__(name, value)

    def _types(self) -> dict[str, Any]:
        return {name: field.type for name, field in self.__dataclass_fields__.items()}

    def _type(self, name: str) -> Any:
        if name not in (types := self._types()):
            raise unknown_name("hparam", name, types)
        return types[name]

    def names(self) -> list[str]:
        return list(self._types())

    def check(self) -> None:
        """Raises UserError if values that are each possible do not fit together."""

    def updated(self, values: dict[str, Any]) -> Self:
        """A checked copy with these values."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        for name, value in values.items():
            setattr(copy, name, value)
        copy.check()
        return copy

    def parsed(self, overrides: str) -> dict[str, Any]:
        """The values in text such as `num_heads=4,pos=learned`."""
        if not isinstance(overrides, str):
            raise UserError(
                f'write hparams as text, "name=value,name=value", not {overrides!r:.80}.'
            )
        values = {}
        for item in filter(str.strip, overrides.split(",")):
            name, equals, text = (part.strip() for part in item.partition("="))
            if not equals:
                raise UserError(f"{name!r} has no value. Write hparams as name=value,name=value.")
            values[name] = parse_value(name, text, self._type(name))
        return values

    def overridden(self, overrides: str) -> Self:
        return self.updated(self.parsed(overrides))

    def spelt(self, names: Iterable[str], separator: str = ",") -> str:
        """Those values, as `overridden` reads them."""
        return separator.join(f"{name}={getattr(self, name)}" for name in names)

    def differences(self, other: Self) -> list[str]:
        """The names whose values differ."""
        return [name for name in self.names() if getattr(self, name) != getattr(other, name, None)]


def parse_value(name: str, text: str, kind: Any) -> Any:
    """A whole number may be written as 1e5."""
    value: Any = text
    if kind not in (str, bool) and typing.get_origin(kind) is not Literal:
        with contextlib.suppress(ValueError):
            value = None if text.lower() == "none" else float(text)
            value = int(value) if value is not None and value.is_integer() else value
    return validated(f"hparam {name}", value, kind, from_text=True)
