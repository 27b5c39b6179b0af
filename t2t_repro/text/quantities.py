"""The amounts in a text, read as its language writes them: 12.450,75 €, 5 p.m., 2 billion."""

import dataclasses
import functools
import re
import unicodedata
from decimal import Decimal

import regex

from t2t_repro.text.conventions import CURRENCY, Meanings, conventions_of
from t2t_repro.text.segmentation import LETTER, is_unspaced, pattern

NUMBER = re.compile(
    r"\d{1,3}(?:\s\d{3}(?!\d)){1,9}(?:[.,]\d+)?|\d+(?:[.,:'’٫٬]\d+){0,20}|(?<![\w.])\.\d+"
)
BEFORE = regex.compile(  # matched backwards
    r"(?r)(?:(?P<sign>[<>≤≥≠±≈]|(?<![\w%)\]]\s?(?<!\p{L}\s)|[-.])[-−–](?!\s))\s?)?"
    r"(?:(?P<symbol>(?<!\d\s?)(?:\b[A-Z]{1,2})?\p{Sc}|\b[A-Z]{3})[\s(]?)?"
)
WORD = regex.compile(r"[\s-]?([\p{L}\p{Sc}%‰°][\p{L}\p{M}\p{Sc}²³/]*)")
LETTERS = pattern(rf"{LETTER}*")
TIME = re.compile(r"([01]?\d|2[0-4])[.:][0-5]\d")
HALF_OF_THE_DAY = re.compile(r"(?i)(?:\s?(?:[-–]|to|and)\s?(\d\d?)[\d.:]{0,3})?\s?([ap])\.? ?m\b")
SHORT_YEAR = re.compile(r"\d{4}\s?[-–/]\s?\d\d|['’]\d\d")  # 2012-13, '68
ROMAN_ONES = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
MAX_DIGITS = 30
MAX_ENDING = 2  # letters after a unit's name
MINUS = "-"

Span = tuple[int, int]


@dataclasses.dataclass(eq=False)
class Amount:
    number: str
    digits: Span
    start: int  # with any currency before it
    end: int  # with any scale
    value: Decimal | None = None  # if its language writes numbers so
    readings: set[Decimal] = dataclasses.field(default_factory=set)  # with its scale, and without
    totals: set[Decimal] = dataclasses.field(default_factory=set)  # only with it
    parts: list[Decimal] = dataclasses.field(default_factory=list)  # of a time, a date, a version
    hour: int | None = None  # of the 24, if it says a.m. or p.m.
    is_in_a_date: bool = False
    sign: str = ""
    scale: int = 1
    scale_span: Span = (0, 0)
    following: str = ""  # the next word
    is_glued: bool = False  # to that
    measure: str = ""  # its currency or unit, as written
    measure_span: Span = (0, 0)
    meanings: Meanings = frozenset()
    is_symbol: bool = False

    @property
    def bare(self) -> str:
        return "".join(self._groups()).lstrip("0")

    @property
    def first(self) -> int:
        """Of its groups of digits: an hour, if it is a time."""
        return int(self._groups()[0][:MAX_DIGITS])

    @property
    def kinds(self) -> set[str]:
        return {meaning.partition("-")[0] for meaning in self.meanings}

    @property
    def is_prefixed(self) -> bool:
        return self.start < self.digits[0]

    @property
    def is_sure(self) -> bool:
        """Of its measure. One letter may be anything, and TOP 10 is not in pa'anga."""
        return not (self.measure.isalpha() and (len(self.measure) == 1 or self.is_prefixed))

    def runs_of_digits(self) -> set[str]:
        groups = self._groups()
        ends = range(1, len(groups) + 1)
        return {"".join(groups[start:end]).lstrip("0") for end in ends for start in range(end)}

    def _groups(self) -> list[str]:
        return "".join(str(unicodedata.decimal(c, " ")) for c in self.number).split()


