"""Whole commands with the tiny model: how soon they start, and what they add to CTranslate2."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import t2t_repro
from t2t_repro.run.directory import METRICS, VOCABULARY, Run

from .environments import HERE, python_of, variables
from .race import spread, table, take_turns
from .setting import Setting, ours

TINY = "--hparams_set=transformer_tiny"
LOAD = "import sys, t2t_repro; print(*t2t_repro.load(sys.argv[1]).translate(sys.stdin))"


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

    own, pair = f"--output_dir={run.path}", setting.scratch / "pair.tsv"
    pair.write_text("\t".join(run.held_out("dev")[0]), encoding="utf-8")
    starts = {
        "t2t-decoder": timed([ours("t2t-decoder"), own], line),
        "t2t-translate": timed([ours("t2t-translate"), own], line),
        "t2t-eval": timed([ours("t2t-eval"), own, f"--test_files={pair}", "--json"], line),
        "t2t-server": lambda _: _first_answer(setting.scratch, run, line),
        "load": timed([sys.executable, "-c", LOAD, run.path], line),
        "t2t-decoder, --engine=ctranslate2": timed(wrapped, line),
        "t2t-decoder, with an empty cache": first_start(line),
    }
    times = take_turns(starts, setting.rounds)
    ratios = {name: np.divide(each, times["t2t-decoder"]).tolist() for name, each in times.items()}
    rows = ([name, spread(times[name]), spread(ratios[name])] for name in times)
    table(["To the first translation", "Seconds", "Times the decoder's"], *rows)

    whole, bare = "The validation set, --engine=ctranslate2", "The same, by CTranslate2 directly"
    seconds = take_turns(
        {
            "First update": lambda _: _first_update(setting),
            "The validation set, TensorFlow": timed(decoder, text),
            "The same, with --shortlist": timed([*decoder, "--shortlist"], text),
            whole: timed(wrapped, text),
            bare: timed(direct, text),
        },
        setting.rounds,
    )
    table(["Command", "Seconds"], *([name, spread(times)] for name, times in seconds.items()))
    ratio = spread(np.divide(seconds[whole], seconds[bare]).tolist())
    print(f"--engine=ctranslate2 takes {ratio} times as long as the direct call.\n")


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


def _first_answer(scratch: Path, run: Run, text: str) -> float:
    began, environment = time.perf_counter(), variables({"XDG_CACHE_HOME": str(scratch)})
    command = [ours("t2t-server"), f"--output_dir={run.path}", "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            found = (re.search(r"http://[\d.:]+", line) for line in server.stderr or ())
            source, target = run.settings.languages
            body = json.dumps({"q": text, "source": source, "target": target}).encode()
            address, kind = next(filter(None, found))[0], {"Content-Type": "application/json"}
            urllib.request.urlopen(
                urllib.request.Request(f"{address}/translate", body, kind)
            ).read()
            return time.perf_counter() - began
        finally:
            server.terminate()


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
