"""gettext's catalogues. A library would write every entry anew, so they are filled in place."""

import dataclasses
import functools
import gettext
import re
from collections.abc import Collection, Iterator

from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents import parts as skeletons
from t2t_repro.documents.formats.text import with_line_ends
from t2t_repro.documents.parts import Entry, Malformed, Output, Part, Role, Segment, Skeleton
from t2t_repro.documents.placeholders import in_braces
from t2t_repro.text.languages import language_code

STRING = re.compile(r'"((?:[^"\\\r\n]|\\.)*+)"')
STRINGS = r'(?:\s*"(?:[^"\\\r\n]|\\.)*+")++'
ENCODING = re.compile(
    r'\A\ufeff?(?:\s*+#[^\n]*)*+\s*+msgid\s*""\s*msgstr(?:\s*+"(?![^\n]*charset=)[^\n]*)*+'
    r'\s*"[^\n]*?charset=([\w.:-]+)'
)
ENTRY = re.compile(
    rf"(?P<comments>(?:\s*#(?![~|])[^\n]*\n)*+)(?P<gap>\s*+)(?:#\|[^\n]*\n\s*)*+"
    rf"(?:msgctxt(?P<context>{STRINGS})\s+)?(?P<start>msgid)(?P<one>{STRINGS})\s+"
    rf"(?:msgid_plural(?P<many>{STRINGS})\s+)?"
    rf"(?P<translations>msgstr(?:\[\d+\])?{STRINGS}(?:\s+msgstr\[\d+\]{STRINGS})*+)"
    r"(?![ \t]*[^\s#])",
    re.ASCII,
)
FUZZY = re.compile(r"^#,.*\bfuzzy\b", re.MULTILINE)
OBSOLETE = re.compile(r"(?:\s*+#(?!~)[^\n]*+)*+\s*+(?:#~[^\n]*+\n?|\Z)")
ESCAPE = re.compile(r"(\\(?:[0-7]{1,3}|x[0-9a-fA-F]+|.))")
MEANINGS = {"n": "\n", "t": "\t", '"': '"', "\\": "\\", "r": "\r"}
# A menu's _Open, E&xit or (&F), but not R&D, a_name or &amp;.
ACCELERATOR = re.compile(
    r"(?<![\w%{$&/.:#@-])(?:(?:[A-Z][a-z]*+|[a-z]*+(?=&))(?=[_&][a-z])|)([_&])[^\W_]++(?![\w;(/]|\.\w)"
)
PRINTF = {"c", "objc", "python", "php", "perl", "javascript", "ruby", "go", "awk", "tcl", "lua"}
PRINTF |= {"java-printf", "gcc-internal", "gfc-internal", "boost", "d", "elisp", "object-pascal"}
BRACES = {"python-brace", "csharp", "rust", "c++"}
# Where the format is known, these are directives too: `% d`, `%(d`, `%I64u`, `%(a-b)s`, `1%sx`.
DIRECTIVE = (
    r"%(?:\d{1,3}\$)?[-+#0',]{0,5}(?:[ I]|\((?=[\d.,]{0,9}[dfeg](?![\w)]))"
    r"|\(\w*+[^\w)][^()]{0,99}\)|(?<=[\d%]%))[-+ #0\d.*]{0,9}[hlLjzt]{0,2}[a-zA-Z]"
)
LISP = r"~[\d,:@]{0,9}[^\d,:@\s]"
ANY_DIRECTIVE = re.compile(r"%(?:\([^()]*\))?[^a-zA-Z@%]{0,9}[a-zA-Z@]|\{[^{}]*\}")
UTF_8 = "Content-Type: text/plain; charset=UTF-8"
RULE = re.compile(r"Plural-Forms: *nplurals *= *([1-9]) *; *plural *=([^;\\]+)")


def encoded(translation: str, source: str, encoding: str) -> bytes:
    """gettext reads neither a byte-order mark nor UTF-16."""
    return translation.removeprefix("\ufeff").encode()


