"""The problem of the stored run. Its data must be opened as it is, never generated again."""

from t2t_repro import registry
from t2t_repro.data.problem import TranslationProblem


@registry.register_problem
class StoredSample(TranslationProblem):
    """400 synthetic pairs from the demo's grammar."""

    languages = ("en", "de")
    vocab_size = 500
    synthetic = True

    def fingerprint(self, data_dir, tmp_dir):
        return "1"
