"""Language codes, however they are spelt."""

import functools
import re
from collections.abc import Sequence
from importlib import resources

NAMING_LOCALES = ("ja", "zh", "ru", "pl", "nl", "pt", "it", "es", "fr", "de", "en")


def language_code(name: str) -> str:
    """`zh` for `zh-TW`, `cmn_Hans` and `Chinese`. A code that is not known stays, as `gsw`."""
    first = re.split(r"[\W_]", name.strip().casefold())[0]
    return first if len(first) == 2 else known_codes().get(first, first)


def is_language(name: str) -> bool:
    """Whether it is among the 600 or so that Unicode's CLDR names."""
    return english_name(name) is not None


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
