"""Each format is a module here, with `parse(text, languages)`, which gives a skeleton.

If its files can name their encoding, the last group of its pattern `ENCODING` finds that name.
A format with rules of its own for encodings also has `codec_of`, `USUAL_ENCODING`, `in_ascii` or
`encoded`. A zip has `unpacked` and `packed`. One with both languages has `entries` and `merged`.
"""

import importlib
import re
from pathlib import PurePath
from types import ModuleType
from typing import Literal

from t2t_repro.base.errors import UserError, check_choice
from t2t_repro.text.languages import known_codes

Format = Literal[
    "text", "html", "markdown", "po", "xliff", "srt", "vtt", "docx", "pptx", "xlsx", "odt",
    "json", "arb", "yaml", "android", "properties", "strings", "xcstrings",
]  # fmt: skip
# Each one's module, and its extensions.
FORMATS: dict[Format, tuple[str, str]] = {
    "text": ("text", "txt text"),
    "html": ("html", "html htm xhtml"),
    "markdown": ("markdown", "md markdown mdx mdown mkd"),
    "po": ("po", "po pot"),
    "xliff": ("xliff", "xlf xliff xlf2 xliff2 sdlxliff mqxliff mxliff txlf"),
    "srt": ("srt", "srt"),
    "vtt": ("vtt", "vtt"),
    "docx": ("office.ooxml", "docx"),
    "pptx": ("office.ooxml", "pptx"),
    "xlsx": ("office.ooxml", "xlsx"),
    "odt": ("office.odt", "odt"),
    "json": ("strings.json", "json"),
    "arb": ("strings.json", "arb"),
    "yaml": ("strings.yaml", "yaml yml"),
    "android": ("strings.android", "xml"),
    "properties": ("strings.properties", "properties"),
    "strings": ("strings.apple", "strings"),
    "xcstrings": ("strings.xcstrings", "xcstrings"),
}
SUFFIXES = {f".{own}": format for format, row in FORMATS.items() for own in row[1].split()}
LANGUAGE = re.compile(r"\.([a-z]{2,3})(?:[-_](?:[a-z]{2}|[a-z]{4}|\d{3}))?")
# Languages' codes that are better known as kinds of file.
ALSO_FORMATS = {"ts", "pl", "sh", "cs", "ps", "so", "ml", "el", "mk", "mo", "nb", "sc", "as", "cu"}
ALSO_FORMATS |= {"gd", "asm", "bak", "ini", "jav", "inc", "run", "la", "lo", "tt"}
# Before a language's code, as in `messages.json.de`. Anything else there may be part of a name.
NOT_PROSE = re.compile(r"\.(jsonl|toml|ini|[ct]sv|[jt]s|php|rst|tex)")


def module_of(format: Format) -> ModuleType:
    check_choice("format", format, Format)
    return importlib.import_module(f"{__name__}.{FORMATS[format][0]}")


def format_of(name: str) -> Format:
    """`news.en` is text, and `index.html.en` is HTML. What may not be prose is refused."""
    path = PurePath(f"_{PurePath(name.lower()).name}")  # `.bashrc` is all extension
    if not path.suffix or path.suffix in SUFFIXES:
        return SUFFIXES.get(path.suffix, "text")
    language = LANGUAGE.fullmatch(path.suffix)
    if language and language[1] in known_codes() and path.suffix[1:] not in ALSO_FORMATS:
        path = PurePath(path.stem)
        if not NOT_PROSE.fullmatch(path.suffix):
            return SUFFIXES.get(path.suffix, "text")
    raise UserError(
        f"{name:.200}: {path.suffix:.20} files are not supported. The formats are "
        f"{', '.join(FORMATS)}; if it is one, name it with --format."
    )
