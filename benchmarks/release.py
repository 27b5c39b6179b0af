"""The whole t2t-decoder command, beside that of format 1's release, with the same weights."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.peers.race import spread, table, take_turns
from t2t_repro.run.directory import SETTINGS

COMMIT = "76f15fb"
CLONE = Path(__file__).parents[1]
ITS_RUN = CLONE / "tests/released/format-1/translation/run"
DECODER = Path(sys.executable).with_name("t2t-decoder")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.release", description=__doc__)
    parser.add_argument("run", type=Path, help="of a model that the release could have trained")
    parser.add_argument("sources", type=Path)
    parser.add_argument("--rounds", type=int, default=3, help="after one to warm up")
    flags, outputs = parser.parse_args(), set()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        run = _as_released(flags.run, scratch / "run")
        command = [str(DECODER), f"--output_dir={run}", f"--decode_from_file={flags.sources}"]

        def timed(variable: str, folder: Callable[[], Path | str]) -> Callable[[int], float]:
            own = [] if variable == "PYTHONPATH" else ["--decode_hparams=repair=false"]

            def seconds(_: int) -> float:
                variables, began = os.environ | {variable: str(folder())}, time.perf_counter()
                outputs.add(subprocess.check_output([*command, *own], env=variables))
                return time.perf_counter() - began

            return seconds

        source = _check_out(scratch / "release")
        contestants = {
            COMMIT: timed("PYTHONPATH", lambda: source),
            "Today's": timed("XDG_CACHE_HOME", lambda: scratch),
            "With an empty cache": timed("XDG_CACHE_HOME", lambda: tempfile.mkdtemp(dir=scratch)),
        }
        times = take_turns(contestants, flags.rounds)
    gains = {name: np.divide(times[COMMIT], own).tolist() for name, own in times.items()}
    rows = ([name, spread(times[name]), spread(gains[name])] for name in times)
    table(["Decoder", "Seconds", "Times as fast"], *rows)
    if len(outputs) > 1:
        sys.exit("The translations differ.")


def _check_out(folder: Path) -> Path:
    """Laid out as it is installed."""
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", COMMIT], cwd=CLONE)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    for package in ("bin", "hparams", "problems"):
        (folder / package).rename(folder / "t2t_repro" / package)
    return folder


def _as_released(run: Path, copy: Path) -> Path:
    """Without the settings that came later."""
    ours, theirs = (json.loads((path / SETTINGS).read_bytes()) for path in (run, ITS_RUN))
    settings = {name: ours[name] for name in theirs} | {"format_version": 1}
    settings["hparams"] = {name: ours["hparams"][name] for name in theirs["hparams"]}
    (shutil.copytree(run, copy) / SETTINGS).write_text(json.dumps(settings))
    return copy


if __name__ == "__main__":
    main()
