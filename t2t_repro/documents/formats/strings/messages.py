"""One string of an application, with its escapes, placeholders and any HTML, as a segment."""

import re
from collections.abc import Callable, Sequence

from t2t_repro.documents.formats.strings.plurals import count_in
from t2t_repro.documents.formats.text import with_line_ends
from t2t_repro.documents.parts import (
    Output,
    Part,
    Role,
    Segment,
    joined,
    marked,
    markup_of,
    text_of,
    unescaped,
    word,
)

ESCAPE = re.compile(r"((?:\\[uU][0-9a-fA-F]{4})++|\\(?s:.))")
MEANINGS = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"}
SPELLINGS = {"\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"}
BLOCK = r"(?i:</?(?:p|br|hr|li|[uo]l|div|h[1-6]|t[dhr]|table|blockquote)\b[^<>]{0,500}>)"
# i18next's and vue-i18n's references, and printf's line end.
SYNTAX = re.compile(rf"(?P<stop>{BLOCK}|%n\b)|\$t\([^()]{{1,200}}\)|@(?:\.\w+)?:[\w.]*\w|%arg")
CHROME = r"\$[1-9](?![.,]?\d)"
QUOTED = r"'[{}][^']{0,99}'"  # by Java's MessageFormat
PRINTF = re.compile(r"%(?:\d+\$)?[-+#0,]*\d*(?:\.\d+)?l{0,2}[sdfiu@](?![a-z]{3})|%#@")
NOT_ASCII = re.compile(r"[^\0-~]+")


def meaning(escape: str) -> str:
    if len(escape) > 2:
        return bytes.fromhex(re.sub(r"\\[uU]", "", escape)).decode("utf-16-be", "replace")
    return MEANINGS.get(escape[1], escape[1])


def parts_of(content: str) -> list[Part]:
    """Of a string with backslashes."""
    return unescaped(content, ESCAPE, meaning)


def in_ascii(text: str) -> str:
    def spelt(found: re.Match[str]) -> str:
        return "".join(f"\\u{unit}" for unit in found[0].encode("utf-16-be").hex(" ", 2).split())

    return NOT_ASCII.sub(spelt, text)


def segment_of(
    parts: Sequence[Part],
    line: int,
    key: str,
    write: Callable[[Output], str],
    number: str = "",
    doubled: str = "",
) -> Segment:
    """`number` decides its plural. A program reads each of the `doubled` signs as one."""
    if number and (count := count_in(text_of(parts))):
        parts = marked(parts, [count.span()], lambda _, own: counting(markup_of(own), number))
    signs = "|".join(re.escape(2 * sign) for sign in doubled) or "(?!)"
    syntax = SYNTAX.pattern + f"|{CHROME}" * key.endswith(".message")
    syntax += f"|{QUOTED}" * ("'" in doubled)
    found = [*re.finditer(f"(?P<sign>{signs})|{syntax}", text_of(parts))]

    def mark(at: int, inside: list[Part]) -> Part:
        if found[at]["sign"]:
            return Part(markup_of(inside), Role.TEXT, found[at][0][0])
        return joined(inside, Role.STOP if found[at]["stop"] else Role.WORD)

    table = str.maketrans({sign: 2 * sign for sign in doubled})

    def written(output: Output) -> str:
        pieces = list(output)
        for at, own in enumerate(pieces):
            after = pieces[min(at + 1, len(pieces) - 1)]
            if isinstance(own, str) and isinstance(after, Part) and after.markup[:1] in ("{", "#"):
                is_quoting = own.endswith("'") and "'" not in doubled and after.markup[:2] != "{{"
                own = f"{own[:-1]}’" if is_quoting and own[-2:-1].isalpha() else own  # in ICU
            pieces[at] = own.translate(table) if isinstance(own, str) else own
        return write(pieces)

    parts = marked(parts, [match.span() for match in found], mark)
    return Segment(with_line_ends(parts) if parts else [], line, written, key, has_lines=True)


def counting(markup: str, number: str) -> Part:
    return word(markup)._replace(number=number)


def percent_in(text: str) -> str:
    """The sign, if the string is a format of printf's, where it has to be doubled."""
    return "%" * bool(PRINTF.search(text.replace("%%", "")))
