"""Trains a Transformer, generating its data if needed. Run it again to continue."""

import shlex

from t2t_repro.base import console
from t2t_repro.inference.evaluation import Evaluation
from t2t_repro.training.reporting import TrainingResult
from t2t_repro.training.setup.options import TrainingOptions
from t2t_repro.training.trainer import preflight, train

from .command import KILLED_BY, Arguments, Flags, add_registry_flags, command, open_registry


@command
def main(argv: Arguments) -> int:
    parser = Flags("t2t-trainer", __doc__)
    parser.add_options(TrainingOptions)
    parser.switch("preflight", "try the run on this hardware, print its memory and time, and exit")
    add_registry_flags(parser)
    flags = parser.parse(argv)
    if not open_registry(flags):
        return 0
    options = TrainingOptions.from_flags(flags)
    if flags.preflight:
        print(preflight(options))
        return 0
    return _report(train(options))


def _report(result: TrainingResult) -> int:
    if result.stopped_by_signal:
        console.note(f"Stopped at step {result.step:,}. Run the same command to continue.")
        return KILLED_BY + result.stopped_by_signal
    if not result.is_chief:
        console.note(f"Finished at step {result.step:,}. The chief has the run.")
        return 0
    if result.stopped_early_for is not None:
        console.note(
            f"Stopped early: no evaluation has bettered step {result.stopped_early_for:,}."
        )
        console.note("To go on, raise --eval_early_stopping_steps or leave it out.")
    if result.evaluation:
        _report_scores(result, result.evaluation)
    console.note(f"To use it: t2t-decoder --output_dir={shlex.quote(str(result.run.path))}")
    return 0


def _report_scores(result: TrainingResult, evaluation: Evaluation) -> None:
    settings, step = result.run.settings, result.chosen_step
    if not step:
        console.note("No evaluation beat the parent, so its weights stay this run's best.")
    elif step != result.step:
        console.note(f"Step {step:,} did better than the last, so commands will use that.")
    print(f"Step {step:,}, development set: {evaluation.summary(settings.synthetic)}", flush=True)
    if result.general:
        before, after = result.general
        scores = f"{evaluation.metric.title} {before:.2f} before fine-tuning, {after:.2f} after"
        print(f"The parent's held-out text: {scores}{' (synthetic data)' * settings.synthetic}")
    elif settings.origin and step:
        console.note(
            "Fine-tuning can cost quality on other text. To see how much, score this run and its "
            "parent on general pairs, with t2t-eval --test_files."
        )
