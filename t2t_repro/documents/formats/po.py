"""gettext's catalogues. A library would write every entry anew, so they are filled in place."""

import functools
import gettext
import re

from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents import parts as skeletons
from t2t_repro.documents.formats.text import with_line_ends
from t2t_repro.documents.parts import Malformed, Output, Part, Role, Segment, Skeleton
from t2t_repro.text.languages import language_code

ENCODING = re.compile(r'^"Content-Type:[^"]*charset=([\w.:-]+)', re.MULTILINE)
STRING = re.compile(r'"((?:[^"\\\r\n]|\\.)*+)"')
STRINGS = r'(?:\s*"(?:[^"\\\r\n]|\\.)*+")++'
ENTRY = re.compile(
    rf"(?P<comments>(?:\s*#(?![~|])[^\n]*\n)*+)(?P<gap>\s*+)(?:#\|[^\n]*\n\s*)*+"
    rf"(?:msgctxt{STRINGS}\s+)?(?P<start>msgid)(?P<one>{STRINGS})\s+"
    rf"(?:msgid_plural(?P<many>{STRINGS})\s+)?"
    rf"(?P<translations>msgstr(?:\[\d+\])?{STRINGS}(?:\s+msgstr\[\d+\]{STRINGS})*+)"
    r"(?![ \t]*[^\s#])",
    re.ASCII,
)
OBSOLETE = re.compile(r"(?:\s*#[^\n]*(?:\n|\Z))*\s*#~[^\n]*(?:\n|\Z)|(?:\s*#[^\n]*)*+\s*\Z")
ESCAPE = re.compile(r"(\\(?:[0-7]{1,3}|x[0-9a-fA-F]+|.))")
MEANINGS = {"n": "\n", "t": "\t", '"': '"', "\\": "\\", "r": "\r"}
ACCELERATOR = re.compile(r"(?<![\w%{$&/.-])(?:[A-Z][a-z]*)?([_&])[A-Za-z]+(?![\w;(/])")
RULE = re.compile(r"Plural-Forms: *nplurals *= *([1-9]) *; *plural *=([^;\\]+)")


def parse(text: str, languages: Languages | None) -> Skeleton:
    entries, newline = _entries(text), "\r\n" if "\r\n" in text else "\n"
    header = next((e for e in entries if not _content(e["one"]) and "msgctxt" not in e[0]), None)
    fields = _content(header["translations"]) if header else ""
    empty = [e for e in entries if _content(e["one"]) and not _content(e["translations"])]
    rule = _plural_rule(fields, languages) if any(entry["many"] for entry in empty) else ""
    skeleton: list[str | Segment] = []
    done, line = 0, 1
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
        if not re.fullmatch(rf"\s*(#.*|(msg[a-z_]+(\[\d+\])?)?{STRINGS})?\s*", line, re.ASCII):
            return Malformed(number, "this is no comment, and no keyword with a quoted string")
    blank = len(re.findall("\n", re.match(r"(\s*#[^\n]*)*\s*", text[at:])[0]))  # type: ignore[index]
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
    changes = {"Plural-Forms": rule} if rule and rule not in fields else {}
    language = lines.get("Language", "").partition(":")[2].strip()
    if languages and not language:
        changes["Language"] = f"Language: {languages[1]}"
    elif languages and language_code(language) != language_code(languages[1]):
        raise Malformed(
            1, f"this catalogue is for {language:.20}, but the model writes {languages[1]}"
        )
    if not changes:
        return markup
    return newline.join(['msgstr ""', *(f'"{line}\\n"' for line in (lines | changes).values())])


def _fuzzy(entry: re.Match[str], newline: str) -> str:
    """The entry as far as its translations."""
    comments, rest = entry["comments"], entry.string[entry.end("gap") : entry.start("translations")]
    if re.search(r"^#,.*\bfuzzy\b", comments, re.MULTILINE):
        return comments + entry["gap"] + rest
    flagged, count = re.subn("^#,", "#, fuzzy,", comments, count=1, flags=re.MULTILINE)
    return flagged + entry["gap"] + f"#, fuzzy{newline}" * (not count) + rest


def _translations(entry: re.Match[str], rule: str, line: int, newline: str) -> Skeleton:
    flags = re.findall(r"(?<![\w-])(?!no-)([\w+-]+)-format", entry["comments"])
    write = functools.partial(_write, flags, newline)
    one = Segment(_parts(_content(entry["one"])), line, write)
    if not entry["many"]:
        return ["msgstr ", one]
    many, match = Segment(_parts(_content(entry["many"])), line, write), RULE.search(rule)
    assert match
    try:
        form = gettext.c2py(match[2])
        # A form that serves other numbers than 1 too, as Russian's first does, must show them.
        is_alone = all(form(n) != form(1) for n in range(2, 200))
    except (ValueError, ZeroDivisionError):
        raise Malformed(1, "the header's Plural-Forms cannot be read") from None
    has_number = "%" in entry["one"] or "{" in entry["one"]
    singular = form(1) if is_alone or (has_number and match[1] != "1") else None
    skeleton: list[str | Segment] = []
    for n in range(int(match[1])):
        skeleton += [f"{newline * bool(n)}msgstr[{n}] ", one if n == singular else many]
    return skeleton


def _parts(content: str) -> list[Part]:
    parts = skeletons.unescaped(content, ESCAPE, lambda escape: MEANINGS.get(escape[1], "\a"))
    text = skeletons.text_of(parts)
    keys = [match.span(1) for match in ACCELERATOR.finditer(text)]
    if len(keys) == 1 and len(text.split()) < 8:  # a menu's _Open or E&xit
        return skeletons.marked(parts, keys, lambda _, key: skeletons.joined(key, Role.EMPTY))
    return with_line_ends(parts)


def _write(flags: list[str], newline: str, output: Output) -> str:
    doubled = "{}" if {"python-brace", "csharp", "rust", "c++"} & {*flags} else ""
    doubled += "%" if {"c", "python", "php", "perl", "javascript", "ruby", "go"} & {*flags} else ""
    table = str.maketrans({"\\": "\\\\", '"': '\\"'} | {sign: 2 * sign for sign in doubled})
    content = skeletons.escaping(lambda text: text.translate(table))(output)
    lines = re.findall(r"(?:[^\\]|\\[^n])*+(?:\\n|$)", content)[:-1] or [""]
    return newline.join(f'"{line}"' for line in [""] * (len(lines) > 1) + lines)