class Quantities:
    def __init__(self, text: str, language: str) -> None:
        self.text, self._lowered, self.conventions = text, text.lower(), conventions_of(language)
        self.amounts = [self._amount(match) for match in NUMBER.finditer(text)]
        for larger, smaller in zip(self.amounts, self.amounts[1:], strict=False):
            if larger.scale > smaller.scale and not text[larger.end : smaller.start].strip():
                sums = {one + other for one in larger.totals for other in smaller.totals}  # 1万5000
                for own in (larger, smaller):
                    own.totals, own.readings = sums, own.readings | sums
        self._values = {value for own in self.amounts for value in (*own.readings, *own.parts)}
        self._values |= {Decimal(own.hour) for own in self.amounts if own.hour is not None}

    def has(self, amount: Amount) -> bool:
        """Whether another text's number is here, in digits or in words."""
        # French writers have 80,000 too. As their groups have spaces, nobody reads it as 80.
        is_plain = self.conventions.group.isspace() and re.fullmatch(r"\d+[.,]000", amount.number)
        if any(
            own.number == amount.number and (own.value is None or is_plain) for own in self.amounts
        ):
            return True
        if any(self._has_value(value, amount) for value in amount.readings):
            return True
        if not amount.parts:
            return False
        first, *rest = amount.parts
        firsts = [first] if amount.hour is None else [first, Decimal(amount.hour)]
        if amount.hour is None and TIME.fullmatch(amount.number):
            firsts.append((first + 12) % 24)
        has_rest = all(self._has_value(part, amount) for part in rest if part)
        return has_rest and any(self._has_value(own, amount) for own in firsts)

    def has_in_any_word(self, number: int) -> bool:
        """As the end of a larger number too."""
        words, closed = self.conventions.in_words(number), re.sub(r"[ -]", "", self._lowered)
        has_digits = any(number in (int(own) % 100, int(own) // 1000 % 100) for own in self._values)
        return has_digits or any(re.sub("[ -]", "", word) in closed for word in words)

    def has_time_of_day(self) -> bool:
        """Whether it says `in the evening`, or the like."""
        has_hour = any(own.hour is not None for own in self.amounts)
        return has_hour or any(stem in self._lowered for stem in self.conventions.times_of_day)

    def mentions(self, meanings: Meanings) -> bool:
        """Also within a compound, or away from any number."""
        return any(meanings & own for own in self._mentioned)

    def may_scale(self, amount: Amount) -> bool:
        """Whether it may share a scale that stands elsewhere, or have one as `5m` and `5 Mds`."""
        if any(len(name) > 2 and name in self._lowered for name in self.conventions.scales):
            return True
        initials = {name[0] for name in self.conventions.scales}
        is_abbreviation = len(amount.following) < 5 and (
            amount.is_glued or amount.following != amount.measure
        )
        return is_abbreviation and amount.following[:1].lower() in initials

    def _has_value(self, value: Decimal, of: Amount) -> bool:
        if value in self._values or value >= 10**12 or value != int(value):
            return value in self._values
        words = re.findall(r"\w+", self._lowered) if of.is_in_a_date else []
        if any(self.conventions.months.get(word) == value for word in words):
            return True
        for own in self.amounts if not of.meanings or of.kinds == {"duration"} else ():
            short, full = sorted([value, own.value or value])
            is_decade = short and not short % 10
            if 1000 < full < 2100 and full % 100 == short and CURRENCY not in own.kinds:
                return bool(is_decade or of.is_in_a_date or SHORT_YEAR.search(self.text))
        return self._has_in_words(int(value)) or self._has_in_roman(int(value))

    def _has_in_roman(self, number: int) -> bool:
        """As French has its centuries."""
        numeral = "X" * (number // 10) + ROMAN_ONES[number % 10] if 1 < number < 40 else "(?!)"
        return bool(re.search(rf"\b{numeral}(?:e|ème|\b)", self.text))

    def _has_in_words(self, number: int) -> bool:
        """It may begin a compound, but not a larger number: `six` is not in `sixty`."""
        starts = [
            m.start() for word in self._spellings(number) for m in word.finditer(self._lowered)
        ]
        if not starts or number >= 100:
            return bool(starts)
        larger = [*range(number + 10, 100, 10), *(number * 10**n for n in (1, 2, 3) if number > 1)]
        others = [word for own in larger for word in self._spellings(own)]
        return any(not any(word.match(self._lowered, at) for word in others) for at in starts)

    def _spellings(self, number: int) -> list[regex.Pattern[str]]:
        words = (
            "[ -]?".join(map(re.escape, re.split("[ -]", own)))
            for own in self.conventions.in_words(number)
        )
        return [
            regex.compile(rf"(?<!\p{{Ll}}){re.sub('ty$', 't(?:y|ies)', word)}") for word in words
        ]

    @functools.cached_property
    def _mentioned(self) -> list[Meanings]:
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
        meanings = self._of_symbol(before["symbol"] or "")
        if any(meaning.startswith(CURRENCY) for meaning in meanings):
            amount.start, amount.measure_span = before.start("symbol"), before.span("symbol")
            amount.measure, amount.meanings, amount.is_symbol = before["symbol"], meanings, True
        if before["sign"] and (amount.measure or not before["symbol"]):
            amount.sign = re.sub("[−–]", MINUS, before["sign"])
        if amount.hour is None:
            self._read_scale(amount)
            self._read_measure(amount)
        amount.totals = {value * amount.scale for value in amount.readings}
        amount.readings |= amount.totals
        is_no_time = amount.scale > 1 or amount.kinds - {"duration"}
        if is_no_time and amount.readings and TIME.fullmatch(amount.number):
            amount.parts = []
        around = (
            self.text[max(match.start() - 2, 0) : match.start()],
            self.text[match.end() : match.end() + 2],
        )
        is_joined = re.fullmatch(r"\d[-–/]|.?['’]", around[0]) or re.fullmatch(r"[-/]\d", around[1])
        amount.is_in_a_date = bool(is_joined) or (amount.value is None and bool(amount.parts))
        return amount

    def _read_number(self, amount: Amount) -> None:
        plain = "".join(str(unicodedata.decimal(c, c)) for c in amount.number[:MAX_DIGITS])
        plain = plain.translate(str.maketrans("٫٬", self.conventions.decimal + " "))
        amount.value = _value(plain, self.conventions.group, self.conventions.decimal)
        foreign = (_value(plain, *marks) for marks in (",.", ".,", "'.", "’."))
        amount.readings = {amount.value} if amount.value is not None else set(filter(None, foreign))
        groups, is_time = re.findall(r"\d+", plain), TIME.fullmatch(plain)
        if amount.value is None or is_time or re.search(r"\s", plain):
            amount.parts = list(map(Decimal, groups))
        half, first = HALF_OF_THE_DAY.match(self.text, amount.end), amount.first
        if half and first <= 12 and first % 12 <= int(half[1] or 11) % 12:  # not the 9 of 9-5pm
            amount.hour = first % 12 + 12 * (half[2] in "pP")
            amount.readings |= set() if is_time else {Decimal(amount.hour)}

    def _read_scale(self, amount: Amount) -> None:
        """Several multiply, as in `mil millones` and `千万`. One letter counts only for money."""
        while amount.scale < 10**12 and (word := WORD.match(self.text, amount.end)):
            start = word.start(1)
            name = word[1][0] if is_unspaced(word[1][0]) else LETTERS.findall(word[1])[0]
            is_clear = len(name) > 2 or amount.measure or not name.isascii()
            if not (is_clear and (scale := self.conventions.scales.get(name.lower()))):
                return
            amount.scale, amount.end = amount.scale * scale, start + len(name)
            amount.scale_span = amount.scale_span[0] or start, amount.end

    def _read_measure(self, amount: Amount) -> None:
        """After a scale, a currency may come second, as in `millions de dollars`."""
        words, at = list[regex.Match[str]](), amount.end
        while len(words) < 3 and (word := WORD.match(self.text, at)):
            words.append(word)
            at = word.end() + (self.text[word.end() : word.end() + 1] in ("'", "’"))
        if words:
            amount.following, amount.is_glued = words[0][1], words[0].start(1) == amount.end
        spans = [(words[0].start(1), word.end()) for word in reversed(words)]
        for start, end in [] if amount.measure else [*spans, *(w.span(1) for w in words[1:2])]:
            written, names = self.text[start:end], self.conventions.names
            stems = (written.lower()[: len(written) - cut] for cut in range(MAX_ENDING + 1))
            name = next(
                (s for s in stems if s in names and (len(s) > 4 or s == written.lower())), ""
            )
            meanings = names[name] if name else self._of_symbol(written * (len(written) < 6))
            is_money = any(meaning.startswith(CURRENCY) for meaning in meanings)
            if meanings and (start == words[0].start(1) or (is_money and amount.scale > 1)):
                amount.measure, amount.measure_span = written, (start, end)
                amount.meanings, amount.is_symbol = meanings, not name
                return


def _value(number: str, group: str, decimal: str) -> Decimal | None:
    groups, point = rf"[\s{re.escape(group)}]", re.escape(decimal)
    whole = rf"[1-9]\d{{0,2}}(?:{groups}\d\d\d?)*{groups}\d{{3}}|\d*"
    if not re.fullmatch(rf"(?:{whole})(?:{point}\d+)?", number):
        return None
    return Decimal(re.sub(groups, "", number).replace(decimal, "."))
