"""The TensorFlow engine's search, kept in the user's cache. It then starts without any tracing."""

import hashlib
import importlib.metadata
import json
import os
import platform
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from t2t_repro.base import c_session
from t2t_repro.base.cache import cached
from t2t_repro.base.errors import UserError, as_user_error
from t2t_repro.base.resources import MIN_SEARCHES, Threads
from t2t_repro.base.runtime import start_tensorflow, uses_onednn
from t2t_repro.config import DecodeHParams
from t2t_repro.decoding.engine import Hypothesis, Ids
from t2t_repro.decoding.graph_calls import graph_settings, hypotheses, no_memory, search_arguments
from t2t_repro.decoding.task import Task
from t2t_repro.run.checkpoint import Checkpoint
from t2t_repro.run.directory import BUILT_IN_MODEL, Run

SEARCHES_KEPT = 32  # each takes about a megabyte, since the weights are not in it
GPU_DRIVERS = "/dev/nvidiactl", "/dev/dxg", "/dev/kfd"  # NVIDIA's, WSL's and AMD's
# A RuntimeError comes of having no home, and an ImportError of TensorFlow under another name.
NO_CACHE = UserError, OSError, RuntimeError, ImportError

Members = Sequence[tuple[Run, Checkpoint]]  # one model, or an ensemble's


class Definition(NamedTuple):
    """Each field is a file of the cache."""

    graph_def: bytes
    config_proto: bytes
    operations: bytes  # JSON: the names of those to feed and to fetch


class StoredSearch:
    """An engine for one search, and for nothing else."""

    def __init__(
        self, definition: Definition, members: Members, search: DecodeHParams, threads: Threads
    ) -> None:
        self.parallel_batches = max(MIN_SEARCHES, threads.batches)
        self._session = c_session.Session(definition.graph_def, definition.config_proto)
        self._names, self._settings = json.loads(definition.operations), graph_settings(search)
        for (_, checkpoint), weights in zip(members, self._names["weights"], strict=True):
            for name, (operation, shape) in weights.items():
                weight = checkpoint.weight(name, shape).astype("float32", copy=False)
                self._session.hold(operation, weight)
            checkpoint.check_names(weights)

    def search(self, sources: Sequence[Ids], hparams: DecodeHParams) -> list[list[Hypothesis]]:
        assert graph_settings(hparams) == self._settings
        feeds = dict(zip(self._names["inputs"], search_arguments(sources, hparams), strict=True))
        with as_user_error(no_memory(hparams), MemoryError):
            return hypotheses(*self._session.run(feeds, self._names["outputs"]))

    def _no_graph(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("a stored search can only search")

    sample = log_probs = attention = _no_graph


def stored_search(
    members: Members, task: Task, search: DecodeHParams | None, in_bulk: bool
) -> StoredSearch | None:
    """The first call stores it. None where it does not suit, or if the cache cannot be used."""
    if not search or search.samples or not _suits(members):
        return None
    threads = Threads.one_per_op() if in_bulk else Threads.sharing_each_op()

    def store(folder: Path) -> None:
        start_tensorflow()
        from t2t_repro.decoding.search_definition import define

        contents = define(task, [run.settings.hparams for run, _ in members], search, threads)
        for name, content in zip(Definition._fields, contents, strict=True):
            (folder / name).write_bytes(content)
        if key != _key(members, search, threads):
            raise UserError("the source was edited while it was being imported.")

    try:
        key = _key(members, search, threads)
        with cached("searches", key, store, SEARCHES_KEPT) as path:
            definition = Definition(*((path / name).read_bytes() for name in Definition._fields))
    except NO_CACHE:
        return None
    return StoredSearch(definition, members, search, threads)


def _suits(members: Members) -> bool:
    """A user's own model could change unnoticed, and on a GPU the C API has not been tried."""
    saves_time = "tensorflow" not in sys.modules and c_session.library() is not None
    built_in = all(run.settings.model == BUILT_IN_MODEL for run, _ in members)
    return saves_time and built_in and not any(map(os.path.exists, GPU_DRIVERS))


def _key(members: Members, search: DecodeHParams, threads: Threads) -> str:
    """Of all that the graph depends on. Our own source is among it, as researchers edit that."""
    digest, runs = hashlib.sha256(), [run.settings for run, _ in members]
    for source in sorted(Path(__file__).parents[1].rglob("[!.]*.py")):
        digest.update(source.read_bytes())
    ingredients = [
        [run.hparams.spelt(run.hparams.architecture()) for run in runs],
        [runs[0].task, runs[0].vocabulary_sha256, graph_settings(search)],
        [importlib.metadata.version(package) for package in ("tensorflow", "keras")],
        [threads, platform.machine(), uses_onednn()],
    ]
    digest.update(json.dumps(ingredients).encode())
    return digest.hexdigest()[:24]
