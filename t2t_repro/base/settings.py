"""Values checked against their types, and settings that take `name=value,...` overrides."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterable
from typing import Any, Self

import pydantic

from t2t_repro.base.errors import UserError, unknown_name

LARGE = 2**31  # a bound that is not worth mentioning
KINDS = {"integer": "a whole number", "number": "a number", "boolean": "true or false"}
KINDS |= {"string": "text", "array": "a list", "object": "a dict"}


def validated(what: str, value: Any, kind: Any, from_text: bool = False) -> Any:
    """`from_text` reads 4 from "4", and true from "yes". Otherwise a value must have its type."""
    try:
        return adapter(kind).validate_python(value, strict=not from_text)
    except pydantic.ValidationError:
        expected = _expectation(adapter(kind).json_schema())
        raise UserError(f"{what} must be {expected}, not {value!r:.80}.") from None


def _expectation(schema: dict[str, Any]) -> str:
    """The whole of what is allowed. pydantic's own message names only the rule that was broken."""
    schema = schema.get("anyOf", [schema])[0]
    words = (
        " or ".join(schema.get("enum", ())) or schema.get("description") or KINDS[schema["type"]]
    )
    if "minimum" in schema:
        words += f", at least {schema['minimum']:g}"
    if schema.get("exclusiveMaximum", LARGE) < LARGE:
        words += f" and below {schema['exclusiveMaximum']:g}"
    return words


@functools.cache
def adapter(kind: Any) -> pydantic.TypeAdapter:
    return pydantic.TypeAdapter(kind)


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
    if kind not in (str, bool):
        with contextlib.suppress(ValueError):
            value = None if text.lower() == "none" else float(text)
            value = int(value) if value is not None and value.is_integer() else value
    return validated(f"hparam {name}", value, kind, from_text=True)
