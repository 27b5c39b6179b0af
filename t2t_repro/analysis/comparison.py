"""Training any registered sets side by side."""

import json
import statistics
import time
from collections.abc import Sequence
from typing import Any

from t2t_repro import registry
from t2t_repro.analysis.comparison_table import FILES, Result, Table
from t2t_repro.analysis.series import HARDWARE, Arm, Series
from t2t_repro.base.errors import UserError
from t2t_repro.base.storage import write_whole
from t2t_repro.decoding.translator import requests
from t2t_repro.loading.engines import load_translator
from t2t_repro.loading.sets import read_overrides
from t2t_repro.run.directory import Run
from t2t_repro.training.options import TrainingOptions

EVALUATIONS = 5  # for the curves, in a budget of steps
DECODED = "decoded.json"


class Comparison(Series):
    files = FILES

    def __init__(self, options: TrainingOptions, sets: Sequence[str]) -> None:
        """The options are for every set. The others are judged against the first."""
        if options.hparams_set:
            raise UserError("--sets takes the place of --hparams_set. Put that first in it.")
        if not (names := list(dict.fromkeys(filter(None, map(str.strip, sets))))):
            raise UserError("--sets needs a set's name. See --registry_help.")
        super().__init__(options, "sets")
        self.arms = list(map(self._arm, names))

    def run(self, seeds: Sequence[int]) -> int | None:
        for arm in self.arms:
            self._check_unchanged(arm)
        return self.train(self.arms, list(seeds))

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"hparams_set": None, "steps_given": self.options.train_steps}

    def write(self) -> None:
        self.table().write(self.path)

    def table(self) -> Table:
        found = {arm.name: self.finished(arm.name) for arm in self.arms}
        results = {name: [_result(*both) for both in own] for name, own in found.items() if own}
        about = f"{self.problem_name}{' (synthetic data)' * self.problem.synthetic}"
        title = ", ".join(
            filter(None, [about, self.budget(self.options.train_steps), self.options.hparams])
        )
        return Table(title, self.metric, results)

    def _arm(self, name: str) -> Arm:
        hparams = registry.hparams(name).overridden(read_overrides(self.options.hparams, name).text)
        hparams.train_steps = self.options.train_steps or hparams.train_steps
        spacing = max(hparams.train_steps // EVALUATIONS, 1)
        return Arm(
            name, name, hparams, spacing if self.options.counts_steps else hparams.checkpoint_steps
        )

    def _check_unchanged(self, arm: Arm) -> None:
        """A set of the user's own may have been edited since its earlier runs."""
        for run in map(Run.open, filter(Run.exists, self.path.glob(f"{arm.name}-seed*"))):
            changed = [
                n for n in arm.hparams.differences(run.settings.hparams) if n not in HARDWARE
            ]
            if changed and run.checkpoints.exist():
                raise UserError(
                    f"{run.path} was trained with another {changed[0]} than {arm.name} has now. "
                    "Remove that set's runs, or give another --output_dir."
                )


def _result(run: Run, final: dict[str, Any]) -> Result:
    records, decoded = run.records(), _decoded(run)
    return Result(
        score=final[registry.metric_of(run).key],
        perplexity=final["perplexity"],
        training_speed=statistics.median(
            r["tokens_per_second"] for r in records if r["kind"] == "train"
        ),
        decoding_speed=len(decoded["outputs"]) / decoded["seconds"],
        outputs=decoded["outputs"],
        run=run,
    )


def _decoded(run: Run) -> dict[str, Any]:
    """The development set's outputs, and their time once the search has been traced."""
    if not (path := run.path / DECODED).exists():
        translator = load_translator(run, run.checkpoints.newest(), "tensorflow", "float32")
        asked = list(requests((s for s, _ in run.held_out("dev")), run.settings.hparams.decoding()))
        list(translator.translate(asked[:1]))
        began = time.monotonic()
        outputs = [beams[0].text for beams in translator.translate(asked)]
        write_whole(
            path, json.dumps({"outputs": outputs, "seconds": time.monotonic() - began}).encode()
        )
    return json.loads(path.read_bytes())
