"""What site generators add to Markdown: MDX, Hugo's and Liquid's tags, formulas, wiki links."""

import re

from t2t_repro.documents.parts import Part, Role
from t2t_repro.documents.placeholders import TEMPLATE, between, code_part, in_braces

_BLANK_LINE = r"\n[ \t>]*\r?\n"
_UNLESS = rf"`|{_BLANK_LINE}"
_LISTINGS = "highlight|mermaid|katex|math|code|raw|comment|capture|javascript|stylesheet|schema"
# Code has none of this syntax. These find it well enough that none begins there.
_FENCED = r"^[ \t>]*+(?P<fence>`{3,}+(?![^\n]*`)|~{3,}+)(?s:.*?)(?:^[ \t>]*+(?P=fence)|\Z)"
_QUOTED = rf"(?P<ticks>`{{1,3}}+)(?:(?!(?P=ticks)|{_BLANK_LINE})(?s:.)){{1,1000}}+(?P=ticks)"
_IMPORT = r"import (?:(?=\{)|(?:[\w*][\w{}*, ]{0,500}? from )?['\"])"
_EXPORT = (
    r"export (?:(?=[{*])|(?:const|let|var) \w++ ?[=:]|(?:default )?(?:async )?function\b"
    r"|class \w++ (?=\{|extends)|default (?:(?=[({\[])|\w++(?:[(;]|\r?$)))"
)
SYNTAX = re.compile(
    "|".join(
        [
            rf"(?P<code>{_FENCED}|{_QUOTED}|\\[\\$`{{<])",
            rf"(?:\A|(?<=\A\n)|(?<=\A\r\n)|(?<=\n\n)|(?<=\n\r\n))(?:{_IMPORT}|{_EXPORT})"
            rf"(?:{in_braces(8)}|(?!\r?{_BLANK_LINE}|\r?\n\Z)(?s:.))*+",
            rf"^<[A-Z][\w.]*+\r?\n(?:{in_braces()}|\"[^\"<]*+\"|[^<>{{}}\"])*+>",
            r"\b\w++(?:\^\w{1,9}\^|~\w{1,9}~(?!~))\w*+",  # raised and lowered
            between(
                rf"\{{(?:\{{[<%]|%-?) *(?:{_LISTINGS})\b",
                rf"(?:/ *|end)(?:{_LISTINGS}) *-?[>%]\}}\}}?",
            ),
            TEMPLATE,
            between(r"\$\$", r"\$\$", _UNLESS),
            r"(?<!\d)\$(?![\s)/,])(?:[^$\n`\\]|\\.)++(?<![\s(])\$(?!\d)",  # $5 and 5$ are money
            between(r"\\\(", r"\\\)", _UNLESS),
            r"(?=\\\[[^\[\]]*?[\\^_=+<>/\n](?!\]))" + between(r"\\\[", r"\\\]", _UNLESS),
            between(
                r"\\begin\{(?:equation|align|gather)", r"\\end\{(?:equation|align|gather)\w*\*?\}"
            ),
            r"!?\[\[[^\[\]\n]++\]\](?![(\[])|\[(?:TOC|toc|-?@[^\[\]\n]++)\](?![(\[:])",
            r"(?<=>)[ \t]?\[![\w-]++\][-+]?",  # an alert
            rf"(?!\{{[^{{}}]*?(?:{_BLANK_LINE})){in_braces()}|(?<=\w=){in_braces()}",
        ]
    ),
    re.MULTILINE,
)
COMPONENT = re.compile(r"<(/?)([A-Z][a-z][\w.]*)")  # MDX's
ATTRIBUTES = re.compile(r"\{:? *[#.:][\w-]|\{:|\[-?@")  # or a citation: they follow a word
ALONE = re.compile(r"import |export |[ \t]?\[!|\[TOC|\[toc|\\begin")


def spans(text: str) -> list[tuple[int, int]]:
    """An alert's space stays outside, since it belongs to the quote's mark."""
    found = (match for match in SYNTAX.finditer(text) if not match["code"])
    return [(match.start() + match[0][0].isspace(), match.end()) for match in found]


def part_of(markup: str, before: bytes, after: bytes) -> Part:
    """`before` and `after` are a little of the file on either side."""
    ends_line = after.lstrip(b" \t")[:1] in (b"", b"\r", b"\n")
    begins_line = before.rstrip(b" \t>")[-1:] in (b"", b"\n")
    is_attributes = ATTRIBUTES.match(markup)
    if ALONE.match(markup) or (ends_line and (begins_line or is_attributes)):
        return Part(markup, Role.STOP)
    return Part(markup, Role.EMPTY) if is_attributes else code_part(markup)
