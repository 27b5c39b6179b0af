"""Signs that a translation is wrong, which can be seen without knowing either language.

A check is a function from a draft to what is wrong with it, and a row in `CHECKS`.
"""

import dataclasses
import enum
import functools
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

from t2t_repro.inference.phrases import Edit, Phrase
from t2t_repro.inference.requests import Request
from t2t_repro.text.segmentation import WORD, sentences_of, width
from t2t_repro.text.vocabulary import Prompt

NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
SPACED_NUMBER = re.compile(r"\d+(?:[.,:'’ ]\d+){0,20}")  # as any language groups it
AFTERNOON = re.compile(r"(?i)(?<![\d.:])(\d\d?)(?=(?:[.:]\d\d)? ?p\.? ?m\b)")
MYRIADS = re.compile(r"(?i)\d ?(?:[万萬亿億만억]|lakh|crore|लाख|करोड़)")
QUOTED_END = re.compile(r"[?!] ?[\"'”“’»«)](?:,| [a-zà-ÿа-я])")  # as in: "Why?" she asked.
SPELT_NUMBERS = {str(number) for number in range(13)}  # as style guides have it
SHORTEST = 0.4  # of the source's width
MIN_JUDGED = 30  # a narrower source may well have a much shorter translation
LONGEST_LOOP = 12  # words

Fault = tuple[str, str]  # a check's name, and a message

REQUIRED = ("placeholder", "term")  # a request asks for these, whatever its task and its search


class Rung(enum.IntEnum):
    """The repairs, from cheap to dear."""

    NONE = 0
    OTHER_HYPOTHESIS = 1
    CONSTRAINED_SEARCH = 2
    SMALLER_PARTS = 3


@dataclasses.dataclass
class Draft:
    """One translation of a request, which may yet give way to a better one."""

    request: Request
    languages: tuple[str, str]
    prompt: Prompt
    source: list[int] = dataclasses.field(default_factory=list)
    text: str = ""
    score: float = 0.0
    is_cut_off: bool = False
    is_empty: bool = False  # the model wrote nothing, and the text is the source's
    lacks_characters: bool = False  # the model wrote its unknown subword, and it stayed unknown
    faults: list[Fault] = dataclasses.field(default_factory=list)
    notes: list[Fault] = dataclasses.field(default_factory=list)  # doubts that no repair can lift
    edits: list[Edit] = dataclasses.field(default_factory=list)  # that would paste what is missing

    def missing(self) -> list[Phrase]:
        return [phrase for phrase in self.request.phrases if not phrase.find(self.text)]


class Check(NamedTuple):
    find: Callable[[Draft], Iterator[str]]
    dearest: Rung  # the last repair that is worth trying
    kind: str = ""  # of its doubts, if that is not its name


def sentences(draft: Draft) -> Iterator[str]:
    """A model that was trained on single sentences drops most of a paragraph."""
    source, target = draft.request.text, draft.text
    if (wanted := len(sentences_of(source, draft.languages[0], in_quotes=True))) > 1:
        found = len(sentences_of(target, draft.languages[1], in_quotes=True))
        if found + len(QUOTED_END.findall(target)) < wanted + len(QUOTED_END.findall(source)):
            yield f"the translation has fewer sentences than the {wanted} of its source"


def empty(draft: Draft) -> Iterator[str]:
    if draft.is_empty:
        yield "the model wrote nothing, so the source is kept"


def cut_off(draft: Draft) -> Iterator[str]:
    if draft.is_cut_off:
        yield "the translation was cut off at the length limit"


def phrases(kind: str, draft: Draft) -> Iterator[str]:
    """Whatever is still missing after the repairs is pasted in."""
    for phrase in draft.missing():
        if phrase.kind == kind == "term":
            yield f"the model did not use the term “{phrase.text}”, so it was pasted in"
        elif phrase.kind == kind:
            yield f"the model left out {phrase.label or phrase.text:.60}, so it was pasted in"


