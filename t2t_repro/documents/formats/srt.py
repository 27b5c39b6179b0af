"""SubRip subtitles. Cues that a sentence runs through are one segment."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents import parts as skeletons
from t2t_repro.documents.formats.text import SENTENCE_END, wrap_between
from t2t_repro.documents.parts import Malformed, Output, Part, Role, Skeleton, line_ends, plain

TIME = r"\d{1,9}[,.:：]\d{1,9}[,.:：]\d{1,9}(?:[,.:，]\d{0,9})?"
TIMES = rf"[ \t\ufeff]*+({TIME}) *+-[ -] *+> *+({TIME})"
# Where files were joined, a cue's number has the next one's byte-order mark before it.
NUMBER = r"(?:^[ \t]*+\ufeff?|\ufeff)-?\d++[ \t]*+\r?\n"
HEADER = re.compile(rf"(?:{NUMBER}|^){TIMES}[^\r\n]*", re.MULTILINE)
ARROW = re.compile(r"^(?:\d++:\d\d:\d\d[,.]\d++ *+-|[\d:,. ]*+-->).*", re.MULTILINE)
# What stands around the whole of a cue's text: its place, its style, a speaker's dash.
STYLED = re.compile(
    r"(\s*+(?:\{\\[^}]*\}|<v[ .][^<>]*>(?!.*</v>))*+)"
    r"(?:((?:<[^/<>][^<>]*>)++)([^<]*+)((?:</\w+>)++)|(.*))",
    re.DOTALL,
)
SPEAKER = r"(?:[-–—]|>>+) *+|(?=[^\W\d_][\w .'-]{0,20}:\s)"
LINE_END = re.compile(r"(\A(?:[-–—]|>>+) *|(?<![ \t])[ \t]*+\r?\n\s*+(?:(?:[-–—]|>>+) *)?)")
COLOUR = re.compile(
    r"(?i)color=[\"']?([#\w]+)|\\1?c&H(\w+)|(?:<v|\A\s*<c)([. ][^<>]*)"
)  # or a speaker
LONGEST_PAUSE = 2  # seconds within a sentence
MAX_CUES = 8  # of a sentence: automatic captions have no full stops
# The format has no escapes, so what a player would take for markup becomes a look-alike.
LOOK_ALIKES = str.maketrans("<>{}", "‹›｛｝")


class Cue(NamedTuple):
    text: str  # without tags
    begins: float
    ends: float
    colours: list[tuple[str, ...]]


def parse(text: str, languages: Languages | None) -> Skeleton:
    headers = _checked(text)
    ends = [*(header.start() for header in headers[1:]), len(text)]
    write = writer(lambda text: text.translate(LOOK_ALIKES))
    return skeleton_of(text, zip(headers, ends, strict=False), lambda own: [plain(own)], write)


def skeleton_of(
    text: str,
    cues: Iterable[tuple[re.Match[str], int]],
    parts_of: Callable[[str], list[Part]],
    write: Callable[[Output], str],
) -> Skeleton:
    """Each cue is the match of its two times, and where its text ends."""
    parts, done, count, before = list[Part](), 0, 0, Cue("", 0, 0, [])
    for header, end in cues:
        content = text[header.end() : end].rstrip()
        styled = STYLED.fullmatch(text, header.end(), header.end() + len(content))
        assert styled
        start, stop = styled.span(3 if styled[2] else 5)
        words, (begins, ends) = text[start:stop], map(_seconds, header.groups())
        cue = Cue(re.sub("<[^<>]*>", "", words).strip(), begins, ends, COLOUR.findall(content))
        goes_on = _goes_on(before, cue) and count < MAX_CUES
        gap = Part(text[done:start], Role.BREAK if goes_on else Role.STOP)
        parts.append(wrap_between(before.text, gap, words[0]) if goes_on else gap)
        parts += _lines(words, parts_of)
        done, count, before = stop, count * goes_on + 1, cue
    return skeletons.skeleton_of([*parts, Part(text[done:], Role.STOP)], write)


def _checked(text: str) -> list[re.Match[str]]:
    for arrow in ARROW.finditer(text):
        if not re.match(TIMES, arrow[0]):
            line = 1 + line_ends(text[: arrow.start()])
            raise Malformed(line, "a cue's times must be as in 00:01:02,500 --> 00:01:04,000")
    headers = list(HEADER.finditer(text))
    if words := (before := text[: headers[0].start() if headers else None]).lstrip():
        line = 1 + line_ends(before[: -len(words)])
        raise Malformed(line, "a subtitle's number and times are expected here")
    return headers


def _seconds(time: str) -> float:
    time = f"0:{time}" if re.fullmatch(r"\d+:\d+\.\d{3}", time) else time  # WebVTT's
    hours, minutes, seconds, *rest = map(int, re.findall(r"\d+", time))
    return 3600 * hours + 60 * minutes + seconds + sum(rest) / 1000


def _goes_on(before: Cue, cue: Cue) -> bool:
    """Only where it is plain that one speaker goes on with one sentence."""
    if not before.text or not cue.text or before.colours != cue.colours:
        return False
    if not before.begins < cue.begins <= before.ends + LONGEST_PAUSE:
        return False
    if re.match(rf"{SPEAKER}|[\[(♪]", cue.text) or before.text[-1] in "])♪:-–—":
        return False
    is_capital = (first := cue.text.lstrip(".… \"'“")[:1]).isupper() or first.isdigit()
    if before.text.endswith(("...", "…")):
        return first.islower()
    return not is_capital and not SENTENCE_END.search(before.text[-4:])


def _lines(words: str, parts_of: Callable[[str], list[Part]]) -> list[Part]:
    pieces, parts = LINE_END.split(words), []
    for at, piece in enumerate(pieces):
        if at % 2 == 0:
            parts += parts_of(piece) if piece else []
        elif (
            piece.strip()
            or pieces[at - 1].endswith(("]", ")", "♪"))
            or re.match(SPEAKER, pieces[at + 1])
        ):
            parts.append(Part(piece, Role.STOP))
        else:
            parts.append(wrap_between(pieces[at - 1], Part(piece, Role.WRAP), pieces[at + 1]))
    return parts


def writer(escape: Callable[[str], str]) -> Callable[[Output], str]:
    return functools.partial(_write, escape)


def _write(escape: Callable[[str], str], output: Output) -> str:
    """Each cue closes its own tags. One that a short translation leaves empty gets an ellipsis."""
    pieces, opened, is_changed = list[Part | str](), list[Part](), skeletons.is_changed(output)
    for piece, following in zip(output, [*output[1:], None], strict=True):
        if isinstance(piece, Part) and piece.role in (Role.OPEN, Role.CLOSE):
            opened = [*opened, piece] if piece.role is Role.OPEN else opened[:-1]
        if _is(piece, Role.BREAK) and is_changed:
            closing = [Part(f"</{tag.name[1:]}>", Role.CLOSE) for tag in reversed(opened)]
            is_blank = not following or _is(following, Role.BREAK) or _is(following, Role.WRAP)
            pieces += [*closing, piece, *opened, "…" * is_blank]
        else:
            pieces.append(piece)
    return skeletons.escaping(escape)(pieces)


def _is(piece: Part | str, role: Role) -> bool:
    return isinstance(piece, Part) and piece.role is role
