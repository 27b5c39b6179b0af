"""Finding what is not language in a segment's text, so that the model never reads it."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence

from t2t_repro.documents.parts import (
    MAX_DEPTH,
    Part,
    Role,
    joined,
    marked,
    markup_of,
    text_of,
    too_deep,
)
from t2t_repro.text.segmentation import LETTER_OR_DIGIT, UNSPACED, WORD, joins, pattern
from t2t_repro.text.vocabulary import Side, alphabet_of

CASE = r"\s*(?:=\d+|[\w-]+)\s*\{"
START = re.compile(rf"\{{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,(?:\s*offset:\d+)?{CASE}")
SYNTAX = re.compile(
    rf"(?P<start>{START.pattern})|\{{\{{[^{{}}]*\}}\}}|\{{[^{{}}]*\}}"
    rf"|(?P<next>\}}{CASE})|(?P<end>\}}\s*\}})|(?P<count>#)"
)

_SIZES = r"[-+#0']{0,5}(?:\d{1,4}|\*)?(?:\.(?:\d{1,4}|\*))?(?:hh|ll|[hlLqjzt](?=[a-zX]))?"
_PRINTF = rf"%(?:\d{{1,3}}\$|\(\w{{1,99}}\))?{_SIZES}(?:[a-zA-Z@]|<PRI\w+>)"
_IN_URL = rf"[^\s<>\"“”()\p{{Extended_Pictographic}}{UNSPACED}]"
_NAME = r"[A-Za-z0-9_]"
_ALONE = r"(?<![A-Za-z0-9_.@/\\+-])"
WORDS = (
    rf"{_ALONE}(?:[A-Za-z][a-z0-9+.-]{{1,20}}://|www\.|mailto:)"
    rf"(?:{_IN_URL}|\({_IN_URL}{{0,99}}\))+(?<![.,;:!?'’»\]*])",
    rf"{_ALONE}[{LETTER_OR_DIGIT}_.+-]{{1,64}}+@(?:[{LETTER_OR_DIGIT}-]++\.)+{LETTER_OR_DIGIT}+",
    r"(?<!`)(?P<ticks>`{1,3})[^`\n]{1,500}(?<!\s)(?P=ticks)",
    rf"(?<!\d){_PRINTF}|{_PRINTF}(?![a-z])|%%|(?<!\d)%\d",  # but not `50%off`
    r"\{\{[^{}\n]{0,200}\}\}+|\{%[^\n]{0,200}?%\}|[%$#]?\{(?:[^{}\s]|\{\w{0,30}\}){0,99}\}",
    rf"&#?[a-zA-Z0-9]{{2,30}};|{_ALONE}[$@][A-Za-z_]{_NAME}*",
    r"(?<![^\s(\[\"'“‘])(?:--[a-z][\w-]*(?:=[\w/-]+)?|-[a-zA-Z]\b)",  # a command's option
    r"\{\w+, ?(?:number|date|time)\b[^{}\n]{0,99}\}",
    rf"{_ALONE}[A-Z]:\\(?:[\w.()-]++(?: [\w.()-]++){{0,3}}\\)++[\w.-]*(?<!\.)",  # with spaces
    rf"{_ALONE}(?:~?/|\.\.?/|[A-Z]:\\)[A-Za-z_.][A-Za-z0-9_./\\-]*(?<!\.)",  # a path
    # A file or a host, a call, a name with an underscore.
    rf"{_ALONE}(?<!{LETTER_OR_DIGIT})(?=[A-Za-z0-9/-]*+[_.(])(?:"
    rf"[A-Za-z0-9_/-]{{2,99}}+(?:\.[A-Za-z0-9_-]++){{1,9}}(?<=\.[a-z]{{2,4}})(?:/{_IN_URL}*(?<![.,;:!?]))?"
    rf"|[A-Za-z0-9_.]{{1,99}}+\(\)|[A-Za-z0-9]++(?:_++[A-Za-z0-9]++)+)(?!{LETTER_OR_DIGIT})",
    r"(?<![!-~])[!-~]{100,}",
)
NOT_LANGUAGE = pattern(
    r"(?P<tag></?(?P<name>\w[\w:.-]{0,50})"
    r"(?:\s+[\w:.-]+=(?:\"[^\"<]*\"|'[^'<]*'|[^\s<>\"']+)){0,30}\s*/?>)"
    rf"|(?P<word>{'|'.join(WORDS)})"
    r"|(?P<empty>(?:(?=[\p{Extended_Pictographic}\p{Regional_Indicator}]|.\ufe0f?\u20e3)\X)+)"
    r"|(?P<stop>(?<!\s)(?=[ ]?[ ]?\t|[ ]{3})\s+)"  # between columns
    r"|(?P<space>(?<=\w)[\u00a0\u202f\u2009](?=\w))"
)
# Text with none of these has nothing for NOT_LANGUAGE, which is slow.
SIGN = pattern(r"[^\p{L}\p{M}\d ,.;!?'\"“”’-]|[.;]\w|(?<!\w)-\S|[ ]{3}|[!-~]{100}|\u20e3|\u2139")
JOINER = pattern(r"[[!-~]--[a-zA-Z0-9]]{1,3}")
IN_ORDER = pattern(rf"(?<!%)(?:%%)*%{_SIZES}[a-zA-Z@<](?<!\$.)|\{{(?:[:!][^{{}}]*)?\}}")


class Alphabet:
    """The characters that a model can read, or write."""

    def __init__(self, side: Side) -> None:
        self._known = {*alphabet_of(side), " "}
        self._nearest = functools.lru_cache(maxsize=1 << 16)(self._find_nearest)

    def lacking(self, text: str) -> set[str]:
        if self._known.issuperset(text):
            return set()
        unknown = set(unicodedata.normalize("NFC", text)) - self._known
        return {character for character in unknown if self._nearest(character) is None}

    def readable(self, text: str) -> str:
        """With plain spaces and punctuation for the typographer's, and nothing invisible."""
        if self._known.issuperset(text):
            return text
        composed = unicodedata.normalize("NFC", text)
        return "".join(c if (near := self._nearest(c)) is None else near for c in composed)

    def _find_nearest(self, character: str) -> str | None:
        if character in self._known:
            return character
        if character.isspace() or (category := unicodedata.category(character)) == "Cf":
            return " " * character.isspace()
        usual = unicodedata.normalize("NFKC", character).replace("’", "'")
        return usual if category[0] == "P" and self._known.issuperset(usual) else None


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


