"""Each format is a module here, with `parse(text, languages)`, which gives a skeleton.

If its files can name their encoding, the last group of its pattern `ENCODING` finds that name.
A format with rules of its own for encodings also has `codec_of` or `encoded`.
"""

import importlib
import re
from pathlib import PurePath
from types import ModuleType
from typing import Literal

from t2t_repro.base.errors import UserError, check_choice
from t2t_repro.text.languages import known_codes

Format = Literal["text", "html", "markdown", "po", "xliff", "srt"]
EXTENSIONS: dict[Format, str] = {
    "text": "txt text",
    "html": "html htm xhtml",
    "markdown": "md markdown mdx mdown mkd",
    "po": "po pot",
    "xliff": "xlf xliff xlf2 xliff2 sdlxliff mqxliff mxliff txlf",
    "srt": "srt",
}
SUFFIXES = {f".{own}": format for format, names in EXTENSIONS.items() for own in names.split()}
LANGUAGE = re.compile(r"\.([a-z]{2,3})(?:[-_](?:[a-z]{2}|[a-z]{4}|\d{3}))?")
# Languages' codes that are better known as kinds of file.
ALSO_FORMATS = {"ts", "pl", "sh", "cs", "ps", "so", "ml", "el", "mk", "mo", "nb", "sc", "as", "cu"}
ALSO_FORMATS |= {"gd", "arb", "asm", "bak", "ini", "jav", "inc", "run", "la", "lo", "tt"}
# Before a language's code, as in `messages.json.de`. Anything else there may be part of a name.
NOT_PROSE = re.compile(
    r"\.(jsonl?|ya?ml|toml|ini|xml|properties|strings|[ct]sv|[jt]s|php|rst|tex|vtt)"
)


def module_of(format: Format) -> ModuleType:
    check_choice("format", format, Format)
    return importlib.import_module(f"{__name__}.{format}")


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
        f"{', '.join(EXTENSIONS)}; if it is one, name it with --format."
    )
