"""Progress and warnings on standard error: a live bar on a terminal, plain lines in a log."""

import contextlib
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

SECONDS_BETWEEN_LOG_LINES = 15

Advance = Callable[[int], None]  # is told how many more are done


class Report(Protocol):
    def __call__(self, done: float | None, detail: str) -> None:
        """Shows the share of the work that is done, if known, and a few words about it."""


def note(message: str) -> None:
    with contextlib.suppress(OSError):  # a lost terminal or a full log must not end a run
        print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    note(f"warning: {message}")


def counted(count: float, noun: str) -> str:
    """`1 step`, or `2,000 steps`."""
    return f"{count:,.12g} {noun}{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    """`4:07`, `2:04:07` or `3d 2:04:07`."""
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if not hours and not days:
        return f"{minutes}:{seconds:02}"
    return f"{f'{days}d ' if days else ''}{hours}:{minutes:02}:{seconds:02}"


def percentiles(lengths: Counter[int]) -> str:
    lengths = lengths or Counter([0])
    at = np.percentile(
        [*lengths], [50, 90, 99, 100], method="inverted_cdf", weights=[*lengths.values()]
    )
    return "median {:,}, 90% up to {:,}, 99% up to {:,}, most {:,}".format(*at)


def progress(label: str) -> contextlib.AbstractContextManager[Report]:
    """A context that yields a function to call as the work advances."""
    return _live_bar(label) if sys.stderr.isatty() else _log_lines(label)


@contextlib.contextmanager
def counting(label: str, total: int, noun: str) -> Iterator[Advance]:
    """The same, with a function to tell how many more are done."""
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        report(done / max(total, 1), f"{done:,} of {counted(total, noun)}")

    with progress(label) as report:
        yield advance


@contextlib.contextmanager
def _log_lines(label: str) -> Iterator[Report]:
    last_line = time.monotonic()

    def report(done: float | None, detail: str) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= SECONDS_BETWEEN_LOG_LINES:
            last_line = time.monotonic()
            note(f"{label}{'' if done is None else f' {done:.0%}'}: {detail}")

    yield report


@contextlib.contextmanager
def _live_bar(label: str) -> Iterator[Report]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        TaskProgressColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
    ) as bar:
        task = bar.add_task(label, total=None, detail="")

        def report(done: float | None, detail: str) -> None:
            bar.update(task, total=None if done is None else 1, completed=done, detail=detail)

        yield report
