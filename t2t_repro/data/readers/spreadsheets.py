"""The rows of TSV and CSV files, and the sheets of an xlsx workbook."""

import contextlib
import csv
import dataclasses
import datetime
import functools
import re
import statistics
import warnings
from collections.abc import Iterator
from typing import Any

from t2t_repro.base.errors import UserError
from t2t_repro.data.readers.corpus import Corpus, Languages
from t2t_repro.data.readers.tables import (
    ROWS_SAMPLED,
    Row,
    Table,
    find_header,
    read_table,
    usual_width,
)
from t2t_repro.text.files import File, checked_zip
from t2t_repro.text.lines import MAX_LINE, read_lines

DELIMITERS = "\t;,"  # in a tie the rarer sign wins: every sentence may well have one comma
EXCELS_HINT = re.compile(r'"?sep=.\W*')
QUOTED = re.compile(r'"(?:[^"\t]|"")*+"')
WELL_QUOTED = re.compile(rf'(?:(?:{QUOTED.pattern}|[^"\t\n]*+)[\t\n])*+')
IN_QUOTES = re.compile(r'^".*"$')
LETTER = re.compile(r"[^\W\d_]")
HEAD, LONGEST_CELL = 1 << 21, 10_000  # characters, for telling how a TSV is quoted

MAX_ROWS = 1 << 20  # Excel's own limit


def tsv_table(file: File, encoding: str | None) -> Table:
    """Quotes are plain text, unless only a spreadsheet or a program would write them so."""
    head = _head(file, encoding)
    if _is_quoted_as_csv(head):
        as_csv = functools.partial(_csv_rows, file, encoding, "\t")
        return Table(str(file), "TSV", as_csv, " with quoting")
    texts = (
        [cell for cell in re.split("[\t\n]", head) if LETTER.search(cell)] if '"' in head else []
    )
    all_quoted = len(texts) > 2 and all(map(IN_QUOTES.match, texts))

    def unquoted(cell: str) -> str:
        if all_quoted and IN_QUOTES.match(cell):  # R escapes with a backslash
            return re.sub(r'["\\]"', '"', cell[1:-1])
        is_doubled = '""' in cell[1:-1] and QUOTED.fullmatch(cell)
        return cell[1:-1].replace('""', '"') if is_doubled else cell

    def rows() -> Iterator[Row]:
        for number, line in enumerate(read_lines(file, encoding), start=1):
            cells = line.split("\t")
            yield Row(number, [*map(unquoted, cells)] if '"' in line else cells)

    has_some = any(unquoted(cell) != cell for cell in texts)
    return Table(str(file), "TSV", rows, " with quoted cells" * has_some)


def _head(file: File, encoding: str | None) -> str:
    lines, size = [], 0
    for line in read_lines(file, encoding):
        lines.append(f"{line}\n")
        if (size := size + len(line) + 1) >= HEAD:
            break
    return "".join(lines)


def _is_quoted_as_csv(head: str) -> bool:
    """No quote is astray, and the quoted cells are such as a writer of CSV would quote."""
    whole = match[0] if '"' in head and (match := WELL_QUOTED.match(head)) else ""
    if len(head) - len(whole) > LONGEST_CELL * (len(head) >= HEAD):
        return False
    quoted, plain = QUOTED.findall(whole), QUOTED.sub("", whole)
    if any("\n" in cell for cell in quoted):  # or a quotation runs on, and joins two rows
        rows = QUOTED.sub(lambda cell: "\0" * ("\n" in cell[0]), whole).split("\n")
        usual = statistics.mode(row.count("\t") for row in rows if "\t" in row or "\0" in row)
        return all(row.count("\t") == usual for row in rows if "\0" in row)
    is_all = not LETTER.search(plain.partition("\n")[2])
    is_excels = all("," in cell for cell in quoted) and "," not in plain
    return any('""' in cell[1:-1] for cell in quoted) or (len(quoted) > 2 and (is_all or is_excels))


