"""Numbers, with their signs, currencies and units, in a source and in its translation.

Each language may write them in its own way: 12,450.75 is 12.450,75, and 5 p.m. is 17.00 Uhr.
"""

import dataclasses
import functools
import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import regex

from t2t_repro.inference.phrases import Edit
from t2t_repro.text.conventions import CURRENCY, Meanings, conventions_of

NUMBER = re.compile(
    r"\d{1,3}(?:\s\d{3}(?!\d)){1,9}(?:[.,]\d+)?|\d+(?:[.,:'’٫٬]\d+){0,20}|(?<![\w.])\.\d+"
)
BEFORE = regex.compile(
    r"(?r)(?:(?P<sign>[<>≤≥≠±≈]|(?<![\w%)\]]\s?(?<!\p{L}\s)|[-.])[-−–](?!\s))\s?)?"
    r"(?:(?P<symbol>(?<!\d\s?)(?:\b[A-Z]{1,2})?\p{Sc}|\b[A-Z]{3})\s?)?"
)
WORD = regex.compile(r"[\s-]?([\p{L}\p{Sc}%‰°][\p{L}\p{M}\p{Sc}²³/]*)")
TIME = re.compile(r"([01]?\d|2[0-4])[.:][0-5]\d")
HALF_OF_THE_DAY = re.compile(r"(?i)(?:\s?(?:[-–]|to|and)\s?[\d.:]{1,5})?\s?([ap])\.? ?m\b")
MAX_DIGITS = 30
MAX_ENDING = 2  # letters after a unit's name
MINUS = "-"

Span = tuple[int, int]


@dataclasses.dataclass
class Amount:
    number: str
    digits: Span
    start: int  # with any currency before it
    end: int  # with any scale
    value: Decimal | None = None  # if its language writes numbers so
    readings: set[Decimal] = dataclasses.field(default_factory=set)  # all that it may mean
    parts: list[Decimal] = dataclasses.field(default_factory=list)  # of a time, a date, a version
    hour: int | None = None  # of the 24, if it says a.m. or p.m.
    sign: str = ""
    sign_at: int = 0
    scale: int = 1
    scale_span: Span = (0, 0)
    measure: str = ""  # its currency or unit, as written
    measure_span: Span = (0, 0)
    meanings: Meanings = frozenset()
    is_symbol: bool = False
    suffix: str = ""  # letters that touch it


