"""HTML, read as leniently as a browser reads it. Only text and a few attributes change."""

import re
from collections.abc import Callable
from html.parser import HTMLParser
from typing import NamedTuple

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents import parts as skeletons
from t2t_repro.documents.formats.entities import text_parts, writer
from t2t_repro.documents.parts import Malformed, Output, Part, Role, Segment, Skeleton, joined
from t2t_repro.text.languages import language_code

ENCODING = re.compile(r"<meta\s[^<>]{0,200}?charset\s*=\s*[\"']?([\w.:-]+)", re.IGNORECASE)
ATTRIBUTE = re.compile(r"""(?<=[\s"'])([^\s"'=<>/]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""")
TEXT_ATTRIBUTES = {"alt", "title", "placeholder", "aria-label"}
CODE = {"code", "kbd", "samp", "var", "tt", "math", "svg"}
KEPT = {*CODE, "pre", "script", "style", "textarea", "xmp", "iframe", "noembed", "noframes"}
INLINE = {*CODE, "a", "abbr", "b", "bdi", "bdo", "big", "cite", "data", "del", "dfn", "em", "font"}
INLINE |= {"i", "ins", "mark", "nobr", "q", "s", "small", "span", "strike", "strong", "sub", "sup"}
INLINE |= {"time", "u", "img", "input", "wbr"}

VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param"}
VOID |= {"source", "track", "wbr"}
# An element whose end tag may be left out, and those whose start ends it. Any block ends a <p>.
CELLS = {"td", "th", "tr", "tbody", "tfoot"}
ENDED_BY = {"li": {"li"}, "dt": {"dt", "dd"}, "dd": {"dt", "dd"}, "option": {"option", "optgroup"}}
ENDED_BY |= {"td": CELLS, "th": CELLS, "tr": CELLS - {"td", "th"}}


class Token(NamedTuple):
    start: int
    line: int
    kind: str  # start, end, text or other
    name: str = ""
    attributes: tuple[tuple[str, str | None], ...] = ()


class Tokenizer(HTMLParser):
    """A token lasts until the next one, so nothing is respelt."""

    def __init__(self, text: str, line: int) -> None:
        super().__init__()
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self._first_line, self.tokens = line, list[Token]()
        self.cut_short_at: int | None = None  # the line of markup that never ends
        try:
            self.feed(text)
        except AssertionError:  # how it refuses `<![nonsense`
            raise Malformed(self.getpos()[0] + line - 1, "this markup cannot be read") from None
        if self.rawdata:  # it waits for the end of a tag, a comment, a script or an entity
            is_text = not self.cdata_elem and not re.match("<[a-zA-Z/!?]", self.rawdata)
            self._note("text" if is_text else "other")
            self.cut_short_at = None if is_text else self.tokens[-1].line

    def _note(self, kind: str, name: str = "", attributes: tuple = ()) -> None:
        line, column = self.getpos()
        if kind != "text" or not self.tokens or self.tokens[-1].kind != "text":
            start = self._line_starts[line - 1] + column
            self.tokens.append(Token(start, line + self._first_line - 1, kind, name, attributes))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._note("start", tag, tuple(attrs))

    handle_startendtag = handle_starttag

    def handle_endtag(self, tag: str) -> None:
        self._note("end", tag)

    def handle_data(self, data: str) -> None:
        self._note("text")

    def handle_comment(self, data: str) -> None:
        self._note("other")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]


class Open(NamedTuple):
    name: str
    is_kept: bool
    is_word: bool  # a kept inline element, or within one


def parse(text: str, languages: Languages | None) -> Skeleton:
    if line := (tokenizer := Tokenizer(text, 1)).cut_short_at:
        raise Malformed(line, "a tag, comment or script begins here and never ends")
    return skeletons.skeleton_of(parts_of(text, tokenizer.tokens, languages), writer(text))


