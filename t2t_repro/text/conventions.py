"""How a language writes numbers, currencies, units and months, according to Unicode's CLDR."""

import contextlib
import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from decimal import Decimal
from difflib import SequenceMatcher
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
MOSTLY_WORDS = {"in", "a", "to", "at", "am", "an", "de", "en", "er", "e", "se", "item", "items"}
MOSTLY_WORDS |= {"st", "nd", "rd", "th"}
# A translation does not tell these apart.
VARIANTS = re.compile(r"-(?:person|imperial|metric|troy|scandinavian|it)$|(?<=mass-ton)ne$")
DEGREES = ("temperature-celsius", "temperature-fahrenheit", "temperature-kelvin")

Meanings = frozenset[str]  # as `length-foot` and `currency-GBP`


class Conventions:
    """A language that CLDR lacks has its international symbols, and no words."""

    def __init__(self, language: str) -> None:
        self.code, self._locale = language_code(language), Locale("root")
        for name in (self.code, language_tag(language)):
            with contextlib.suppress(UnknownLocaleError, ValueError):
                self._locale = Locale.parse(name, sep="-")
        self.is_known = self._locale.language != "root"
        self._locales = [self._locale, *[Locale("en", "GB")] * (self.code == "en")]
        self.decimal = numbers.get_decimal_symbol(self._locale)
        self.group = numbers.get_group_symbol(self._locale)

    @functools.cached_property
    def scales(self) -> dict[str, int]:
        """`million`, `Mio` and `万`, in lower case."""
        forms = (forms for own in self._locales for forms in own.compact_decimal_formats.values())
        spelt = {word: n for n in (100, 1000) for word in self._cardinals(n) if " " not in word}
        return spelt | {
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
    def times_of_day(self) -> set[str]:
        """Stems, as `abend` and `soir`."""
        names = self._locale.day_periods["format"]["wide"]
        own = (name for key, name in names.items() if key not in ("am", "pm"))
        return {re.findall(r"\w+", name.lower())[-1][:5] for name in own}

    @functools.cached_property
    def compounds(self) -> dict[str, int]:
        """From `twenty-one` to `ninety-nine`, which a model often gets wrong."""
        tens_and_ones = (number for number in range(21, 100) if number % 10)
        return {word: n for n in tens_and_ones for word in self._cardinals(n) if " " not in word}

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
        return _without_number(
            units.format_unit(value, re.sub("-ton$", "-tonne", meaning), locale=self._locale)
        )

    @functools.cached_property
    def heads(self) -> dict[str, str]:
        return self._heads(1)

    def in_words(self, number: int) -> set[str]:
        """Its cardinals and ordinals, in lower case and in all their forms."""
        return self._cardinals(number) | self._spelt(number, "ORDINAL")

    def _cardinals(self, number: int) -> set[str]:
        """`hundred` is as good as `one hundred`."""
        words = self._spelt(number, "CARDINAL")
        ones = sorted(self._spelt(1, "CARDINAL"), key=len, reverse=True) if number >= 100 else []
        return words | {w.removeprefix(one).strip() for w in words for one in ones if w != one}

    def _spelt(self, number: int, purpose: str) -> set[str]:
        from unicode_rbnf import FormatPurpose

        with contextlib.suppress(Exception):  # a missing rule raises several kinds
            if self._speller:
                found = self._speller.format_number(number, FormatPurpose[purpose])
                return {word.lower() for word in found.text_by_ruleset.values()}
        return set()

    @functools.cached_property
    def wordiness(self) -> int:
        """The mean width of the names of places and units. 0 for a language that CLDR lacks."""
        if not self.is_known:
            return 0
        phrases = [*self._locale.territories.values()], [*dict(self._units("long"))]
        return round(100 * sum(sum(map(width, own)) / len(own) for own in phrases if own))

    @functools.cached_property
    def _speller(self) -> "RbnfEngine | None":
        from unicode_rbnf import RbnfEngine

        is_known = self.code in RbnfEngine.get_supported_languages()
        return RbnfEngine.for_language(self.code) if is_known else None

    def _heads(self, count: int) -> dict[str, str]:
        """Of each currency's name the noun, as `dollar`: it is what its namesakes share."""
        from anyascii import anyascii

        names = {code: _words(code, count, self._locale) for code in _currencies()}
        nouns = {code: "".join(_words(code, 1, Locale("en"))[-1:]).lower() for code in names}
        uses = Counter((nouns[code], word) for code, words in names.items() for word in words)

        def head(code: str) -> str:
            def likeness(word: str) -> tuple[int, float]:
                alike = SequenceMatcher(None, nouns[code], anyascii(word).lower()).ratio()
                return uses[nouns[code], word], alike

            return max(names[code], key=likeness)

        return {code: head(code) for code, words in names.items() if words}

    def _units(self, length: Literal["short", "long"]) -> Iterator[tuple[str, str]]:
        known = (
            unit for unit in map(str, self._locale.unit_display_names) if unit.startswith(KINDS)
        )
        for unit, locale, count in itertools.product(known, self._locales, COUNTS):
            name = _without_number(units.format_unit(count, unit, length, locale=locale))
            meanings = DEGREES if unit == "temperature-generic" else [VARIANTS.sub("", unit)]
            yield from ((name, own) for own in meanings if name and unit not in name)


@functools.lru_cache(maxsize=64)
def conventions_of(language: str) -> Conventions:
    return Conventions(language)


@functools.cache
def _currencies() -> list[str]:
    """Those in use."""
    territories = Locale("en").territories
    return sorted(
        {code for own in territories for code in numbers.get_territory_currencies(str(own))}
    )


def _words(currency: str, count: int, locale: Locale) -> list[str]:
    name = numbers.get_currency_name(currency, count, locale).partition("(")[0]
    return [] if name == currency else re.findall(r"[^\W\d_]{3,}|[^\W\0-\u2e7f]+", name)


def _without_number(text: str) -> str:
    return " ".join(re.sub(r"(?<![^\W\d])\d[\d.,\s]*", " ", text.replace("'", "")).split()).rstrip(
        "."
    )
