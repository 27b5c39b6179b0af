"""Training rows of Table 3 side by side, and their results beside the paper's."""

import dataclasses
import math
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from t2t_repro import registry
from t2t_repro.analysis.series import (
    HARDWARE,
    Arm,
    Series,
    csv_table,
    markdown_table,
    markdown_text,
)
from t2t_repro.analysis.table3 import BASE, ROWS, Row
from t2t_repro.base.figures import BLUE, GREY, ORANGE, drawing
from t2t_repro.base.storage import write_atomically
from t2t_repro.config import HParams
from t2t_repro.convert.tensor2tensor.hparams import changes_of, read_overrides
from t2t_repro.metrics import Metric
from t2t_repro.run.directory import Run
from t2t_repro.training import cost
from t2t_repro.training.setup.options import TrainingOptions

FILES = ("table.md", "table.csv", "table.png")
STANDARD_ERRORS = 2  # a smaller difference from base is called noise

NOT_IN_THE_TITLE = ("train_steps", "average_checkpoints")
ONLY_AT_THE_END = 2**31 - 1  # steps between evaluations


class Result(NamedTuple):
    seed: int
    perplexity: float
    score: float  # BLEU or F1
    parameters: int


class Summary(NamedTuple):
    """One measure of one row, over its seeds."""

    mean: float
    deviation: float | None  # None for one seed
    difference: float | None  # from base
    is_noise: bool | None  # None if no row has two seeds

    def __str__(self) -> str:
        return f"{self.mean:.2f}" + ("" if self.deviation is None else f" ± {self.deviation:.2f}")


