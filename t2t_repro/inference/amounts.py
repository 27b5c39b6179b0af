"""Whether a translation has its source's numbers, with their signs, currencies and units.

A correction is offered only where the right text is certain, since it is made without a doubt.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from t2t_repro.inference.phrases import Edit
from t2t_repro.text.conventions import CURRENCY, conventions_of
from t2t_repro.text.languages import language_code
from t2t_repro.text.quantities import MINUS, Amount, Quantities

COMPOUND = re.compile(r"[\w-]{7,}")  # may be a number in words
ALIKE = 0.7  # of two numbers' digits, for one to be a slip in copying the other
FUNCTION_WORD = 5.5  # on wordfreq's Zipf scale


class Difference(NamedTuple):
    message: str
    edits: list[Edit]  # to the translation, that would put it right


def differences(source: str, target: str, languages: tuple[str, str]) -> list[Difference]:
    """Unless CLDR has two different languages, only the digits are compared."""
    are_known = all(conventions_of(own).is_known for own in languages)
    are_known &= language_code(languages[0]) != language_code(languages[1])
    source = source if "24" in target else source.replace("24/7", "    ")
    ours, theirs = Quantities(source, languages[0]), Quantities(target, languages[1])
    if not are_known:
        written = {digits for own in theirs.amounts for digits in own.runs_of_digits()}
        lost = [a for a in ours.amounts if a.bare not in written and not theirs.has(a)]
        return [Difference(f"the number {own.number} is lost or changed", []) for own in lost]
    lost = [amount for amount in ours.amounts if not theirs.has(amount)]
    added, found = [amount for amount in theirs.amounts if not ours.has(amount)], []
    for amount in lost:
        is_alone = len(lost) == len(added) == 1
        slips = [own for own in added if _is_slip(amount, own, is_alone)][:1]
        slips = [own for own in slips if own.scale > 1 or not theirs.may_scale(own)]
        edits = [Edit(*own.digits, _written(amount, ours, theirs)) for own in slips]
        added = [own for own in added if own not in slips and not is_alone]
        found.append(Difference(f"the number {amount.number} is lost or changed", edits))
    found += [Difference(f"the number {own.number} is not in the source", []) for own in added]
    found += [*_hours(ours, theirs), *_in_words(ours, theirs)]
    for amount, other in _pairs(ours, theirs):
        for compare in (_spelling, _brackets, _sign, _scale, _measure):
            found += compare(amount, other, ours, theirs)
    return found


def _is_slip(amount: Amount, other: Amount, is_alone: bool) -> bool:
    """Whether the other stands for this one: with wrong separators, hour, digit or unit."""
    if amount.scale != other.scale:
        return False
    if amount.bare == other.bare:
        return True
    if not is_alone or amount.parts or other.parts:
        return False
    if amount.hour is not None:
        return other.bare.isdigit() and int(other.bare) <= 24 and not other.measure
    if not amount.meanings & other.meanings and (amount.kinds & other.kinds) - {"duration"}:
        return True
    is_long = min(len(amount.bare), len(other.bare)) > 2
    return is_long and SequenceMatcher(None, amount.bare, other.bare).ratio() >= ALIKE


def _hours(ours: Quantities, theirs: Quantities) -> Iterator[Difference]:
    """11:30 p.m. is not 11.30 Uhr."""
    for amount in ours.amounts:
        if amount.hour in (None, amount.first) or theirs.has_time_of_day():
            continue
        alike = [own for own in theirs.amounts if own.first == amount.first and not own.is_prefixed]
        if alike and not any(own.first == amount.hour for own in theirs.amounts):
            is_sure = len(alike) == 1 == sum(own.first == amount.first for own in ours.amounts)
            edit = Edit(*alike[0].digits, re.sub(r"^\d+", str(amount.hour), alike[0].number))
            yield Difference(f"{amount.number} has lost its a.m. or p.m.", [edit] * is_sure)


def _in_words(ours: Quantities, theirs: Quantities) -> Iterator[Difference]:
    for word in COMPOUND.findall(ours.text.lower()):
        number = ours.conventions.compounds.get(word)
        if number and theirs.conventions.in_words(number) and not theirs.has_in_any_word(number):
            yield Difference(f"the number {word} is lost or changed", [])


def _pairs(ours: Quantities, theirs: Quantities) -> Iterator[tuple[Amount, Amount]]:
    """Of several with one value, those that agree pair off first."""
    waiting, free = list(ours.amounts), list(theirs.amounts)
    for must_agree in (True, False):
        for amount in waiting[:]:
            for other in (own for own in free if own.readings & amount.readings):
                agrees = amount.meanings & other.meanings or amount.meanings == other.meanings
                is_same = agrees and (amount.sign, amount.scale) == (other.sign, other.scale)
                if is_same or not must_agree:
                    waiting.remove(amount)
                    free.remove(other)
                    yield amount, other
                    break


def _spelling(
    amount: Amount, other: Amount, ours: Quantities, theirs: Quantities
) -> Iterator[Difference]:
    """Without a unit, 3.11 may be a version, and stay as it is."""
    is_quantity = amount.value is not None and (amount.measure or amount.scale > 1)
    if is_quantity and not amount.parts and other.value is None and other.number == amount.number:
        edit = Edit(*other.digits, _written(amount, ours, theirs))
        yield Difference(f"the number {amount.number} has the source's separators", [edit])
    before = theirs.text[max(other.start - 2, 0) : other.start]  # two letters, unlike 6h30
    if ours.text[: amount.start][-1:].isspace() and before.isalpha() and before.islower():
        edit = Edit(other.start, other.start, " ")
        yield Difference(f"the number {amount.number} has joined a word", [edit])


def _brackets(
    amount: Amount, other: Amount, ours: Quantities, theirs: Quantities
) -> Iterator[Difference]:
    """In accounts, ($500) is a loss."""
    is_opened = "(" in ours.text[max(amount.start - 1, 0) : amount.digits[0]]
    is_enclosed = amount.is_prefixed and is_opened and ours.text[amount.end :][:1] == ")"
    if is_enclosed and "(" not in theirs.text and not other.sign:
        end = max(other.end, other.measure_span[1])
        edits = [Edit(other.start, other.start, "("), Edit(end, end, ")")]
        yield Difference(f"{amount.number} has lost its brackets", edits)


def _sign(
    amount: Amount, other: Amount, ours: Quantities, theirs: Quantities
) -> Iterator[Difference]:
    """No correction: a verb may have taken the sign's place, as in `fell by 5%`."""
    if amount.sign == other.sign:
        return
    if {amount.sign, other.sign} == {MINUS, ""}:  # it may be a word, or a dash between two numbers
        unsigned, side = (other, theirs) if amount.sign else (amount, ours)
        words = [word.split()[0] for word in side.conventions.in_words(-1)]
        if side.text[: unsigned.start].lower().rstrip().endswith((*words, *"-–—")):
            return
    yield Difference(f"the sign of {amount.number} is changed", [])


