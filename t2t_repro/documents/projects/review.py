"""A bilingual file for a person to check, with the likeliest mistakes first."""

import csv
import html
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from t2t_repro.base.errors import UserError
from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.formats.entities import NOT_XML
from t2t_repro.documents.projects.state import Row
from t2t_repro.text.languages import language_tag
from t2t_repro.text.segmentation import has_words

FORMULA = re.compile(r"\A(?='*[-=+@])")
ORIGINS = ("model", "memory", "person")
STATES = {"model": "needs-review-translation", "memory": "translated", "person": "translated"}
MAX_CELL = 32_767  # Excel's

Table = Sequence[Sequence[str]]


def check_name(path: Path) -> None:
    if path.suffix.lower() not in WRITERS:
        raise UserError(f"--review: {path} must end in one of {', '.join(WRITERS)}.")


def review_of(path: Path, rows: Iterable[tuple[str, Row]], languages: Languages) -> bytes:
    """Each row comes with the name of its file. Doubts come first, then the lowest scores."""
    ranked = sorted(
        ((name, row) for name, row in rows if has_words(row.source)),
        key=lambda own: (not own[1].doubts, ORIGINS.index(own[1].origin), own[1].score),
    )
    table = [[*map(language_tag, languages), "origin", "doubts", "document", "key"]]
    alike: dict[tuple[str, str], tuple[Row, list[str]]] = {}
    for name, row in ranked:  # a text comes once, or a row that nobody changed could undo another
        alike.setdefault((row.source, row.key), (row, []))[1].append(name)
    for (_, key), (row, names) in alike.items():
        documents = ", ".join(dict.fromkeys(names))[:200]
        cells = row.source, row.translation, row.origin, "; ".join(row.doubts), documents, key
        table.append([NOT_XML.sub("", own).encode(errors="replace").decode() for own in cells])
    return WRITERS[path.suffix.lower()](table)


def _csv(table: Table, delimiter: str = ",") -> bytes:
    """Excel needs the mark to read UTF-8, and the apostrophe to see no formula."""
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([FORMULA.sub("'", c) for c in r] for r in table)
    return text.getvalue().encode("utf-8-sig")


def _xlsx(table: Table) -> bytes:
    import openpyxl

    book, content = openpyxl.Workbook(), io.BytesIO()
    sheet = book.active
    sheet.freeze_panes, wrapped = "A2", openpyxl.styles.Alignment(wrap_text=True, vertical="top")
    for letter, width in zip("ABCDEF", (60, 60, 10, 40, 25, 25), strict=True):
        sheet.column_dimensions[letter].width = width
    for number, row in enumerate(table, start=1):
        if max(map(len, row)) > MAX_CELL:
            raise UserError("a segment is too long for a cell of Excel. Give --review a .csv.")
        for column, text in enumerate(row, start=1):
            cell = sheet.cell(number, column, text)
            cell.data_type, cell.number_format, cell.alignment = "s", "@", wrapped
    book.save(content)
    return content.getvalue()


def _xliff(table: Table) -> bytes:
    (source, target, *_), *rows = ([html.escape(cell) for cell in row] for row in table)
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">',
        f'<file original="review" datatype="plaintext" source-language="{source}" '
        f'target-language="{target}"><body>',
    ]
    for number, (text, translation, origin, doubts, name, key) in enumerate(rows, start=1):
        resname = f' resname="{key}"' * bool(key)
        lines += [
            f'<trans-unit id="{number}"{resname} xml:space="preserve">',
            f"  <source>{text}</source>",
            f'  <target state="{STATES[origin]}">{translation}</target>',
            f'  <note from="origin">{origin}</note>',
            f'  <note from="document">{name}</note>',
            *[f'  <note from="doubts">{doubts}</note>'] * bool(doubts),
            "</trans-unit>",
        ]
    return "\n".join([*lines, "</body></file>", "</xliff>", ""]).encode()


WRITERS = {".csv": _csv, ".tsv": lambda table: _csv(table, "\t"), ".xlsx": _xlsx}
WRITERS |= {".xlf": _xliff, ".xliff": _xliff}
