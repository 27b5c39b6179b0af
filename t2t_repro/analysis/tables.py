"""Writing a table so that its text stays text, in Markdown and in a spreadsheet."""

import csv
import io
import re
from collections.abc import Sequence

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&#~$!]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def markdown_table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [heads, ["---"] * len(heads), *rows])


def csv_table(records: Sequence[dict[str, object]]) -> str:
    writer = csv.writer(text := io.StringIO())
    for cells in [*records[:1], *(record.values() for record in records)]:
        writer.writerow(map(_csv_cell, cells))
    return text.getvalue()


def _csv_cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS):
        return f"'{value}"
    return round(value, 4) if isinstance(value, float) else value
