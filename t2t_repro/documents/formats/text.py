"""Plain text. Its lines, margins and fenced code stay."""

import re

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.lines import with_line_ends
from t2t_repro.documents.parts import Part, Role, Skeleton, escaping, plain, skeleton_of

FENCE = re.compile(r"(^[ \t]*```[^`\n]*$)", re.MULTILINE)


def take_apart(text: str, languages: Languages | None) -> Skeleton:
    parts = []
    pieces = FENCE.split(text)  # text, a fence, code, a fence, and so on
    for at, piece in enumerate(pieces):
        is_text = at % 4 == 0 or at == len(pieces) - 1
        parts += with_line_ends([plain(piece)]) if is_text else [Part(piece, Role.STOP)]
    return skeleton_of(parts, escaping(str))
