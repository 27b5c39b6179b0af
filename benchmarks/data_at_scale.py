"""Data generation and the input pipeline on stand-in corpora of WMT14's size, and a tenth of it."""

import argparse
import contextlib
import itertools
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import psutil

from t2t_repro.base.runtime import own_the_process, start_tensorflow
from t2t_repro.config import HParams
from t2t_repro.data import generation
from t2t_repro.data.batches import Batch
from t2t_repro.data.directory import DataDirectory

from .stand_in import StandIn, write_corpus

REPLICAS = 8


def generate(folder: Path) -> tuple[DataDirectory, str]:
    """The data, and its row of the table but for the memory."""
    seconds: dict[str, float] = {}

    def timed(name: str) -> Any:
        function: Callable[..., Any] = getattr(generation, name)

        def timing(*arguments: Any) -> Any:
            began = time.monotonic()
            result = function(*arguments)
            seconds[name] = time.monotonic() - began
            return result

        return mock.patch.object(generation, name, timing)

    began = time.monotonic()
    with timed("_spool"), timed("_learn_vocabulary"), timed("write_shards"):
        data = generation.ensure_data(StandIn("stand_in"), folder / "data", folder)
    total, pairs = time.monotonic() - began, data.pair_counts["train"]
    phases = " | ".join(f"{value:.0f} s" for value in [*seconds.values(), total])
    rate = pairs / seconds["write_shards"]
    return data, f"| {pairs:,} | {phases} | {rate:,.0f} |"


def in_a_fresh_process(function: Callable[..., Any], *arguments: Any) -> tuple[Any, int]:
    """Its result, and the peak memory of it and its own processes together."""
    peak = 0
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        future = pool.submit(function, *arguments)
        while not future.done():
            with contextlib.suppress(psutil.NoSuchProcess):
                family = psutil.Process().children(recursive=True)
                peak = max(peak, sum(process.memory_info().rss for process in family))
            time.sleep(0.2)
    return future.result(), peak


def feed(data: DataDirectory, count: int) -> None:
    """Everything that happens to an update before the model gets it, for eight replicas."""
    own_the_process()
    start_tensorflow()
    from t2t_repro.data.batches import FixedShapes, of_any_shape
    from t2t_repro.data.pipeline import Pipeline, Position, buckets_per_update

    hparams = HParams()
    pipeline = Pipeline(data.shards, hparams, seed=1)
    hardware, usual = (hparams.batch_size, REPLICAS), buckets_per_update(hparams)
    cutters: dict[str, Callable[..., list[Batch]]] = {
        "Any": lambda buckets: of_any_shape(buckets, *hardware),
    }
    for most in (40, hparams.xla_shapes):
        shapes = pipeline.shapes.merged(most)
        cutters[f"`xla_shapes={most}`"] = FixedShapes(shapes, *hardware, usual).cut
    columns = "Shapes", "Number", "Target tokens/s", "Padding: source, target", "Update size"
    print(f"\n| {' | '.join(columns)} | Busy | Rounds |\n" + "|---" * 7 + "|")
    for name, cut in cutters.items():
        began = time.monotonic()
        updates = [cut(u.buckets) for u in itertools.islice(pipeline.updates(Position()), count)]
        seconds = time.monotonic() - began

        tokens = np.array([sum(batch.target_tokens for batch in update) for update in updates])
        errors = tokens / hparams.tokens_per_update - 1
        batches = [batch for update in updates for batch in update]
        padding = ", ".join(
            f"{1 - sum(map(np.count_nonzero, side)) / sum(map(np.size, side)):.1%}"
            for side in zip(*batches, strict=True)
        )
        rounds = np.reshape([batch.work for batch in batches], (-1, REPLICAS))
        print(
            f"| {name} | {len({(b.inputs.shape, b.targets.shape) for b in batches}):,} "
            f"| {tokens.sum() / seconds:,.0f} | {padding} "
            f"| {errors.min():+.1%} to {errors.max():+.1%} "
            f"| {rounds.mean() / rounds.max(axis=1).mean():.0%} | {len(rounds) / count:.2f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, nargs="+", default=[450_000, 4_500_000])
    parser.add_argument("--updates", type=int, default=2000)
    flags = parser.parse_args()
    print("| Pairs | Reading | Vocabulary | Encoding | In all | Encoded pairs/s | Peak memory |")
    print("|---" * 7 + "|", flush=True)
    with tempfile.TemporaryDirectory() as root:
        for pairs in flags.pairs:
            write_corpus(folder := Path(tempfile.mkdtemp(dir=root)), pairs)
            (data, row), peak = in_a_fresh_process(generate, folder)
            print(f"{row} {peak / 1e9:.1f} GB |", flush=True)
        feed(data, flags.updates)


if __name__ == "__main__":
    main()
