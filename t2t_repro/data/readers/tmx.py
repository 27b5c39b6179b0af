"""Translation memories in TMX. No entity is expanded, and the DTD is never fetched."""

import functools
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple, NoReturn
from xml.parsers import expat

from t2t_repro.base.errors import UserError
from t2t_repro.data.readers import labels
from t2t_repro.data.readers.corpus import Corpus, Entry, Languages
from t2t_repro.text.files import BAD, File, decoded, encoding_of, not_text
from t2t_repro.text.lines import MAX_LINE, too_long

MAX_DEPTH = 100
UNITS_SAMPLED = 1000
CODES = {"bpt", "ept", "it", "ph", "ut"}  # these hold the original document's markup
BREAK = re.compile(r"<(br|tab)\b|\\(line|par|tab)\b", re.IGNORECASE)  # markup that parts words
DECLARED_ENCODING = re.compile(rb"\s*<\?xml[^>]*encoding\s*=\s*[\"']([\w.-]+)")
# XML forbids these, even as references, and a parser would give up the whole file. Word's hyphens
# and line breaks are among them. They become MARK, which Unicode keeps for a program's own use.
FORBIDDEN = "\x01-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff"
SUSPECT = re.compile(f"[{FORBIDDEN}]|&#(?:x([0-9a-fA-F]{{1,8}})|([0-9]{{1,8}}));")
NOT_XML = re.compile(f"[\0{FORBIDDEN}\ud800-\udfff]")
MARK = "\ufdd0"
CONTROL_CHARACTER = "with a control character that XML forbids"


class Unit(NamedTuple):
    line: int
    source_language: str  # as the file declares it
    segments: dict[str, str]  # by language


def read_tmx(
    file: File, encoding: str | None, wanted: Languages | None, with_codes: bool = False
) -> Corpus:
    """`with_codes` keeps inline markup, as numbered tags: <g1>, </g1> and <x2/>."""
    units = functools.partial(_units, file, encoding, with_codes)
    pair = wanted or _only_pair(list(itertools.islice(units(), UNITS_SAMPLED)), file)
    find = functools.lru_cache(maxsize=1024)(functools.partial(labels.find, wanted=pair))

    def entries() -> Iterator[Entry]:
        seen, any_whole = set[str](), False
        for line, _, segments in units():
            texts = list(segments.values())
            source, target = (None if at is None else texts[at] for at in find(tuple(segments)))
            any_whole = any_whole or None not in (source, target)
            if not any_whole and len(seen) < 100:
                seen.update(segments)
            if MARK in f"{source}{target}":
                shown = (f"{side or ''}".replace(MARK, "\ufffd") for side in (source, target))
                yield Entry(line, next(shown), next(shown), fault=CONTROL_CHARACTER)
            else:
                yield Entry(line, source, target)
        if not any_whole:
            raise labels.choice_needed(str(file), sorted(seen), pair)

    layout = f"TMX, {pair[0]} and {pair[1]}"
    return Corpus(str(file), layout, labels.languages_of(*pair), entries)


def _only_pair(sample: list[Unit], file: File) -> Languages:
    tags = list(dict.fromkeys(tag for unit in sample for tag in unit.segments))
    primary = list(dict.fromkeys(tag.partition("-")[0] for tag in tags))
    if len(both := primary if len(primary) == 2 else tags) != 2:
        raise labels.choice_needed(str(file), tags, None)
    declared = sample[0].source_language
    backwards = both[1] in (declared, declared.partition("-")[0])
    return both[backwards], both[not backwards]


def _units(file: File, encoding: str | None, with_codes: bool) -> Iterator[Unit]:
    """In chunks, not lines: some programs write the whole memory on one."""
    with file.open() as stream:
        declared = DECLARED_ENCODING.match(stream.read(200))
    if declared and not declared[1].lower().startswith((b"utf", b"us-ascii")):
        try:
            encoding = encoding_of(file, declared[1].decode())
        except UserError as error:
            raise UserError(f"{file}: {error}") from None
    else:
        encoding = encoding_of(file, encoding)
    reader, line = _Reader(str(file), with_codes), 1
    with file.open() as stream:
        text = decoded(stream, encoding)
        chunk = text.read(1 << 16).lstrip("\ufeff \t\r\n")
        while chunk:
            if (bad := chunk.find(BAD)) >= 0:
                place = f"{file}, line {line + chunk.count(chr(10), 0, bad)}"
                raise not_text(place, text.encoding)
            yield from reader.feed(chunk)
            line += chunk.count("\n")
            chunk = text.read(1 << 16)
    yield from reader.feed("")


