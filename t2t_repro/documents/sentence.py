"""One sentence as the model reads it: with its tags taken out, and stand-ins for the rest."""

import dataclasses
import itertools
import re
import string
from collections.abc import Sequence

from t2t_repro.documents.alphabet import Alphabet
from t2t_repro.documents.parts import Part, Role, joined, plain
from t2t_repro.documents.words import joins

# Names and numbers that a model copies, and that are no words in the commonest languages.
NAMES = [*"XYZQWKVJHGF", *map("".join, itertools.product("XQZ", string.ascii_uppercase))]
NUMBERS = [str(number) for number in (*range(27, 100, 10), *range(23, 100))]
COUNT = re.compile(r"#|%[^a-zA-Z]*l*[diu]|%\(\w+\)d|\{+ ?(n|count|num\w*) ?\}+")


@dataclasses.dataclass(frozen=True, eq=False)
class Sentence:
    parts: Sequence[Part]
    line: int
    text: str
    marks: list[tuple[int, Part]]  # tags and the like, by their place in the text
    stand_ins: dict[str, tuple[int, Part]]  # their place, and what they stand for


def sentence_of(parts: Sequence[Part], line: int, source: Alphabet, target: Alphabet) -> Sentence:
    text, marks = "", list[tuple[int, Part]]()
    stand_ins: dict[str, tuple[int, Part]] = {}
    own = "".join(part.text for part in parts if part.role is Role.TEXT)
    for part in _with_their_spaces(parts):
        if part.role is Role.WORD:
            offered = [*NUMBERS * bool(COUNT.fullmatch(part.markup)), *NAMES, *NUMBERS]
            free = (name for name in offered if name not in own and name not in stand_ins)
            name = min(
                itertools.islice(free, 12),
                key=lambda name: bool(source.lacking(name) or target.lacking(name)),
                default=f"X{'Q' * (len(stand_ins) + 2)}",
            )
            text += " " * joins(text[-1:])  # something invisible stood between them
            stand_ins[name] = len(text), part
            text += name
            continue
        if part.role is not Role.TEXT:
            marks.append((len(text), part))
        piece = re.sub(r"\s+", " ", source.readable(part.text))
        if joins(piece[:1]) and any(at + len(s) == len(text) for s, (at, _) in stand_ins.items()):
            text += " "
        text += piece.lstrip() if not text or text.endswith(" ") else piece
    text = text.rstrip()
    return Sentence(parts, line, text, [(min(at, len(text)), p) for at, p in marks], stand_ins)


def spaces_apart(parts: Sequence[Part]) -> list[Part]:
    """With the white space at either end of a text in a part of its own."""
    result = []
    for part in parts:
        if part.role is Role.TEXT and part.markup == part.text and (core := part.text.strip()):
            result += [plain(text) for text in part.text.partition(core) if text]
        else:
            result.append(part)
    return result


def is_space(part: Part) -> bool:
    return part.role is Role.TEXT and part.text.isspace()


def _with_their_spaces(parts: Sequence[Part]) -> list[Part]:
    """An emoji between two spaces takes one of them along."""
    result: list[Part] = []
    for part, following in itertools.zip_longest(parts, parts[1:]):
        before = result[-1] if result else None
        ends_word = (
            not following or following.role is Role.CLOSE or following.text[:1] in [*" ,.;:!?"]
        )
        if (part.role is Role.EMPTY and before and is_space(before) and ends_word) or (
            before
            and before.role is Role.EMPTY
            and (
                part.role is Role.EMPTY
                or (is_space(part) and len(result) > 1 and not _ends_in_word(result[-2]))
            )
        ):
            result[-1] = joined([before, part], Role.EMPTY)
        else:
            result.append(part)
    return result


def _ends_in_word(part: Part) -> bool:
    return part.role is not Role.OPEN and not is_space(part)
