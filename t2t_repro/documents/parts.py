"""A document is a skeleton: markup that stays where it is, and segments to translate."""

import dataclasses
import enum
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from t2t_repro.base.errors import UserError

MAX_CHARACTERS = 20_000_000
MAX_DEPTH = 100  # of elements within elements
LINE_END = re.compile(r"\r\n?|\n")
HIDDEN = re.compile("\1([^\2]*)\2([^\3]*)\3")  # markup that is no use to a reader, after a name


class Role(enum.Enum):
    TEXT = enum.auto()
    WORD = enum.auto()  # has a word's place in the sentence, and is never translated: code, `%s`
    OPEN = enum.auto()
    CLOSE = enum.auto()
    EMPTY = enum.auto()  # goes with the word beside it: an image, an emoji
    SPACE = enum.auto()  # in place of the space after a word
    WRAP = enum.auto()  # a line's end within a sentence, which a short translation does without
    BREAK = enum.auto()  # the same, but it has to stay: <br>, a subtitle's end
    STOP = enum.auto()  # no sentence goes across it


class Part(NamedTuple):
    markup: str  # as it stands in the file
    role: Role
    text: str = ""  # what a reader sees there
    name: str = ""  # the same for both tags of a pair
    unpaired: Role | None = None  # its role without a partner, if it does not need one
    label: str = ""  # of a Markdown link whose text is also its reference
    inner: Sequence["str | Segment"] = ()  # the markup as a skeleton, if it has text of its own
    term: str = ""  # the glossary's translation, which is written in its place
    number: str = ""  # for the model to read in its place, since it decides a plural's form


Output: TypeAlias = Sequence[Part | str]  # a translation, in which a string is the model's writing


@dataclasses.dataclass(frozen=True, eq=False)
class Segment:
    parts: Sequence[Part]
    line: int
    write: Callable[[Output], str]  # as the format spells it
    key: str = ""  # by which a program asks for it
    has_lines: bool = False  # whether `write` takes line ends in the text


Skeleton: TypeAlias = Sequence[str | Segment]


class Entry(NamedTuple):
    """A source with its translation, in a file that has both."""

    key: str
    source: Sequence[Part]
    target: Sequence[Part]
    line: int
    is_draft: bool  # a machine's, which nobody has confirmed
    context: str = ""  # as its segment's key would be


class Malformed(Exception):
    """Its arguments are a line's number, and what is wrong there."""

    def in_file(self, name: str) -> UserError:
        return UserError("{}, line {}: {}.".format(name, *self.args))


def too_deep(line: int) -> Malformed:
    return Malformed(line, f"elements are nested deeper than the limit of {MAX_DEPTH}")


def plain(text: str) -> Part:
    return Part(text, Role.TEXT, text)


def word(markup: str) -> Part:
    return Part(markup, Role.WORD, "Word")  # so that a sentence may begin or end with it


def hidden(name: str, markup: str) -> str:
    """A reader sees only `<name>`, or nothing if it has no name. Its format writes it out."""
    return f"\1{name}\2{markup}\3"


def revealed(markup: str) -> str:
    return HIDDEN.sub(lambda found: found[1] and f"<{found[1]}>", markup)


def markup_of(parts: Iterable[Part]) -> str:
    return "".join([part.markup for part in parts])


def text_of(parts: Iterable[Part]) -> str:
    return "".join([part.text for part in parts])