@dataclasses.dataclass(frozen=True)
class Table:
    problem: str
    synthetic: bool
    hparams_set: str  # with any changes to it
    budget: str
    metric: Metric
    hparams: HParams  # the base row's
    results: dict[str, list[Result]]  # by row

    @property
    def rows(self) -> list[Row]:
        return [row for row in ROWS if row.name in self.results]

    @property
    def title(self) -> str:
        caveat = " (synthetic data)" * self.synthetic
        return f"{self.hparams_set} on {self.problem}{caveat}, {self.budget}"

    def write(self, folder: Path) -> None:
        write_atomically(folder / FILES[0], self.markdown().encode())
        write_atomically(folder / FILES[1], self.csv().encode("utf-8-sig"))  # the mark is for Excel
        self._plot(folder / FILES[2])

    def summary(self, row: Row, measure: str) -> Summary:
        own, base = self._values(row, measure), self._values(BASE, measure)
        mean = sum(own) / len(own)
        deviation = math.sqrt(_squares(own) / (len(own) - 1)) if len(own) > 1 else None
        if row is BASE or not base:
            return Summary(mean, deviation, None, None)
        difference, noise = mean - sum(base) / len(base), self._noise(row, measure)
        is_noise = None if noise is None else abs(difference) <= noise
        return Summary(mean, deviation, difference, is_noise)

    def markdown(self) -> str:
        score = self.metric.title
        heads = ["Row", "Change here", "Seeds", "Perplexity", "vs base", score, "vs base"]
        heads += ["Parameters", "Paper's perplexity", "Paper's BLEU", "Paper's parameters"]
        title = markdown_text(self.title)
        noise = "With one seed for each row, nothing is known of the noise."
        if any(len(results) > 1 for results in self.results.values()):
            noise = (
                "± is the standard deviation over seeds. A difference in brackets is within noise: "
                f"at most {STANDARD_ERRORS} standard errors, by the pooled variance of all rows."
            )
        table = markdown_table(heads, list(map(self._markdown_cells, self.rows)))
        return (
            f"Development set: {title}.\n\n{table}\n\n{noise} The paper's figures are as "
            "published, for its own sizes on WMT14 English-German: compare only the trends.\n"
        )

    def csv(self) -> str:
        return csv_table(list(map(self._csv_record, self.rows)))

    def _values(self, row: Row, measure: str) -> list[float]:
        return [getattr(result, measure) for result in self.results.get(row.name, [])]

    def _noise(self, row: Row, measure: str) -> float | None:
        """The largest difference from base that seeds alone would explain."""
        groups = [self._values(other, measure) for other in self.rows]
        if not (freedom := sum(len(values) - 1 for values in groups)):
            return None
        variance = sum(map(_squares, groups)) / freedom
        shares = sum(1 / len(self.results[name]) for name in (row.name, BASE.name))
        return STANDARD_ERRORS * math.sqrt(variance * shares)

    def _change(self, row: Row) -> str:
        changed = row.applied_to(self.hparams)
        return changed.spelt(self.hparams.differences(changed), ", ")

    def _markdown_cells(self, row: Row) -> list[str]:
        def measures() -> Iterator[str]:
            for summary in (self.summary(row, "perplexity"), self.summary(row, "score")):
                difference = "" if summary.difference is None else f"{summary.difference:+.2f}"
                yield from (str(summary), f"({difference})" if summary.is_noise else difference)

        results = self.results[row.name]
        ours = [str(len(results)), *measures(), f"{results[0].parameters / 1e6:.2f}M"]
        paper = [f"{row.perplexity:.2f}", f"{row.bleu}", f"{row.millions}M" * bool(row.millions)]
        return [_label(row), self._change(row), *ours, *paper]

    def _csv_record(self, row: Row) -> dict[str, object]:
        record: dict[str, object] = {"problem": self.problem, "synthetic": self.synthetic}
        record |= {"hparams_set": self.hparams_set, "group": row.group, "row": row.name}
        record |= {"change": self._change(row), "seeds": len(self.results[row.name])}
        for name, measure in [("perplexity", "perplexity"), (self.metric.key, "score")]:
            keys = [name + ending for ending in ("", "_deviation", "_vs_base", "_within_noise")]
            record |= dict(zip(keys, self.summary(row, measure), strict=True))
        return record | {
            "parameters": self.results[row.name][0].parameters,
            "paper_perplexity": row.perplexity,
            "paper_bleu": row.bleu,
            "paper_parameters": row.millions and row.millions * 10**6,
        }

    def _plot(self, path: Path) -> None:
        """Differences from base, so that ours and the paper's share a scale."""
        if BASE.name not in self.results:
            return
        measures = {
            "score": (self.metric.title, "bleu"),
            "perplexity": ("Perplexity", "perplexity"),
        }
        with drawing(path, 9, 1.6 + 0.3 * len(self.rows)) as figure:
            figure.suptitle(self.title, wrap=True)
            pair = figure.subplots(1, 2, sharey=True)
            for axes, (measure, (title, published)) in zip(pair, measures.items(), strict=True):
                base = statistics.fmean(self._values(BASE, measure))
                for y, row in enumerate(self.rows):
                    if noise := self._noise(row, measure):
                        axes.barh(y, 2 * noise, 1, -noise, color="#e8eaee", label="within noise")
                    ours = [value - base for value in self._values(row, measure)]
                    paper = getattr(row, published) - getattr(BASE, published)
                    axes.plot(ours, [y] * len(ours), "o", color=BLUE, alpha=0.7, label="one seed")
                    axes.plot(paper, y, "D", color=ORANGE, mfc="none", label="published, WMT14")
                axes.axvline(0, color=GREY, linewidth=0.8)
                axes.use_sticky_edges = False
                axes.set_xlabel(f"{title}, minus base")
            pair[0].set_yticks(range(len(self.rows)), map(_label, self.rows))
            pair[0].invert_yaxis()
            entries = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in pair)
            legend = {label: handle for own in entries for handle, label in own}
            figure.legend(legend.values(), legend, loc="outside lower center", ncols=3)


def _label(row: Row) -> str:
    return row.name if row.name == row.group else f"({row.group}) {row.name}"


def _squares(values: list[float]) -> float:
    """About the mean. A row that diverged may have a perplexity near the largest float."""
    mean = sum(values) / len(values)
    return sum((value - mean) * (value - mean) for value in values)


class Ablation(Series):
    files = FILES

    def __init__(self, options: TrainingOptions) -> None:
        """The options are the base row's."""
        super().__init__(options, options.hparams_set)
        self.hparams_set = self.name
        # As in Table 3, the last checkpoint is scored, and not an average.
        hparams = registry.hparams(self.hparams_set).updated({"average_checkpoints": 1})
        self.hparams = hparams.overridden(
            read_overrides(self.options.hparams, changes_of(self.hparams_set)).text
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