def parse(text: str, languages: Languages | None) -> Skeleton:
    entries, newline = _entries(text), "\r\n" if "\r\n" in text else "\n"
    header = next((e for e in entries if not _content(e["one"]) and "msgctxt" not in e[0]), None)
    fields = _content(header["translations"]) if header else ""
    empty = [e for e in entries if _content(e["one"]) and not _content(e["translations"])]
    is_template = "nplurals=INTEGER" in fields and bool(languages)
    rule = _plural_rule(fields, languages) if is_template or any(e["many"] for e in empty) else ""
    skeleton: list[str | Segment] = []
    done, line = 0, 1
    if empty and not header:
        skeleton.append(
            f'msgid ""{newline}{_header("", "", rule, languages, newline)}{newline * 2}'
        )
    if header:
        skeleton.append(text[: header.start("translations")])
        skeleton.append(_header(header["translations"], fields, rule, languages, newline))
        done = header.end()
        line += text.count("\n", 0, done)
    for entry in (entry for entry in empty if entry.start() >= done):
        own = line + text.count("\n", done, entry.start("start"))
        skeleton += [text[done : entry.start()], _fuzzy(entry, newline)]
        skeleton += _translations(entry, rule, own, newline)
        line, done = line + text.count("\n", done, entry.end()), entry.end()
    return [*skeleton, text[done:]]


def entries(text: str, languages: Languages) -> Iterator[Entry]:
    """Of a plural, the first form goes with the singular, and the second with the plural."""
    line, done = 1, 0
    for entry in _entries(text):
        line, done = line + text.count("\n", done, entry.start("start")), entry.start("start")
        forms = list(map(_content, re.findall(STRINGS, entry["translations"])))
        sources = [_content(entry["one"]), _content(entry["many"] or "")]
        if not sources[0] and not entry["context"]:
            _header("", forms[0], "", languages, "")  # refuses another language
        is_draft = bool(FUZZY.search(entry["comments"]))
        for source, target in zip(
            sources[len(forms) == 1 and bool(sources[1]) :], forms, strict=False
        ):
            if source and target:
                parts = _segment(source, _formats(entry), line, "").parts
                for sign in {own.markup for own in parts if not own.text} & {"&", "_"}:
                    target = re.sub(rf"\({sign}\w\)|{sign}(?=\w)", "", target, count=1)
                other = _segment(target, _formats(entry), line, "").parts
                yield Entry(
                    _key(entry), parts, other, line, is_draft, _content(entry["context"] or "")
                )


def merged(text: str, earlier: str, languages: Languages, dropped: Collection[str]) -> str:
    """With the `earlier` file's header, translations, flags and translators' comments."""
    known = {_key(own): own for own in _entries(earlier) if _content(own["translations"])}
    pieces, done, newline = [], 0, "\r\n" if "\r\n" in text else "\n"
    if (header := known.get("")) and "" not in map(_key, _entries(text)):
        pieces.append(header[0] + 2 * newline)
    for entry in _entries(text):
        if (old := known.get(key := _key(entry))) and key not in dropped:
            was, now = (re.findall("#[^\r\n]*", own["comments"]) for own in (old, entry))
            comments = [own for own in was if own[1:2] not in (".", ":", ",")]
            comments += [own for own in now if own[1:2] in (".", ":")]
            comments += [own for own in was if own[1:2] == ","]
            margin = entry[0][: -len(entry[0].lstrip())]
            body = text[entry.end("gap") : entry.start("translations")] + old["translations"]
            pieces += [text[done : entry.start()], margin, newline.join([*comments, body])]
            done = entry.end()
    return "".join(pieces) + text[done:]


def _key(entry: re.Match[str]) -> str:
    return "\4".join(_content(entry[own]) for own in ("context", "one", "many") if entry[own])


def _entries(text: str) -> list[re.Match[str]]:
    entries, at = [], 0
    while at < len(text):
        if entry := ENTRY.match(text, at):
            entries.append(entry)
        elif not (entry := OBSOLETE.match(text, at)):
            raise _malformed(text, at)
        at = entry.end()
    return entries


