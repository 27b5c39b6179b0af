"""Training any registered sets side by side, and their results as a table and as curves."""

import dataclasses
import functools
import json
import math
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from t2t_repro import registry
from t2t_repro.analysis.series import (
    HARDWARE,
    Arm,
    Series,
    csv_table,
    markdown_table,
    markdown_text,
)
from t2t_repro.base.errors import UserError
from t2t_repro.base.figures import drawing
from t2t_repro.base.storage import write_atomically
from t2t_repro.convert.tensor2tensor.hparams import changes_of, read_overrides
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.inference.requests import requests
from t2t_repro.inference.translator import Translator
from t2t_repro.metrics import Metric, significance
from t2t_repro.metrics.bleu import BLEU, CHRF
from t2t_repro.run.directory import Run
from t2t_repro.training.setup.options import TrainingOptions

FILES = ("table.md", "table.csv", "curves.png")
WELCH, BOOTSTRAP = "seeds", "sentences"
NOTES = {
    WELCH: "± is the standard deviation over seeds. A p-value over seeds is Welch's t-test.",
    BOOTSTRAP: "A p-value over sentences is a paired bootstrap of one run each: it ignores seeds.",
}

EVALUATIONS = 5  # for the curves, in a budget of steps
DECODED = "decoded.json"


class Result(NamedTuple):
    score: float  # BLEU or F1
    perplexity: float
    training_speed: float  # target tokens a second
    decoding_speed: float  # sentences a second
    outputs: list[str]
    run: Run


@dataclasses.dataclass(frozen=True)
class Table:
    title: str
    metric: Metric
    results: dict[str, list[Result]]  # by set, the first being the baseline

    def write(self, folder: Path) -> None:
        write_atomically(folder / FILES[0], self.markdown().encode())
        write_atomically(folder / FILES[1], csv_table(self.records).encode("utf-8-sig"))
        if self.results:
            self._plot(folder / FILES[2])

    @functools.cached_property
    def records(self) -> list[dict[str, Any]]:
        return [self._record(name, own) for name, own in self.results.items()]

    def markdown(self) -> str:
        def spread(record: dict[str, Any], key: str) -> str:
            deviation = record[f"{key}_deviation"]
            return f"{record[key]:.2f}" + ("" if deviation is None else f" ± {deviation:.2f}")

        heads = ["Set", "Seeds", self.metric.title, "vs first", "p-value", "Perplexity"]
        heads += ["Training, tokens/s", "Decoding, sentences/s"]
        rows = [
            [
                *(markdown_text(r["set"]), str(r["seeds"]), spread(r, self.metric.key)),
                "" if r["vs_first"] is None else f"{r['vs_first']:+.2f}",
                f"{r['p_value']:.3f} over {r['p_value_over']}" if r["p_value_over"] else "",
                spread(r, "perplexity"),
                *(f"{r[key]:,.0f}" for key in ("tokens_per_second", "sentences_per_second")),
            ]
            for r in self.records
        ]
        tests = {record["p_value_over"] for record in self.records}
        notes = [note for test, note in NOTES.items() if test in tests]
        parts = [
            f"Development set: {markdown_text(self.title)}.",
            markdown_table(heads, rows),
            *notes,
        ]
        return "\n\n".join(parts) + "\n"

    def _record(self, name: str, own: list[Result]) -> dict[str, Any]:
        first = next(iter(self.results.values()))
        record: dict[str, Any] = {"set": name, "seeds": len(own)}
        for key, field in (self.metric.key, "score"), ("perplexity", "perplexity"):
            values = [getattr(result, field) for result in own]
            record[key] = mean = sum(values) / len(values)
            deviation = math.hypot(*(value - mean for value in values)) / math.sqrt(
                len(own) - 1 or 1
            )
            record[f"{key}_deviation"] = deviation if len(own) > 1 else None
        difference = record[self.metric.key] - statistics.fmean(result.score for result in first)
        p_value, test = (None, None) if own is first else self._test(own, first)
        return record | {
            "vs_first": None if own is first else difference,
            "p_value": p_value,
            "p_value_over": test,
            "tokens_per_second": statistics.median(result.training_speed for result in own),
            "sentences_per_second": statistics.median(result.decoding_speed for result in own),
        }

    def _test(self, own: list[Result], first: list[Result]) -> tuple[float | None, str | None]:
        if min(len(own), len(first)) > 1:
            return significance.welch([r.score for r in own], [r.score for r in first]), WELCH
        run, outputs = own[0].run, (own[0].outputs, first[0].outputs)
        if self.metric not in (BLEU, CHRF) or len(outputs[0]) > significance.MAX_LINES:
            return None, None
        references = [[target for _, target in run.held_out("dev")]]
        language, on_chrf = run.settings.languages[1], self.metric is CHRF
        found = significance.paired_bootstrap(*outputs, references, language, on_chrf=on_chrf)
        return found["p_value"], BOOTSTRAP

    def _plot(self, path: Path) -> None:
        """A line for each seed. The score is greedy, and the star is the final one."""
        with drawing(path, 11, 4) as figure:
            figure.suptitle(self.title, wrap=True)
            losses, by_step, by_time = figure.subplots(1, 3)
            losses.set(title="Training loss", xlabel="step")
            by_step.set(title=f"Development {self.metric.title}, greedy (★ final)", xlabel="step")
            by_time.set(title="The same, by time", xlabel="minutes of training")
            lines = {}
            for number, (name, own) in enumerate(self.results.items()):
                look = {"color": f"C{number}", "alpha": 0.8, "linewidth": 1}
                for records in (result.run.records() for result in own):
                    train = {r["step"]: r for r in records if r["kind"] == "train"}
                    [lines[name]] = losses.plot(
                        [*train], [r["loss"] for r in train.values()], **look
                    )
                    clock = [0, *train], [0, *(r["seconds"] / 60 for r in train.values())]
                    for kind, form in ("dev", ".-"), ("final", "*"):
                        steps = [r["step"] for r in records if r["kind"] == kind]
                        scores = [r[self.metric.key] for r in records if r["kind"] == kind]
                        by_step.plot(steps, scores, form, **look)
                        by_time.plot(np.interp(steps, *clock), scores, form, **look)
            figure.legend(lines.values(), lines, loc="outside lower center", ncols=4)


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
        overrides = read_overrides(self.options.hparams, changes_of(name))
        hparams = registry.hparams(name).overridden(overrides.text)
        hparams.train_steps = self.options.train_steps or hparams.train_steps
        spacing = max(hparams.train_steps // EVALUATIONS, 1)
        return Arm(
            name, name, hparams, spacing if self.options.counts_steps else hparams.checkpoint_steps
        )

    def _check_unchanged(self, arm: Arm) -> None:
        """A set of the user's own may have been edited since its earlier runs."""
        for run in map(Run.open, filter(Run.exists, self.path.glob(f"{arm.name}-seed*"))):
            free = (*HARDWARE, *run.settings.fitted)
            changed = [n for n in arm.hparams.differences(run.settings.hparams) if n not in free]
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
        translator = Translator.open([(run, run.checkpoints.newest())], EngineOptions())
        asked = list(requests((s for s, _ in run.held_out("dev")), run.settings.hparams.decoding()))
        list(translator.translate(asked[:1]))
        began = time.monotonic()
        outputs = [beams[0].text for beams in translator.translate(asked)]
        write_atomically(
            path, json.dumps({"outputs": outputs, "seconds": time.monotonic() - began}).encode()
        )
    return json.loads(path.read_bytes())
