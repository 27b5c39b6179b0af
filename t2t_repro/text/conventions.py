"""How a language writes numbers, currencies, units and months, according to Unicode's CLDR."""

import contextlib
import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import TYPE_CHECKING, Literal

from babel import Locale, UnknownLocaleError, numbers, units

from t2t_repro.text.languages import language_code, language_tag
from t2t_repro.text.segmentation import width

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

CURRENCY = "currency"
COUNTS = (1, 2, 5)  # between them, they take most plural forms
KINDS: tuple[str, ...] = (
    "length",
    "mass",
    "volume",
    "area",
    "speed",
    "temperature",
    "duration",
    "digital",
)
KINDS += ("pressure", "power", "energy", "electric", "frequency", "concentr")
MOSTLY_WORDS = {
    "in",
    "a",
    "st",
    "to",
    "at",
    "am",
    "an",
    "de",
    "en",
    "er",
    "e",
    "se",
    "item",
    "items",
}

Meanings = frozenset[str]  # as `length-foot` and `currency-GBP`


class Conventions:
    """A language that CLDR lacks has its international symbols, and no words."""

    def __init__(self, language: str) -> None:
        self._code, self._locale = language_code(language), Locale("root")
        for name in (self._code, language_tag(language)):
            with contextlib.suppress(UnknownLocaleError, ValueError):
                self._locale = Locale.parse(name, sep="-")
        self.decimal = numbers.get_decimal_symbol(self._locale)
        self.group = numbers.get_group_symbol(self._locale)

    @functools.cached_property
    def scales(self) -> dict[str, int]:
        """`million`, `Mio` and `万`, in lower case."""
        locales = [self._locale, *[Locale("en", "GB")] * (self._code == "en")]
        forms = (forms for own in locales for forms in own.compact_decimal_formats.values())
        return {
            word: int(size) // 10 ** (form.pattern.partition(";")[0].count("0") - 1)
            for by_count in forms
            for by_size in by_count.values()
            for size, form in by_size.items()
            if "0" in form.pattern
            and (word := _without_number(form.pattern.partition(";")[0]).lower())
        }

    def scale_name(self, value: Decimal, scale: int) -> str:
        compact = numbers.format_compact_decimal(
            (1 if value < 2 else 2) * scale, format_type="long", locale=self._locale
        )
        return name if self.scales.get((name := _without_number(compact)).lower()) == scale else ""

    @functools.cached_property
    def months(self) -> dict[str, int]:
        widths = (names for context in self._locale.months.values() for names in context.items())
        return {
            name.lower().rstrip("."): number
            for size, names in widths
            for number, name in names.items()
            if size != "narrow"
        }

    @functools.cached_property
    def symbols(self) -> dict[str, Meanings]:
        """Of currencies and units, as `US$`, `EUR`, `%` and `km`. Their case matters."""
        found, english = defaultdict[str, set[str]](set), conventions_of("en")
        for code in english.heads:
            found[code].add(f"{CURRENCY}-{code}")
        for locale in (self._locale, english._locale):
            for code, symbol in locale.currency_symbols.items():
                if code in english.heads and not symbol.isalpha():
                    found[symbol].add(f"{CURRENCY}-{code}")
        for symbol, meanings in list(found.items()):  # `$` is any dollar
            for sign in re.sub(r"[\w\s./]", "", symbol):
                heads = {english.heads[meaning.partition("-")[2]] for meaning in meanings}
                found[sign] |= {
                    f"{CURRENCY}-{c}" for c, head in english.heads.items() if head in heads
                }
        found["US$"].add(f"{CURRENCY}-USD")
        for name, unit in self._units("short"):
            found[name].add(unit)
        return {name: frozenset(own) for name, own in found.items() if name not in MOSTLY_WORDS}

    @functools.cached_property
    def names(self) -> dict[str, Meanings]:
        """In lower case. `pounds` is any currency of that name, and the weight."""
        found = defaultdict[str, set[str]](set)
        for name, unit in self._units("long"):
            found[name.lower()].add(unit)
        for count in COUNTS:
            for code, head in self._heads(count).items():
                found[head.lower()].add(f"{CURRENCY}-{code}")
        return {name: frozenset(own) for name, own in found.items() if name not in MOSTLY_WORDS}

    def name_of(self, meaning: str, value: Decimal) -> str:
        kind, _, code = meaning.partition("-")
        if kind == CURRENCY:
            return self._heads(1 if value == 1 else 2).get(code, code)
        return _without_number(units.format_unit(value, meaning, locale=self._locale))

    @functools.cached_property
    def heads(self) -> dict[str, str]:
        return self._heads(1)

    def in_words(self, number: int) -> set[str]:
        """Its cardinals and ordinals, in lower case and in all their forms."""
        from unicode_rbnf import FormatPurpose

        found = set[str]()
        for purpose in (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL) if self._speller else ():
            with contextlib.suppress(Exception):  # a missing rule raises several kinds
                found |= {*self._speller.format_number(number, purpose).text_by_ruleset.values()}
        return {word.lower() for word in found}

    @functools.cached_property
    def wordiness(self) -> int:
        """The mean width of the names of places and units. 0 for a language that CLDR lacks."""
        if self._locale.language == "root":
            return 0
        phrases = [*self._locale.territories.values()], [*dict(self._units("long"))]
        return round(100 * sum(sum(map(width, own)) / len(own) for own in phrases if own))

    @functools.cached_property
    def _speller(self) -> "RbnfEngine | None":
        from unicode_rbnf import RbnfEngine

        is_known = self._code in RbnfEngine.get_supported_languages()
        return RbnfEngine.for_language(self._code) if is_known else None

    def _heads(self, count: int) -> dict[str, str]:
        """Of each currency's name, the first or last word, whichever is commoner, as `dollar`."""
        names = {
            code: re.findall(r"[^\W\d_]{3,}|[^\W\0-\u2e7f]+", name.partition("(")[0])
            for code in _currencies()
            if (name := numbers.get_currency_name(code, count, self._locale)) != code
        }
        uses = Counter(word for words in names.values() for word in words)
        return {
            code: max(words[0], words[-1], key=lambda word: (uses[word], -len(word)))
            for code, words in names.items()
            if words
        }

    def _units(self, length: Literal["short", "long"]) -> Iterator[tuple[str, str]]:
        for unit in self._locale.unit_display_names:
            for count in COUNTS if unit.startswith(KINDS) else ():
                name = _without_number(units.format_unit(count, unit, length, locale=self._locale))
                yield from [(name, unit.removesuffix("-person"))] * (
                    bool(name) and unit not in name
                )


@functools.lru_cache(maxsize=64)
def conventions_of(language: str) -> Conventions:
    return Conventions(language)


@functools.cache
def _currencies() -> list[str]:
    """Those in use."""
    territories = Locale("en").territories
    return sorted({code for own in territories for code in numbers.get_territory_currencies(own)})


def _without_number(text: str) -> str:
    return " ".join(re.sub(r"(?<![^\W\d])\d[\d.,\s]*", " ", text.replace("'", "")).split()).rstrip(
        "."
    )
