"""From a file to characters. Archives are unpacked as they are read, and no encoding is guessed."""

import codecs
import contextlib
import dataclasses
import encodings.aliases
import functools
import io
import os
import pkgutil
import re
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

from t2t_repro.base.errors import UserError

MAX_RATIO = 200  # text unpacks to 3 to 5 times its size, and XML to about 20
FREE_BYTES = 8 << 20  # so much may unpack at any ratio
LOOK_AHEAD_SECONDS = 1  # what lies further on is checked as it is read
PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
ZIP_MARKS = (b"PK\3\4", b"PK\5\6")
OFFICE_MEMBERS = {"[Content_Types].xml", "mimetype"}
# What comes with a corpus: hidden files, Tatoeba's _about.txt, __MACOSX/, a read-me, a licence.
ASIDE = re.compile(
    r"(^|/)(\.[^./]|_about\.|__MACOSX/|(readme|licen[cs]e|info|terms)(\.txt|\.md)?$)", re.IGNORECASE
)

BYTE_ORDER_MARKS = {  # UTF-32's begins with UTF-16's, so it goes first
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8": (codecs.BOM_UTF8,),
}
# As browsers do: what is called Latin-1 usually has Windows's quotes and dashes in it.
WIDER = {"iso8859-1": "cp1252", "ascii": "utf-8", "utf-8-sig": "utf-8"}
WIDER |= {"utf-16": "utf-16-le", "utf-32": "utf-32-le"}  # only files without a mark use these

NOT_FOR_FILES = ("utf-7", "unicode-escape", "raw-unicode-escape")  # they can give half characters
# Strict decoding would fail a whole buffer at a time. Instead, bad bytes become a character that
# no text contains, so that the error can name their line.
BAD = "\0"


@dataclasses.dataclass(frozen=True)
class File:
    """A file on disk, or one member of a zip."""

    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.member}" if self.member else str(self.path)

    @property
    def suffix(self) -> str:
        """`.tsv` for `Pairs.TSV.gz`."""
        name = PurePath((self.member or self.path.name).lower())
        return name.with_suffix("").suffix if name.suffix in PACKED_SUFFIXES else name.suffix

    def is_office_document(self) -> bool:
        return not OFFICE_MEMBERS.isdisjoint(self._members() or [])

    def contents(self) -> list["File"]:
        """A zip's members, other than those that only come with a corpus. Else the file itself."""
        if (members := self._members()) is None or self.is_office_document():
            return [self]
        return [File(self.path, name) for name in members if not ASIDE.search(name)]

    @contextlib.contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """A zip stands for its one member."""
        if len(files := self.contents()) != 1:
            names = ", ".join(str(file.member) for file in files)
            raise UserError(f"{self} has {len(files)} files, not one ({names:.200}). Unpack it.")
        if member := files[0].member:
            with checked_zip(self.path) as archive:
                with _noticing_damage(str(self)):
                    content = archive.open(member)
                yield io.BufferedReader(_Metered(content, str(self)))
        else:
            if self.path.is_file():
                _look_ahead(self.path, (status := self.path.stat()).st_size, status.st_mtime_ns)
            with self.path.open("rb") as file:
                yield unpacked(file, str(self))

    def _members(self) -> list[str] | None:
        if self.member or not self.path.is_file():
            return None
        with self.path.open("rb") as file:
            if file.read(4) not in ZIP_MARKS:  # zipfile.is_zipfile would miss one that is cut short
                return None
        with checked_zip(self.path) as archive:
            return sorted(name for name in archive.namelist() if not name.endswith("/"))


def files_under(path: Path) -> Iterator[Path]:
    """The file itself, or a folder's files at any depth, in order and without hidden ones."""
    if not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        if not child.name.startswith("."):
            yield from files_under(child)


@contextlib.contextmanager
def checked_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    """zipfile stops at the sizes that the archive declares, so checking those is enough."""
    with _noticing_damage(str(path)):
        archive = zipfile.ZipFile(path)
    with archive:
        members = archive.infolist()
        _check_ratio(sum(member.file_size for member in members), path.stat().st_size, str(path))
        # With the other methods, one read of zipfile's has no bound on its memory.
        methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if any(member.flag_bits & 1 or member.compress_type not in methods for member in members):
            raise UserError(f"{path} has a password, or an unusual compression. Unpack it first.")
        yield archive