class Side:
    def __init__(self, text: str, language: str) -> None:
        self.text, self.conventions = text, conventions_of(language)
        self.amounts = [self._amount(match) for match in NUMBER.finditer(text)]
        self._values = {value for own in self.amounts for value in (*own.readings, *own.parts)}

    def has(self, amount: Amount) -> bool:
        """Whether its number is here, in digits or in words."""
        if amount.readings & self._values or any(
            a.number == amount.number and a.value is None for a in self.amounts
        ):
            return True
        wanted = [part for part in amount.parts if part]
        if wanted and amount.hour is not None and amount.hour in self._values:
            wanted = wanted[1:]
        if amount.parts and all(self._has_whole(part) for part in wanted):
            return True
        return any(self._has_whole(value) for value in amount.readings)

    def mentions(self, meanings: Meanings) -> bool:
        return any(meanings & own for own in self._mentioned)

    @functools.cached_property
    def has_scale(self) -> bool:
        return any(len(word) > 2 and word in self._lowered for word in self.conventions.scales)

    def _has_whole(self, value: Decimal) -> bool:
        if value in self._values or not (0 <= value < 10**12 and value == int(value)):
            return value in self._values
        number, conventions = int(value), self.conventions
        if number in map(conventions.months.get, re.findall(r"\w+", self._lowered)):
            return True
        if any(
            1000 < own < 2100 and own % 100 == number and self._is_short_year(own)
            for own in self._values
        ):
            return True
        if 1000 < number < 2100 and number % 100 in self._values and self._is_short_year(value):
            return True
        ones = "|".join(map(_loosely, conventions.in_words(1)))
        for word in conventions.in_words(number):
            if number >= 100:  # `hundred` for `one hundred`
                word = re.sub(f"^(?:{ones}) ?(?=...)", "", word)
            if regex.search(rf"(?<!\p{{Ll}}){_loosely(word)}", self._lowered):
                return True
        return False

    def _is_short_year(self, year: Decimal) -> bool:
        """The 90s, and 2012-13."""
        return not year % 10 or bool(re.search(r"\d{4}\s?[-–/]\s?\d\d", self.text))

    @functools.cached_property
    def _lowered(self) -> str:
        return self.text.lower()

    @functools.cached_property
    def _mentioned(self) -> list[Meanings]:
        """Also within a compound, or away from any number."""
        found = [own for name, own in self.conventions.names.items() if name in self._lowered]
        words = regex.findall(r"\p{L}+|[\p{Sc}%‰]", self.text)
        return [*found, *map(self._of_symbol, words), *(own.meanings for own in self.amounts)]

    def _of_symbol(self, symbol: str) -> Meanings:
        """A currency's sign that CLDR does not have here means only itself."""
        if known := self.conventions.symbols.get(symbol):
            return known
        if not (sign := regex.search(r"\p{Sc}", symbol)):
            return frozenset()
        return self.conventions.symbols.get(sign[0]) or frozenset([f"{CURRENCY}-{sign[0]}"])

    def _amount(self, match: re.Match[str]) -> Amount:
        amount = Amount(match[0], match.span(), *match.span())
        self._read_number(amount)
        before = BEFORE.match(self.text, 0, match.start())
        assert before
        if (
            before["symbol"]
            and (meanings := self._of_symbol(before["symbol"]))
            and _kinds(meanings) == {CURRENCY}
        ):
            amount.start, amount.measure_span = before.start("symbol"), before.span("symbol")
            amount.measure, amount.meanings, amount.is_symbol = before["symbol"], meanings, True
        if before["sign"] and (amount.measure or not before["symbol"]):
            amount.sign, amount.sign_at = (
                re.sub("[−–]", MINUS, before["sign"]),
                before.start("sign"),
            )
        self._read_words(amount)
        return amount

    def _read_number(self, amount: Amount) -> None:
        plain = "".join(str(unicodedata.decimal(c, c)) for c in amount.number[:MAX_DIGITS])
        plain = plain.translate(str.maketrans("٫٬", self.conventions.decimal + " "))
        amount.value = _value(plain, self.conventions.group, self.conventions.decimal)
        foreign = (_value(plain, *marks) for marks in (",.", ".,", "'.", "’."))
        amount.readings = {amount.value} if amount.value is not None else set(filter(None, foreign))
        is_time = TIME.fullmatch(plain)
        if amount.value is None or is_time or re.search(r"\s", plain):
            amount.parts = [Decimal(part) for part in re.findall(r"\d+", plain)]
        half = HALF_OF_THE_DAY.match(self.text, amount.end)
        if half and (hour := int(re.findall(r"\d+", plain)[0])) <= 12:
            amount.hour = hour % 12 + 12 * (half[1] in "pP")
            amount.readings |= set() if is_time else {Decimal(amount.hour)}

    def _read_words(self, amount: Amount) -> None:
        """Its scale, and then its currency or unit, which may come after another word."""
        words, at = list[regex.Match[str]](), amount.end
        while len(words) < 4 and (word := WORD.match(self.text, at)):
            words.append(word)
            at = word.end() + (self.text[word.end() : word.end() + 1] in ("'", "’"))
        if not words or amount.hour is not None:
            return
        first = words[0][1].lower()
        amount.suffix = words[0][1] if words[0].start(1) == amount.end else ""
        name = first if first in self.conventions.scales or first.isascii() else first[0]
        if (scale := self.conventions.scales.get(name)) and (
            len(name) > 2 or amount.measure or not name.isascii()
        ):
            amount.scale, amount.end = scale, words[0].start(1) + len(name)
            amount.scale_span, amount.suffix = (words[0].start(1), amount.end), ""
            amount.readings |= {value * scale for value in amount.readings}
            words = words[1:]
        if not amount.measure:
            self._read_measure(amount, words)

    def _read_measure(self, amount: Amount, words: list[regex.Match[str]]) -> None:
        spans = [(words[0].start(1), word.end()) for word in reversed(words)]
        for start, end in [*spans, *(word.span(1) for word in words[1:2])]:
            written, names = self.text[start:end], self.conventions.names
            stems = (written.lower()[: len(written) - cut] for cut in range(MAX_ENDING + 1))
            name = next(
                (s for s in stems if s in names and (len(s) > 4 or s == written.lower())), ""
            )
            meanings = (
                names[name]
                if name
                else self._of_symbol(written)
                if len(written) < 6
                else frozenset()
            )
            is_next = start == words[0].start(1)
            if meanings and (is_next or (CURRENCY in _kinds(meanings) and amount.scale > 1)):
                amount.measure, amount.measure_span = written, (start, end)
                amount.meanings, amount.is_symbol = meanings, not name
                return


