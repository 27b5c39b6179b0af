"""The one exception for a problem that the user can put right."""

import contextlib
import difflib
import importlib.util
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, get_args

user_directories: set[Path] = set()  # what the registry has loaded from --t2t_usr_dir


class UserError(Exception):
    """Says what is wrong, where, and what to do. Commands print it and exit with status 2."""


def unknown_name(kind: str, name: str, known: Iterable[str], otherwise: str = "") -> UserError:
    """An error that suggests the nearest known name, else gives `otherwise` or lists them all."""
    names = sorted(known)
    if nearest := difflib.get_close_matches(name, names, n=1, cutoff=0.7):
        advice = f"Did you mean {nearest[0]}?"
    else:
        advice = otherwise or f"Choose from: {', '.join(names)}."
    return UserError(f"unknown {kind} {name!r}. {advice}")


def check_choice(kind: str, name: str, literal: Any) -> None:
    if name not in get_args(literal):
        raise unknown_name(kind, name, get_args(literal))


@contextlib.contextmanager
def as_user_error(message: str, *kinds: type[Exception]) -> Iterator[None]:
    """Gives the message in place of a library's exception, for a cause that we know."""
    try:
        yield
    except kinds:
        raise UserError(message) from None


@contextlib.contextmanager
def reporting_user_code(what: str) -> Iterator[None]:
    """Turns a failure in a user's problem or set into a UserError with its file and line."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if _is_user_file(frame.filename)]
        if not theirs and isinstance(error, UserError | OSError):
            raise
        cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        where = f"{theirs[-1].filename}, line {theirs[-1].lineno}" if theirs else what
        raise UserError(f"{where}: {cause}") from error


def _is_user_file(filename: str) -> bool:
    """Whether the file belongs to a package that was loaded from --t2t_usr_dir."""
    path = Path(filename)
    inside = any(path.is_relative_to(directory) for directory in user_directories)
    return inside and "site-packages" not in path.parts


def lacking_package(error: ModuleNotFoundError) -> str:
    """What to say if that is because of the light install, which has no TensorFlow."""
    if importlib.util.find_spec("tensorflow"):
        return ""
    return (
        f"this needs {str(error.name).partition('.')[0]}, which the light install leaves out. That "
        "translates with CTranslate2's exports and engine only. For the rest, run this in the "
        "project's folder: pip install '.[ctranslate2]'"
    )
