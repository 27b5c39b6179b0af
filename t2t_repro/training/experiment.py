"""A configured run made real: the devices, the other workers, the data, and the model in memory."""

import dataclasses
import functools
import time

from t2t_repro.base import __version__, console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import reporting_user_code
from t2t_repro.data.pipeline import Pipeline
from t2t_repro.run.directory import Run
from t2t_repro.training.cost import training_flops
from t2t_repro.training.devices.strategy import choose_precision, on_gpu
from t2t_repro.training.devices.workers import Workers
from t2t_repro.training.feed import Feed
from t2t_repro.training.setup.config import TrainingConfig, bfloat16_pays
from t2t_repro.training.setup.options import TrainingOptions
from t2t_repro.training.update.train_step import TrainStep
from t2t_repro.training.update.users_model import refuse_what_is_ignored, try_out
from t2t_repro.training.update.xla import wants_xla


class Experiment:
    """Writes nothing but data."""

    def __init__(
        self, config: TrainingConfig, options: TrainingOptions, workers: Workers, purpose: str
    ) -> None:
        self.options, self.workers = options, workers
        self._feed = feed = Feed(config, workers.strategy.num_replicas_in_sync)
        self.data, self.task, self.hparams = feed.data, feed.task, feed.hparams
        self.config = feed.config
        self.settings = settings = self.config.settings
        self.run = Run(config.path, settings)
        if self.hparams.precision == "auto" and not on_gpu(workers.strategy):
            self.hparams = self.hparams.updated({"precision": settings.cpu_precision})
            if settings.cpu_precision == "bfloat16" and not bfloat16_pays(self.hparams):
                console.warn(
                    "this run keeps its bfloat16, but here --hparams=precision=float32 is faster."
                )
        workers.require_same({"purpose": purpose, **self._what_workers_must_share()})
        if self.task.model_class:
            with reporting_user_code(f"model {settings.model}"):
                try_out(self.task.model(self.hparams))
                if not config.begun:
                    refuse_what_is_ignored(self.task.model(self.hparams))
        self.started = time.monotonic()

    @property
    def pipeline(self) -> Pipeline:
        return self._feed.pipeline

    @functools.cached_property
    def train_step(self) -> TrainStep:
        strategy = self.workers.strategy
        xla = wants_xla(
            self.hparams, self.config.budget, strategy.num_replicas_in_sync, on_gpu(strategy)
        )
        shapes = self.pipeline.shapes.merged(self.hparams.xla_shapes) if xla else None
        return TrainStep(self.hparams, self.task.model, strategy, self.settings.random_seed, shapes)

    @functools.cached_property
    def flops_per_token(self) -> float:
        """For each real target token, at the corpus's lengths."""
        sources, targets = self.pipeline.sample_lengths
        flops = training_flops(self.hparams, self.train_step.model.vocab_size, sources, targets)
        return flops / int(targets.sum())

    def describe_cost(self) -> str:
        update = self.flops_per_token * self.hparams.tokens_per_update
        steps = self.config.budget.steps
        in_all = f", and {update * steps:.2e} in all {counted(steps, 'step')}" if steps else ""
        return f"{update:.2e} FLOPs an update{in_all}"

    def describe(self) -> str:
        step = self.train_step
        ways = ", ".join([step.precision] + ["XLA"] * step.xla)
        model = f"{self.settings.model} with " if self.task.model_class else ""
        return (
            f"{model}{self.settings.hparams_set} ({step.model.count_params():,} parameters) on "
            f"{self.settings.problem} with {self.workers.describe()} ({ways})"
        )

    def _what_workers_must_share(self) -> dict[str, object]:
        settings = dataclasses.asdict(self.run.settings)
        for paths in ("warm_start_from", "vocabulary_from", "teacher", "sources", "data_dir"):
            del settings[paths]
        return {
            "version": __version__,
            "devices": self.workers.describe(),
            **settings.pop("hparams"),
            **settings,
            "precision": choose_precision(self.hparams, self.workers.strategy),
            "budget": list(dataclasses.astuple(self.config.budget)),
            "local_eval_frequency": self.config.eval_frequency,
        }