def protected(parts: Sequence[Part], alphabet: Alphabet, line: int) -> list[Part]:
    """With all that must come through exactly in parts of its own, and each tag paired."""
    parts = with_cases_apart(parts)
    for find in (_not_language, lambda run: _not_in(alphabet, run)):
        runs = itertools.groupby(parts, lambda part: part.role is Role.TEXT)
        parts = [part for is_text, run in runs for part in (find([*run]) if is_text else run)]
    if all(part.role is Role.TEXT for part in parts):
        return list(parts)
    return list(_unglued(_merged(_paired(parts, line))))


def _not_language(run: list[Part]) -> list[Part]:
    if not SIGN.search(text := text_of(run)):
        return run
    matches = list(NOT_LANGUAGE.finditer(text))

    def mark(number: int, inside: list[Part]) -> Part:
        match = matches[number]
        if match["tag"] and not match["tag"].endswith("/>"):
            role = Role.CLOSE if match["tag"].startswith("</") else Role.OPEN
            return Part(markup_of(inside), role, name=f"<{match['name']}", unpaired=Role.WORD)
        if match["space"]:
            return Part(markup_of(inside), Role.SPACE, match["space"])
        role = Role.EMPTY if match["empty"] else Role.STOP if match["stop"] else Role.WORD
        return joined(inside, role)

    return marked(run, [match.span() for match in matches], mark)


def _not_in(alphabet: Alphabet, run: list[Part]) -> list[Part]:
    """A word with a character that the model cannot read stays whole."""
    if not alphabet.lacking(text := text_of(run)):
        return run
    matches = [match for match in WORD.finditer(text) if alphabet.lacking(match[0])]

    def mark(number: int, inside: list[Part]) -> Part:
        is_word = unicodedata.category(matches[number][0][0])[0] in "LN"
        return joined(inside, Role.WORD if is_word else Role.EMPTY)

    return marked(run, [match.span() for match in matches], mark)


def _paired(parts: Sequence[Part], line: int) -> list[Part]:
    """A tag without a partner gets another role, and a pair around nothing becomes one part."""
    result: list[Part] = []
    opened: list[int] = []

    def give_up(at: int) -> None:
        result[at] = joined([result[at]], result[at].unpaired or Role.EMPTY)

    for part in parts:
        result.append(part)
        if part.role is Role.OPEN:
            opened.append(len(result) - 1)
            if len(opened) > MAX_DEPTH:
                if not part.unpaired:
                    raise too_deep(line)
                give_up(opened.pop())
        elif part.role is Role.CLOSE:
            while opened and result[opened[-1]].name != part.name and result[opened[-1]].unpaired:
                give_up(opened.pop())
            if not opened or result[opened[-1]].name != part.name:
                give_up(-1)
                continue
            pair = result[(start := opened.pop()) :]
            if not (text := text_of(pair)).strip() and all(p.role is not Role.STOP for p in pair):
                result[start:] = [joined(pair, Role.SPACE if text else Role.EMPTY)]
    for at in opened:
        give_up(at)
    return result


def _merged(parts: list[Part]) -> list[Part]:
    """`%H:%M` is one word."""
    groups: list[list[Part]] = []
    for part in parts:
        last = [group[0] for group in groups[-2:]]
        roles = [x.role for x in (*last, part)]
        if roles == [Role.WORD, Role.TEXT, Role.WORD] and JOINER.fullmatch(last[1].text):
            groups[-2:] = [groups[-2] + groups[-1]]
        if part.role is Role.WORD and groups and groups[-1][0].role is Role.WORD:
            groups[-1].append(part)
        else:
            groups.append([part])
    return [joined(group, Role.WORD) if len(group) > 1 else group[0] for group in groups]


def _unglued(parts: list[Part]) -> Iterator[Part]:
    """What touches a word, as in `file%s`, is not a word itself."""
    texts = [" " if part.role is Role.STOP else part.text for part in parts]
    text, at = "".join(texts), 0
    for part, own in zip(parts, texts, strict=True):
        before, after = text[at - 1 : at], text[(at := at + len(own)) : at + 1]
        if part.role is not Role.WORD:
            yield part
        elif before.isalpha() and joins(before) and joins(after):
            yield joined([part], Role.SPACE)
        else:
            is_glued = joins(before) or joins(after) or before in (".", ",", ";")
            yield joined([part], Role.EMPTY) if is_glued else part
