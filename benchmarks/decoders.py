"""t2t-decoder with several sets of flags, in turns: BLEU, and times with and without start-up."""

import argparse
import shlex
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.peers.race import spread, table, take_turns
from benchmarks.peers.setting import ours
from t2t_repro.metrics.bleu import sacrebleu_score
from t2t_repro.text.pairs import read_aligned


class Round(NamedTuple):
    seconds: float
    after_start: float  # less the time for one line
    translations: list[str]


def contestant(flags: str, sources: list[str]) -> Callable[[int], Round]:
    def timed(lines: list[str]) -> tuple[float, list[str]]:
        began, command = time.perf_counter(), [ours("t2t-decoder"), *shlex.split(flags)]
        output = subprocess.check_output(command, input="\n".join(lines), encoding="utf-8")
        return time.perf_counter() - began, output.split("\n")[:-1]

    def do_round(_: int) -> Round:
        (start, _first), (seconds, translations) = timed(sources[:1]), timed(sources)
        return Round(seconds, seconds - start, translations)

    return do_round


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.decoders", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="after one to warm up")
    parser.add_argument("files", type=Path, nargs=2, help="sources and references")
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="one quoted set for each decoder")
    chosen = parser.parse_args()
    if not chosen.flags:
        parser.error("give at least one set of flags")
    sources, references = map(list, zip(*read_aligned(*chosen.files), strict=True))
    results = take_turns({f: contestant(f, sources) for f in chosen.flags}, chosen.rounds)
    first, rows = [result.after_start for result in results[chosen.flags[0]]], []
    for flags, rounds in results.items():
        whole, after_start, translations = zip(*rounds, strict=True)
        bleu, _ = sacrebleu_score(translations[0], references)
        times = whole, after_start, np.divide(after_start, first).tolist()
        rows.append([f"`{flags}`", f"{bleu:.2f}", *map(spread, times)])
    table(["Flags", "sacreBLEU", "Seconds", "Less start-up", "Times the first's"], *rows)


if __name__ == "__main__":
    main()
