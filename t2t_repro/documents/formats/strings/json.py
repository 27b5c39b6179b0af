"""Nested JSON, with any comments, and Flutter's ARB."""

import functools
import json
import re
from collections.abc import Callable

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.formats.strings import messages, plurals
from t2t_repro.documents.formats.strings.trees import Edit, Member, Messages, edited, margin_before
from t2t_repro.documents.parts import MAX_DEPTH, Malformed, Segment, Skeleton, escaping, too_deep

STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
COMMENT = re.compile(rf"({STRING})|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
LAST_COMMA = re.compile(rf"({STRING})|,(?=\s*+[\]}}])")
TOKEN = re.compile(rf"{STRING}|[{{}}\[\]]|[^\s{{}}\[\],:\"]++")


def parse(text: str, languages: Languages | None) -> Skeleton:
    root, escape = tree_of(text), escaper(text)

    def read(member: Member, key: str, number: str) -> Skeleton:
        content = text[member.span[0] + 1 : member.span[1] - 1]
        return ['"', message(content, member.line, key, number, languages, escape), '"']

    edits = list(Messages(text, languages, read).edits(root.children))
    for own in root.children:
        if own.key == "@@locale" and languages:
            edits.append(Edit(*own.span, [json.dumps(languages[1].replace("-", "_"))]))
    return edited(text, edits)


def encoded(translation: str, source: str, encoding: str) -> bytes:
    """Programs read JSON only as UTF-8, and most refuse a byte-order mark."""
    return translation.removeprefix("\ufeff").encode()


def escaper(text: str) -> Callable[[str], str]:
    """A file that spells all but ASCII as escapes goes on doing so."""
    dumps = functools.partial(json.dumps, ensure_ascii=text.isascii() and "\\u" in text)
    return lambda own: dumps(own)[1:-1]


def message(
    content: str,
    line: int,
    key: str,
    number: str,
    languages: Languages | None,
    escape: Callable[[str], str],
) -> Segment:
    parts = [
        part
        for piece, count in plurals.with_cases(content, languages)
        for part in ([messages.counting(piece, count)] if count else messages.parts_of(piece))
    ]
    doubled = messages.percent_in(content)
    return messages.segment_of(parts, line, key, escaping(escape), number, doubled)


def tree_of(text: str) -> Member:
    """Comments and final commas are allowed, as many tools allow them."""
    bare = COMMENT.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)
    bare = LAST_COMMA.sub(lambda found: found[1] or " ", bare)
    try:
        json.loads(bare, parse_int=str)
    except json.JSONDecodeError as error:
        raise Malformed(
            error.lineno, f"this is not JSON ({error.msg.removesuffix(' at')})"
        ) from None
    except RecursionError:
        raise too_deep(1) from None
    opened, key = [Member("", 0, 0, 1, (0, 0))], None
    line, done = 1, 0
    for token in TOKEN.finditer(bare):
        line, done = line + bare.count("\n", done, token.start()), token.start()
        parent = opened[-1]
        if token[0] in ("}", "]"):
            opened.pop().end = token.end()
            parent.span = parent.span[0], token.end()
        elif not key and len(opened) > 1 and bare[parent.span[0]] == "{":
            key = token
        else:
            name = json.loads(key[0]) if key else str(len(parent.children))
            start, key = (key or token).start(), None
            member = Member(name, start, token.end(), line, token.span())
            member.separator = f",{margin_before(text, start)}"
            member.text = json.loads(token[0]) if token[0].startswith('"') else None
            parent.children.append(member)
            opened += [member] * (token[0] in ("{", "["))
            if len(opened) > MAX_DEPTH:
                raise too_deep(line)
    return opened[0].children[0]
