"""The pair of languages to import a model for, and the prefix that asks it for that."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.data.problem import Problem
from t2t_repro.text.languages import is_language, language_code
from t2t_repro.text.vocabulary_kinds import target_tags

Asked = list[str] | None  # by --languages
SAME = {"tgl": "tl", "fil": "tl", "hbs": "sh", "nb": "no", "nn": "no"}


def tagged(
    model: str, asked: Asked, known: list[list[str]], pieces: Iterable[str]
) -> tuple[list[str], list[str]]:
    """The languages and the prefix. `known` has those of each side that the model names."""
    tags = target_tags(pieces)
    known = [known[0], list(tags) or known[1]]
    if not asked:
        if len(known[1]) > 1 and tags:
            raise UserError(f"{model} writes {_listed(known[1])}. Choose, as --languages=en,de.")
        asked = [
            own[0] if len(own) == 1 else unnamed
            for own, unnamed in zip(known, Problem.languages, strict=True)
        ]
    elif not all(known):
        console.warn(f"{model} does not name its languages, so --languages cannot be checked.")
    source = _among(model, "read", asked[0], known[0])
    target = _among(model, "write", asked[1], known[1], exactly=bool(tags))
    return [source, target], [tags[target]] if tags else []


def is_single(name: str) -> bool:
    return name.isalpha() and name != "mul" and is_language(name)


def t5_translations(tasks: Mapping[str, Any]) -> dict[tuple[str, str], Any]:
    matches = (re.fullmatch(r"translation_(.+?)_to_(.+)", name) for name in tasks)
    return {(match[1], match[2]): tasks[match[0]] for match in matches if match}


def t5_task(
    model: str, asked: Asked, tasks: Mapping[str, Any], prefix: str | None
) -> tuple[list[str], dict[str, Any]]:
    """The languages, and their entry in `task_specific_params`."""
    pairs = t5_translations(tasks)
    if not asked and len(pairs) == 1:
        asked = list(*pairs)
    choices = " or ".join(f"--languages={source},{target}" for source, target in pairs)
    if not asked:
        raise UserError(f"{model} needs to be told what to do. Give {choices or '--languages'}.")
    source, target = map(language_code, asked)
    task = pairs.get((source, target), {}) | ({} if prefix is None else {"prefix": prefix})
    if task:
        return [source, target], task
    if pairs or not (is_language(source) and is_language(target)):
        advice = f"Give {choices}." if pairs else "Give two codes, as en,de."
        raise UserError(
            f"{model} lists no task from {asked[0]} to {asked[1]}. {advice} "
            "If it has learned one, give its --prefix."
        )
    from babel import Locale

    prefix = "translate {} to {}: ".format(*map(Locale("en").languages.get, (source, target)))
    console.warn(f"{model} lists no translation task. It will be asked with {prefix!r}.")
    return [source, target], {"prefix": prefix}


def _among(model: str, verb: str, name: str, known: list[str], exactly: bool = False) -> str:
    if not known or name in known or (name in Problem.languages and not exactly):
        return name
    alike = [other for other in known if _code(other) == _code(name)]
    if len(alike) == 1 or (alike and not exactly):
        return alike[0]
    if alike:
        raise UserError(f"--languages: for {name}, {model} has {_listed(alike)}. Give one of them.")
    raise UserError(f"--languages: {model} does not {verb} {name}. It {verb}s {_listed(known)}.")


def _code(name: str) -> str:
    return SAME.get(code := language_code(name), code)


def _listed(names: list[str]) -> str:
    return ", ".join(sorted(names)[:60]) + ", …" * (len(names) > 60)
