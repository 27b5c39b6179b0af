"""WMT14 (Bojar et al. 2014): newstest2013 for development, newstest2014 for testing."""

from t2t_repro import registry
from t2t_repro.data.invented import Invented
from t2t_repro.data.wmt import WmtProblem


@registry.register_problem
class Wmt14Ende(WmtProblem):
    """The paper's English-German: 4.5M pairs, a 1.7 GB download."""

    tfds_name = "wmt14_translate/de-en:1.0.0"
    languages = ("en", "de")
    vocab_size = 37_000


@registry.register_problem
class Wmt14Enfr(WmtProblem):
    """The paper's English-French: 41M pairs before filtering, a 6.7 GB download."""

    tfds_name = "wmt14_translate/fr-en:1.0.0"
    languages = ("en", "fr")
    vocab_size = 32_000


@registry.register_problem
class Wmt14StandIn(Invented):
    """Invented words with the lengths of WMT14, to try hardware on; needs no download."""
