"""What a killed command leaves behind is removed, and what a living one is writing is not."""

import signal
import time
from pathlib import Path

import pytest

from t2t_repro.base.storage import atomic_file, atomic_folder, write_atomically
from tests.processes import PATIENCE, exit_code, fork, wait_until


def partials():
    return list(Path().glob(".*.partial"))


def write_slowly(whole):
    with whole(Path("slow")):
        Path("begun").touch()
        time.sleep(PATIENCE)


@pytest.mark.parametrize("whole", [atomic_file, atomic_folder])
def test_the_next_writer_in_the_folder_clears_only_what_is_abandoned(whole):
    Path(".mine.partial").touch()
    writer = fork(write_slowly, whole)
    wait_until(Path("begun").exists)
    write_atomically(Path("other"), b"")
    assert len(partials()) == 2
    writer.kill()
    writer.join()
    write_atomically(Path("other"), b"")
    assert partials() == [Path(".mine.partial")]


def test_sigterm_leaves_nothing_and_still_ends_the_process():
    writer = fork(write_slowly, atomic_file)
    wait_until(Path("begun").exists)
    writer.terminate()
    assert exit_code(writer) == -signal.SIGTERM
    assert [path.name for path in Path().iterdir()] == ["begun"]