def _malformed(text: str, at: int) -> Malformed:
    first = text.count("\n", 0, at) + 1
    for number, line in enumerate(text[at:].split("\n", 1000)[:1000], first):
        if not re.fullmatch(rf"\s*+(#.*|(msg[a-z_]+(\[\d+\])?)?{STRINGS})?\s*+", line, re.ASCII):
            return Malformed(number, "this is no comment, and no keyword with a quoted string")
    blank = len(re.findall("\n", re.match(r"(\s*+#[^\n]*+)*+\s*", text[at:])[0]))  # type: ignore[index]
    return Malformed(first + blank, "this entry needs a msgid and then a msgstr")


def _content(strings: str) -> str:
    return "".join(STRING.findall(strings))


def _plural_rule(fields: str, languages: Languages | None) -> str:
    """The header's if it is for the target language, and else gettext's usual one."""
    names_language = re.search(r"(^|\\n)Language: *\w", fields)
    if (match := RULE.search(fields)) and (names_language or not languages):
        return match[0]
    try:
        return f"Plural-Forms: {get_plural((languages or '  ')[1].replace('-', '_')).plural_forms}"
    except (ValueError, UnknownLocaleError):
        raise Malformed(1, "the header needs Plural-Forms for this target language") from None


def _header(markup: str, fields: str, rule: str, languages: Languages | None, newline: str) -> str:
    """Says what a template leaves open."""
    lines = {line.partition(":")[0]: line for line in fields.split("\\n") if line}
    changes = {"Plural-Forms": f"{rule.rstrip(';')};"} if rule and rule not in fields else {}
    language = lines.get("Language", "").partition(":")[2].strip()
    if languages and not language:
        changes["Language"] = f"Language: {languages[1]}"
    elif languages and language_code(language) != language_code(languages[1]):
        raise Malformed(
            1, f"this catalogue is for {language:.20}, but the model writes {languages[1]}"
        )
    if not re.search("(?i)charset=utf-8", lines.get("Content-Type", "")):
        changes["Content-Type"] = UTF_8
    if not changes:
        return markup
    return newline.join(['msgstr ""', *(f'"{line}\\n"' for line in (lines | changes).values())])


def _fuzzy(entry: re.Match[str], newline: str) -> str:
    """The entry as far as its translations."""
    comments, rest = entry["comments"], entry.string[entry.end("gap") : entry.start("translations")]
    if FUZZY.search(comments):
        return comments + entry["gap"] + rest
    flagged, count = re.subn("^#,", "#, fuzzy,", comments, count=1, flags=re.MULTILINE)
    return flagged + entry["gap"] + f"#, fuzzy{newline}" * (not count) + rest


def _formats(entry: re.Match[str]) -> set[str]:
    return {*re.findall(r"(?<![\w+-])(?!no-)([\w+-]+)-format", entry["comments"])}


def _translations(entry: re.Match[str], rule: str, line: int, newline: str) -> Skeleton:
    flags = _formats(entry)
    one = _segment(_content(entry["one"]), flags, line, newline)
    one = dataclasses.replace(one, key=_content(entry["context"] or ""))
    if not entry["many"]:
        return ["msgstr ", one]
    many, match = _segment(_content(entry["many"]), flags, line, newline), RULE.search(rule)
    assert match
    first, is_alone = _form_of_one(match[2])
    counts = [len(ANY_DIRECTIVE.findall(entry[form])) for form in ("one", "many")]
    has_number = counts[0] >= max(counts[1], 1)
    singular = first if is_alone or (has_number and match[1] != "1") else None
    skeleton: list[str | Segment] = []
    for n in range(int(match[1])):
        skeleton += [f"{newline * bool(n)}msgstr[{n}] ", one if n == singular else many]
    return skeleton