def csv_table(file: File, encoding: str | None, wanted: Languages | None) -> Table:
    """With the delimiter that gives a header, or else the most rows of one width."""

    def merit(delimiter: str) -> tuple[bool, int]:
        sample: list[Row] = []
        with contextlib.suppress(_BadQuoting):
            for row in _csv_rows(file, encoding, delimiter):
                sample += [Row(row.line, [cell[:100] for cell in row.cells])] * bool(row.filled)
                if len(sample) == ROWS_SAMPLED:
                    break
        return bool(find_header(sample, wanted)), usual_width(sample)[1]

    merits = {delimiter: merit(delimiter) for delimiter in DELIMITERS}
    best = max(merits, key=merits.__getitem__) if any(map(any, merits.values())) else ","
    return Table(str(file), "CSV", functools.partial(_csv_rows, file, encoding, best))


class _BadQuoting(UserError):
    pass


def _csv_rows(file: File, encoding: str | None, delimiter: str) -> Iterator[Row]:
    size = 0  # of the row so far

    def lines() -> Iterator[str]:
        nonlocal size
        for line in read_lines(file, encoding):
            if (size := size + len(line) + 1) > MAX_LINE:
                raise csv.Error(f"the row is over the limit of {MAX_LINE:,} characters")
            # Excel for the Mac ends rows with CR, and lines within a cell with LF.
            yield from (f"{part}\n" for part in line.split("\r"))

    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    reader = csv.reader(lines(), delimiter=delimiter, strict=True, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            if not (start == 1 and EXCELS_HINT.fullmatch(delimiter.join(cells))):
                yield Row(start, cells)
            start, size = reader.line_num + 1, 0
    except csv.Error as error:
        raise _BadQuoting(
            f"{file}, line {start}: the quotes do not pair up ({error}). A quote inside quoted "
            "text is doubled. If quotes are plain text, quote no cell, and use tabs in a .tsv."
        ) from None


def sheets_of(file: File) -> dict[str, Table | None]:
    """By their titles. A hidden one is None."""
    with _workbook(file) as book:
        titles = {sheet.title: sheet.sheet_state == "visible" for sheet in book.worksheets}
    return {
        title: Table(f"{file}, sheet {title}", "xlsx", functools.partial(_rows, file, title))
        if visible
        else None
        for title, visible in titles.items()
    }


def read_workbook(file: File, wanted: Languages | None) -> list[Corpus]:
    """The visible sheets that have a fitting header. If none has one, those with two columns."""
    titles = sheets_of(file)
    tables = {title: table for title, table in titles.items() if table}
    headed = {title: t for title, t in tables.items() if find_header(t.sample(), wanted)}
    corpora, refusals = {}, []
    for title, table in (headed or tables).items():
        try:
            corpora[title] = read_table(table, wanted)
            wanted = wanted or corpora[title].languages
        except UserError as refusal:
            refusals.append(refusal)
    if not corpora:
        raise refusals[0] if refusals else UserError(f"{file} has no visible sheet.")
    *earlier, last = corpora.values()
    if others := [title for title in titles if title not in corpora]:
        layout = f"{last.layout}; sheets left out: {', '.join(others):.200}"
        last = dataclasses.replace(last, layout=layout)
    return [*earlier, last]


def _rows(file: File, title: str) -> Iterator[Row]:
    with _workbook(file) as book:
        sheet = book[title]
        sheet.reset_dimensions()  # some programs write wrong ones, which would cut the sheet short
        for number, values in enumerate(sheet.iter_rows(values_only=True), start=1):
            if number > MAX_ROWS:
                raise UserError(f"{file} has over {MAX_ROWS:,} rows. Save it as CSV.")
            yield Row(number, [_text(value) for value in values])


def _text(value: object) -> str:
    from openpyxl.cell.cell import ERROR_CODES
    from openpyxl.utils.escape import unescape

    if value is None or value in ERROR_CODES:  # as #N/A
        return ""
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    # A character outside the basic plane is escaped as two surrogates.
    return unescape(str(value)).encode("utf-16", "surrogatepass").decode("utf-16")


@contextlib.contextmanager
def _workbook(file: File) -> Iterator[Any]:
    """openpyxl streams the rows. With defusedxml installed, it refuses XML entities."""
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles, and what it cannot save
    # Given a path, it would insist on the suffix.
    with checked_zip(file.path), file.path.open("rb") as stream:
        try:
            yield openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        except UserError:
            raise
        except Exception as error:  # it reports damage as almost any exception
            cause = error.__cause__ or error
            raise UserError(
                f"{file} is not a readable xlsx workbook ({cause!r:.150}). "
                "Save it again, as .xlsx or .csv."
            ) from None
