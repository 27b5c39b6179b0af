"""SubRip subtitles. Cues that a sentence runs through are one segment."""

import datetime
import re

import srt

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents import parts as skeletons
from t2t_repro.documents.formats.text import SENTENCE_END, wrap_between
from t2t_repro.documents.parts import Malformed, Output, Part, Role, Skeleton, line_ends, plain

TIMES = rf"({srt.RGX_TIMESTAMP}) *-[ -] *> *({srt.RGX_TIMESTAMP})"
HEADER = re.compile(rf"^(?:[ \t]*\d+[ \t]*\r?\n)?{TIMES}[^\r\n]*", re.MULTILINE)
# What stands around the whole of a cue's text: its place, its style, a speaker's dash.
STYLED = re.compile(
    r"(\s*(?:\{\\[^}]*\})*)(?:((?:<[^/<>][^<>]*>)+)([^<]*)((?:</\w+>)+)|(.*))", re.DOTALL
)
LINE_END = re.compile(r"(\A[-–—] *|(?<![ \t])[ \t]*\r?\n\s*(?:[-–—] *)?)")
LONGEST_PAUSE = datetime.timedelta(seconds=3)  # within a sentence
MAX_CUES = 8  # of a sentence: automatic captions have no full stops
# The format has no escapes, so what a player would take for markup becomes a look-alike.
LOOK_ALIKES = str.maketrans("<>{}", "‹›｛｝")


def parse(text: str, languages: Languages | None) -> Skeleton:
    headers = _checked(text)
    parts, done, cues, before, ended = list[Part](), 0, 0, "", datetime.timedelta()
    for header, end in zip(headers, [*(h.start() for h in headers[1:]), len(text)], strict=False):
        styled = STYLED.fullmatch(
            text, header.end(), header.end() + len(text[header.end() : end].rstrip())
        )
        assert styled
        start, stop = styled.span(3 if styled[2] else 5)
        words = text[start:stop]
        (begins, ends) = map(srt.srt_timestamp_to_timedelta, header.groups())
        goes_on = _goes_on(before, words) and begins - ended <= LONGEST_PAUSE and cues < MAX_CUES
        gap = Part(text[done:start], Role.BREAK if goes_on else Role.STOP)
        parts += [wrap_between(before, gap, words[0]) if goes_on else gap, *_lines(words)]
        done, cues, before, ended = stop, cues * goes_on + 1, re.sub("<[^<>]*>", "", words), ends
    return skeletons.skeleton_of([*parts, Part(text[done:], Role.STOP)], _write)


def _checked(text: str) -> list[re.Match[str]]:
    for arrow in re.finditer(r"^(?:\d+:\d\d:\d\d[,.]\d+ *-|[\d:,. ]*-->).*", text, re.MULTILINE):
        if not re.match(TIMES, arrow[0]):
            line = 1 + line_ends(text[: arrow.start()])
            raise Malformed(line, "a cue's times must be as in 00:01:02,500 --> 00:01:04,000")
    try:
        list(srt.parse(text))
    except (srt.SRTParseError, ValueError, OverflowError) as error:
        line = 1 + line_ends(text[: getattr(error, "expected_start", 0)])
        raise Malformed(line, "a subtitle's number and times are expected here") from None
    return list(HEADER.finditer(text))


def _goes_on(before: str, words: str) -> bool:
    if not before.strip() or not words.strip() or words[0] in "-–—[(♪" or before[-1] in "])♪":
        return False
    is_drawn_out = before.endswith(("...", "…")) and words.lstrip(".… ")[:1].islower()
    return is_drawn_out or not SENTENCE_END.search(before[-4:])


def _lines(words: str) -> list[Part]:
    pieces, parts = LINE_END.split(words), []
    for at, piece in enumerate(pieces):
        if at % 2 == 0:
            parts += [plain(piece)] * bool(piece)
        elif piece.strip() or pieces[at - 1].endswith(("]", ")", "♪")):
            parts.append(Part(piece, Role.STOP))
        else:
            parts.append(wrap_between(pieces[at - 1], Part(piece, Role.WRAP), pieces[at + 1]))
    return parts


def _write(output: Output) -> str:
    """Each cue closes its own tags. One that a short translation leaves empty gets an ellipsis."""
    pieces, opened = list[Part | str](), list[Part]()
    for piece, following in zip(output, [*output[1:], None], strict=True):
        if isinstance(piece, Part) and piece.role in (Role.OPEN, Role.CLOSE):
            opened = [*opened, piece] if piece.role is Role.OPEN else opened[:-1]
        if _is(piece, Role.BREAK) and str in map(type, output):
            closing = [Part(f"</{tag.name[1:]}>", Role.CLOSE) for tag in reversed(opened)]
            is_blank = not following or _is(following, Role.BREAK) or _is(following, Role.WRAP)
            pieces += [*closing, piece, *opened, "…" * is_blank]
        else:
            pieces.append(piece)
    return skeletons.escaping(lambda text: text.translate(LOOK_ALIKES))(pieces)


def _is(piece: Part | str, role: Role) -> bool:
    return isinstance(piece, Part) and piece.role is role
