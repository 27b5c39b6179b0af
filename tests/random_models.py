"""Small models with random weights, and batches for them."""

import numpy as np

from t2t_repro.config import HParams
from t2t_repro.inference.engines.tensorflow import TensorFlowEngine
from t2t_repro.model.transformer import Transformer
from t2t_repro.tasks.translation import Task
from t2t_repro.text.vocabulary import pad

SMALL = "num_hidden_layers=2,hidden_size=16,filter_size=24,num_heads=4,max_length=32"


def small_hparams(overrides=""):
    return HParams().overridden(f"{SMALL},{overrides}")


def small_model(hparams, **kwargs):
    return Transformer(hparams, 23, **kwargs)


def random_model(overrides="", vocab_size=23, kind=Transformer, **kwargs):
    """Every weight is random: zero biases and unit scales would hide mistakes."""
    model = kind(small_hparams(overrides), vocab_size, **kwargs)
    model.build()
    rng = np.random.default_rng(0)
    for name, weight in model.named_weights().items():
        weight.assign(rng.normal(1.0 if name.endswith("scale") else 0.0, 0.3, weight.shape))
    return model


def random_sentences(lengths, vocab_size=23, seed=0):
    """Lists of ids that end with the end of sentence."""
    rng = np.random.default_rng(seed)
    return [[*rng.integers(2, vocab_size, length - 1).tolist(), 1] for length in lengths]


def random_ids(lengths, seed=0):
    return pad(random_sentences(lengths, seed=seed))


def engine_of(*models):
    return TensorFlowEngine.of_models(models, Task(None))
