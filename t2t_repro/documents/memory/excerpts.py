"""Text as a memory keeps it, and a stored translation with another text's tags and placeholders."""

import collections
import functools
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from t2t_repro.documents.glossary import Glossary
from t2t_repro.documents.parts import Output, Part, Role, Segment, plain, revealed, spaces_apart
from t2t_repro.documents.placeholders import IN_ORDER, NOT_LANGUAGE, SIGN
from t2t_repro.documents.protecting import Alphabet, protected

PLACE = "\ufffc"  # of a placeholder, in a shape
SYNTAX = re.compile(r"[<>{}%$&\\`\[\]*_@#/:|\1]")
SPACES = re.compile(r"[ \t\r\f\v]+")
NO_BREAK = re.compile("[\xa0\u202f\u2009]")
MARGIN = re.compile(r" ?\n ?")
NUMBERED = re.compile(r"(%\d{1,2}\$[-+#0-9.]{0,9}l{0,2}[a-zA-Z@])")  # a translator's own order
PRINTF = re.compile(f"(%%|{NUMBERED.pattern[1:]}")
UNNAMED = re.compile(r"%[-+#0-9.]{0,9}l{0,2}[a-zA-Z@]")
INLINE_CODE = re.compile(r"</?[gx]\d+/?>")  # of TMX and XLIFF
MAY_BE_TRANSLATED = re.compile(r"[\w/-]|<[\w-]+>")  # an address, a path, an option, a <name>

# A translation. A number stands for that code of the text that it translates.
Template: TypeAlias = tuple[str | int | Part, ...]


class Code(NamedTuple):
    """A tag, or with the role of a word a placeholder."""

    markup: str
    role: Role
    at: int  # in the shape, without its spaces
    name: str  # that the model reads for a placeholder
    is_needed: bool


class Excerpt(NamedTuple):
    text: str
    shape: str  # the same whatever its tags and placeholders are
    codes: tuple[Code, ...]
    key: str = ""  # of its string, in an application

    def numbers(self, of_words: bool) -> list[int]:
        return [n for n, code in enumerate(self.codes) if (code.role is Role.WORD) == of_words]


class _AnyCharacter(Alphabet):
    def __init__(self) -> None:
        pass

    def lacking(self, text: str) -> set[str]:
        return set()


def spaced(text: str) -> str:
    """No-break spaces and line ends stay."""
    return MARGIN.sub("\n", SPACES.sub(" ", unicodedata.normalize("NFC", text))).strip(" \n")


def readable(output: Output) -> str:
    """As a person would type it: without its format's escapes, but with its tags."""
    return spaced("".join(own if isinstance(own, str) else _readable(own) for own in output))


def _readable(part: Part) -> str:
    if part.role is Role.TEXT:
        return part.text
    if part.role is Role.BREAK:
        return "<br/>"
    if part.role is Role.WRAP:
        return "\n" if "\\n" in part.markup else part.text
    if part.role is Role.STOP and re.match(r"\s*\\[nrt]", part.markup):
        return re.sub(r"\\[tr]", " ", part.markup).replace("\\n", "\n")
    return revealed(part.markup)


def _is_code(part: Part) -> bool:
    """Not a word that is protected only because some model cannot read it."""
    if part.role in (Role.TEXT, Role.WRAP):
        return False
    if part.role in (Role.OPEN, Role.CLOSE, Role.BREAK):
        return True
    text = _readable(part)
    if part.role is Role.STOP:
        return bool(text.strip()) and "\n" not in text
    return bool(SYNTAX.search(text) or ((found := NOT_LANGUAGE.search(text)) and found["word"]))


def excerpt_of(parts: Sequence[Part], names: Mapping[int, str] | None = None) -> Excerpt:
    """The parts are protected. `names` are those of placeholders, by their identity."""
    shape, codes, at = list[str](), list[Code](), 0
    for part in parts:
        own = text = _readable(part)
        if _is_code(part):
            is_free = part.role is Role.WORD and MAY_BE_TRANSLATED.match(part.markup)
            name = (names or {}).get(id(part), text)
            codes.append(Code(text.strip(), part.role, at, name, not is_free))
            is_space = part.role is Role.STOP or part.text == " " or text != text.strip()
            own = PLACE if part.role is Role.WORD else " " * is_space
        shape.append(own)
        at += len("".join(own.split()))
    return Excerpt(readable(parts), spaced(NO_BREAK.sub(" ", "".join(shape))), tuple(codes))


def parts_of(text: str) -> list[Part]:
    return _protected([plain(text)])


def excerpt_in(text: str) -> Excerpt:
    return excerpt_of(parts_of(text)) if SIGN.search(text) else Excerpt(text, text, ())


def _protected(parts: Sequence[Part]) -> list[Part]:
    return protected(parts, _AnyCharacter(), _AnyCharacter(), Glossary(), 0)


def trimmed(parts: Sequence[Part]) -> tuple[list[Part], list[Part], list[Part]]:
    """What comes before the text, the text, and what comes after."""
    parts = spaces_apart(parts)
    inside = [
        at
        for at, own in enumerate(parts)
        if own.role not in (Role.STOP, Role.WRAP)
        and (own.role is not Role.TEXT or own.text.strip(" \t\r\n"))
    ]
    start, end = (inside[0], inside[-1] + 1) if inside else (0, 0)
    return parts[:start], parts[start:end], parts[end:]


@functools.lru_cache(maxsize=4)
def whole(segment: Segment) -> tuple[Excerpt, list[Part]]:
    """Each of a segment's sentences asks for it."""
    parts = _protected(trimmed(segment.parts)[1])
    return excerpt_of(parts), parts


