"""The forms that a language's plurals have in CLDR, and which of the source's each is made from."""

import functools
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
from babel.plural import PluralRule

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.parts import MAX_DEPTH
from t2t_repro.documents.placeholders import ICU
from t2t_repro.text.languages import language_code

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
# In order of preference: a model may write a small number as a word.
SAMPLES = (*range(27, 100), *range(21, 27), *range(1, 21), 100, 0)
COUNT = re.compile(
    r"%(?:\d\$)?l{0,2}[diu]|%\{count\}|\{\{ ?count(?:, ?\w+)? ?\}\}|\{(?:count|n|num\w*)\}|%arg"
)
ANY_VALUE = re.compile(r"%(?:\d\$)?[s@]|\{\{?\w+\}\}?")
CASE = re.compile(r"\s*(=\d+|[\w-]+)\s*\{")
BRACE = re.compile("[{}]")


class Form(NamedTuple):
    category: str
    made_from: str  # a category of the source
    number: str  # that takes this form, for the model to read


@functools.cache
def _rule(language: str, ordinal: bool) -> PluralRule | None:
    for name in (language, language_code(language)):
        try:
            locale = Locale.parse(name, sep="-")
        except (UnknownLocaleError, ValueError):
            continue
        return locale.ordinal_form if ordinal else locale.plural_form
    return None


def categories_of(language: str, ordinal: bool = False) -> set[str]:
    rule = _rule(language, ordinal)
    return {*rule.tags, "other"} if rule else {*CATEGORIES}


def forms(
    present: Collection[str], one_has_count: bool, languages: Languages | None, ordinal: bool
) -> list[Form]:
    """A `zero` of the source stays, since frameworks use it for 0 in any language."""
    if not languages or not (rule := _rule(languages[1], ordinal)):
        return [Form(own, own, "") for own in CATEGORIES if own in present]
    found = []
    for category in CATEGORIES:
        if category in (*rule.tags, "other") or (category == "zero" and category in present):
            numbers = [number for number in SAMPLES if rule(number) == category]
            # Russian's `one` is also for 21, so it cannot be made from "One file".
            fits = category != "one" or one_has_count or max(numbers, default=1) == 1
            origin = category if category in present and fits else "other"
            found.append(Form(category, origin, str(numbers[0]) if numbers else ""))
    return found


def count_in(text: str) -> re.Match[str] | None:
    """The placeholder that a plural goes by, if that is plain."""
    found = [*COUNT.finditer(text)] or [*ANY_VALUE.finditer(text)]
    return found[0] if len(found) == 1 else None


def with_cases(
    message: str, languages: Languages | None, depth: int = 0
) -> Iterator[tuple[str, str]]:
    """An ICU message with the target's cases, in pieces. A count has its number beside it."""
    done = 0
    while depth < MAX_DEPTH // 20 and (found := ICU.search(message, done)):
        start = _first_case(message, found)
        cases, end = _cases(message, start)
        if "other" not in cases:
            break
        yield message[done:start], ""
        name, kind = re.findall(r"\w+", found[0])[:2]
        count = re.compile(rf"(#|\{{{name}\}})")
        wanted = [Form(own, own, "") for own in cases if kind == "select" or own not in CATEGORIES]
        if kind != "select":
            has_count = bool(count.search(cases.get("one", "  ")[1]))
            wanted += forms(cases, has_count, languages, kind == "selectordinal")
            if "=1" in cases and "one" not in cases:  # as Flutter's do
                wanted = [own for own in wanted if own[::2] != ("one", "1")]
        for category, origin, number in wanted:
            head, body = cases[origin]
            yield head.replace(origin, category), ""
            if ICU.search(body):
                yield from with_cases(body, languages, depth + 1)
            else:
                yield from ((own, number * (at % 2)) for at, own in enumerate(count.split(body)))
            yield "}", ""
        done = end
    yield message[done:], ""


def _first_case(message: str, found: re.Match[str]) -> int:
    last = re.search(r"\s*(=\d+|[\w-]+)\s*\{\Z", found[0])
    return found.start() + (last.start() if last else 0)


def _cases(message: str, at: int) -> tuple[dict[str, tuple[str, str]], int]:
    """Each one's opening and its text, and where the last ends."""
    cases = {}
    while case := CASE.match(message, at):
        depth = 1
        for brace in BRACE.finditer(message, case.end()):
            if not (depth := depth + (1 if brace[0] == "{" else -1)):
                cases[case[1]], at = (case[0], message[case.end() : brace.start()]), brace.end()
                break
        else:
            return {}, at
    return cases, at
