"""Finding the header and the two columns in any table."""

import itertools
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.data.readers import labels, language_columns
from t2t_repro.data.readers.corpus import Corpus, Entry, Languages, tidy

ROWS_SAMPLED = 200
MAX_TITLE_ROWS = 20
MAX_WIDE_TITLE_ROWS = 3  # with two cells or more, as "Exported | today"; more than that are data
MAX_COLUMNS = 1000
# A number, a date, an identifier. In scripts from Thai on, a sentence may have no space either.
NOT_PROSE = re.compile(r"[\W\d_]*|(?!.*[^\W\0-\u0dff])\S*\d\S*")
SURPLUS = "with more columns than the others, as from a tab inside a sentence"
LABEL = re.compile(r"(\S+ ){0,2}\S*[^\s.!?。]")
MIN_LABEL_USES = 10


class Row(NamedTuple):
    line: int
    cells: Sequence[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


class Table(NamedTuple):
    name: str
    kind: str
    rows: Callable[[], Iterator[Row]]
    quoting: str = ""  # for the report, if that is unusual for its kind

    def sample(self) -> list[Row]:
        filled = (Row(row.line, row.cells[:MAX_COLUMNS]) for row in self.rows() if row.filled)
        return [
            Row(line, [cell[:1000] for cell in cells])
            for line, cells in itertools.islice(filled, ROWS_SAMPLED)
        ]


def find_header(sample: Sequence[Row], wanted: Languages | None) -> Row | None:
    wide = [row for row in sample[:MAX_TITLE_ROWS] if row.filled > 1]
    numbers, codes = wanted and _numbers(wanted), _code_columns(sample)
    for row in wide[: MAX_WIDE_TITLE_ROWS + 1]:
        cells = _headings(row, codes)
        if language_columns.in_order([_cell(row.cells, column) for column in codes]):
            return row
        if numbers and not any(any(labels.understand(_cell(cells, c))) for c in numbers):
            continue
        roles = {labels.understand(cell).role for cell in cells}
        among = row.cells if wanted and not all(map(labels.may_be_language, wanted)) else cells
        named = wanted and not numbers and None not in labels.find(among, wanted)
        languages = [tidy(cells[place]) for place in labels.named_languages(cells)]
        # Below rows of its own shape, "it | es" is more likely a pair of words than of codes.
        like_data = row is not wide[0] and row.filled == wide[0].filled
        like_data &= all(len(name) <= 3 and name.lower() not in ("en", "eng") for name in languages)
        if named or {"source", "target"} <= roles or (len(languages) > 1 and not like_data):
            return row
    return None


def usual_width(sample: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells above one, and how many rows have it."""
    widths = Counter(len(row.cells) for row in sample if row.filled > 1)
    return min(widths.items(), key=lambda item: (-item[1], item[0]), default=(0, 0))


def read_table(table: Table, wanted: Languages | None) -> Corpus:
    sample = table.sample()
    wide, header = [row for row in sample if row.filled > 1], find_header(sample, wanted)
    if not wide or (not header and 2 * len(wide) < sum(r.line >= wide[0].line for r in sample)):
        raise UserError(
            f"{table.name} does not have two columns of text. "
            + "If commas or semicolons separate them, name it .csv. " * (table.kind == "TSV")
            + "For two aligned files, give both, as train.en,train.de."
        )
    width = len(header.cells) if header else usual_width(sample)[0]
    if table.kind == "TSV":  # a last column may have no heading
        width = max(width, usual_width(sample)[0])
    codes = _code_columns(sample)
    numbers = wanted and _numbers(wanted)
    if columns := numbers:
        if max(columns) >= (most := max(len(row.cells) for row in wide)):
            raise UserError(f"{table.name} has only {most} columns. Check --languages.")
    else:
        columns = _headed_columns(table, header or wide[0], bool(header), codes, wanted)
        columns = columns or _prose_columns(table, wide, width, codes)
        if all(_repeats_languages([_cell(row.cells, c) for row in wide]) for c in columns):
            raise UserError(f"{table.name} has columns of languages, but not two of text.")
    codes = [column for column in codes if column not in columns]
    codes_of = _languages_of_rows(codes, columns, header, wide)
    first_line = header.line + 1 if header else wide[0].line

    def rows() -> Iterator[tuple[Entry, Languages]]:
        for line, cells in table.rows():
            if line < first_line or not "".join(cells).strip():
                continue
            if header and cells == header.cells:
                continue  # files were joined, each with its header
            surplus = len(cells) > width and bool("".join(cells[width:]).strip())
            if surplus and table.kind == "CSV":
                raise UserError(
                    f"{table.name}, line {line} has {counted(len(cells), 'column')}, not {width}. "
                    "Text with a comma or semicolon in it needs double quotes around it."
                )
            source, target = (cells[column] if column < len(cells) else None for column in columns)
            doubt = SURPLUS if surplus and table.kind == "TSV" and not numbers else None
            yield Entry(line, source, target, doubt), codes_of(cells)

    layout = f"{table.kind}{table.quoting}, columns {columns[0] + 1} and {columns[1] + 1}"
    languages = None
    if header:
        source, target = (tidy(_cell(header.cells, c)) for c in columns)
        layout += f" ({source} and {target} in line {header.line})"
        languages = labels.languages_of(source, target)
    else:
        layout += ", no header"
    if titles := sum(row.line < (header or wide[0]).line for row in sample):
        layout += f", {counted(titles, 'title row')}"
    corpus = Corpus(table.name, layout, languages, lambda: (entry for entry, _ in rows()))
    codes_sampled = (codes_of(row.cells) for row in wide if row.line >= first_line)
    return language_columns.by_codes(corpus, rows, codes_sampled, None if numbers else wanted)


def _cell(cells: Sequence[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _headings(row: Row, codes: Sequence[int]) -> list[str]:
    """Whatever stands above language codes does not head a column of text."""
    return ["" if column in codes else cell for column, cell in enumerate(row.cells)]


def _headed_columns(
    table: Table, row: Row, is_header: bool, codes: Sequence[int], wanted: Languages | None
) -> tuple[int, int] | None:
    """Headings that the user names are taken, unless both are those of the rows' languages."""
    if wanted and (is_header or not all(map(labels.may_be_language, wanted))):
        named = labels.as_named(row.cells, wanted, f"{table.name}, line {row.line}")
        if named and not {*named} <= {*codes}:
            return named
    return labels.choose(_headings(row, codes), wanted, table.name) if is_header else None


def _languages_of_rows(
    codes: Sequence[int], text: tuple[int, int], header: Row | None, sample: Sequence[Row]
) -> Callable[[Sequence[str]], Languages]:
    """Reads them from those columns of codes that are not of initials or domains."""

    def heading(column: int) -> str:
        return _cell(header.cells, column) if header else ""

    def is_sure(column: int) -> bool:
        cells = (_cell(row.cells, column) for row in sample if row is not header)
        return "orig" not in heading(column).lower() and language_columns.are_unmistakable(cells)

    columns = [column for column in codes if language_columns.HEADING.search(heading(column))]
    columns = columns or [
        c for c in codes if language_columns.are_pairs(_cell(r.cells, c) for r in sample)
    ]
    if not header and len(codes) > 1 and all(map(operator.lt, codes, sorted(text))):
        columns = [*codes[:2]]
    if not columns and len(codes) == 2 and all(map(is_sure, codes)):
        columns = [*codes]
    elif not columns and not header:  # under another heading, it may be a subject or a cuisine
        columns = [*filter(is_sure, codes)]
    columns = columns if len(columns) <= 2 else []
    roles = [labels.understand(heading(column)).role for column in text]
    backwards = text[0] > text[1]
    names_sides = len(columns) == 1 or any(
        language_columns.TARGET.search(heading(c)) for c in columns
    )
    if None not in roles and names_sides:
        backwards = roles[0] == "target"
        order = language_columns.in_order([*map(heading, columns)]) or range(len(columns))
        columns = [columns[place] for place in order]
    columns = columns[:: -1 if backwards else 1]
    title = heading(columns[0]) if columns else ""
    return lambda cells: language_columns.of_row(
        [_cell(cells, c) for c in columns], title, backwards
    )


def _code_columns(sample: Sequence[Row]) -> list[int]:
    """There are none unless two columns of text remain."""
    width = usual_width(sample)[0]
    rows = [row.cells for row in sample if len(row.cells) == width and row.filled > 2]
    rows = rows[min(MAX_WIDE_TITLE_ROWS, len(rows) // 4) :]
    columns = [[tidy(cell) for cell in column] for column in zip(*rows, strict=True)]
    codes = [c for c, cells in enumerate(columns) if language_columns.are_codes(cells)]
    text = [c for c, cells in enumerate(columns) if c not in codes and _is_prose(cells)]
    # A lone column of several codes may be one of short words, unless the others are sentences.
    is_word_list = len(codes) == 1 and len(set(columns[codes[0]][1:])) > 1
    is_word_list &= sum(any(" " in cell for cell in columns[c][1:]) for c in text[:2]) < 2
    return codes if len(text) > 1 and not is_word_list else []


def _numbers(wanted: Languages) -> tuple[int, int] | None:
    if not all(re.fullmatch("[1-9][0-9]{0,3}", name) for name in wanted):
        return None
    return int(wanted[0]) - 1, int(wanted[1]) - 1


def _prose_columns(
    table: Table, rows: Sequence[Row], width: int, codes: Sequence[int]
) -> tuple[int, int]:
    """Without a header: passes over columns of numbers, identifiers and languages."""
    columns = {c: [tidy(r.cells[c]) for r in rows if c < len(r.cells)] for c in range(width)}
    filled = [c for c, cells in columns.items() if any(cells)]
    prose = [c for c in filled if c not in codes and _is_prose(columns[c])]
    chosen = filled if len(filled) == 2 and len(prose) != 1 else prose  # not ids beside sentences
    # In TSV, further columns are credits and the like. Elsewhere they may be anything.
    is_unclear = len(chosen) > 2 and (table.kind != "TSV" or _are_labels(columns[chosen[0]]))
    if len(chosen) < 2 or is_unclear:
        first = ", ".join(f"{c + 1} {columns[c][0][:20]!r}" for c in filled[:8])
        raise UserError(
            f"{table.name} has no header that names two languages, and these columns: {first}. "
            "Choose two by heading or by number, as --languages=2,3."
        )
    return chosen[0], chosen[1]


def _is_prose(cells: Sequence[str]) -> bool:
    if len(cells) > 1 and len(set(cells)) == 1 and labels.understand(cells[0]).language:
        return False
    below_heading = cells[1:] or cells
    return sum(not NOT_PROSE.fullmatch(cell) for cell in below_heading) > len(below_heading) / 10


def _are_labels(cells: Sequence[str]) -> bool:
    """As of a domain or a speaker: a few short values, each in many rows."""
    return MIN_LABEL_USES * len(set(cells)) <= len(cells) and all(
        map(LABEL.fullmatch, filter(None, cells))
    )


def _repeats_languages(cells: Sequence[str]) -> bool:
    below = cells[1:]
    repeats = len(below) > 1 and 2 * len(set(below)) <= len(cells)
    return repeats and language_columns.are_unmistakable(below)
