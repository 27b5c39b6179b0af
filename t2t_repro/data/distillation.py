"""Sequence-level distillation (Kim and Rush 2016): a teacher's translations as the targets."""

import hashlib
import itertools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.base.storage import remove_abandoned
from t2t_repro.text.pairs import Pair, read_json_pairs, write_json_pairs

PAIRS_PER_FILE = 4096  # the most that a kill can lose


class Teacher(NamedTuple):
    fingerprint: str  # of its weights and its search
    load: Callable[[], Callable[[list[str]], list[str]]]  # gives a function that translates


def distilled(
    pairs: Callable[[], Iterator[Pair]], source_side: int, teacher: Teacher, data_dir: Path
) -> Iterator[Pair]:
    """Each stretch of sources is translated once, and kept under a hash of its text."""
    folder = data_dir / f"teacher-{teacher.fingerprint[:12]}"
    folder.mkdir(exist_ok=True)
    remove_abandoned(folder)

    def stretches() -> Iterator[tuple[list[str], Path]]:
        remaining = (pair[source_side] for pair in pairs() if all(map(str.strip, pair)))
        while sources := list(itertools.islice(remaining, PAIRS_PER_FILE)):
            digest = hashlib.sha256(json.dumps(sources).encode()).hexdigest()
            yield sources, folder / f"{digest[:24]}.jsonl"

    def translated() -> Iterator[Pair]:
        for sources, path in stretches():
            targets = dict(read_json_pairs(path))
            yield from ((targets[s], s) if source_side else (s, targets[s]) for s in sources)

    missing = {path: len(sources) for sources, path in stretches() if not _has_all(path, sources)}
    if total := sum(missing.values()):
        console.note(f"The teacher translates {counted(total, 'source')}, once, into {folder}.")
        translate = teacher.load()
    with console.progress("Translating") as report:
        done = 0
        for sources, path in stretches():
            if missing.pop(path, None):
                distinct = list(dict.fromkeys(sources))
                write_json_pairs(path, zip(distinct, translate(distinct), strict=True))
                done += len(sources)
                report(done / total, f"{done:,} of {counted(total, 'source')}")
    return translated()


def _has_all(path: Path, sources: list[str]) -> bool:
    """A file that is damaged or cut short, as by a broken copy, is translated again."""
    try:
        return {source for source, _ in read_json_pairs(path)} >= {*sources}
    except (FileNotFoundError, UserError):
        return False
