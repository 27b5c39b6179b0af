"""Ways to a first result. Most tests spend their time on building graphs, not on running them."""

import contextlib
import gc
import threading
import warnings
from unittest import mock

import tensorflow as tf

from t2t_repro.inference.engines import tracing
from t2t_repro.training import experiment

IN_THE_GRADIENT = ["layer_prepostprocess_dropout", "attention_dropout", "relu_dropout"]
IN_THE_GRADIENT += ["label_smoothing", "subword_dropout", "r_drop_alpha"]


def collect_seldom():
    """TensorFlow's modules are millions of objects, which every full collection would visit."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)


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


def is_built_in(model):
    return type(model).__module__.startswith("t2t_repro.")


@contextlib.contextmanager
def shared_traces():
    """Models of one shape share their graphs, which are then traced once in a process."""
    engines, gradients, traced, make_step = {}, {}, tracing.TracedGraphs, experiment.TrainStep

    class Borrowing(traced):
        """It lends its weights to the first model of its shape, for the length of a call."""

        def run(self, *arguments):
            [model, *others] = self._models
            if others or not is_built_in(model):
                return super().run(*arguments)
            shape = model.hparams.spelt(model.hparams.architecture()), model.vocab_size
            key = *shape, type(model), model.compute_dtype, repr(self._constraint)
            with lock:
                if key not in engines:
                    twin = type(model).from_config(model.get_config())
                    twin.build()
                    engines[key] = traced([twin], self._constraint), twin.named_weights()
                graphs, weights = engines[key]
                for name, weight in model.named_weights().items():
                    weights[name].value.assign(weight.value, read_value=False)
                return graphs.run(*arguments)

    def train_step(hparams, *arguments):
        step = make_step(hparams, *arguments)
        if is_built_in(step.model) and not (step.xla or hparams.feed_next_word):
            names = [*hparams.architecture(), *IN_THE_GRADIENT]
            groups = repr(step.weights.groups)
            key = hparams.spelt(names), step.model.vocab_size, step.precision, groups
            step.gradient = gradients.setdefault(key, step.gradient)
        return step

    lock = threading.Lock()
    with (
        mock.patch.object(tracing, "TracedGraphs", Borrowing),
        mock.patch.object(experiment, "TrainStep", train_step),
    ):
        yield
