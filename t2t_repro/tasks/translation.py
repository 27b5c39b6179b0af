"""What a model is for: the text that it reads and writes, its metric, and its search's rules."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError, reporting_user_code
from t2t_repro.base.runtime import keras_policy, start_tensorflow
from t2t_repro.config import MAX_FORCED_LENGTH, DecodeHParams, HParams
from t2t_repro.data.directory import DataDirectory
from t2t_repro.data.readers.survey import sentence_key
from t2t_repro.metrics import Metric, overlap
from t2t_repro.metrics.bleu import BLEU, CHRF, too_short_for_bleu
from t2t_repro.run.checkpoints import Checkpoint
from t2t_repro.run.directory import RunSettings
from t2t_repro.text.characters import CharacterVocabulary
from t2t_repro.text.pairs import Pair
from t2t_repro.text.segmentation import split_line
from t2t_repro.text.vocabulary import EOS_ID, Prompt, Source, Vocabulary

if TYPE_CHECKING:
    from t2t_repro.data.pipeline import Pipeline
    from t2t_repro.model.transformer import Transformer
    from t2t_repro.search.beam_search import Constraint


class Task:
    """Translation. Another task overrides what it does differently, and is named in `registry`."""

    metric = BLEU  # that an evaluation reports
    metrics: tuple[Metric, ...] = (BLEU, CHRF, *overlap.ALL)  # that may choose a checkpoint
    # The names of those in inference/checks.py that apply.
    checks: tuple[str, ...] = ("sentences", "cut_off", "loop", "short", "character")
    checks += ("empty", "number", "quote", "stock", "padded", "copied", "copied_words")
    writes_trees = False
    continues = False  # whether a line is the beginning of its own output
    labels: Sequence[str] = ()  # if every output is one of these
    cuts_input = False  # whether a long line loses a part, and is not taken in several
    max_line_length: int | None = None  # in tokens, if a long line cannot be taken in parts
    source_key = staticmethod(sentence_key)  # equal for sources that count as the same

    def __init__(
        self,
        vocabulary: Vocabulary,
        model_class: type | None = None,
        settings: RunSettings | None = None,
    ) -> None:
        self.vocabulary, self.model_class = vocabulary, model_class  # a user's own, if any
        self.hparams = settings.hparams if settings else HParams()
        self.labels = settings.labels if settings else ()
        self.has_tags = bool(settings and settings.tags)

    @property
    def is_constrained(self) -> bool:
        """Whether `constraint` restricts the search."""
        return self.writes_trees or bool(self.labels)

    # Settling a new run.

    def labels_of(self, data: DataDirectory, reverse: bool) -> list[str]:
        """The targets, if they are a small closed set."""
        return []

    def metric_for(self, pairs: Sequence[Pair], language: str) -> Metric:
        """The one by which to choose the best checkpoint, for these development pairs."""
        references = [target for _, target in pairs]
        is_short = self.metric is BLEU and too_short_for_bleu(references, language)
        return CHRF if is_short else self.metric

    def changes_for(self, pairs: Sequence[Pair], is_usual: bool) -> dict[str, Any]:
        """To the set, which `is_usual` if it is the problem's own and trains from scratch.

        A set's limit on the output is for subwords, and too tight for characters.
        """
        return self._room_for(pairs) if self.vocabulary.kind == CharacterVocabulary.kind else {}

    def _room_for(self, pairs: Sequence[Pair]) -> dict[str, Any]:
        hparams, (sources, targets) = self.hparams, zip(*pairs, strict=True)
        sides = self.vocabulary.source.encode(sources), self.vocabulary.target.encode(targets)
        surplus = max(len(t) - hparams.length_ratio * len(s) for s, t in zip(*sides, strict=True))
        needed = min(surplus * 3 // 2 + 3, hparams.max_length, MAX_FORCED_LENGTH)
        return {"extra_length": max(hparams.extra_length, needed)}

    def describe_lengths(self, data: DataDirectory, reverse: bool) -> Iterator[str]:
        """What training does with text that is too long."""
        if skipped := data.pairs_longer_than(self.hparams.max_length):
            yield (
                f"Skipping {skipped:,} of {counted(data.pair_counts['train'], 'training pair')}, "
                f"for a side longer than max_length={self.hparams.max_length}."
            )

    # Text in and out.

    def from_line(self, line: str) -> str:
        """What a line of the decoder's input stands for."""
        return line

    def to_line(self, output: str) -> str:
        return output

    def source(self, line: str) -> str:
        """The text that the model reads."""
        return line

    def target(self, reference: str) -> str:
        """The text that the model should write."""
        return reference

    def check_target(self, reference: str, file: str, line: int) -> None:
        """Refuses a reference that `target` cannot take."""

    def check_search(self, search: DecodeHParams) -> None:
        if search.max_input_size > 0 and not self.cuts_input:
            raise UserError("max_input_size would drop text, and is for text2text. Leave it out.")

    def output(self, line: str, written: Sequence[str]) -> tuple[str, bool]:
        """From what the model wrote for each part of a line, and whether that had to be mended."""
        return " ".join(written), False

    def longest_input(self, search: DecodeHParams, max_length: int) -> int:
        """In tokens, with the end of sentence."""
        return min(max_length, max(search.max_input_size, 0) or max_length)

    def asking(self, prompt: Prompt, ids: Sequence[int]) -> Source:
        """What a search is given for one part of a line."""
        return prompt.source(ids)

    def to_score(self, source: Source, target: list[int]) -> list[tuple[Source, list[int]]]:
        """The pairs whose log-probabilities together are those of this one."""
        return [(source, [*target, EOS_ID])]

    def scores_of_loss(self, nats: float, targets: Sequence[str]) -> dict[str, float]:
        """Beside the loss for each token, and the perplexity."""
        return {}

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

    def pipeline_class(self) -> Callable[..., "Pipeline"]:
        from t2t_repro.data.pipeline import Pipeline

        return Pipeline

    def model(self, hparams: HParams, **kwargs: Any) -> "Transformer":
        from t2t_repro.model.transformer import Transformer

        return (self.model_class or Transformer)(hparams, len(self.vocabulary), **kwargs)

    def load_model(
        self, hparams: HParams, checkpoint: Checkpoint, precision: str = "float32"
    ) -> "Transformer":
        start_tensorflow()
        with reporting_user_code("the model") if self.model_class else contextlib.nullcontext():
            model = self.model(hparams, dtype=keras_policy(precision))
            model.build()
        checkpoint.assign_to(model.named_weights())
        return model

    def constraint(self) -> "Constraint | None":
        return None