def unpacked(stream: Any, name: str) -> io.BufferedReader:
    """xopen goes by the content, since the stream that it gets has no name."""
    import xopen  # slow to import

    packed = _Metered(stream, name)
    content: Any = io.BufferedReader(packed)
    if not re.match(rb"BZh(?![1-9](1AY&SY|\x17rE8P))", content.peek()):  # text that xopen mistakes
        content = xopen.xopen(content, "rb", threads=0)
    return io.BufferedReader(_Metered(content, name, packed))


@functools.lru_cache(maxsize=1024)
def _look_ahead(path: Path, size: int, modified: int) -> None:
    """Refuses a file that is past the limit before its millions of lines are worked through."""
    with path.open("rb") as file:
        stream, deadline = unpacked(file, str(path)), time.monotonic() + LOOK_AHEAD_SECONDS
        if stream.peek(16)[:4] != os.pread(file.fileno(), 4, 0):  # it is packed
            while stream.read(1 << 20) and time.monotonic() < deadline:
                pass


def _check_ratio(size: int, packed_size: int, name: str) -> None:
    if size > FREE_BYTES + MAX_RATIO * packed_size:
        raise UserError(
            f"{name} unpacks to over {MAX_RATIO} times its size, which real text does not. "
            "If you trust it, unpack it first."
        )


@contextlib.contextmanager
def _noticing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # each format's library has exceptions of its own
        raise UserError(f"{name} is a damaged file, or cannot be read ({error}).") from None


class _Metered(io.RawIOBase):
    """Counts what is read, and holds that to the limit for what was read of `packed`."""

    def __init__(self, stream: Any, name: str, packed: "_Metered | None" = None) -> None:
        self._stream, self._name, self._packed = stream, name, packed
        self.count, self._ended = 0, False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _noticing_damage(self._name):
            if self._ended:  # after Ctrl-D, a terminal would wait again
                return 0
            # A pipe may give the mark at its start in parts. Neither call waits past a typed line.
            data = self._stream.read1(len(buffer)) if self.count else self._stream.readline(16)
        buffer[: len(data)] = data
        self.count, self._ended = self.count + len(data), not data
        if self._packed:
            _check_ratio(self.count, self._packed.count, self._name)
        return len(data)


codecs.register_error("t2t_mark", lambda error: (BAD, error.end))


@functools.cache
def _codecs() -> set[str]:
    modules = {module.name for module in pkgutil.iter_modules(encodings.__path__)}
    return {name.lower().replace(".", "_") for name in (*encodings.aliases.aliases, *modules)}


def codec_name(encoding: str) -> str:
    try:
        if encodings.normalize_encoding(encoding[:100].lower()).replace(".", "_") not in _codecs():
            raise LookupError(encoding)  # `lookup` would remember it for ever
        if (name := codecs.lookup(encoding).name) in NOT_FOR_FILES:
            raise LookupError(name)
        b"\0\0\0\0".decode(name, "t2t_mark")  # refuses a codec that is not for text
    except (LookupError, ValueError):
        common = "cp1252, mac-roman, cp1251, shift_jis and gb18030"
        raise UserError(f"unknown encoding {encoding!r:.40}. Common ones are {common}.") from None
    return WIDER.get(name, name)


def encoding_of(file: File, given: str | None) -> str | None:
    """--encoding is for those of a command's files that are not UTF-8."""
    if not given or not file.path.is_file():
        return given
    codec_name(given)
    with file.open() as stream:
        text = decoded(stream, None)
        chunks = iter(lambda: text.read(1 << 20), "")
        # ISO 2022 is valid UTF-8 too.
        return given if any(BAD in chunk or "\x1b$" in chunk for chunk in chunks) else None


def decoded(stream: io.BufferedReader, encoding: str | None) -> io.TextIOWrapper:
    """A byte-order mark overrules `encoding`. Look for BAD in what is read."""
    marked = (name for name, marks in BYTE_ORDER_MARKS.items() if stream.peek().startswith(marks))
    name = next(marked, codec_name(encoding or "utf-8"))
    return io.TextIOWrapper(stream, name, errors="t2t_mark", newline="\n")


def not_text(place: str, encoding: str) -> UserError:
    return UserError(
        f"{place}: this is not {encoding.upper()} text. Save it as UTF-8 text, or name its "
        "encoding, as in --encoding=cp1252 or --encoding=utf-16-le."
    )