@functools.lru_cache(maxsize=16)
def _form_of_one(expression: str) -> tuple[int, bool]:
    """And whether it is for 1 alone. If not, as with Russian's first, it must show the number."""
    try:
        form = gettext.c2py(expression)
        return form(1), all(form(n) != form(1) for n in range(2, 200))
    except (ValueError, ZeroDivisionError):
        raise Malformed(1, "the header's Plural-Forms cannot be read") from None


def _segment(content: str, flags: set[str], line: int, newline: str) -> Segment:
    parts = skeletons.unescaped(content, ESCAPE, lambda escape: MEANINGS.get(escape[1], "\a"))
    text = skeletons.text_of(parts)
    is_java = "java" in flags or bool(re.search(r"\w''\w", text) and re.search(r"\{\d", text))
    keys = [*ACCELERATOR.finditer(text)]
    key = keys[0] if len(keys) == 1 and (keys[0][1] == "&" or len(text.split()) < 12) else None
    doubled = "%" * bool(flags & PRINTF) + "{}" * bool(flags & BRACES) + "'" * is_java
    doubled += "&" * ("&&" in text) + (key[1] if key else "")
    syntax = [f"(?P<sign>{'|'.join(re.escape(2 * sign) for sign in doubled) or '(?!)'})"]
    syntax += [DIRECTIVE] * ("%" in doubled) + [in_braces(1)] * ("{" in doubled)
    syntax += [r"'[{}][^']{0,99}'"] * is_java + [LISP] * bool(flags & {"lisp", "scheme"})
    found = [(m.span(), bool(m["sign"])) for m in re.finditer("|".join(syntax), text)]
    if key and not any(start <= key.start(1) < end for (start, end), _ in found):
        found = sorted([*found, (key.span(1), True)])
    else:
        key = None

    def mark(number: int, inside: list[Part]) -> Part:
        markup = skeletons.markup_of(inside)  # a doubled sign reads as one, and a key's as none
        return Part(markup, Role.TEXT, markup[1:]) if found[number][1] else skeletons.word(markup)

    parts = with_line_ends(skeletons.marked(parts, [span for span, _ in found], mark))
    spellings = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"}
    spellings |= {sign: 2 * sign for sign in doubled}
    spellings |= {"{": "'{'", "}": "'}'"} if is_java else {}
    accelerator = text[key.start(1) : key.end(1) + 1] if key else ""
    write = functools.partial(_write, spellings, accelerator, newline)
    return Segment(parts, line, write, has_lines=True)


def _write(spellings: dict[str, str], accelerator: str, newline: str, output: Output) -> str:
    table = str.maketrans(spellings)
    pieces = [x.translate(table) if isinstance(x, str) else x.markup for x in output]
    is_lost = not any(
        isinstance(x, Part) and x.markup and not x.text and x.role is Role.TEXT for x in output
    )
    if accelerator and is_lost:
        _add_accelerator(accelerator, pieces, [isinstance(x, str) for x in output])
    lines = re.findall(r"(?:[^\\]|\\[^n])*+(?:\\n|$)", "".join(pieces))[:-1] or [""]
    return newline.join(f'"{line}"' for line in [""] * (len(lines) > 1) + lines)


def _add_accelerator(accelerator: str, pieces: list[str], is_written: list[bool]) -> None:
    """Before the same letter, or else the first that a keyboard has. Failing that, as `(&F)`."""
    sign, key = accelerator[0], accelerator[1]
    if any(sign + key in piece for piece, own in zip(pieces, is_written, strict=True) if not own):
        return  # it is within a name that was kept
    rows = [row for row, own in enumerate(is_written) if own]
    for letter in (rf"(?i)\b{key}", f"(?i){key}", "[A-Za-z]"):
        for row in rows:
            if found := re.search(letter, piece := pieces[row]):
                pieces[row] = f"{piece[: found.start()]}{sign}{piece[found.start() :]}"
                return
    if rows:
        body = pieces[rows[-1]].rstrip(".…:：")
        pieces[rows[-1]] = f"{body}({sign}{key.upper()}){pieces[rows[-1]][len(body) :]}"
