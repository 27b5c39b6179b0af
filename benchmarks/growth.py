"""Looks for documents whose cost grows faster than their size: runs of scraps, in every format.

Each is read, translated by a stand-in that changes every sentence, and written, at two sizes.
"""

import argparse
import contextlib
import random
import resource
import signal
import time

from t2t_repro.base.errors import UserError
from tests.documents.shapes import FRAMES, SCRAPS, run_of
from tests.documents.toy_models import shouting, translated

GROWTH = 4
SUSPECT = 2.2 * GROWTH  # a square would be 16
MIN_SECONDS, MAX_SECONDS, MAX_BYTES = 0.15, 10, 4 << 30


def seconds(format: str, text: str) -> float:
    began = time.process_time()
    signal.alarm(MAX_SECONDS)
    with contextlib.suppress(UserError, TimeoutError):
        translated(text, shouting(), format, {"a dog": "Hund"})
    signal.alarm(0)
    return time.process_time() - began


def give_up(*_: object) -> None:
    raise TimeoutError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--size", type=int, default=3000, help="of the smaller, in characters")
    parser.add_argument("--seed", type=int, default=1)
    flags = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (MAX_BYTES, MAX_BYTES))
    signal.signal(signal.SIGALRM, give_up)
    rng, end, tried = random.Random(flags.seed), time.monotonic() + 60 * flags.minutes, 0
    while time.monotonic() < end:
        (format, frame), tried = rng.choice(FRAMES), tried + 1
        head, tail = (rng.choice(["", "", *rng.sample(SCRAPS, 2)]) for _ in range(2))
        unit = "".join(rng.choices(SCRAPS, k=rng.choice([1, 1, 2, 3])))
        small, large = (run_of(frame, head, unit, tail, flags.size * n) for n in (1, GROWTH))
        if (cost := seconds(format, large)) > MIN_SECONDS:
            ratio = cost / seconds(format, small)
            if cost > MAX_SECONDS - 1 or (ratio > SUSPECT and seconds(format, large) > 0.8 * cost):
                print(
                    f"{ratio:4.1f} times, {cost:.1f} s:",
                    (format, frame, head, unit, tail),
                    flush=True,
                )
    print(f"{tried:,} shapes were tried.")


if __name__ == "__main__":
    main()
