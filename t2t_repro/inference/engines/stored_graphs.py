"""Graphs kept in the user's cache. A command then starts without importing TensorFlow's package."""

import functools
import hashlib
import importlib.metadata
import json
import os
import platform
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from t2t_repro.base.cache import cached
from t2t_repro.base.errors import UserError
from t2t_repro.base.runtime import MIN_SEARCHES, Threads, start_tensorflow, uses_onednn
from t2t_repro.config import HParams
from t2t_repro.inference.engines import c_session
from t2t_repro.inference.engines.engine import graph_name
from t2t_repro.run.checkpoints import Checkpoint
from t2t_repro.run.directory import BUILT_IN_MODEL, Members
from t2t_repro.run.weights import held_types, kernel_names, weight_shapes
from t2t_repro.tasks.translation import Task

GRAPHS_KEPT = 64  # each takes about a megabyte, since the weights are not in it
FILES = "graph_def", "config_proto", "operations"
GPU_DRIVERS = "/dev/nvidiactl", "/dev/dxg", "/dev/kfd"  # NVIDIA's, WSL's and AMD's
# A RuntimeError comes of having no home, and an ImportError of TensorFlow under another name.
NO_CACHE = UserError, OSError, RuntimeError, ImportError


class Loaded(NamedTuple):
    session: c_session.Session
    inputs: list[str]
    outputs: list[str]


def suit(members: Members) -> bool:
    """A user's own model could change unnoticed, and on a GPU the C API has not been tried."""
    saves_time = "tensorflow" not in sys.modules and c_session.library() is not None
    built_in = all(run.settings.model == BUILT_IN_MODEL for run, _ in members)
    return saves_time and built_in and not any(map(os.path.exists, GPU_DRIVERS))


class StoredGraphs:
    """A graph that is not yet in the cache is traced at its first run. All share the weights."""

    def __init__(
        self, members: Members, task: Task, threads: Threads, precision: str = "float32"
    ) -> None:
        self.parallel_batches = max(MIN_SEARCHES, threads.batches)
        self._runs, self._task, self._threads = [run.settings for run, _ in members], task, threads
        self._precision = precision
        self._weights = [
            _weights(checkpoint, run.settings.hparams, len(task.vocabulary), precision)
            for run, checkpoint in members
        ]
        self._source = _source_digest()
        self._loading, self._loaded = threading.Lock(), dict[str, Loaded]()

    def run(self, graph: str, settings: dict[str, Any], *arguments: Any) -> list[np.ndarray]:
        with self._loading:
            if (name := graph_name(graph, settings, arguments)) not in self._loaded:
                contents = self._stored(name, lambda: self._define(graph, settings, arguments))
                self._loaded[name] = self._load(*contents)
        session, inputs, outputs = self._loaded[name]
        given = (argument for argument in arguments if argument is not None)
        return session.run(dict(zip(inputs, given, strict=True)), outputs)

    def key(self, name: str) -> str:
        """Of all that the graph depends on. Our own source is among it: researchers edit that."""
        first, task = self._runs[0], self._task  # a constraint's graph knows each subword's role
        vocabulary = first.vocabulary_sha256 if task.is_constrained else len(task.vocabulary)
        ingredients = [
            [run.hparams.spelt(run.hparams.architecture()) for run in self._runs],
            [run.hparams.max_length for run in self._runs if run.hparams.decoder_only],
            [first.task, first.labels, vocabulary, name, self._source],
            [importlib.metadata.version(package) for package in ("tensorflow", "keras")],
            [self._threads, self._precision, platform.machine(), uses_onednn()],
        ]
        return hashlib.sha256(json.dumps(ingredients).encode()).hexdigest()[:24]

    def _stored(self, name: str, define: Callable[[], list[bytes]]) -> list[bytes]:
        """Without a cache to use, the graph is defined all the same."""
        define = functools.cache(define)

        def store(folder: Path) -> None:
            for file, content in zip(FILES, define(), strict=True):
                (folder / file).write_bytes(content)
            if self._source != _source_digest():
                raise UserError("the source was edited while it was being imported.")

        try:
            with cached("graphs", self.key(name), store, GRAPHS_KEPT) as path:
                return [(path / file).read_bytes() for file in FILES]
        except NO_CACHE:
            return define()

    def _define(self, graph: str, settings: dict[str, Any], arguments: Any) -> list[bytes]:
        start_tensorflow()
        from t2t_repro.inference.engines.tracing import define

        members = [run.hparams for run in self._runs]
        return define(
            members, self._task, self._threads, self._precision, graph, settings, arguments
        )

    def _load(self, graph_def: bytes, config_proto: bytes, operations: bytes) -> Loaded:
        names = json.loads(operations)
        held = {
            operation: weights[name]
            for weights, own in zip(self._weights, names["weights"], strict=True)
            for name, operation in own.items()
        }
        session = c_session.Session(graph_def, config_proto, held)
        return Loaded(session, names["inputs"], names["outputs"])


def _weights(
    checkpoint: Checkpoint, hparams: HParams, vocab_size: int, precision: str
) -> dict[str, c_session.Tensor]:
    """As `tracing.define` expects them."""
    shapes = weight_shapes(hparams, vocab_size)
    kernels, types = kernel_names(hparams), held_types(hparams, precision)

    def held(name: str) -> c_session.Tensor:
        weight = checkpoint.weight(name, shapes[name])
        return c_session.Tensor(weight.T if name in kernels else weight, types[name])

    weights = dict(zip(shapes, map(held, shapes), strict=True))
    checkpoint.check_names(shapes)
    return weights


def _source_digest() -> str:
    digest = hashlib.sha256()
    for source in sorted(Path(__file__).parents[2].rglob("[!.]*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()
