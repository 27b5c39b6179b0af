"""HTML, read as leniently as a browser reads it. Only text and a few attributes change."""

import re
from collections import Counter
from collections.abc import Callable
from html.parser import HTMLParser
from typing import NamedTuple

import webencodings

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents import parts as skeletons
from t2t_repro.documents.formats.entities import text_parts, writer
from t2t_repro.documents.formats.masking import masked, stretches
from t2t_repro.documents.parts import (
    Malformed,
    Output,
    Part,
    Role,
    Segment,
    Skeleton,
    is_changed,
    joined,
)
from t2t_repro.documents.placeholders import TEMPLATE, code_part, in_braces
from t2t_repro.text.languages import is_right_to_left, language_code
from t2t_repro.text.segmentation import has_words

COMMENT = r"<!--(?s:.*?)(?:-->|\Z)"
ENCODING = re.compile(
    rf"(?i){COMMENT}|<meta\s[^<>]{{0,200}}?charset\s*=\s*[\"']?([\w.:-]+)"
    r"|\A\W{0,9}<\?xml[^>]*encoding\s*=\s*[\"']([\w.-]+)"
)
OPENINGS = re.compile(rf"(?i){COMMENT}|<(!doctype|html|head|body|title)(?:\s[^<>]*+)?>")
FOREIGN_CODE = re.compile(  # PHP needs no end, and the braces are JSX's
    rf"(?P<apart>{COMMENT}|<(?i:script)\b(?s:.*?)(?:</(?i:script)|\Z))"
    rf"|{TEMPLATE}|<\?php\b(?s:.*)|(?<=\w=){in_braces()}"
)
ATTRIBUTE = re.compile(r"""(?<=[\s"'])([^\s"'=<>/]++)\s*+=\s*+(?:"([^"]*)"|'([^']*)'|([^\s>]+))""")
TEXT_ATTRIBUTES = {"alt", "title", "placeholder", "aria-label"}
CODE = {"code", "kbd", "samp", "var", "tt", "math", "svg"}
KEPT = {*CODE, "pre", "script", "style", "textarea", "xmp", "iframe", "noembed", "noframes"}
INLINE = {*CODE, "a", "abbr", "b", "bdi", "bdo", "big", "cite", "data", "del", "dfn", "em", "font"}
INLINE |= {"i", "ins", "mark", "nobr", "q", "s", "small", "span", "strike", "strong", "sub", "sup"}
INLINE |= {"time", "u", "img", "input", "wbr", "acronym"}
# These, and custom elements, are part of a sentence if they have text beside them.
MAY_BE_INLINE = re.compile(r"label|button|output|picture|\w+[-:].*")

VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param"}
VOID |= {"source", "track", "wbr"}
# An element whose end tag may be left out, and those whose start ends it. Any block ends a <p>.
CELLS = {"td", "th", "tr", "tbody", "tfoot"}
ENDED_BY = {"li": {"li"}, "dt": {"dt", "dd"}, "dd": {"dt", "dd"}, "option": {"option", "optgroup"}}
ENDED_BY |= {"td": CELLS, "th": CELLS, "tr": CELLS - {"td", "th"}}


class Token(NamedTuple):
    start: int
    kind: str  # start, empty, end, text or other
    name: str = ""
    attributes: tuple[tuple[str, str | None], ...] = ()