class Difference(NamedTuple):
    message: str
    edits: list[Edit]  # to the translation, that would put it right


def differences(source: str, target: str, languages: tuple[str, str]) -> list[Difference]:
    ours, theirs = Side(source, languages[0]), Side(target, languages[1])
    lost = [amount for amount in ours.amounts if not theirs.has(amount)]
    added = [a for a in theirs.amounts if not ours.has(a) and not _is_hour_of(a, ours)]
    found = []
    for amount in lost:
        alike = [own for own in added if _digits(own) == _digits(amount)]
        if not alike and len(lost) == len(added) == 1 and {*_digits(amount)} & {*_digits(added[0])}:
            alike = added[:]
        edits = [Edit(*own.digits, _written(amount, ours, theirs)) for own in alike[:1]]
        added = [own for own in added if own not in alike[:1]]
        found.append(Difference(f"the number {amount.number} is lost or changed", edits))
    found += [Difference(f"the number {own.number} is not in the source", []) for own in added]
    for amount, other in _pairs(ours, theirs):
        found += _of_pair(amount, other, ours, theirs)
    return found


def _pairs(ours: Side, theirs: Side) -> Iterator[tuple[Amount, Amount]]:
    """Of several with one value, those that agree pair off first."""
    waiting, free = list(ours.amounts), list(theirs.amounts)
    for must_agree in (True, False):
        for amount in waiting[:]:
            for other in (own for own in free if own.readings & amount.readings):
                agrees = amount.meanings & other.meanings or amount.meanings == other.meanings
                if not must_agree or (agrees and amount.sign == other.sign):
                    waiting.remove(amount)
                    free.remove(other)
                    yield amount, other
                    break


def _of_pair(amount: Amount, other: Amount, ours: Side, theirs: Side) -> Iterator[Difference]:
    value = min(amount.readings)
    is_quantity = amount.value is not None and (amount.measure or amount.scale > 1)
    if (
        is_quantity
        and other.value is None
        and other.number == amount.number
        and not _is_time(amount)
    ):
        edit = Edit(*other.digits, _written(amount, ours, theirs))
        yield Difference(f"the number {amount.number} has the source's separators", [edit])
    is_joined = _before(amount, ours).isspace() and _before(other, theirs).islower()
    if is_joined and theirs.text[max(other.start - 2, 0) : other.start].isalpha():  # unlike 6h30
        edit = Edit(other.start, other.start, " ")
        yield Difference(f"the number {amount.number} has joined a word", [edit])
    if amount.sign != other.sign and not _has_minus_in_words(amount, other, ours, theirs):
        at = other.sign_at if other.sign else other.start
        written = ours.text[amount.sign_at : amount.start] if amount.sign else ""
        yield Difference(
            f"the sign of {amount.number} is changed", [Edit(at, other.start, written)]
        )
    is_scaled_alike = value * amount.scale in {own * other.scale for own in [min(other.readings)]}
    if amount.scale > 1 and not is_scaled_alike and (other.scale > 1 or not theirs.has_scale):
        name = theirs.conventions.scale_name(value, amount.scale)
        edit = (
            Edit(*other.scale_span, name)
            if other.scale > 1
            else Edit(other.end, other.end, f" {name}")
        )
        yield Difference(f"the size of {amount.number} is changed", [edit] * bool(name))
    if amount.meanings & other.meanings or amount.hour is not None:
        return
    shared = _kinds(amount.meanings) & _kinds(other.meanings)
    is_lost = amount.is_symbol and _is_sure(amount) and not theirs.mentions(amount.meanings)
    is_added = not amount.meanings and CURRENCY in _kinds(other.meanings)
    if shared or is_lost or (is_added and not ours.mentions(other.meanings)):
        message = f"the currency or unit of {amount.number} is changed"
        yield Difference(message, _with_measure(amount, other, shared, theirs))


