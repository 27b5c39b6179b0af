"""Ways to a first result. Most tests spend their time on building graphs, not on running them."""

import contextlib
import hashlib
import warnings
from unittest import mock

import tensorflow as tf

from t2t_repro.search import graphs
from t2t_repro.search.ensemble import Ensemble


def use_grappler(wanted):
    """Optimising a graph takes a third as long again as tracing it, and pays only in long runs."""
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": not wanted})


@contextlib.contextmanager
def with_grappler():
    """As users run. The shared run, the released runs and the real commands all have it."""
    use_grappler(True)
    try:
        yield
    finally:
        use_grappler(False)


@contextlib.contextmanager
def without_graphs():
    """For a few updates, in tests of what happens around them. Not with replicas: they can hang."""
    tf.config.run_functions_eagerly(True)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Even though the")  # tf.data still traces
            yield
    finally:
        tf.config.run_functions_eagerly(False)


def share_engines():
    """Commands that load the same weights get the same engine, and so trace its graphs once."""
    engines, make = {}, graphs.TensorFlowEngine

    def shared(model, constraint=None):
        if isinstance(model, Ensemble):
            return make(model, constraint)
        weights = hashlib.sha256(b"".join(w.numpy().tobytes() for w in model.trainable_weights))
        key = repr(model.hparams), weights.digest(), bool(constraint)
        if key not in engines:
            engines[key] = make(model, constraint)
        return engines[key]

    return mock.patch.object(graphs, "TensorFlowEngine", shared)