class Tokenizer(HTMLParser):
    """A token lasts until the next one, so nothing is respelt."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self.tokens = list[Token]()
        self.fault = ""  # of the last token
        try:
            self.feed(text)
        except AssertionError:  # how it refuses `<![nonsense`
            self._note("other")
            self.fault = "this markup cannot be read"
            return
        if self.rawdata:  # it waits for the end of a tag, a comment, a script or an entity
            is_text = not self.cdata_elem and not re.match("<[a-zA-Z/!?]", self.rawdata)
            self._note("text" if is_text else "other")
            self.fault = "" if is_text else "a tag, comment or script begins here and never ends"

    def _note(self, kind: str, name: str = "", attributes: tuple = ()) -> None:
        line, column = self.getpos()
        if kind != "text" or not self.tokens or self.tokens[-1].kind != "text":
            start = self._line_starts[line - 1] + column
            self.tokens.append(Token(start, kind, name, attributes))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._note("start", tag, tuple(attrs))

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._note("empty", tag, tuple(attrs))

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


def codec_of(label: str) -> str:
    """To a browser, ISO-8859-1 is Windows-1252, and a page that says UTF-16 is UTF-8."""
    known = webencodings.lookup(label)
    return known.codec_info.name if known and "utf-16" not in known.name else "utf-8"


def encoded(translation: str, source: str, encoding: str) -> bytes:
    """A page that declares no encoding gets one. A fragment has no place for it."""
    is_declared = source.startswith("\ufeff") or any(m.lastindex for m in ENCODING.finditer(source))
    if is_declared or translation.isascii() or translation == source:
        return translation.encode(encoding)
    found = {m[1].lower(): m for m in reversed([*OPENINGS.finditer(translation)]) if m[1]}
    if not found:
        return translation.encode("ascii" if source.isascii() else encoding, "xmlcharrefreplace")
    after = found.get("head") or found.get("html") or found.get("!doctype")
    at = after.end() if after else min(match.start() for match in found.values())
    return f'{translation[:at]}<meta charset="UTF-8"/>{translation[at:]}'.encode()


def parse(text: str, languages: Languages | None) -> Skeleton:
    reader = Reader(text, languages)
    return skeletons.skeleton_of(reader.parts(text, 1, is_whole=True), reader.write)


class Reader:
    """Of a page, or of the pieces of HTML in another document."""

    def __init__(self, document: str, languages: Languages | None) -> None:
        self._languages, self._opened = languages, [Open("", False, False)]
        self._names = Counter[str]()  # of the open elements
        self.write, self._write_attribute = writer(document), writer(document, "\"'")

    @property
    def is_keeping(self) -> bool:
        return self._opened[-1].is_kept

    def forget(self, all_too: bool = False) -> None:
        """What is open, unless it keeps its text as it is."""
        while self._opened[1:] and (all_too or not self.is_keeping):
            self._pop()

    def parts(self, text: str, line: int, is_whole: bool = False) -> list[Part]:
        self._text = text
        self._code = [match.span() for match in FOREIGN_CODE.finditer(text) if not match["apart"]]
        self._masked, self._line = masked(text, self._code), line
        tokens = (tokenizer := Tokenizer(self._masked)).tokens
        if tokenizer.fault and is_whole:
            raise Malformed(line + text.count("\n", 0, tokens[-1].start), tokenizer.fault)
        parts = [Part(text[: tokens[0].start if tokens else None], Role.STOP)]  # `</>` is no token
        for token, end in zip(tokens, [*(t.start for t in tokens[1:]), len(text)], strict=False):
            parts += self._of_token(token, end, parts[-2:])
            self._line += text.count("\n", token.start, end)
        return _with_options(_with_inline(parts), self.write, line)

    def _of_token(self, token: Token, end: int, before: list[Part]) -> list[Part]:
        markup, name = self._text[token.start : end], token.name
        was_keeping, attributes = self.is_keeping, dict(token.attributes)
        if (within := self._enter(token)).is_kept:
            is_labelled = (
                name in ("textarea", "iframe") and token.kind == "start" and not was_keeping
            )
            if is_labelled and not _is_unwanted(attributes):
                return [Part(markup, Role.STOP, inner=self._attributes(token, end))]
            kept = skeletons.word(markup)._replace(name=name)
            return [kept if within.is_word else Part(markup, Role.STOP)]
        if token.kind == "text":
            return self._of_text(token.start, end)
        part = Part(markup, _role(token, markup), name=name)
        if MAY_BE_INLINE.fullmatch(name):
            part = part._replace(unpaired=Role.STOP)
        if name == "br" and self._text[end : end + 200].lstrip()[:1].islower():
            part = joined([part], Role.BREAK)
        if token.kind in ("start", "empty"):
            part = part._replace(inner=self._attributes(token, end))
        if token.kind == "start" and name == "option" and "value" not in attributes:
            part = part._replace(label="kept" if _has_code(token) else name)
        is_item = part.role is Role.OPEN and _is_next_item(before, name, self._text[end : end + 1])
        return [*[Part("", Role.STOP)] * is_item, part]

    def _of_text(self, start: int, end: int) -> list[Part]:
        parts = []
        for first, last, is_code in stretches(self._code, start, end):
            markup = self._text[first:last]
            parts += [code_part(markup)] if is_code else text_parts(markup)
        return parts

    def _enter(self, token: Token) -> Open:
        """The element that the token is part of."""
        name, attributes, within = token.name, dict(token.attributes), self._opened[-1]
        if token.kind == "end" and self._names[name]:
            while (within := self._pop()).name != name:
                pass
        if token.kind not in ("start", "empty"):
            return within
        is_inline = name in INLINE or bool(MAY_BE_INLINE.fullmatch(name))
        ends_paragraph = not is_inline and name not in ("br", "script", "select")
        while name in ENDED_BY.get(within.name, ()) or (ends_paragraph and within.name == "p"):
            self._pop()
            within = self._opened[-1]
        wish = (attributes.get("translate") or "").lower()
        is_kept = name in KEPT or _is_unwanted(attributes)
        is_kept = (is_kept or within.is_kept) and (wish != "yes" or within.is_word)
        element = Open(
            name, is_kept, within.is_word or (is_kept and not within.is_kept and is_inline)
        )
        if name not in VOID and token.kind == "start":
            self._opened.append(element)
            self._names[name] += 1
            if len(self._opened) > 5 * skeletons.MAX_DEPTH:  # old pages leave many unclosed
                raise Malformed(self._line, "over 500 elements are open, which is the limit")
        return element

    def _pop(self) -> Open:
        self._names[self._opened[-1].name] -= 1
        return self._opened.pop()

    def _attributes(self, token: Token, end: int) -> Skeleton:
        attributes, settings = dict(token.attributes), self._settings(token)
        is_description = token.name == "meta" and attributes.get("name") == "description"
        is_button = token.name == "input" and attributes.get("type") in (
            "submit",
            "button",
            "reset",
        )
        is_label = is_button and "name" not in attributes  # with a name, a form sends its value
        texts = TEXT_ATTRIBUTES | {"content" * is_description, "value" * is_label}
        texts |= {"label" * (token.name in ("option", "optgroup"))}
        done = token.start + 1 + len(token.name)
        added = "".join(f' {n}="{value}"' for n, value in settings.items() if n not in attributes)
        skeleton: list[str | Segment] = [
            self._text[token.start : done] + added * (not _has_code(token))
        ]
        for match in ATTRIBUTE.finditer(self._masked, done, end):
            name, (first, last) = match[1].lower(), match.span(match.lastindex or 0)
            value: str | Segment = self._text[first:last]
            if name in texts:
                write = _quoted(self._write_attribute) if match[4] else self._write_attribute
                value = Segment(self._of_text(first, last), self._line, write)
            elif self._masked[first:last] == value:
                value = settings.get(name, value)
            skeleton += [self._text[done:first], value]
            done = last
        return [*skeleton, self._text[done:end]] if skeleton[1:] or added else ()

    def _settings(self, token: Token) -> dict[str, str]:
        """The language and the direction of the page, and of elements in the source's language."""
        if not self._languages:
            return {}
        (source, target), attributes = self._languages, dict(token.attributes)
        given = {n: attributes[n] or "" for n in ("lang", "xml:lang") if n in attributes}
        is_root = token.name == "html"
        own = [
            n
            for n, code in given.items()
            if is_root or language_code(code) == language_code(source)
        ]
        settings = dict.fromkeys(["lang"] * is_root + own, target)
        if is_right_to_left(source) != (is_leftward := is_right_to_left(target)) or is_leftward:
            is_directed = attributes.get("dir") in ("ltr", "rtl")
            is_ours = settings or token.name == "body"
            if (is_ours and is_directed) or (settings and is_leftward):
                settings["dir"] = "rtl" if is_leftward else "ltr"
        return settings