def _scale(
    amount: Amount, other: Amount, ours: Quantities, theirs: Quantities
) -> Iterator[Difference]:
    if amount.scale == other.scale or amount.totals & other.totals:
        return
    plain, side = (amount, ours) if amount.scale == 1 else (other, theirs)
    if plain.scale == 1 and side.may_scale(plain):
        return
    name = (
        theirs.conventions.scale_name(min(amount.readings), amount.scale) if plain.scale > 1 else ""
    )
    is_a_word = other.scale_span[0] > other.digits[1]
    edits = [Edit(*other.scale_span, name)] * bool(name and is_a_word)
    yield Difference(f"the size of {amount.number} is changed", edits)


def _measure(
    amount: Amount, other: Amount, ours: Quantities, theirs: Quantities
) -> Iterator[Difference]:
    if amount.meanings & other.meanings or amount.hour is not None:
        return
    shared = amount.kinds & other.kinds
    if amount.meanings and other.meanings and (shared or (amount.is_sure and other.is_sure)):
        edits = _replaced(amount, other, theirs) if shared else []
    elif amount.is_symbol and amount.is_sure and amount.kinds != {"duration"}:
        if (
            theirs.mentions(amount.meanings)
            or other.following[:1].lower() == amount.measure[0].lower()
        ):
            return
        edits = (
            _replaced(amount, other, theirs) if amount.is_prefixed or not other.following else []
        )
    elif not amount.meanings and CURRENCY in other.kinds and other.is_sure:
        is_pence = len(amount.following) == 1 and amount.is_glued and amount.following.isascii()
        if ours.mentions(other.meanings) or not (is_pence or _names_nothing(amount, ours)):
            return
        edits = _replaced(amount, other, theirs) if is_pence else []
    else:
        return
    yield Difference(f"the currency or unit of {amount.number} is changed", edits)


def _names_nothing(amount: Amount, side: Quantities) -> bool:
    """Whether the word after it, if any, is too common to be a currency that CLDR lacks."""
    import wordfreq

    if (
        not amount.following
        or (code := side.conventions.code) not in wordfreq.available_languages()
    ):
        return not amount.following
    return amount.following.isascii() and wordfreq.get_frequency_dict(code).get(
        amount.following, 0
    ) >= 10 ** (FUNCTION_WORD - 9)


def _replaced(amount: Amount, other: Amount, theirs: Quantities) -> list[Edit]:
    """The other, with this one's currency or unit."""
    written = amount.measure or amount.following
    if amount.meanings and not amount.is_symbol:
        meaning = min(own for own in amount.meanings if own.partition("-")[0] in other.kinds)
        written = theirs.conventions.name_of(meaning, min(amount.readings))
    start, end = other.measure_span
    prefix = written + " " * written.isalpha()
    if other.is_prefixed and amount.is_prefixed:
        return [Edit(start, other.digits[0] if written.isalpha() else end, prefix)]
    suffix = " " * (not amount.is_glued) + written
    if other.is_prefixed:
        return [Edit(start, other.digits[0], ""), Edit(other.end, other.end, suffix)]
    if other.measure and amount.measure:
        return [Edit(start, end, " " * (other.is_glued and written.isalpha()) + written)]
    if amount.is_prefixed:
        return [Edit(other.start, other.start, prefix)]
    return [Edit(other.end, max(end, other.end), suffix)]


def _written(amount: Amount, ours: Quantities, theirs: Quantities) -> str:
    if amount.hour is not None and not any(own.hour is not None for own in theirs.amounts):
        return re.sub(r"^\d+", str(amount.hour), amount.number)
    if amount.value is None:
        return amount.number
    here, there = ours.conventions, theirs.conventions
    marks = {here.group: " " if there.group.isspace() else there.group, here.decimal: there.decimal}
    return "0" * amount.number.startswith(".") + amount.number.translate(str.maketrans(marks))
