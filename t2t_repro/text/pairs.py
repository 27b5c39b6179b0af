"""Files of sentence pairs."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.base.storage import atomic_file
from t2t_repro.text.lines import read_lines

Pair = tuple[str, str]


class References(str):
    """The first of several right targets. Only metrics look at the `others`."""

    others: Sequence[str] = ()


def as_target(references: Iterable[str]) -> str:
    first, *others = [text for text in references if text.strip()] or [""]
    if not others:
        return first
    target = References(first)
    target.others = others
    return target


def references_of(target: str) -> list[str]:
    return [str(target), *(target.others if isinstance(target, References) else ())]


def as_row(pair: Pair) -> list[str]:
    return [pair[0], *references_of(pair[1])]


def read_aligned(first: Path, second: Path, encoding: str | None = None) -> Iterator[Pair]:
    """Line n of one file with line n of the other."""
    sides = read_lines(first, encoding), read_lines(second, encoding)
    return side_by_side(*sides, names=(first, second))


def side_by_side(
    *sides: Iterable[Any], names: Sequence[object], unit: str = "line"
) -> Iterator[Any]:
    """Tuples. Unequal lengths are an error, at the end, unless the surplus is only blank lines."""
    rows = itertools.zip_longest(*sides)
    for shortest, row in enumerate(rows):
        if None not in row:
            yield row
            continue
        counts, has_text = [shortest] * len(sides), False
        for surplus in itertools.chain([row], rows):
            counts = [n + (item is not None) for n, item in zip(counts, surplus, strict=True)]
            has_text = has_text or any(str(item or "").strip() for item in surplus)
        if has_text:
            other = next(place for place, count in enumerate(counts) if count != counts[0])
            raise UserError(
                f"{names[0]} has {counted(counts[0], unit)} but {names[other]} has "
                f"{counts[other]:,}. They must match one by one."
            )


def read_tab_separated(path: Path, encoding: str | None = None) -> Iterator[Pair]:
    """Lines of `source<TAB>target`, where quotes are plain text. A blank line is two blanks."""
    for number, line in enumerate(read_lines(path, encoding), start=1):
        source, tab, target = line.partition("\t")
        target = target.rstrip("\t")  # a spreadsheet's empty columns
        if line.strip() and (not tab or "\t" in target):
            tabs = counted(line.count("\t"), "tab")
            raise UserError(
                f"{path}, line {number}: expected a source, one tab and a target, but found {tabs}."
            )
        yield source, target


def write_json_pairs(path: Path, pairs: Iterable[Pair]) -> int:
    """Stores pairs exactly, one JSON list a line, and counts them."""
    count = 0
    with atomic_file(path) as file:
        for pair in pairs:
            file.write(json.dumps(as_row(pair), ensure_ascii=False).encode() + b"\n")
            count += 1
    return count


def read_json_pairs(path: Path) -> Iterator[Pair]:
    for number, line in enumerate(path.read_bytes().splitlines(), start=1):
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        match record:
            case [str(source), str(target)]:
                yield source, target
            case [str(source), *targets] if {*map(type, targets)} == {str}:
                yield source, as_target(targets)
            case _:
                raise UserError(f"{path}, line {number} is damaged. Restore it from a copy.")
