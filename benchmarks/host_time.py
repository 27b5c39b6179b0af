"""The main thread's time for an update of big's layers on eight logical replicas.

The trainer runs as it is, but the gradient is a stub and the weights are narrow, so that hardly
any arithmetic is left.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import t2t_repro
from t2t_repro.base.runtime import own_the_process, start_tensorflow

UPDATES, WINDOW = 650, 50  # a window has one record of the logs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", type=Path, default="t2t_data")
    flags = parser.parse_args()
    own_the_process()
    start_tensorflow()
    from t2t_repro.training.update.gradient import Gradient
    from t2t_repro.training.update.train_step import TrainStep

    times, update, seen = [], TrainStep.update, list[TrainStep]()

    def stub(self: Gradient, *arguments: Any) -> list[Any]:
        _, _, _, share, _, *weights = arguments
        return [share, *(share * buffer for buffer in weights)]

    def timed(self: TrainStep, *arguments: Any) -> Any:
        times.append(time.thread_time())
        seen[:] = [self]
        return update(self, *arguments)

    with (
        mock.patch.object(Gradient, "__call__", stub),
        mock.patch.object(TrainStep, "update", timed),
        tempfile.TemporaryDirectory() as folder,
    ):
        t2t_repro.train(
            problem="wmt14_stand_in",
            hparams_set="transformer_big",
            hparams="hidden_size=2,filter_size=2,num_heads=1,xla=on,checkpoint_steps=9999",
            cpu_replicas=8,
            train_steps=UPDATES,
            local_eval_frequency=0,
            data_dir=flags.data_dir,
            output_dir=folder,
        )
    marks = times[WINDOW::WINDOW]
    each = [1000 * (end - start) / WINDOW for start, end in itertools.pairwise(marks)]
    print(f"{statistics.median(each):.1f} ms an update ({min(each):.1f} to {max(each):.1f})")
    for name in ("_accumulate", "_apply"):
        function = getattr(seen[0], name).concrete
        ops = len(function.graph.get_operations())
        print(f"{name[1:]}: {len(function.captured_inputs):,} variables, {ops:,} ops")


if __name__ == "__main__":
    main()
