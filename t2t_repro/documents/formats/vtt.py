"""WebVTT subtitles, whose cues are joined as SubRip's are. Notes, styles and regions stay."""

import html
import re

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.formats import srt
from t2t_repro.documents.formats.entities import text_parts
from t2t_repro.documents.parts import Malformed, Part, Role, Skeleton, line_ends

TIME = r"(?:\d{1,9}:)?\d\d:\d\d\.\d{3}"
HEADER = re.compile(rf"[ \t]*+({TIME})[ \t]*+-->[ \t]*+({TIME})[^\r\n]*")
ARROW = re.compile(r"^(?=.*-->)", re.MULTILINE)
PAYLOAD = re.compile(r"(?:\r?\n(?!.*-->)[^\r\n]++)*+")
TAG = re.compile(r"(<rt>[^<]*+</rt>|</?[^<>\s][^<>]*>)")
LANGUAGE = re.compile(r"\A(WEBVTT.*\n(?:\S.*\n){0,20}?Language: *)[\w-]+")


def parse(text: str, languages: Languages | None) -> Skeleton:
    if not text.lstrip().startswith("WEBVTT"):
        raise Malformed(1, "a WebVTT file begins with WEBVTT")
    text = LANGUAGE.sub(lambda found: found[1] + languages[1], text) if languages else text
    cues = []
    for line in ARROW.finditer(text):
        if not (header := HEADER.match(text, line.start())):
            number = 1 + line_ends(text[: line.start()])
            raise Malformed(number, "a cue's times must be as in 01:02.500 --> 01:04.000")
        cues.append((header, (PAYLOAD.match(text, header.end()) or header).end()))
    return srt.skeleton_of(text, cues, _parts, srt.writer(lambda own: html.escape(own, False)))


def _parts(line: str) -> list[Part]:
    pieces = enumerate(TAG.split(line))
    return [part for at, own in pieces for part in ([_tag(own)] if at % 2 else text_parts(own))]


def _tag(markup: str) -> Part:
    """A voice begins another sentence, and a time goes with its word."""
    name = re.findall(r"\w*", markup.lstrip("</"))[0]
    if name == "v":
        return Part(markup, Role.STOP)
    if name.isdigit() or markup.startswith("<rt>"):
        return Part(markup, Role.EMPTY)
    role = Role.CLOSE if markup.startswith("</") else Role.OPEN
    return Part(markup, role, name=f"<{name}", unpaired=Role.EMPTY)