def parts_of(text: str, tokens: list[Token], languages: Languages | None) -> list[Part]:
    parts = [Part(text[: tokens[0].start if tokens else None], Role.STOP)]  # `</>` is no token
    opened = [Open("", False, False)]
    write_attribute = writer(text, "\"'")
    for token, end in zip(tokens, [*(t.start for t in tokens[1:]), len(text)], strict=False):
        markup, name = text[token.start : end], token.name
        within = _enter(opened, token, markup) if token.kind == "start" else opened[-1]
        if token.kind == "end" and (names := [element.name for element in opened]).count(name):
            at = len(names) - 1 - names[::-1].index(name)
            within, opened = opened[at], opened[:at]
        if within.is_kept:
            kept = skeletons.word(markup)._replace(name=name)
            parts.append(kept if within.is_word else Part(markup, Role.STOP))
        elif token.kind == "text":
            parts += text_parts(markup)
        else:
            part = Part(markup, _role(token, markup), name=name)
            if name == "br" and text[end : end + 200].lstrip()[:1].islower():
                part = joined([part], Role.BREAK)
            if part.role is Role.OPEN and _is_next_item(parts[-2:], name, text[end : end + 1]):
                parts.append(Part("", Role.STOP))
            is_start = token.kind == "start"
            inner = _attributes(markup, token, languages, write_attribute) if is_start else ()
            parts.append(part._replace(inner=inner))
    return parts


def _is_next_item(before: list[Part], name: str, first_letter: str) -> bool:
    """In a menu without white space, only a style sets `Home</a><a>About` apart."""
    if before[-1].role is not Role.CLOSE:
        return False
    is_fused = before[0].text[-1:].islower() and first_letter.isupper()
    return is_fused or before[-1].name == name == "a"


def _role(token: Token, markup: str) -> Role:
    if token.kind == "other":  # a comment, or a template's code
        return Role.STOP if markup[:3].lower() == "<!d" else Role.EMPTY
    if token.name not in INLINE:
        return Role.STOP
    if token.name in VOID or markup.endswith("/>"):
        return Role.EMPTY
    return Role.OPEN if token.kind == "start" else Role.CLOSE


def _enter(opened: list[Open], token: Token, markup: str) -> Open:
    name, attributes = token.name, dict(token.attributes)
    ends_paragraph = name not in INLINE and name not in ("br", "label", "button", "script")
    while name in ENDED_BY.get(opened[-1].name, ()) or (ends_paragraph and opened[-1].name == "p"):
        opened.pop()
    parent, wish = opened[-1], (attributes.get("translate") or "").lower()
    is_kept = (
        name in KEPT or wish == "no" or "notranslate" in (attributes.get("class") or "").split()
    )
    is_kept = (is_kept or parent.is_kept) and (wish != "yes" or parent.is_word)
    is_word = parent.is_word or (is_kept and not parent.is_kept and name in INLINE)
    element = Open(name, is_kept, is_word)
    if name not in VOID and not markup.endswith("/>"):
        opened.append(element)
        if len(opened) > 5 * skeletons.MAX_DEPTH:  # old pages leave many unclosed
            raise Malformed(token.line, "over 500 elements are open, which is the limit")
    return element


def _attributes(
    tag: str, token: Token, languages: Languages | None, write: Callable[[Output], str]
) -> Skeleton:
    skeleton: list[str | Segment] = []
    done, attributes = 0, dict(token.attributes)
    is_description = token.name == "meta" and attributes.get("name") == "description"
    is_button = token.name == "input" and attributes.get("type") in ("submit", "button", "reset")
    is_label = is_button and "name" not in attributes  # with a name, a form sends its value
    texts = TEXT_ATTRIBUTES | {"content" * is_description, "value" * is_label}
    for match in ATTRIBUTE.finditer(tag):
        name, (start, end) = match[1].lower(), match.span(match.lastindex or 0)
        value: str | Segment = tag[start:end]
        if name in texts:
            value = Segment(
                text_parts(tag[start:end]), token.line, _quoted(write) if match[4] else write
            )
        elif name in ("lang", "xml:lang") and languages:
            is_source = language_code(tag[start:end]) == language_code(languages[0])
            value = languages[1] if is_source or token.name == "html" else value
        skeleton += [tag[done:start], value]
        done = end
    return [*skeleton, tag[done:]] if skeleton else ()


def _quoted(write: Callable[[Output], str]) -> Callable[[Output], str]:
    return lambda output: f'"{write(output)}"' if str in map(type, output) else write(output)