def _is_unwanted(attributes: dict[str, str | None]) -> bool:
    classes = (attributes.get("class") or "").split()
    return (attributes.get("translate") or "").lower() == "no" or "notranslate" in classes


def _has_code(token: Token) -> bool:
    """Masked, in place of an attribute. It may write any."""
    return any(name.startswith("xxxx") for name, _ in token.attributes)


def _is_next_item(before: list[Part], name: str, first_letter: str) -> bool:
    """In a menu without white space, only a style sets `Home</a><a>About` apart."""
    if before[-1].role is not Role.CLOSE:
        return False
    is_fused = before[0].text[-1:].islower() and first_letter.isupper()
    return is_fused or before[-1].name == name == "a"


def _role(token: Token, markup: str) -> Role:
    if token.kind == "other":  # a comment
        return Role.STOP if markup[:3].lower() == "<!d" else Role.EMPTY
    if token.name not in INLINE and not MAY_BE_INLINE.fullmatch(token.name):
        return Role.STOP
    if token.name in VOID or token.kind == "empty":
        return Role.EMPTY
    return Role.OPEN if token.kind == "start" else Role.CLOSE


def _with_inline(parts: list[Part]) -> list[Part]:
    """A label or a custom element with no text beside it is a block."""
    filled = [at for at, part in enumerate(parts) if part.markup.strip() or part.role is Role.STOP]
    opened: dict[str, list[int]] = {}
    for place, at in enumerate(filled):
        if (part := parts[at]).unpaired is not Role.STOP:
            continue
        if part.role is Role.OPEN:
            opened.setdefault(part.name, []).append(place)
        elif part.role is Role.CLOSE and opened.get(part.name):
            first = opened[part.name].pop()
            beside = [
                parts[own] for own in filled[first - 1 : first] + filled[place + 1 : place + 2]
            ]
            if not any(own.role is Role.TEXT and has_words(own.text) for own in beside):
                for own in (filled[first], at):
                    parts[own] = parts[own]._replace(role=Role.STOP)
    return parts