def _with_measure(amount: Amount, other: Amount, kinds: set[str], theirs: Side) -> list[Edit]:
    written = amount.measure or amount.suffix
    if amount.meanings and not amount.is_symbol:
        meaning = min(
            (m for m in amount.meanings if _kinds([m]) <= kinds), key=lambda m: (len(m), m)
        )
        written = theirs.conventions.name_of(meaning, min(amount.readings))
    if not written:
        return []
    start, end = other.measure_span
    is_before, was_before = (a.measure and a.measure_span[0] < a.digits[0] for a in (other, amount))
    if is_before:
        if was_before:
            return [Edit(start, end, written)]
        return [Edit(start, other.digits[0], ""), Edit(other.end, other.end, f" {written}")]
    if other.measure and amount.measure:
        return [Edit(start, end, written)]
    if was_before:
        return [Edit(other.start, other.start, written)]
    return [Edit(other.end, max(end, other.end), " " * (not amount.suffix) + written)]


def _is_time(amount: Amount) -> bool:
    return bool(TIME.fullmatch(amount.number)) and _kinds(amount.meanings) == {"duration"}


def _is_sure(amount: Amount) -> bool:
    """One letter, or a time's `h`, may be anything."""
    return _kinds(amount.meanings) != {"duration"} and not (
        len(amount.measure) == 1 and amount.measure.isalpha()
    )


def _has_minus_in_words(amount: Amount, other: Amount, ours: Side, theirs: Side) -> bool:
    """Or the dash is between two numbers on the other side."""
    if {amount.sign, other.sign} != {MINUS, ""}:
        return False
    unsigned, side = (other, theirs) if amount.sign else (amount, ours)
    before = side.text[: unsigned.start].lower().rstrip()
    words = tuple(word.split()[0] for word in side.conventions.in_words(-1))
    return before.endswith((*words, *"-–—"))


def _is_hour_of(amount: Amount, side: Side) -> bool:
    hours = {own.hour for own in side.amounts} - {None}
    return bool(hours & {*amount.readings, *amount.parts[:1]})


def _written(amount: Amount, ours: Side, theirs: Side) -> str:
    if amount.hour is not None and not any(own.hour is not None for own in theirs.amounts):
        return re.sub(r"^\d+", str(amount.hour), amount.number)
    if amount.value is None:
        return amount.number
    here, there = ours.conventions, theirs.conventions
    group = " " if there.group.isspace() else there.group
    return amount.number.translate(str.maketrans({here.group: group, here.decimal: there.decimal}))


def _value(number: str, group: str, decimal: str) -> Decimal | None:
    groups, point = rf"[\s{re.escape(group)}]", re.escape(decimal)
    whole = rf"[1-9]\d{{0,2}}(?:{groups}\d\d\d?)*{groups}\d{{3}}|\d*"
    if not re.fullmatch(rf"(?:{whole})(?:{point}\d+)?", number):
        return None
    return Decimal(re.sub(groups, "", number).replace(decimal, "."))


def _before(amount: Amount, side: Side) -> str:
    return side.text[max(amount.start - 1, 0) : amount.start]


def _digits(amount: Amount) -> str:
    return re.sub(r"\D", "", amount.number)


def _kinds(meanings: "Meanings | list[str]") -> set[str]:
    return {meaning.partition("-")[0] for meaning in meanings}


def _loosely(word: str) -> str:
    return "[ -]?".join(map(re.escape, re.split("[ -]", word)))
