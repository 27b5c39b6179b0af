"""A --t2t_usr_dir with a corpus and a model so small that an epoch takes a few milliseconds."""

import random

from t2t_repro import registry
from t2t_repro.data.problem import TranslationProblem
from t2t_repro.problems.demo import sentence


@registry.register_problem
class FewPairs(TranslationProblem):
    languages = ("en", "de")
    vocab_size = 400
    synthetic = True

    def generate_samples(self, data_dir, tmp_dir, split):
        rng = random.Random(split)
        return [sentence(rng) for _ in range(60 if split == "train" else 6)]


@registry.register_hparams
def transformer_speck():
    """The paper's recipe, dropout included."""
    hparams = registry.hparams("transformer_base")
    hparams.num_hidden_layers = 1
    hparams.hidden_size = hparams.filter_size = 16
    hparams.num_heads = 2
    hparams.tokens_per_update = 300
    hparams.learning_rate = 0.01
    hparams.learning_rate_warmup_steps = 5
    hparams.extra_length = 2
    return hparams
