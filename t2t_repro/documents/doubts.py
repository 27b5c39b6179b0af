"""Signs that a translation is wrong, which can be seen without knowing either language."""

import dataclasses
import re
import unicodedata
from collections.abc import Iterator

from t2t_repro.documents.words import WORD, width

NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
SPACED_NUMBER = re.compile(r"\d+(?:[.,:'’ ]\d+){0,20}")  # as any language groups it
SHORTEST = 0.4  # of the source's width
MIN_JUDGED = 30  # a narrower source may well have a much shorter translation
LONGEST_LOOP = 12  # words


@dataclasses.dataclass(frozen=True)
class Doubt:
    line: int
    kind: str  # number, loop, cut_off, short, character, term or placeholder
    message: str
    source: str
    translation: str


def signs(source: str, target: str) -> Iterator[tuple[str, str]]:
    """The kind and the message of each."""
    if lost := _lost_numbers(source, target):
        yield "number", f"the number {', '.join(lost)} is lost or changed"
    if (loop := _loop(target)) and not _loop(source):
        yield "loop", f"the translation repeats “{loop}”"
    if width(source) >= MIN_JUDGED and width(target) < SHORTEST * width(source):
        yield "short", "the translation is far shorter than its source"


def _lost_numbers(source: str, target: str) -> list[str]:
    """25,000 may become 25.000 or 25 000."""
    if not (numbers := NUMBER.findall(source)):
        return []
    found = set()
    for groups in map(_groups, SPACED_NUMBER.findall(target)):
        for end in range(1, len(groups) + 1):
            found |= {"".join(groups[start:end]).lstrip("0") for start in range(end)}
    return [number for number in numbers if "".join(_groups(number)).lstrip("0") not in found]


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
