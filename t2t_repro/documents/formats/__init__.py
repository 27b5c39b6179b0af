"""Each format is a module here, with `parse(text, languages)`, which gives a skeleton.

If its files can name their encoding, the group of its pattern `ENCODING` finds that name.
"""

import importlib
from pathlib import PurePath
from types import ModuleType
from typing import Literal

from t2t_repro.base.errors import UserError, check_choice

Format = Literal["text", "html", "markdown", "po", "xliff", "srt"]
SUFFIXES: dict[str, Format] = {
    **{".txt": "text", ".srt": "srt", ".po": "po", ".pot": "po", ".md": "markdown"},
    **{".markdown": "markdown", ".html": "html", ".htm": "html", ".xhtml": "html"},
    **{".xlf": "xliff", ".xliff": "xliff"},
}
# As text, these would be spoilt without a word.
OTHER_FORMATS = {".docx", ".odt", ".pdf", ".rtf", ".xlsx", ".pptx", ".epub", ".json", ".xml"}
OTHER_FORMATS |= {".tmx", ".csv", ".vtt", ".yaml", ".yml", ".tex", ".zip", ".gz"}


def module_of(format: Format) -> ModuleType:
    check_choice("format", format, Format)
    return importlib.import_module(f"{__name__}.{format}")


def format_of(name: str) -> Format:
    if (suffix := PurePath(name.lower()).suffix) in OTHER_FORMATS:
        raise UserError(
            f"{name:.200}: {suffix} files are not supported. The formats are "
            f"{', '.join(dict.fromkeys(SUFFIXES.values()))}; if it is one, name it with --format."
        )
    return SUFFIXES.get(suffix, "text")
