"""Two files that match line by line, or segment by segment as in WMT's SGML."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from t2t_repro.base.errors import UserError
from t2t_repro.data.readers import labels
from t2t_repro.data.readers.corpus import Corpus, Entry, Languages
from t2t_repro.text.files import File
from t2t_repro.text.lines import MAX_LINE, read_lines, too_long
from t2t_repro.text.pairs import side_by_side

START = re.compile(r"<(srcset|refset|tstset|mteval|doc|seg)[\s>]", re.IGNORECASE)
TAG = re.compile(r"<(/?seg|doc)(\s[^<>]{0,1000})?>", re.IGNORECASE)
ID = re.compile(r"""\b(?:doc)?id\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+))""", re.IGNORECASE)
ENTITY = re.compile(r"&(amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});")


class Segment(NamedTuple):
    line: int
    text: str
    identity: str  # its document and its number there


def read_segments(file: File, encoding: str | None) -> Iterator[Segment]:
    document = identity = ""
    start = size = 0  # the line and the length of the segment that is open
    parts: list[str] = []
    for number, line in enumerate(read_lines(file, encoding), start=1):
        position = 0
        for tag in TAG.finditer(line):
            kind, found = tag[1].lower(), ID.search(tag[2] or "")
            name = "".join(found.groups("")) if found else ""
            if (kind == "/seg") != bool(start):
                raise _unpaired(file, start or number)
            if kind == "doc":
                document = name
            elif kind == "seg":
                start, size, parts, identity = number, 0, [], f"{document} {name}".strip()
            else:
                text = " ".join([*parts, line[position : tag.start()]])
                yield Segment(start, ENTITY.sub(lambda e: html.unescape(e[0]), text), identity)
                start = 0
            position = tag.end()
        if start:
            parts.append(line[position:])
            if (size := size + len(parts[-1]) + 1) > MAX_LINE:
                raise too_long(f"{file}, line {start}", "segment")
    if start:
        raise _unpaired(file, start)


def _unpaired(file: File, line: int) -> UserError:
    return UserError(f"{file}, line {line}: <seg> and </seg> do not pair up.")


def language_suffix(file: File) -> str:
    """`de` for `train.de`, `train.de.gz`, `train.de.txt` and `test-ref.de.sgm`."""
    parts = (file.member or file.path.name).lower().rpartition("/")[2].split(".")
    while len(parts) > 1 and parts[-1] in ("gz", "bz2", "xz", "zst", "zip", "txt", "sgm", "sgml"):
        parts.pop()
    return parts[-1]


def read_two_files(
    source: File, target: File, in_sgml: bool, encoding: str | None, wanted: Languages | None
) -> Corpus:
    """The first is the source, unless the names say that the wanted languages are the other way."""
    name, suffixes = f"{source} and {target}", [language_suffix(f) for f in (source, target)]
    if source == target:
        raise UserError(f"{source} is given as both source and target. Give its translation.")
    if wanted and labels.find(suffixes, wanted) == (1, 0):
        return read_two_files(target, source, in_sgml, encoding, wanted)
    if wanted:
        labels.choose(suffixes, wanted, f"the pair {name}")  # refuses two other languages

    def lines() -> Iterator[Entry]:
        sides = read_lines(source, encoding), read_lines(target, encoding)
        for number, pair in enumerate(side_by_side(*sides, names=(source, target)), start=1):
            yield Entry(number, *pair)

    def segments() -> Iterator[Entry]:
        sides = read_segments(source, encoding), read_segments(target, encoding)
        for left, right in side_by_side(*sides, names=(source, target), unit="segment"):
            if left.identity != right.identity:
                raise UserError(
                    f"{source}, line {left.line} is segment {left.identity!r:.80}, but {target}, "
                    f"line {right.line} is {right.identity!r:.80}. They must match, in order."
                )
            yield Entry(left.line, left.text, right.text)

    layout = "SGML" if in_sgml else "aligned lines"
    return Corpus(name, layout, labels.languages_of(*suffixes), segments if in_sgml else lines)
