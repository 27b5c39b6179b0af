"""What a column's heading, a key or a file's suffix says: a language, or source or target."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from t2t_repro.base.errors import UserError
from t2t_repro.data.readers.corpus import Languages, tidy
from t2t_repro.text.languages import known_codes, long_names, region_codes

ROLES = {
    **dict.fromkeys(["source", "src", "input", "inputs", "original"], "source"),
    **dict.fromkeys(["target", "tgt", "trg", "output", "targets", "translation"], "target"),
}
FILLERS = {"text", "texts", "sentence", "sentences", "segment", "phrase", "string", "words"}
FILLERS |= {"term", "terms"}
# What data sets other than translations call their two sides.
USUAL_INPUTS = {"text", "sentence", "review", "article", "document", "abstract", "dialogue"}
USUAL_INPUTS |= {"word", "question", "prompt", "source", "input", "inputs"}
USUAL_TARGETS = {"label", "labels", "class", "category", "sentiment", "summary", "highlights"}
USUAL_TARGETS |= {"pronunciation", "answer", "completion", "target", "targets", "output"}
NOT_LANGUAGES = {"id", "no", "nr"}  # in a heading, these are rarely Indonesian or Norwegian
REGION = re.compile(r"[a-z]{2}|\d{3}|latn|cyrl|arab|hans|hant|simplified|traditional")


class Label(NamedTuple):
    language: str | None = None  # its two-letter code
    region: str = ""
    role: str | None = None


@functools.lru_cache(maxsize=1024)
def understand(text: str) -> Label:
    """`en-US`, `eng`, `Englisch`, `British English` and `sourceText_en` are all English."""
    apart = _plain(re.sub(r"(?<=[a-z]{3})(?=[A-Z][a-z])", " ", text[:100]))
    words = [word for word in re.findall(r"[^\W_]+", apart) if word not in FILLERS]
    role = next((ROLES[word] for word in words if word in ROLES), None)
    if not (words := [word for word in words if word not in ROLES]):
        return Label(role=role)
    name, *region = long_names().get(" ".join(words), "").split("-") if words[1:] else [""]
    if not name:
        name, *region = words
        region = region_codes().get(" ".join(region), "").split() or region
    if name in known_codes() and all(map(REGION.fullmatch, region)) and len(region) <= 2:
        if name == "id" and role:
            return Label()
        return Label(known_codes()[name], "-".join(region), role)
    return Label()


def may_be_language(name: str) -> bool:
    """Also a code that we do not know, such as `gsw`."""
    return bool(re.fullmatch(r"[a-z]{2,3}(-\w+)*", _plain(name)) or understand(name).language)


def named_languages(labels: Sequence[str]) -> list[int]:
    """The places of the labels that clearly name a language, the first for each language."""
    places: dict[tuple[str, str], int] = {}
    for place, label in enumerate(labels):
        language, region, _ = understand(label)
        if language and _plain(label).rstrip(".") not in NOT_LANGUAGES:
            places.setdefault((language, region), place)
    return list(places.values())


def find(labels: Sequence[str], wanted: Languages) -> tuple[int | None, int | None]:
    """Where each wanted language is. An exact label is better than `en-US` for `en`."""
    matches = [
        (-closeness, side, place)
        for side, name in enumerate(wanted)
        for place, label in enumerate(labels)
        if (closeness := _closeness(name, label))
    ]
    places: dict[int, int] = {}
    for _, side, place in sorted(matches):
        if side not in places and place not in places.values():
            places[side] = place
    return places.get(0), places.get(1)


def as_named(labels: Sequence[str], wanted: Languages, name: str) -> tuple[int, int] | None:
    """The places of headings or keys that the user names. None if those may be mere languages."""
    source, target = places = find(labels, wanted)
    if source is not None and target is not None:
        return source, target
    found = [own for own, place in zip(wanted, places, strict=True) if place is not None]
    if not all(map(may_be_language, wanted)) or any(not understand(n).language for n in found):
        raise choice_needed(name, [f"{label[:30]!r}" for label in labels if label.strip()], wanted)
    return None


def choose(labels: Sequence[str], wanted: Languages | None, name: str) -> tuple[int, int] | None:
    """The places of source and target, or None if the labels do not say."""
    if wanted:
        source, target = find(labels, wanted)
        if source is not None and target is not None:
            return source, target
    named, roles = named_languages(labels), [understand(label).role for label in labels]
    if "source" in roles and "target" in roles and not (wanted and len(named) > 1):
        places = roles.index("source"), roles.index("target")
        if others := [place for place in named if roles[place] is None]:
            # Beside "English" and "Translation", "Source" may say where the text is from.
            raise choice_needed(name, [labels[p] for p in sorted([*places, *others])], wanted)
        return places
    if len(named) < 2:
        return None
    if wanted or len(named) > 2:
        raise choice_needed(name, [labels[place] for place in named], wanted)
    return named[0], named[1]


def usual_sides(labels: Sequence[str]) -> Languages | None:
    """The headings of the input and the target, if there is no doubt which they are."""
    match [[own for own in labels if _plain(own) in k] for k in (USUAL_INPUTS, USUAL_TARGETS)]:
        case [source], [target]:
            return tidy(source), tidy(target)
    return None


def choice_needed(name: str, labels: Sequence[str], wanted: Languages | None) -> UserError:
    lacking = f", not {wanted[0]} and {wanted[1]}" if wanted else ""
    return UserError(
        f"{name} has {', '.join(map(tidy, labels)) or 'no language':.200}{lacking}. "
        "Choose two with --languages=source,target."
    )


def languages_of(source: str, target: str) -> Languages | None:
    """The codes, if the labels are those of two languages. Regions only if they must be."""
    first, second = understand(source), understand(target)
    if not first.language or not second.language or first[:2] == second[:2]:
        return None
    if first.language != second.language:
        return first.language, second.language
    codes = [f"{label.language}-{label.region}".rstrip("-") for label in (first, second)]
    return codes[0], codes[1]


def _closeness(wanted: str, label: str) -> int:
    plain, ours, theirs = _plain(label), understand(wanted), understand(label)
    if plain == _plain(wanted):
        return 1 if plain in NOT_LANGUAGES else 3
    if ours.language and ours[:2] == theirs[:2]:
        return 2
    if ours.language and ours.language == theirs.language:
        return int(not ours.region or not theirs.region)
    if ours.role and ours == theirs:
        return 1
    return int(not theirs.language and plain.partition("-")[0] == _plain(wanted))  # `gsw-CH`


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", tidy(text)).casefold().replace("_", "-")


def named(direction: Sequence[str]) -> Languages | None:
    """None if a run's text called its languages something else, as source and target."""
    source, target = direction
    return (source, target) if may_be_language(source) and may_be_language(target) else None
