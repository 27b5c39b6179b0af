"""What a model is for: the text that it reads and writes, its metric, and its search's rules."""

import contextlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from t2t_repro.base.errors import UserError, reporting_user_code
from t2t_repro.base.runtime import start_tensorflow
from t2t_repro.config import DecodeHParams, HParams
from t2t_repro.metrics import Metric
from t2t_repro.metrics.bleu import BLEU, CHRF, too_short_for_bleu
from t2t_repro.run.checkpoints import Checkpoint
from t2t_repro.text.segmentation import split_line
from t2t_repro.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from t2t_repro.model.transformer import Transformer
    from t2t_repro.search.beam_search import Constraint


class Task:
    """Translation. Another task overrides what it does differently, and is named in `registry`."""

    metric = BLEU
    # The names of those in inference/checks.py that apply.
    checks: tuple[str, ...] = ("sentences", "cut_off", "loop", "short", "character")
    checks += ("empty", "number", "quote", "stock", "padded", "copied", "copied_words")
    is_constrained = False  # whether `constraint` restricts the search
    cuts_input = False  # whether a long line loses its end, and is not taken in parts
    max_line_length: int | None = None  # in tokens, if a long line cannot be taken in parts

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
        if self.is_constrained and (search.min_length or not search.length_ratio):
            raise UserError("a tree's length follows its sentence's. Leave out the fixed lengths.")
        if search.max_input_size > 0 and not self.cuts_input:
            raise UserError("max_input_size would drop text, and is for text2text. Leave it out.")

    def output(self, line: str, written: Sequence[str]) -> tuple[str, bool]:
        """From what the model wrote for each part of a line, and whether that had to be mended."""
        return " ".join(written), False

    def parts(self, source: str, ids: list[int], room: int) -> list[list[int]]:
        """The ids of each search that the line needs. `room` is without a prefix or the end."""
        return [ids] if len(ids) <= room else [*split_line(source, self.vocabulary.source, room)]

    def too_long(self, tokens: int, max_length: int) -> str:
        """What became of a line that one search could not take."""
        return (
            f"the line has {tokens:,} tokens, and the model's max_length is {max_length}, so it "
            "is translated in parts"
        )

    def check_source(self, line: str, place: str) -> None:
        """Refuses a line for which there can be no true result."""

    def picture(self, output: str, is_mended: bool) -> str:
        """What to show beside the output on a terminal, if anything."""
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
