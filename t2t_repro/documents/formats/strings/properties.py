"""Java's resource bundles."""

import re

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.formats.strings import messages
from t2t_repro.documents.formats.strings.trees import Edit, edited
from t2t_repro.documents.parts import Skeleton, escaping, unescaped

USUAL_ENCODING = "latin-1"  # as Java reads one that is not UTF-8
GOES_ON = r"\\\r?\n[ \t\f]*+"
ENTRY = re.compile(
    rf"^[ \t\f]*+(?:[#!].*|(?P<key>(?:{GOES_ON}|\\.|[^\s:=\\])*+)(?:[ \t\f]|{GOES_ON})*+[:=]?"
    rf"(?:[ \t\f]|{GOES_ON})*+(?P<value>(?:{GOES_ON}|\\.|[^\r\n\\])*+))",
    re.MULTILINE | re.ASCII,
)
ESCAPE = re.compile(f"({GOES_ON}|{messages.ESCAPE.pattern[1:]}")
SPELLINGS = str.maketrans(messages.SPELLINGS)

in_ascii = messages.in_ascii


def encoded(translation: str, source: str, encoding: str) -> bytes:
    """Java would take a byte-order mark for part of the first key."""
    return translation.removeprefix("\ufeff").encode()


def parse(text: str, languages: Languages | None) -> Skeleton:
    """Only a file that shows itself to be UTF-8 gets more than ASCII, which every Java reads."""
    spell = in_ascii if text.isascii() else str
    write = escaping(lambda own: spell(own.translate(SPELLINGS)))
    edits, line, done = [], 1, 0
    for entry in (entry for entry in ENTRY.finditer(text) if entry["value"]):
        line, done = line + text.count("\n", done, entry.start()), entry.start()
        value = entry["value"]
        parts = unescaped(value, ESCAPE, lambda own: "" if "\n" in own else messages.meaning(own))
        is_format = re.search(r"\{\d", value) or "''" in value  # of MessageFormat
        doubled = "'" if is_format else messages.percent_in(value)
        segment = messages.segment_of(parts, line, entry["key"], write, doubled=doubled)
        edits.append(Edit(*entry.span("value"), [segment]))
    return edited(text, edits)
