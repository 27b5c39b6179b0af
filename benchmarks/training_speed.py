"""Training speed on the CPU beside torch.nn.Transformer, on the same Multi30k batches."""

import argparse
import contextlib
import dataclasses
import itertools
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from t2t_repro import console, registry
from t2t_repro.data.generation import ensure_data
from t2t_repro.runtime import start_tensorflow

HERE = Path(__file__).parent
# What start_tensorflow does for our process. PyTorch is measured both with it and without.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1)}


class Size(NamedTuple):
    hparams_set: str
    overrides: str
    vocab_size: int
    updates_per_round: int


SIZES = {
    "tiny": Size("transformer_tiny", "", 8_000, 20),
    # One replica's share of the paper's update. The whole would take minutes on a CPU.
    "base": Size("transformer_base", "tokens_per_update=3125", 37_000, 1),
}


class Result(NamedTuple):
    seconds: float
    loss: float
    peak_bytes: float


class Contestant:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def train(self, first: int, last: int) -> Result:
        assert self.process.stdin
        assert self.process.stdout
        print(first, last, file=self.process.stdin, flush=True)
        if not (reply := self.process.stdout.readline()):
            sys.exit(f"{self.process.args!r} failed")
        return Result(*map(float, reply.split()))


@contextlib.contextmanager
def contestant(
    python: Path, module: str, job: dict[str, Any], environment: dict[str, str]
) -> Iterator[Contestant]:
    with tempfile.NamedTemporaryFile() as file:
        pickle.dump(job, file)
        file.flush()
        with subprocess.Popen(
            [python, "-m", f"benchmarks.{module}", file.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=HERE.parent,
            env=os.environ | environment,
        ) as process:
            yield Contestant(process)


def pytorch_python() -> Path:
    """PyTorch gets an environment of its own: it is no dependency of the product."""
    home = HERE / ".venv-pytorch"
    python = home / "bin" / "python"
    if not (home / "installed").exists():
        console.note(f"Installing PyTorch in {home}.")
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        requirements = HERE / "requirements-pytorch.txt"
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", requirements], check=True)
        (home / "installed").touch()
    return python


def make_job(size: Size, updates: int, data_dir: Path, tmp_dir: Path | None) -> dict[str, Any]:
    data = ensure_data(registry.problem("multi30k_ende"), data_dir, tmp_dir)
    start_tensorflow()
    from t2t_repro.data.pipeline import Pipeline, Position

    hparams = registry.hparams(size.hparams_set).overridden(size.overrides)
    stream = Pipeline(data.shards, hparams, seed=1).updates(Position())
    return {
        "hparams": dataclasses.asdict(hparams),
        "vocab_size": size.vocab_size,
        "updates": [[tuple(b) for b in u.buckets] for u in itertools.islice(stream, updates)],
    }


def race(job: dict[str, Any], per_round: int) -> dict[str, list[Result]]:
    """Each contestant's rounds. They take turns, and the first round, a warm-up, is left out."""
    ours, theirs = Path(sys.executable), pytorch_python()
    with_adam = job | {"hparams": job["hparams"] | {"optimizer": "adam"}}
    entries = {
        "PyTorch": (theirs, "train_pytorch", with_adam, {}),
        "PyTorch, tuned": (theirs, "train_pytorch", with_adam, KEEP_FREED_MEMORY),
        "t2t-repro, Adam": (ours, "train_ours", with_adam, {}),
    }
    if job["hparams"]["optimizer"] == "muon":
        entries["t2t-repro, Muon"] = (ours, "train_ours", job, {})
    results: dict[str, list[Result]] = {name: [] for name in entries}
    with contextlib.ExitStack() as stack:
        running = {name: stack.enter_context(contestant(*args)) for name, args in entries.items()}
        for turn, first in enumerate(range(0, len(job["updates"]), per_round)):
            for name in list(running)[:: -1 if turn % 2 else 1]:
                results[name].append(running[name].train(first, first + per_round))
    return {name: rounds[1:] for name, rounds in results.items()}


def report(name: str, results: dict[str, list[Result]], tokens: list[int]) -> None:
    def speed(rounds: list[Result]) -> float:
        return statistics.median(n / r.seconds for n, r in zip(tokens, rounds, strict=True))

    def ratio(rounds: list[Result], peer: list[Result]) -> str:
        ratios = [theirs.seconds / r.seconds for theirs, r in zip(peer, rounds, strict=True)]
        return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"

    peers = [who for who in results if "PyTorch" in who]
    against = " | ".join(f"Times {peer}" for peer in peers)
    print(f"| {name} | Target tokens/s | {against} | Peak memory |")
    print("|---" * (3 + len(peers)) + "|")
    for who, rounds in results.items():
        ratios = " | ".join(ratio(rounds, results[peer]) for peer in peers)
        print(f"| {who} | {speed(rounds):,.0f} | {ratios} | {rounds[-1].peak_bytes / 1e9:.1f} GB |")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--data_dir", type=Path, default=Path("t2t_data"))
    parser.add_argument("--tmp_dir", type=Path)
    flags = parser.parse_args()
    for name in flags.sizes:
        each = SIZES[name].updates_per_round
        job = make_job(SIZES[name], (flags.rounds + 1) * each, flags.data_dir, flags.tmp_dir)
        tokens = [sum(int((t != 0).sum()) for _, t in update) for update in job["updates"]]
        per_round = [sum(tokens[i : i + each]) for i in range(each, len(tokens), each)]
        report(name, race(job, each), per_round)


if __name__ == "__main__":
    main()
