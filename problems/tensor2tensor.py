"""Problems under the original's names. Shards that it has generated are used in their place."""

from collections.abc import Iterable
from pathlib import Path

from t2t_repro import registry
from t2t_repro.data.problem import Split, Text2TextProblem
from t2t_repro.text.pairs import Pair, read_aligned
from t2t_repro.text.vocabulary import VocabType

from .wmt14 import Wmt14Ende, Wmt14Enfr

VOCAB_SIZE = 2**15


@registry.register_problem
class TranslateEndeWmt32k(Wmt14Ende):
    """tensor2tensor's name: wmt14_ende with 32,768 pieces."""

    vocab_size = VOCAB_SIZE


@registry.register_problem
class TranslateEnfrWmt32k(Wmt14Enfr):
    """tensor2tensor's name: wmt14_enfr with 32,768 pieces."""

    vocab_size = VOCAB_SIZE


@registry.register_problem
class Text2textTmpdir(Text2TextProblem):
    """tensor2tensor's: {inputs,targets}.{train,eval}.txt in --tmp_dir."""

    vocab_size = VOCAB_SIZE
    vocab_type: VocabType = "subword"
    excerpt = None  # its data is the same as when it is read for translation

    def generate_samples(self, data_dir: Path, tmp_dir: Path, split: Split) -> Iterable[Pair]:
        if split == "test":
            return []
        name = "eval" if split == "dev" else "train"
        return read_aligned(tmp_dir / f"inputs.{name}.txt", tmp_dir / f"targets.{name}.txt")
