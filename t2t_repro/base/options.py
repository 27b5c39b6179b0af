"""Flags, each declared once, as a field. The commands, their help and the API all read those."""

import dataclasses
import math
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from t2t_repro.base.errors import UserError, unknown_name
from t2t_repro.base.settings import Bounds, validator

URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/")


class Kind(NamedTuple):
    """A sort of value. Both functions refuse one by raising TypeError or ValueError."""

    metavar: str
    expected: str  # for the refusal
    parse: Callable[[str], Any]  # from the text of a command line
    accept: Callable[[Any], Any] = lambda value: value  # from `parse`, or from a program
    repeated: bool = False


def flag(kind: Kind, help: str, default: Any = None) -> Any:
    return dataclasses.field(default=default, metadata={"kind": kind, "help": help})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    @classmethod
    def from_keywords(cls, values: Mapping[str, Any]) -> Self:
        """From a program's arguments, among which None is a flag that was not given."""
        fields, accepted = cls.__dataclass_fields__, dict[str, Any]()
        for name, value in values.items():
            if name not in fields:
                raise unknown_name("flag", name, fields)
            kind = fields[name].metadata["kind"]
            try:
                accepted |= {} if value is None else {name: kind.accept(value)}
            except (TypeError, ValueError):
                raise UserError(f"{name} must be {kind.expected}, not {value!r:.80}.") from None
        return cls(**accepted)

    @classmethod
    def from_flags(cls, flags: object) -> Self:
        """From what a command has parsed, which may lack some of these and have others."""
        return cls(**{k: v for k, v in vars(flags).items() if k in cls.__dataclass_fields__})


def of_type(kind: Any) -> Callable[[Any], Any]:
    """A Kind's `accept`. pydantic's refusal is a ValueError."""

    def accept(value: Any) -> Any:
        validator(kind).validate_python(value, strict=True)
        return value

    return accept


def local_path(value: str | os.PathLike[str]) -> Path:
    """Path would make `gs://bucket` the folder `gs:`, and has done so already if it is one."""
    text = os.fspath(value)
    if URL.match(text) and ("://" in text or not isinstance(value, str)):
        raise UserError(f"{text!r:.200} is a URL, and paths must be local. Copy or mount it.")
    return Path(text)


def _typed_path(text: str) -> str:
    """Shells leave the ~ in `--name=~/x` alone."""
    if not text:
        raise ValueError(text)
    return str(Path(text).expanduser()) if text.partition("/")[0] == "~" else text


def _uses(value: Any) -> list[str]:
    """A list is the flag given several times."""
    uses = [value] if isinstance(value, str | os.PathLike) else list(value)
    for use in uses:
        for part in use.split(",") if isinstance(use, str) else [use]:
            local_path(part)
    return [os.fspath(use) for use in uses]


def _items(value: Any) -> list[str]:
    """Text with commas, or a program's list."""
    return (
        value.split(",") if isinstance(value, str) else ["" if x is None else str(x) for x in value]
    )


def _whole(expected: str, least: int) -> Kind:
    accept = of_type(Annotated[int, Bounds(ge=least, lt=2**31)])
    return Kind("N", f"a whole number {expected} and below 2³¹", int, accept)


SWITCH = Kind(
    "BOOL", "true or false", lambda text: validator(bool).validate_python(text), of_type(bool)
)
TEXT = Kind("TEXT", "a string", str, of_type(str))
PATH = Kind("PATH", "a path that is not empty", _typed_path, local_path)
PATHS = Kind("PATHS", "a path or a list of them", str, _uses, repeated=True)
LIST = Kind("LIST", "values with commas, or a list", str, _items, repeated=True)
WHOLE, POSITIVE_WHOLE = _whole("from 0", 0), _whole("above 0", 1)
NUMBER = Kind("N", "a number from 0", float, of_type(Annotated[float, Bounds(ge=0, lt=math.inf)]))
POSITIVE = Kind(
    "N", "a number above 0", float, of_type(Annotated[float, Bounds(gt=0, lt=math.inf)])
)
