"""Trains a Transformer, generating its data if needed. Run it again to continue."""

import dataclasses
import shlex

from t2t_repro import console
from t2t_repro.training.plan import DEFAULT_HPARAMS_SET, DEFAULT_SEED, TrainingOptions
from t2t_repro.training.trainer import train

from .command import KILLED_BY, Arguments, command
from .flags import Flags, path, positive_number, whole_number
from .shared_flags import add_data_flags, open_registry


def _flags() -> Flags:
    flags = Flags("t2t-trainer", __doc__)
    add_data_flags(flags)
    flags.add("hparams_set", str, f"how to learn it (default: {DEFAULT_HPARAMS_SET})")
    flags.add("hparams", str, "changes to the set, as num_heads=4,label_smoothing=0", "")
    flags.add("output_dir", path, "the run (default: t2t_train/<problem>-<hparams_set>)")
    flags.add("train_steps", whole_number(1), "the step to stop at (default: the set's)")
    flags.add("train_minutes", positive_number, "time to train for, in place of the set's steps")
    flags.add("worker_gpu", whole_number(0), "GPUs to use; 0 for the CPU (default: all)")
    flags.add("cpu_replicas", whole_number(1), "train on this many CPU replicas, as a test")
    flags.add(
        "random_seed", whole_number(0), f"for weights, order, dropout (default: {DEFAULT_SEED})"
    )
    flags.add(
        "local_eval_frequency",
        whole_number(0),
        "steps between evaluations; 0 for none (default: the set's checkpoint_steps)",
    )
    flags.add(
        "save_checkpoints_secs",
        whole_number(0),
        "the longest time without a checkpoint; 0 for no limit",
        TrainingOptions.save_checkpoints_secs,
    )
    flags.add(
        "keep_checkpoint_max",
        whole_number(1),
        "checkpoints to keep, beside those that averaging needs",
        TrainingOptions.keep_checkpoint_max,
    )
    return flags


@command
def main(argv: Arguments) -> int:
    flags = _flags().parse(argv)
    if not open_registry(flags):
        return 0
    names = [field.name for field in dataclasses.fields(TrainingOptions)]
    outcome = train(TrainingOptions(**{name: getattr(flags, name) for name in names}))

    if outcome.stopped_by_signal:
        console.note(f"Stopped at step {outcome.step:,}. Run the same command to continue.")
        return KILLED_BY + outcome.stopped_by_signal
    if outcome.evaluation:
        summary = outcome.evaluation.summary(outcome.run.settings.synthetic)
        print(f"Step {outcome.step:,}, development set: {summary}", flush=True)
    console.note(f"To translate: t2t-decoder --output_dir={shlex.quote(str(outcome.run.path))}")
    return 0
