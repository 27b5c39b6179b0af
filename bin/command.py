"""What every command does around its work: one short message for a mistake, and an exit status."""

import functools
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.base.runtime import own_the_process

USER_ERROR = 2
KILLED_BY = 128  # plus the signal's number, as a shell reports it

Arguments = Sequence[str] | None


def command(work: Callable[[Arguments], int | None]) -> Callable[..., int]:
    @functools.wraps(work)
    def main(argv: Arguments = None) -> int:
        own_the_process()
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # in any locale
        try:
            status = work(argv)
            sys.stdout.flush()
            return status or 0
        except UserError as error:
            console.note(f"error: {error}")
        except BrokenPipeError:
            # The reader has what it wanted. Keep Python from complaining when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return KILLED_BY + signal.SIGPIPE
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            console.note(f"error: {where}{error.strerror or error}.")
        except KeyboardInterrupt:
            console.note("\nInterrupted.")
            return KILLED_BY + signal.SIGINT
        return USER_ERROR

    return main
