"""Whole commands with the tiny model: how soon they start, and what they add to CTranslate2."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import t2t_repro
from t2t_repro.run.directory import METRICS, VOCABULARY, Run

from .environments import HERE, python_of, variables
from .race import spread, table, take_turns
from .setting import Setting, ours

TINY = "--hparams_set=transformer_tiny"


def compare(setting: Setting) -> None:
    run = Run.open(setting.run) if setting.run else setting.train("tiny", TINY, "--train_minutes=2")
    setting.data()
    text = "".join(f"{source}\n" for source, _ in run.held_out("dev"))
    line = text[: text.index("\n") + 1]
    export = t2t_repro.export_model(run.path, setting.scratch / "tiny-export", format="ctranslate2")
    decoder = [ours("t2t-decoder"), f"--output_dir={run.path}", "--decode_hparams=repair=false"]
    wrapped = [*decoder, "--engine=ctranslate2"]
    script, hparams = HERE / "contestants/ctranslate2_command.py", run.settings.hparams
    search = str(hparams.beam_size), str(hparams.alpha)
    direct: list[str | Path] = [
        python_of("ctranslate2"),
        script,
        export,
        run.path / VOCABULARY,
        *search,
    ]

    def timed(command: Sequence[str | Path], lines: str) -> Callable[[int], float]:
        return lambda _: _seconds(setting.scratch, command, lines)

    def first_start(lines: str) -> Callable[[int], float]:
        return lambda _: _seconds(Path(tempfile.mkdtemp(dir=setting.scratch)), decoder, lines)

    whole, bare = "The validation set, --engine=ctranslate2", "The same, by CTranslate2 directly"
    seconds = take_turns(
        {
            "First update": lambda _: _first_update(setting),
            "First translation, TensorFlow": timed(decoder, line),
            "The same, with an empty cache": first_start(line),
            "First translation, CTranslate2": timed(wrapped, line),
            "The validation set, TensorFlow": timed(decoder, text),
            whole: timed(wrapped, text),
            bare: timed(direct, text),
        },
        setting.rounds,
    )
    table(["Command", "Seconds"], *([name, spread(times)] for name, times in seconds.items()))
    ratios = np.divide(seconds[whole], seconds[bare]).tolist()
    print(f"--engine=ctranslate2 takes {spread(ratios)} times as long as the direct call.\n")


def _seconds(scratch: Path, command: Sequence[str | Path], text: str) -> float:
    """From starting the process to its last line of output."""
    (file := scratch / "input.txt").write_text(text, encoding="utf-8")
    began, environment = time.perf_counter(), variables({"XDG_CACHE_HOME": str(scratch)})
    with (
        file.open("rb") as source,
        subprocess.Popen(command, stdin=source, stdout=subprocess.PIPE, env=environment) as process,
    ):
        assert process.stdout
        if not all(process.stdout.readline() for _ in range(text.count("\n"))):
            sys.exit(f"{command[0]} failed")
        return time.perf_counter() - began


def _first_update(setting: Setting) -> float:
    """Until the trainer has recorded it."""
    shutil.rmtree(folder := setting.scratch / "one-step", ignore_errors=True)
    began, command = time.perf_counter(), setting.trainer(folder, TINY, "--train_steps=1")
    with subprocess.Popen(command, stdout=sys.stderr, env=variables({})) as trainer:
        while not ((folder / METRICS).exists() and (folder / METRICS).stat().st_size):
            if trainer.poll() is not None:
                sys.exit("t2t-trainer failed")
            time.sleep(0.05)
        return time.perf_counter() - began
