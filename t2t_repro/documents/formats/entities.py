"""Text in HTML and XML, with its entities and its white space."""

import html
import re
from collections.abc import Callable

from t2t_repro.documents.formats.text import wrap_between
from t2t_repro.documents.parts import Output, Part, Role, escaping, unescaped

ENTITY = re.compile(r"(&(?:#[xX][0-9a-fA-F]{1,8}|#[0-9]{1,8}|[a-zA-Z][a-zA-Z0-9]{1,31});?)")
ENTITY_OR_SPACES = re.compile(rf"({ENTITY.pattern[1:-1]}|[ \t\r\n]{{2,}}|[\t\r\n])")
NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def text_parts(markup: str) -> list[Part]:
    parts = unescaped(markup, ENTITY_OR_SPACES, lambda s: " " if s.isspace() else _meaning(s))
    for at, part in enumerate(parts):
        if part.markup.isspace() and ("\n" in part.markup or "\r" in part.markup):
            before, after = (parts[i].text if 0 <= i < len(parts) else "" for i in (at - 1, at + 1))
            parts[at] = wrap_between(before, part._replace(role=Role.WRAP), after)
        elif part.markup == part.text and ENTITY.fullmatch(part.markup) and part.markup[-1] == ";":
            parts[at] = Part(part.markup, Role.EMPTY)  # one that only its DTD knows
    return parts


def writer(document: str, quotes: str = "", is_xml: bool = False) -> Callable[[Output], str]:
    """It escapes markup and `quotes`, and whatever else the document only has as an entity."""
    usable = (e for e in ENTITY.findall(document) if ";" in e and (not is_xml or e[1] == "#"))
    entities = {_meaning(entity): entity for entity in usable}
    if is_xml:  # HTML reads &#150; as a dash, and takes &#X96; too
        entities = {c: f"&#{ord(c)};" for c in entities if len(c) == 1}
    written = set(document)
    spellings = {c: e for c, e in entities.items() if len(c) == 1 and not c.isascii()}
    spellings = {c: entity for c, entity in spellings.items() if c not in written}
    table = str.maketrans({c: html.escape(c) for c in f"&<>{quotes}"} | spellings)
    return escaping(lambda text: NOT_XML.sub("", text).translate(table))


def _meaning(entity: str) -> str:
    return html.unescape(entity) or entity
