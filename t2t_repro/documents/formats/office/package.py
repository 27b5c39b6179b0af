"""An Office file's zip. Its XML is one text, in which NULs part the names and the contents."""

import codecs
import io
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping

from t2t_repro.base.errors import UserError
from t2t_repro.documents.formats.xml import ENCODING, Node, tree_of
from t2t_repro.documents.parts import MAX_CHARACTERS, Malformed, Segment

MAX_MEMBERS = 10_000
MAX_UNPACKED = 200_000_000  # bytes
METHODS = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED
OLE = b"\xd0\xcf\x11\xe0"
# RuntimeError is for a password.
DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError


def text_in(content: bytes, name: str, wanted: str, kind: str) -> str:
    """Of the members whose names match. `kind` is what the file should be."""
    if content.startswith(OLE):
        raise UserError(f"{name} has a password or an old format. Save it again as {kind}.")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = archive.infolist()
            chosen = [own for own in members if re.fullmatch(wanted, own.filename)]
            _check_sizes(members, chosen, name)
            # With other methods, one read of zipfile's has no bound on its memory.
            is_usual = all(own.compress_type in METHODS for own in members)
            is_usual &= len({*archive.namelist()}) == len(members)
            if not chosen or not is_usual or archive.testzip():
                raise zipfile.BadZipFile
            return "\0".join(f"{own.filename}\0{_decoded(archive.read(own))}" for own in chosen)
    except DAMAGE:
        raise UserError(f"{name} is damaged, or is not {kind}.") from None


def _check_sizes(members: list[zipfile.ZipInfo], chosen: list[zipfile.ZipInfo], name: str) -> None:
    """zipfile stops at the sizes that the archive declares."""
    for size, limit, what in [
        (len(members), MAX_MEMBERS, "files"),
        (sum(own.file_size for own in members), MAX_UNPACKED, "bytes when unpacked"),
        (sum(own.file_size + 200 for own in chosen), MAX_CHARACTERS, "bytes of XML"),
    ]:
        if size > limit:
            raise UserError(f"{name} is over the limit of {limit:,} {what}. Split it.")


def _decoded(content: bytes) -> str:
    """The standards allow only these two encodings."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if "\0" in (text := content.decode("utf-16" if is_wide else "utf-8-sig")):
        raise ValueError
    return ENCODING.sub(lambda found: f"{found[0].removesuffix(found[1])}UTF-8", text)


def packed(translation: str, source: bytes) -> bytes:
    """In the same order and compression, as OpenDocument's `mimetype` needs."""
    changed, result = _members(translation), io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(source)) as old, zipfile.ZipFile(result, "w") as new:
        for member in old.infolist():
            like = zipfile.ZipInfo(member.filename, member.date_time)
            like.compress_type, like.external_attr = member.compress_type, member.external_attr
            if member.filename in changed:
                new.writestr(like, changed[member.filename])
                continue
            with old.open(member) as content, new.open(like, "w") as copy:
                shutil.copyfileobj(content, copy)
    return result.getvalue()


def _members(text: str) -> dict[str, str]:
    pieces = text.split("\0")
    return dict(zip(pieces[::2], pieces[1::2], strict=True))


def trees_in(text: str) -> dict[str, Node]:
    """The body comes first, and slide 2 before slide 10."""

    def order(name: str) -> tuple[bool, str]:
        is_body = bool(re.search(r"/slides/|/document\d*\.xml|^content|/sharedStrings", name))
        return not is_body, re.sub(r"\d+", lambda number: number[0].zfill(9), name)

    trees, members = {}, _members(text)
    for name in sorted(members, key=order):
        try:
            trees[name] = tree_of(members[name])
        except Malformed as error:
            raise Malformed(error.args[0], f"in {name:.100}, {error.args[1]}") from None
    return trees


def skeleton_of(trees: Mapping[str, Node]) -> Iterator[str | Segment]:
    for number, (name, tree) in enumerate(trees.items()):
        yield "\0" * bool(number) + f"{name}\0"
        yield from tree.skeleton()
