"""Training speed and memory: the same model, on the same batches of Multi30k."""

import dataclasses
import itertools
import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np

from t2t_repro.base.runtime import cpu_has_bfloat16, own_the_process, start_tensorflow
from t2t_repro.config import HParams
from t2t_repro.training.cost import flops_per_second, training_flops

from .environments import KEEP_FREED_MEMORY, ONEDNN, QUIET
from .race import Entry, profile_table, race, speed_table, spread
from .setting import BASE_VOCAB_SIZE, Setting

TINY = (
    "num_hidden_layers=4,hidden_size=128,filter_size=256,num_heads=4,norm_position=pre,"
    "tokens_per_update=2048,tokens_per_bucket=2048"
)
OURS = "t2t-repro"
COMPILED = {
    "PyTorch, tuned, compiled loss": Entry(
        "train_pytorch", "pytorch", KEEP_FREED_MEMORY, {"compile": True}
    )
}
TOOLKITS = {
    "eole, tuned": Entry("train_eole", "eole", QUIET | KEEP_FREED_MEMORY),
    "Marian": Entry("train_marian", "marian"),  # it has an allocator of its own
}
CEILINGS = {
    "NumPy": Entry("multiply", options={"library": "numpy"}),
    "oneDNN": Entry("multiply", None, ONEDNN | KEEP_FREED_MEMORY, {"library": "tensorflow"}),
    "PyTorch's product": Entry("multiply", "pytorch", KEEP_FREED_MEMORY, {"library": "torch"}),
}


def tiny(setting: Setting) -> None:
    hparams = HParams().overridden(TINY)
    muon = {"hparams": dataclasses.asdict(hparams) | {"optimizer": "muon"}}
    extra = {f"{OURS}, Muon": Entry("train_ours", options=muon)}
    group = _peers(tuned=True) | _peers(tuned=False) | COMPILED | TOOLKITS | extra
    _compare(setting, "tiny", hparams, vocab_size=8_000, updates=(45, 15), groups=[group])


def base(setting: Setting) -> None:
    """One replica's share of the paper's update. In groups, or they would not fit in 24 GB."""
    groups = [_peers(tuned=True), _peers(tuned=False), COMPILED, TOOLKITS]
    _compare(setting, "base", HParams(tokens_per_update=3125), BASE_VOCAB_SIZE, (1, 1), groups)


def _peers(tuned: bool) -> dict[str, Entry]:
    allocator, suffix = (KEEP_FREED_MEMORY, ", tuned") if tuned else ({}, "")
    return {
        f"OpenNMT-tf{suffix}": Entry("train_opennmt", "opennmt", ONEDNN | allocator),
        f"PyTorch{suffix}": Entry("train_pytorch", "pytorch", allocator),
    }


def _at_best(hparams: HParams) -> dict[str, Entry]:
    """Ours comes first, in bfloat16. OpenNMT-tf cannot train in that, nor can Marian."""
    options = {"hparams": dataclasses.asdict(hparams) | {"precision": "bfloat16"}}
    tuned = _peers(tuned=True)
    entries = {OURS: Entry("train_ours"), "PyTorch, tuned": tuned.pop("PyTorch, tuned")}
    entries["eole, tuned"] = TOOLKITS["eole, tuned"]
    return {f"{name}, bfloat16": e._replace(options=options) for name, e in entries.items()} | tuned


def _compare(
    setting: Setting,
    size: str,
    hparams: HParams,
    vocab_size: int,
    updates: tuple[int, int],
    groups: list[dict[str, Entry]],
) -> None:
    """`updates` are those of the warm-up, and of each round."""
    shards = setting.data(vocab_size).shards
    own_the_process()
    start_tensorflow()
    from t2t_repro.data.pipeline import Pipeline, Position

    stream = Pipeline(shards, hparams, seed=1).updates(Position())
    rounds = [
        [update.buckets for update in itertools.islice(stream, count)]
        for count in [updates[0]] + [updates[1]] * setting.rounds
    ]
    spec = {
        "hparams": dataclasses.asdict(hparams),
        "vocab_size": vocab_size,
        "rounds": [[[[ids.tolist() for ids in b] for b in u] for u in r] for r in rounds],
    }
    if setting.profile:
        profile_table(f"Training, {size}", Entry("train_ours"), spec)
        return
    lengths = [_lengths(list(itertools.chain(*work))) for work in rounds[1:]]
    flops = [training_flops(hparams, vocab_size, *pair) for pair in lengths]
    tokens = [int(targets.sum()) for _, targets in lengths]
    for group in groups:
        results = race({OURS: Entry("train_ours")} | group | CEILINGS, spec)
        ceilings = {name: [r.answer for r in results.pop(name)] for name in CEILINGS}
        speed_table(f"Training, {size}", results, tokens)
        _report_ceiling(np.divide(flops, [r.seconds for r in results[OURS]]), ceilings)
    if cpu_has_bfloat16():
        speed_table(
            f"Training, {size}, at the best precision", race(_at_best(hparams), spec), tokens
        )


def _lengths(buckets: Sequence[Any]) -> list[np.ndarray]:
    """Of the sources, and of the targets."""
    sides = zip(*buckets, strict=True)
    return [np.concatenate([np.count_nonzero(ids, axis=1) for ids in side]) for side in sides]


def _report_ceiling(achieved: np.ndarray, ceilings: dict[str, list[float]]) -> None:
    best = max(ceilings, key=lambda name: statistics.median(ceilings[name]))
    print(
        f"Ceiling: {flops_per_second(statistics.median(ceilings[best]))}, by {best}. {OURS} makes "
        f"{flops_per_second(np.median(achieved))} on real tokens: "
        f"{spread(achieved / ceilings[best], '.0%')} of it.\n",
        flush=True,
    )