def in_pieces(target: str, source: Excerpt, by_number: bool = True) -> list[str | int]:
    """The target, with the number of each of the source's codes that is in it.

    `by_number`, its `%2$s` is the source's second `%s`.
    """
    unnamed = [n for n, code in enumerate(source.codes) if UNNAMED.fullmatch(code.markup)]
    if by_number and unnamed and NUMBERED.search(target):
        found = list[str | int]()
        for at, piece in enumerate(NUMBERED.split(target)):
            chosen = unnamed[int(piece[1:].partition("$")[0]) - 1 :][:1] if at % 2 else []
            found += chosen or in_pieces(piece, source, False)
        return found
    waiting = collections.defaultdict[str, list[int]](list)
    for number, code in enumerate(source.codes):
        waiting[code.markup].append(number)
    patterns = (
        r"(?<![\w-])" * bool(re.match(r"[\w-]", own))
        + re.escape(own)
        + r"(?!\w)" * _ends_a_word(own)
        for own in sorted(filter(None, waiting), key=len, reverse=True)
    )
    pieces, last = list[str | int](), dict[str, int]()
    for at, piece in enumerate(re.split(f"({'|'.join(patterns) or '(?!)'})", target)):
        if at % 2 and waiting[piece]:
            last[piece] = waiting[piece].pop(0)
            pieces.append(last[piece])
        elif at % 2 and source.codes[last[piece]].role is Role.WORD and piece[0] != "<":
            pieces.append(last[piece])
        elif piece:
            pieces.append(INLINE_CODE.sub("", piece))
    return pieces


def _ends_a_word(markup: str) -> bool:
    return markup[-1].isalnum() and markup[0] != "%"


def adapted(source: str, target: str, wanted: Excerpt) -> tuple[Template, bool] | None:
    """The target for the `wanted` text, and whether it has that one's tags. None if none can be."""
    own = wanted if source == wanted.text else excerpt_in(source)
    if own.shape != wanted.shape or len(own.numbers(True)) != len(wanted.numbers(True)):
        return None
    before, after = ([side.codes[n].markup for n in side.numbers(True)] for side in (own, wanted))
    pieces = in_pieces(target, own, by_number=before != after)
    places = dict(zip(own.numbers(True), wanted.numbers(True), strict=True))
    unused = places.keys() - {*pieces}
    is_same = all(own.codes[n].markup == wanted.codes[places[n]].markup for n in unused)
    needed = [n for n in unused if wanted.codes[places[n]].is_needed]
    if not is_same or len(needed) > len(NUMBERED.findall(target)):
        return None
    in_order = [places[n] for n in pieces if isinstance(n, int) and n in places]
    in_order = [n for n in in_order if IN_ORDER.search(wanted.codes[n].markup)]
    if own is not wanted and in_order != sorted({*in_order}):
        return None  # a program would fill them in from left to right
    is_printf = any(code.markup.startswith("%") for code in wanted.codes)
    ours, theirs = own.numbers(False), wanted.numbers(False)
    has_tags = [own.codes[n][1:3] for n in ours] == [wanted.codes[n][1:3] for n in theirs]
    has_tags &= _are_nested([n for n in pieces if isinstance(n, int) and n in ours], own)
    places |= dict(zip(ours, theirs, strict=True)) if has_tags else {}
    template = list[str | int | Part]()
    for piece in pieces:
        if isinstance(piece, str):
            found = enumerate(
                (PRINTF if is_printf else NUMBERED).split(
                    piece if is_printf or own is wanted else piece.replace("%%", "%")
                )
            )
            template += (Part(s, Role.WORD) if at % 2 else s for at, s in found if s)
        elif piece in places:
            template.append(places[piece])
        elif own.codes[piece].role in (Role.BREAK, Role.SPACE, Role.STOP):
            template.append(" ")
    return tuple(template), has_tags or not theirs


def lacks_a_placeholder(source: str, target: str) -> bool:
    return not adapted(source, target, excerpt_in(source))


def _are_nested(order: list[int], source: Excerpt) -> bool:
    """Whether all its tags are there, each pair within the other or beside it."""

    def pairs(numbers: list[int]) -> set[tuple[int, ...]]:
        found, opened = set[tuple[int, ...]](), list[int]()
        for number in numbers:
            if (role := source.codes[number].role) is Role.OPEN:
                opened.append(number)
            elif role is Role.CLOSE:
                found.add((opened.pop() if opened else -1, number))
        return found

    def fixed(numbers: list[int]) -> list[int]:
        return [n for n in numbers if source.codes[n].role in (Role.STOP, Role.BREAK)]

    usual = source.numbers(False)
    return sorted(order) == usual and (pairs(order), fixed(order)) == (pairs(usual), fixed(usual))


def output_of(template: Template, parts: Sequence[Part], has_lines: bool) -> list[Part | str]:
    """With the codes among the parts that it was adapted to."""
    codes = list(filter(_is_code, parts))
    output = (codes[own] if isinstance(own, int) else own for own in template)
    return [x.replace("\n", " ") if isinstance(x, str) and not has_lines else x for x in output]


def for_the_model(template: Template, wanted: Excerpt) -> str:
    """Without tags, and with the names of placeholders."""
    pieces = [
        own if isinstance(own, str) else wanted.codes[own].name
        for own in template
        if isinstance(own, str) or (isinstance(own, int) and wanted.codes[own].role is Role.WORD)
    ]
    return " ".join("".join(pieces).split(" ")).replace("\n", " ")