def _with_options(parts: list[Part], write: Callable[[Output], str], line: int) -> list[Part]:
    """A form sends the text of an option that has no value. So that text becomes its value."""
    result, at = [], 0
    while at < len(parts):
        tag, end = parts[at], at + 1
        while (
            tag.label
            and end < len(parts)
            and not (parts[end].role is Role.STOP and parts[end].name)
        ):
            end += 1
        if text := parts[at + 1 : end]:
            sent = (part for part in text if not re.match("</?[a-zA-Z!]", part.markup))
            pieces = (p.markup.replace('"', "&quot;" if p.role is Role.TEXT else '"') for p in sent)
            value = " ".join("".join(pieces).split())
            opening = Part(tag.markup, Role.STOP, label=f' value="{value}"', inner=tag.inner)
            inner = [Segment([opening, *text], line, _valued(write))] * (tag.label != "kept")
            tag = Part(skeletons.markup_of(parts[at:end]), Role.STOP, inner=inner)
        result.append(tag._replace(label=""))
        at, line = end, line + tag.markup.count("\n")
    return result


def _valued(write: Callable[[Output], str]) -> Callable[[Output], str]:
    def write_option(output: Output) -> str:
        tag, size = output[0], len("<option")
        assert isinstance(tag, Part)
        value = tag.label * is_changed(output)
        return f"{tag.markup[:size]}{value}{tag.markup[size:]}{write(output[1:])}"

    return write_option


def _quoted(write: Callable[[Output], str]) -> Callable[[Output], str]:
    return lambda output: f'"{write(output)}"' if is_changed(output) else write(output)