def line_ends(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def with_plain_line_ends(text: str) -> str:
    """And with no byte-order mark."""
    return LINE_END.sub("\n", text.removeprefix("\ufeff"))


def unescaped(markup: str, escape: re.Pattern[str], meaning: Callable[[str], str]) -> list[Part]:
    """Text in which each escape or entity is a part of its own. The pattern is one group."""
    pieces = enumerate(escape.split(markup))
    return [Part(s, Role.TEXT, meaning(s)) if at % 2 else plain(s) for at, s in pieces if s]


def joined(parts: Sequence[Part], role: Role) -> Part:
    """Several parts that move as one."""
    has_inner = any(part.inner for part in parts)
    inner = [x for part in parts for x in part.inner or [part.markup]] if has_inner else ()
    whole = word(markup_of(parts))._replace(inner=inner)
    if role is not Role.WORD:
        spaces = role in (Role.SPACE, Role.WRAP, Role.BREAK)
        return whole._replace(role=role, text=" " * spaces)
    return whole


def cut(parts: Sequence[Part], offsets: Iterable[int]) -> list[list[Part]]:
    """One more group than there are offsets in the text. Of the tags, only an opening goes on."""
    ends = itertools.chain(offsets, itertools.repeat(1 << 62))
    groups: list[list[Part]] = [[]]
    start, end = 0, next(ends)
    for part in parts:
        while end < start or (end == start and (part.text or part.role is Role.OPEN)):
            groups.append([])
            end = next(ends)
        taken = 0
        while end < start + len(part.text) and part.markup == part.text:
            groups[-1] += [plain(part.text[taken : end - start])] * (end - start > taken)
            groups.append([])
            taken, end = end - start, next(ends)
        groups[-1].append(plain(part.text[taken:]) if taken else part)
        start += len(part.text)
    while end < 1 << 62:
        groups.append([])
        end = next(ends)
    return groups


def spaces_apart(parts: Sequence[Part]) -> list[Part]:
    """With the white space at either end of a text in a part of its own."""
    result = []
    for part in parts:
        if part.role is Role.TEXT and part.markup == part.text and (core := part.text.strip()):
            result += [plain(text) for text in part.text.partition(core) if text]
        else:
            result.append(part)
    return result


def marked(
    parts: Sequence[Part],
    spans: Sequence[tuple[int, int]],
    mark: Callable[[int, list[Part]], Part],
) -> list[Part]:
    """With one part in place of each span of the text. `mark` gets its number and its parts."""
    first, *groups = cut(parts, itertools.chain(*spans))
    for number, (inside, after) in enumerate(zip(groups[::2], groups[1::2], strict=True)):
        first += [mark(number, inside)] * bool(inside) + after
    return first


def skeleton_of(parts: Iterable[Part], write: Callable[[Output], str], line: int = 1) -> Skeleton:
    """A segment for each stretch between stops."""
    skeleton: list[str | Segment] = []
    for is_stop, group in itertools.groupby(parts, lambda part: part.role is Role.STOP):
        whole = joined(stretch := list(group), Role.STOP)
        skeleton += (whole.inner or [whole.markup]) if is_stop else [Segment(stretch, line, write)]
        line += line_ends(whole.markup)
    return skeleton


def segments_of(skeleton: Skeleton) -> Iterator[Segment]:
    for item in skeleton:
        if isinstance(item, Segment):
            yield item
            for part in item.parts:
                yield from segments_of(part.inner)


def filled(skeleton: Skeleton, outputs: Mapping[Segment, Output | str]) -> str:
    """An output that is one string is written already."""

    def written(segment: Segment) -> str:
        output = outputs[segment]
        return output if isinstance(output, str) else segment.write(list(map(whole, output)))

    def whole(piece: Part | str) -> Part | str:
        if isinstance(piece, Part) and piece.inner:
            return piece._replace(markup=filled(piece.inner, outputs))
        return piece

    return "".join(item if isinstance(item, str) else written(item) for item in skeleton)


def untranslated(skeleton: Skeleton) -> str:
    return "".join(x if isinstance(x, str) else x.write(x.parts) for x in skeleton)


def with_terms(output: Iterable[Part | str]) -> list[Part | str]:
    return [(piece.term or piece) if isinstance(piece, Part) else piece for piece in output]


def is_changed(output: Output) -> bool:
    return str in map(type, output)


def escaping(escape: Callable[[str], str]) -> Callable[[Output], str]:
    return lambda output: "".join([escape(x) if isinstance(x, str) else x.markup for x in output])
