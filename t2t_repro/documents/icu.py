"""ICU's messages, as `{count, plural, one {# book} other {# books}}`. Each case is translated."""

import re
from collections.abc import Sequence

from t2t_repro.documents.parts import Part, Role, joined, marked, text_of

CASE = r"\s*(?:=\d+|[\w-]+)\s*\{"
START = re.compile(rf"\{{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,(?:\s*offset:\d+)?{CASE}")
SYNTAX = re.compile(
    rf"(?P<start>{START.pattern})|\{{\{{[^{{}}]*\}}\}}|\{{[^{{}}]*\}}"
    rf"|(?P<next>\}}{CASE})|(?P<end>\}}\s*\}})|(?P<count>#)"
)


def with_cases_apart(parts: Sequence[Part]) -> Sequence[Part]:
    if not START.search(text := text_of(parts)):
        return parts
    depth, found = 0, []
    for match in SYNTAX.finditer(text):
        depth += bool(match["start"])
        if depth and match.lastgroup:
            found.append(match)
            depth -= bool(match["end"])

    def mark(number: int, inside: list[Part]) -> Part:
        return joined(inside, Role.WORD if found[number]["count"] else Role.STOP)

    return marked(parts, [match.span() for match in found], mark)
