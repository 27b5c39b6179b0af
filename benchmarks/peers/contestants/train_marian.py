"""Marian, which can only be run whole. So it is frozen between rounds, and followed by its log.

It sorts our sentences into updates of its own, of the same mean size. A round has as many updates
as ours, and its time is scaled to our number of target tokens.
"""

import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .marian_model import TRAINER, training_options
from .serving import Result, answer_rounds, peak_bytes, read_spec

COPIES = 20  # of the sentences, or the short last update of an epoch would be met


def main() -> None:
    spec = read_spec()
    updates = [update for work in spec["rounds"] for update in work]
    pairs = [pair for update in updates for bucket in update for pair in zip(*bucket, strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        options = (
            f"{training_options(spec, Path(folder), pairs * COPIES)} --disp-freq 1 "
            f"--mini-batch-words {_tokens(updates, side=0) // len(updates)} --maxi-batch 1000"
        )
        with subprocess.Popen([*TRAINER, options], stderr=subprocess.PIPE, text=True) as marian:
            try:
                _serve(spec["rounds"], marian)
            finally:
                marian.kill()


def _serve(rounds: list[Any], marian: subprocess.Popen[str]) -> None:
    def do_round(number: int) -> Result:
        began = time.perf_counter()
        marian.send_signal(signal.SIGCONT)
        tokens = sum(next(sizes) for _ in rounds[number])
        marian.send_signal(signal.SIGSTOP)
        seconds = (time.perf_counter() - began) * _tokens(rounds[number], side=1) / tokens
        return Result(seconds, tokens, peak_bytes(marian.pid))

    sizes = _update_sizes(marian)
    marian.send_signal(signal.SIGSTOP)
    answer_rounds(do_round)


def _update_sizes(marian: subprocess.Popen[str]) -> Iterator[int]:
    """In target tokens, as each update ends."""
    assert marian.stderr
    log = []
    for line in marian.stderr:
        log.append(line)
        if size := re.search(r" @ ([\d,]+) after ", line):
            yield int(size[1].replace(",", ""))
    sys.exit("".join(log[-20:]))


def _tokens(updates: list[Any], side: int) -> int:
    return sum(len(ids) - ids.count(0) for u in updates for bucket in u for ids in bucket[side])


if __name__ == "__main__":
    main()
