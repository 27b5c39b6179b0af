"""Several settings, each trained with several seeds: a folder with an ordinary run for each."""

import csv
import dataclasses
import gc
import io
import json
import re
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.base.storage import exclusive, read_versioned, write_versioned
from t2t_repro.config import HParams
from t2t_repro.convert.locating import refuse_writing
from t2t_repro.convert.problems import DEFAULT_PROBLEM, find_problem
from t2t_repro.data.generation import locate_text
from t2t_repro.data.problem import direction_of
from t2t_repro.metrics import Metric
from t2t_repro.run.directory import BUILT_IN_MODEL, Run
from t2t_repro.run.locating import EARLIER_DEFAULT_SET, LATER_DEFAULT_SETS, keeps_the_earlier_set
from t2t_repro.training.setup.config import Row
from t2t_repro.training.setup.options import TrainingOptions
from t2t_repro.training.trainer import train

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")

FORMAT_VERSION = 1
SETTINGS = "ablation.json"
ROOT = Path("t2t_ablate")
# These may change, as after running out of memory.
HARDWARE = ("batch_size", "xla", "xla_shapes", "precision")


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&#~$!]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def markdown_table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [heads, ["---"] * len(heads), *rows])


def csv_table(records: Sequence[dict[str, object]]) -> str:
    writer = csv.writer(text := io.StringIO())
    for cells in [*records[:1], *(record.values() for record in records)]:
        writer.writerow(map(_csv_cell, cells))
    return text.getvalue()


def _csv_cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS):
        return f"'{value}"
    return round(value, 4) if isinstance(value, float) else value


class Arm(NamedTuple):
    name: str
    hparams_set: str
    hparams: HParams
    eval_frequency: int


