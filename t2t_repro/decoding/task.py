"""What a model is for: the text that it reads and writes, its metric, and its search's rules."""

import contextlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError, reporting_user_code
from t2t_repro.base.runtime import start_tensorflow
from t2t_repro.config import DecodeHParams, HParams
from t2t_repro.metrics.bleu import BLEU, CHRF, too_short_for_bleu
from t2t_repro.metrics.metric import Metric
from t2t_repro.run.checkpoint import Checkpoint
from t2t_repro.text.splitting import split_line
from t2t_repro.text.tags import split_prefix
from t2t_repro.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from t2t_repro.decoding.beam_search import Constraint
    from t2t_repro.model.transformer import Transformer


class Result(NamedTuple):
    text: str
    score: float = 0.0  # log-probability divided by the length penalty
    repaired: bool = False  # what the model wrote had to be put right
    pieces: tuple[tuple[str, float], ...] = ()  # with their log-probabilities, if asked for


class Task:
    """Translation. Another task overrides what it does differently, and is named in `registry`."""

    metric = BLEU
    is_constrained = False  # whether `constraint` restricts the search
    max_line_length: int | None = None  # in tokens, if a long line cannot be taken in pieces

    def __init__(self, vocabulary: Vocabulary, model_class: type | None = None) -> None:
        self.vocabulary, self.model_class = vocabulary, model_class  # a user's own, if any

    @classmethod
    def metric_for(cls, references: Sequence[str], language: str) -> Metric:
        """The one by which to choose a new run's best checkpoint."""
        return (
            CHRF if cls.metric is BLEU and too_short_for_bleu(references, language) else cls.metric
        )

    def source(self, line: str) -> str:
        """The text that the model reads."""
        return line

    def target(self, reference: str) -> str:
        """The text that the model should write."""
        return reference

    def check_target(self, reference: str, file: str, line: int) -> None:
        """Refuses a reference that `target` cannot take."""

    def check_search(self, search: DecodeHParams) -> None:
        if self.is_constrained and search.constrained and search.no_repeat_ngram_size:
            raise UserError("no_repeat_ngram_size would forbid most trees. Leave it out.")

    def result(self, line: str, written: Sequence[str], score: float = 0.0) -> Result:
        """For a line, from what the model wrote for each of its pieces."""
        return Result(" ".join(written), score)

    def pieces(self, source: str, ids: list[int], max_length: int, line: int) -> list[list[int]]:
        """The ids of each search that the line needs."""
        if len(ids) < max_length:
            return [ids]
        prefix, source = split_prefix(self.vocabulary, source)
        parts = split_line(source, self.vocabulary.source, max(max_length - 1 - len(prefix), 1))
        pieces = [[*prefix, *part] for part in parts]
        console.warn(
            f"line {line} has {len(ids) + 1:,} tokens, and the model's max_length is "
            f"{max_length}. It is translated in {counted(len(pieces), 'piece')}."
        )
        return pieces

    def picture(self, result: Result) -> str:
        """What to show beside the result on a terminal, if anything."""
        return ""

    def symbol_labels(self) -> dict[int, str]:
        """How a picture names the vocabulary's reserved symbols."""
        return {}

    def tokenizer(self) -> Callable[[str], str]:
        """What --tokenize does to a line."""
        raise UserError("--tokenize is only for the sentences that a parser is to parse.")

    # The rest need TensorFlow.

    def model(self, hparams: HParams, **kwargs: Any) -> "Transformer":
        from t2t_repro.model.transformer import Transformer

        return (self.model_class or Transformer)(hparams, len(self.vocabulary), **kwargs)

    def load_model(self, hparams: HParams, checkpoint: Checkpoint) -> "Transformer":
        start_tensorflow()
        with reporting_user_code("the model") if self.model_class else contextlib.nullcontext():
            model = self.model(hparams, dtype="float32")
            model.build()
        checkpoint.assign_to(model.named_weights())
        return model

    def constraint(self) -> "Constraint | None":
        return None