class _Reader:
    def __init__(self, name: str, with_codes: bool) -> None:
        self._name, self._with_codes = name, with_codes
        self._codes: dict[str, str] = {}  # the numbers of the segment's tags
        self._open: list[str] = []
        self._ready: list[Unit] = []
        self._unit = Unit(0, "", {})
        self._source_language = self._language = ""
        self._text: list[str] = []
        self._held = ""  # the end of the last chunk, which may be part of a reference
        self._since_unit = 0  # characters: one limit for a segment, a comment, an attribute
        self._parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._characters
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._entity

    def feed(self, chunk: str) -> list[Unit]:
        """The units that this text completes. No text is the end."""
        text = self._held + chunk
        cut = text.rfind("&", -12) if chunk else -1
        text, self._held = (text, "") if cut < 0 else (text[:cut], text[cut:])
        try:
            self._parser.Parse(SUSPECT.sub(_marked, text), not chunk)
        except expat.ExpatError as error:
            self._refuse(f"this is not well-formed XML ({expat.ErrorString(error.code)})")
        ready, self._ready = self._ready, []
        self._since_unit = 0 if ready else self._since_unit + len(chunk)
        if self._since_unit > MAX_LINE:
            raise too_long(f"{self._name}, line {self._parser.CurrentLineNumber}", "unit")
        return ready

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if not self._open and tag != "tmx":
            self._refuse(f"this XML is <{tag:.40}>, not <tmx>. Export it as TMX")
        self._open.append(tag)
        if len(self._open) > MAX_DEPTH:
            self._refuse(f"elements are nested deeper than the limit of {MAX_DEPTH}")
        if tag == "header":
            self._source_language = _tag(attributes.get("srclang", ""))
        elif tag == "tu":
            declared = _tag(attributes.get("srclang", self._source_language))
            self._unit = Unit(self._parser.CurrentLineNumber, declared, {})
        elif tag == "tuv":
            self._language = _tag(attributes.get("xml:lang") or attributes.get("lang", ""))
            self._text, self._codes = [], {}
        elif tag in CODES and self._with_codes and CODES.isdisjoint(self._open[:-1]):
            self._text.append(self._code(tag, attributes))

    def _code(self, tag: str, attributes: dict[str, str]) -> str:
        """`x` is the same in each language, and `i` in both halves of a pair."""
        own = attributes.get("i", "") if tag in ("bpt", "ept") else f"#{len(self._codes)}"
        given = re.sub(r"\D", "", attributes.get("x", own))
        number = self._codes.setdefault(own, given or str(len(self._codes)))
        return {"bpt": "<g{}>", "ept": "</g{}>"}.get(tag, "<x{}/>").format(number)

    def _end(self, _: str) -> None:
        if (tag := self._open.pop()) == "tuv":
            text = "".join(self._text)
            self._unit.segments.setdefault(
                self._language, text.replace("\n", " ") if self._with_codes else text
            )
        elif tag == "tu":
            self._ready.append(self._unit)

    def _characters(self, text: str) -> None:
        if "seg" in self._open:
            is_text = CODES.isdisjoint(self._open)
            self._text.append(text if is_text else " " * bool(BREAK.search(text)))

    def _entity(self, name: str, *_: object) -> None:
        self._refuse(f"entities such as &{name:.40}; are not expanded. Write the text itself")

    def _refuse(self, fault: str) -> NoReturn:
        raise UserError(f"{self._name}, line {self._parser.CurrentLineNumber}: {fault}.") from None


def _marked(suspect: re.Match[str]) -> str:
    code = int(suspect[1], 16) if suspect[1] else int(suspect[2] or 0)
    return MARK if code <= 0xFFFF and NOT_XML.match(chr(code)) else suspect[0]


def _tag(language: str) -> str:
    return language.strip().lower().replace("_", "-")
