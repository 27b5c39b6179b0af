"""Language codes, however they are spelt."""

import functools
import re
from collections.abc import Iterable, Sequence
from importlib import resources

NAMING_LOCALES = ("ja", "zh", "ru", "pl", "nl", "pt", "it", "es", "fr", "de", "en")
SCRIPTS = {"simplified": "hans", "traditional": "hant", "latin": "latn", "cyrillic": "cyrl"}
SCRIPTS |= {"hang": "kore"}
WITH_SCRIPT = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}")  # as NLLB names its languages
# Where a model lacks a language under one code, it may have it under another.
KIN = {"fil": "tl", "hbs": "sh", "nb": "no", "nn": "no", "iw": "he", "ckb": "ku", "kmr": "ku"}
KIN |= {"pbt": "ps"}
RIGHT_TO_LEFT = {"Arab", "Hebr", "Thaa", "Syrc", "Nkoo", "Adlm", "Rohg"}
MIXED_SCRIPTS: dict[str, tuple[str, ...]] = {"Hans": ("Hani",), "Hant": ("Hani",)}
MIXED_SCRIPTS |= {"Jpan": ("Hani", "Hira", "Kana"), "Kore": ("Hang", "Hani")}
MERGED = {"tgl": "tl", "twi": "tw"}  # CLDR counts these as other languages, and models do not
OF_TWO_SCRIPTS = ("zh", "sr", "ace", "bjn", "ks", "kr", "min", "taq")  # neither goes unsaid


def language_code(name: str) -> str:
    """`zh` for `zh-TW`, `cmn_Hans` and `Chinese`. A code that is not known stays, as `gsw`."""
    first = re.split(r"[\W_]", name.strip().casefold())[0]
    return first if len(first) == 2 else known_codes().get(first, first)


@functools.lru_cache(maxsize=2048)
def language_tag(name: str) -> str:
    """In BCP 47: `de` for `deu_Latn` and `German`, and `zh-Hant` for `Traditional Chinese`."""
    first, *rest = words = re.findall(r"[^\W_]+", name.casefold()) or [""]
    if len(first) > 3 or (rest and len(rest[0]) > 4):
        first, *rest = long_names().get(" ".join(words), "-".join(words)).split("-")
    rest = [SCRIPTS.get(word, word) for word in rest if word != "xx"]  # mBART's for no region
    code = MERGED.get(first) or language_code(first)
    parts = [word.title() if len(word) == 4 else word.upper() for word in rest if len(word) <= 4]
    if not parts or len(parts[0]) != 4:
        return "-".join([code, *parts])
    is_implied = code not in OF_TWO_SCRIPTS and _script(code) == parts[0]
    return "-".join([code, *parts[is_implied:]])


def fitting(name: str, known: Iterable[str]) -> list[str]:
    """Those of the `known` names that may be meant. More than one is a question for the user."""
    tags, tag = {other: language_tag(other) for other in known}, language_tag(name)
    code, *parts = tag.split("-")
    if name in tags:
        return [name]
    if len(scripts := [n for n in tags if re.fullmatch(rf"{re.escape(tag)}-\w{{4}}", tags[n])]) > 1:
        return scripts
    if same := [other for other in tags if tags[other] == tag]:
        return same
    codes = {other: own.partition("-")[0] for other, own in tags.items()}
    found = [other for other in tags if codes[other] == code]
    found = found or [n for n in tags if code == KIN.get(codes[n]) or codes[n] == KIN.get(code)]
    if parts:
        found = [other for other in found if _script(tags[other]) == _script(tag)]
    return [other for other in found if {*tags[other].split("-")[1:]} <= {*parts}] or found


def _script(tag: str) -> str | None:
    """The one that it names, or else the likeliest."""
    from langcodes import Language, LanguageTagError

    try:
        return Language.get(tag, normalize=False).maximize().script
    except LanguageTagError:
        return None


@functools.lru_cache(maxsize=256)
def is_right_to_left(tag: str) -> bool:
    return _script(tag) in RIGHT_TO_LEFT


@functools.lru_cache(maxsize=1024)
def scripts_of(tag: str) -> tuple[str, ...]:
    """As Unicode's Script property has them."""
    script = _script(tag) or "Latn"
    return MIXED_SCRIPTS.get(script, (script,))


def is_language(name: str) -> bool:
    """Whether it is among the 600 or so that Unicode's CLDR names, or is a code with a script."""
    return english_name(name) is not None or bool(WITH_SCRIPT.fullmatch(name))


def are_languages(names: Sequence[str]) -> bool:
    """As en and de are, and source and target are not."""
    return all(map(is_language, names))


def differing_languages(one: Sequence[str], other: Sequence[str]) -> bool:
    """Of two directions. Where their languages are not named, only a reversal shows."""
    if list(one) == list(other)[::-1] != list(other):
        return True
    named = are_languages([*one, *other])
    return named and [*map(language_code, one)] != [*map(language_code, other)]


@functools.cache
def known_codes() -> dict[str, str]:
    """The languages of ISO 639-1, by their codes of two and three letters and by their names."""
    from babel import Locale
    from babel.core import get_global

    codes = {
        name.casefold(): code
        for locale in NAMING_LOCALES
        for code, name in Locale(locale).languages.items()
        if len(code) == 2
    }
    known = set(codes.values())
    aliases = {old: new for old, new in get_global("language_aliases").items() if new in known}
    return codes | aliases | {code: code for code in known}


@functools.cache
def long_names() -> dict[str, str]:
    """Names of several words, and names of languages that ISO 639-1 lacks, with their codes."""
    from babel import Locale

    return {
        " ".join(re.findall(r"[^\W_]+", name.casefold())): code.lower().replace("_", "-")
        for locale in NAMING_LOCALES
        for code, name in Locale(locale).languages.items()
        if " " in name or len(code) > 2
    }


@functools.cache
def own_names() -> dict[str, str]:
    """What each language calls itself, as `svenska`. Reading those takes a second."""
    from babel import Locale, localedata

    codes = filter(localedata.exists, set(known_codes().values()))
    return {name.casefold(): code for code in codes if (name := Locale(code).language_name)}


@functools.cache
def region_codes() -> dict[str, str]:
    from babel import Locale

    return {name.casefold(): code.lower() for code, name in Locale("en").territories.items()}


@functools.cache
def letters_of(language: str) -> list[str]:
    """The small letters of its alphabets, as Unicode's CLDR lists them. Empty if it is unknown."""
    import gflanguages

    letters = set[str]()
    for file in resources.files("gflanguages.data").joinpath("languages").iterdir():
        if file.name.startswith(f"{language_code(language)}_"):  # reading all would take seconds
            entry = gflanguages.text_format.Parse(file.read_bytes(), gflanguages.LanguageProto())
            letters |= gflanguages.parse(entry.exemplar_chars.base.lower())
    return sorted(filter(str.isalpha, letters))


def english_name(language: str) -> str | None:
    from babel import Locale

    return Locale("en").languages.get(language_code(language))


def is_code(name: str) -> bool:
    """Whether it may name a language, even one that we do not know, as `gsw-CH`."""
    return bool(re.fullmatch(r"(?i)[a-z]{2,3}([-_]\w+)*", name)) or is_language(name)


def closeness(asked: Sequence[str], direction: Sequence[str]) -> int:
    """0 if a model of that direction is not what was asked for. A bare code may be any script."""
    score = 1
    for name, own in zip(asked, direction, strict=True):
        is_bare = language_tag(own) == language_code(name) or not is_code(own)
        score *= (
            3 if language_tag(name) == language_tag(own) else 2 if fitting(name, [own]) else is_bare
        )
    return score