class Series:
    """A subclass says what its runs must share, and writes its `files` from those that ended."""

    files: tuple[str, ...]

    def __init__(self, options: TrainingOptions, name: str | None) -> None:
        """`output_dir` is for all runs. By default it ends in `name`, or the problem's set."""
        self.options, self.problem_name = options, options.problem or DEFAULT_PROBLEM
        self.problem = find_problem(self.problem_name, options, options.data_dir)
        self.name = name or self._default_set()
        self.path = options.output_dir or ROOT / f"{self.problem_name}-{self.name}"
        if not self._begun():
            direction_of(self.problem)  # refuses unreadable files before anything is written

    @property
    def metric(self) -> Metric:
        begun = self._begun()
        return registry.metric_of(begun) if begun else registry.TASKS[self.problem.task].metric

    def settings(self) -> dict[str, Any]:
        """What all the runs in a table must share."""
        options = self.options
        return {
            "problem": self.problem_name,
            "model": options.model or BUILT_IN_MODEL,
            "train_minutes": options.train_minutes,
            "vocab_size": options.vocab_size or self.problem.vocab_size,
            "data_fingerprint": locate_text(self.problem, options.data_dir, options.tmp_dir)[1],
            "vocab_type": options.vocab_type,
        }

    def write(self) -> None:
        raise NotImplementedError

    def finished(self, name: str) -> list[tuple[Run, dict[str, Any]]]:
        """An arm's runs that have ended, by seed, each with its final record."""
        runs = map(Run.open, filter(Run.exists, self.path.glob(f"{name}-seed*")))
        found = [(run, final) for run in runs if (final := _final(run.path))]
        return sorted(found, key=lambda both: both[0].settings.random_seed)

    def budget(self, steps: int | None) -> str:
        minutes = self.options.train_minutes
        parts = [steps and counted(steps, "step"), minutes and counted(minutes, "minute")]
        return " or ".join(map(str, filter(None, parts)))

    def train(self, arms: list[Arm], seeds: list[int]) -> int | None:
        """Trains what is missing, renewing the files after each run. Returns a stop's signal."""
        if not (self.path / SETTINGS).exists() and any(
            (self.path / n).exists() for n in self.files
        ):
            raise UserError(f"{self.path} has a table that is not ours. Give another --output_dir.")
        refuse_writing(self.path, "Change --output_dir.")
        work, settings, failed = [(a, seed) for seed in seeds for a in arms], self.settings(), []
        self.path.mkdir(parents=True, exist_ok=True)
        with exclusive(self.path / ".lock", f"another t2t-ablate is using {self.path}."):
            self._keep_to(settings)
            for number, (arm, seed) in enumerate(work, start=1):
                path = self.path / f"{arm.name}-seed{seed}"
                try:
                    if _final(path):
                        continue
                    console.note(f"\nRun {number} of {len(work)}: {arm.name}, seed {seed}.")
                    if signal := self._train(path, arm, seed):
                        return signal
                except Exception as error:  # whatever it is, the others go on
                    if arm is arms[0] and not self.finished("*"):
                        raise
                    known = isinstance(error, UserError | OSError)
                    console.warn(f"{path} failed: {error if known else traceback.format_exc()}")
                    failed.append(path.name)
                self.write()
                gc.collect()  # the last model, before the next is built
            self.write()
        if failed:
            raise UserError(
                f"{', '.join(failed)} failed; the others are in {self.path / self.files[0]}. "
                "The same command tries again."
            )
        return None

    def _train(self, path: Path, arm: Arm, seed: int) -> int | None:
        begun = self._begun()
        options = dataclasses.replace(
            self.options,
            problem=self.problem_name,
            hparams_set=arm.hparams_set,
            output_dir=path,
            random_seed=seed,
            train_steps=arm.hparams.train_steps if self.options.counts_steps else None,
            local_eval_frequency=arm.eval_frequency,
            keep_checkpoint_max=2,
        )
        return train(options, Row(arm.hparams, begun.settings if begun else None)).stopped_by_signal

    def _begun(self, folder: Path | None = None) -> Run | None:
        """The first run that has begun, if any has."""
        runs = map(Run.open, filter(Run.exists, sorted((folder or self.path).glob("*-seed*"))))
        return next((run for run in runs if run.has_begun() or _final(run.path)), None)

    def _default_set(self) -> str:
        """A table that has begun goes on with its own, whatever the default has become."""
        usual = self.problem.hparams_set
        if self.options.output_dir:
            begun = self._begun(self.options.output_dir)
            return begun.settings.hparams_set if begun else usual
        earlier, now = (ROOT / f"{self.problem_name}-{own}" for own in (EARLIER_DEFAULT_SET, usual))
        begun = self._begun(earlier) if usual in LATER_DEFAULT_SETS else None
        return EARLIER_DEFAULT_SET if keeps_the_earlier_set(begun, now.exists()) else usual

    def _keep_to(self, settings: dict[str, Any]) -> None:
        """Until a run has a checkpoint nothing binds: the settings may be what stopped it."""
        path, stored = self.path / SETTINGS, {}
        if path.exists() and (
            any(self.path.glob("*-seed*/checkpoints/*.npz")) or self.finished("*")
        ):
            stored = read_versioned(
                path, FORMAT_VERSION, "Remove it, and give the same flags again."
            )
        earlier = dataclasses.asdict(HParams()) | {"model": BUILT_IN_MODEL, "vocab_type": None}
        earlier |= stored
        texts = stored.get("data_fingerprint", ""), settings["data_fingerprint"]
        if texts[0] and texts[0] != texts[1] and self.problem.has_the_same_files(*texts):
            del earlier["data_fingerprint"]  # the runs keep the data that they began with
        for name, value in earlier.items() if stored else ():
            if name in settings and settings[name] != value:
                old, new = (f"{json.dumps(v):.40}" for v in (value, settings[name]))
                raise UserError(
                    f"{self.path} was started with {name}={old}, not {new}, and its rows must be "
                    "comparable. Give the same flags, or another --output_dir."
                )
        if not stored:
            write_versioned(path, FORMAT_VERSION, settings)


def _final(path: Path) -> dict[str, Any] | None:
    records = Run.open(path).records() if Run.exists(path) else []
    return next((record for record in reversed(records) if record["kind"] == "final"), None)