def loop(draft: Draft) -> Iterator[str]:
    if (words := _loop(draft.text)) and not _loop(draft.request.text):
        yield f"the translation repeats “{words}”"


def short(draft: Draft) -> Iterator[str]:
    source = width(draft.request.text.strip())
    if source >= MIN_JUDGED and width(draft.text) < SHORTEST * source:
        yield "the translation is far shorter than its source"


def characters(draft: Draft) -> Iterator[str]:
    yield from phrases("character", draft)
    if draft.lacks_characters:
        yield "a character that the model cannot write is left out"


def numbers(draft: Draft) -> Iterator[str]:
    lost = _lost_numbers(draft.request.text, draft.text)
    if lost and not _may_be_spelt(lost, draft):
        yield f"the number {' and '.join(lost)} is lost or changed"


def small_numbers(draft: Draft) -> Iterator[str]:
    """A repair could only put a digit in place of a right word."""
    lost = _lost_numbers(draft.request.text, draft.text)
    if lost and _may_be_spelt(lost, draft):
        yield f"the number {' and '.join(lost)} is lost, or is written as a word"


# The gravest first. Of two drafts, the better has fewer faults in the first check that differs.
CHECKS = {
    "empty": Check(empty, Rung.OTHER_HYPOTHESIS, "short"),
    "sentences": Check(sentences, Rung.SMALLER_PARTS),
    "cut_off": Check(cut_off, Rung.SMALLER_PARTS),
    "placeholder": Check(functools.partial(phrases, "placeholder"), Rung.CONSTRAINED_SEARCH),
    "term": Check(functools.partial(phrases, "term"), Rung.CONSTRAINED_SEARCH),
    "loop": Check(loop, Rung.SMALLER_PARTS),
    "short": Check(short, Rung.SMALLER_PARTS),
    "character": Check(characters, Rung.OTHER_HYPOTHESIS),
    "number": Check(numbers, Rung.OTHER_HYPOTHESIS),
    "small_number": Check(small_numbers, Rung.NONE, "number"),
}


def gravity(draft: Draft) -> list[int]:
    names = [name for name, _ in draft.faults]
    return [names.count(name) for name, check in CHECKS.items() if check.dearest]


def _may_be_spelt(lost: list[str], draft: Draft) -> bool:
    return SPELT_NUMBERS.issuperset(lost) and not _lost_numbers(draft.text, draft.request.text)


def _lost_numbers(source: str, target: str) -> list[str]:
    """25,000 may become 25.000, 25 000 or 2.5万, and 5 p.m. may become 17:00."""
    if not (wanted := NUMBER.findall(source)):
        return []
    found = set()
    for groups in map(_groups, SPACED_NUMBER.findall(target)):
        for end in range(1, len(groups) + 1):
            found |= {"".join(groups[start:end]).lstrip("0") for start in range(end)}
    found |= {str(int(h)) for h in AFTERNOON.findall(source) if str(int(h) + 12) in found}
    found |= {str(int(hour) + 12) for hour in AFTERNOON.findall(target)}
    trim = str.strip if MYRIADS.search(f"{source} {target}") else str.lstrip
    found = {trim(number, "0") for number in found}
    return [number for number in wanted if trim("".join(_groups(number)), "0") not in found]


def _groups(number: str) -> list[str]:
    return "".join(str(unicodedata.decimal(character, " ")) for character in number).split()


def _loop(text: str) -> str:
    """Words that come three times running, or four or more that come twice."""
    words = [word for word in WORD.findall(text.casefold()) if word[0].isalnum()]
    if len(set(words)) + 2 > len(words):
        return ""
    for size in range(1, min(LONGEST_LOOP, len(words) // 2) + 1):
        run = 0
        for at in range(size, len(words)):
            run = run + 1 if words[at] == words[at - size] else 0
            if run == (2 * size if size < 4 else size):
                return " ".join(words[at - size + 1 : at + 1])
    return ""
