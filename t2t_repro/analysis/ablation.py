"""Training rows of Table 3 side by side."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from t2t_repro import registry
from t2t_repro.analysis.ablation_table import FILES, Result, Table
from t2t_repro.analysis.series import HARDWARE, Arm, Series
from t2t_repro.analysis.table3 import ROWS, Row
from t2t_repro.loading.sets import read_overrides
from t2t_repro.run.directory import Run
from t2t_repro.training import cost
from t2t_repro.training.options import TrainingOptions

NOT_IN_THE_TITLE = ("train_steps", "average_checkpoints")
ONLY_AT_THE_END = 2**31 - 1  # steps between evaluations


class Ablation(Series):
    files = FILES

    def __init__(self, options: TrainingOptions) -> None:
        """The options are the base row's."""
        super().__init__(options, options.hparams_set)
        self.hparams_set = self.name
        # As in Table 3, the last checkpoint is scored, and not an average.
        hparams = registry.hparams(self.hparams_set).updated({"average_checkpoints": 1})
        self.hparams = hparams.overridden(
            read_overrides(self.options.hparams, self.hparams_set).text
        )
        self.hparams.train_steps = options.train_steps or self.hparams.train_steps
        self._steps = self.hparams.train_steps if options.counts_steps else None

    def run(self, rows: Sequence[Row], seeds: Sequence[int]) -> int | None:
        """No row scales the steps of a budget in minutes."""
        kept = {} if self._steps else {"train_steps": self.hparams.train_steps}
        changed = {row.name: row.applied_to(self.hparams).updated(kept) for row in rows}
        arms = [Arm(name, self.hparams_set, own, ONLY_AT_THE_END) for name, own in changed.items()]
        return self.train(arms, list(seeds))

    def write(self) -> None:
        self.table().write(self.path)

    def table(self) -> Table:
        """Of every finished run in the folder, whichever call asked for it."""
        found = {row.name: [_result(*both) for both in self.finished(row.name)] for row in ROWS}
        changed = registry.hparams(self.hparams_set).differences(self.hparams)
        changed = [name for name in changed if name not in (*HARDWARE, *NOT_IN_THE_TITLE)]
        model = ", ".join(filter(None, [self.hparams_set, self.hparams.spelt(changed, ", ")]))
        about = self.problem_name, self.problem.synthetic, model, self.budget(self._steps)
        return Table(
            *about, self.metric, self.hparams, {name: own for name, own in found.items() if own}
        )

    def settings(self) -> dict[str, Any]:
        hparams = {k: v for k, v in dataclasses.asdict(self.hparams).items() if k not in HARDWARE}
        own = {"hparams_set": self.hparams_set, **hparams, "train_steps": self._steps}
        return super().settings() | own


def _result(run: Run, final: dict[str, Any]) -> Result:
    score = final[registry.metric_of(run).key]
    parameters = cost.parameters(run.settings.hparams, len(run.vocabulary()))
    return Result(run.settings.random_seed, final["perplexity"], score, parameters)
