"""Language modelling as a task: a line is a prompt, and the output is how the text goes on."""

import functools
import math
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from t2t_repro.base.errors import UserError
from t2t_repro.config import MAX_SCORED_LENGTH, DecodeHParams, HParams
from t2t_repro.data.directory import DataDirectory
from t2t_repro.metrics import Metric
from t2t_repro.tasks.translation import Task
from t2t_repro.text.pairs import Pair
from t2t_repro.text.vocabulary import EOS_ID, Prompt, Source

if TYPE_CHECKING:
    from t2t_repro.data.pipeline import Pipeline
    from t2t_repro.model.transformer import Transformer

TEMPLATE = """\
nats        {nats_per_character:6.4f}  for each character
bits        {bits_per_character:6.4f}  for each character"""
NATS, BITS = (
    Metric(f"{unit}_per_character", f"{unit} a character", template=TEMPLATE, lower_is_better=True)
    for unit in ("nats", "bits")
)
MEANINGS = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\"}  # after a backslash
ESCAPES = str.maketrans({meaning: f"\\{letter}" for letter, meaning in MEANINGS.items()})
CONTEXT_ONE_IN = 4  # of a window that is scored, this much at least is the text before it
BY_DISTANCE = ("rotary", "relative", "none")  # with these positions, a window can slide on


class LanguageModelling(Task):
    metric, metrics = NATS, (NATS, BITS)
    checks, cuts_input, continues = (), True, True

    def changes_for(self, pairs: Sequence[Pair], is_usual: bool) -> dict[str, Any]:
        most = math.inf if self.hparams.pos in BY_DISTANCE else self.hparams.max_length // 2
        return {"decoder_only": True, "extra_length": min(self.hparams.extra_length, most)}

    def describe_lengths(self, data: DataDirectory, reverse: bool) -> Iterator[str]:
        return iter(())

    def from_line(self, line: str) -> str:
        return re.sub(r"\\([ntr\\])", lambda escape: MEANINGS[escape[1]], line)

    def to_line(self, output: str) -> str:
        return output.translate(ESCAPES)

    def picture(self, output: str, is_mended: bool) -> str:
        return output if "\n" in output else ""

    def check_search(self, search: DecodeHParams) -> None:
        if search.length_ratio != 1 or search.min_length or not search.extra_length:
            raise UserError("a continuation has extra_length tokens. Give only that, above 0.")
        if self.hparams.pos not in BY_DISTANCE and search.extra_length >= self.hparams.max_length:
            raise UserError(
                f"with pos={self.hparams.pos}, a prompt and its continuation must fit in "
                f"max_length={self.hparams.max_length}. Lower extra_length."
            )

    def longest_input(self, search: DecodeHParams, max_length: int) -> int:
        room = max_length - (0 if self.hparams.pos in BY_DISTANCE else search.extra_length)
        return super().longest_input(search, room) + 1  # for an end that a prompt does not have

    def parts(self, source: str, ids: list[int], room: int) -> list[list[int]]:
        return [ids[-room:]]

    def too_long(self, tokens: int, max_length: int) -> str:
        return (
            f"the prompt has {tokens - 1:,} tokens, and the model reads only the last "
            f"{max_length - 1:,}"
        )

    def asking(self, prompt: Prompt, ids: Sequence[int]) -> Source:
        """The model reads only what is forced. The source's length is the search's limit."""
        source = Source(ids or [EOS_ID])
        source.prompt = Prompt(forced=ids)
        return source

    def to_score(self, source: Source, target: list[int]) -> list[tuple[Source, list[int]]]:
        """Windows that overlap, in which each token is scored once."""
        size = min(self.hparams.max_length, MAX_SCORED_LENGTH)
        ids, start, windows = [*source[:-1], *target], len(source) - 1, []
        while start < len(ids):
            context = min(start, max(size // CONTEXT_ONE_IN, size - (len(ids) - start)))
            before, end = ids[start - context : start], start - context + size
            windows.append((self.asking(Prompt(), before), ids[start:end]))
            start = end
        return windows

    def scores_of_loss(self, nats: float, targets: Sequence[str]) -> dict[str, float]:
        each = nats / sum(map(len, targets))
        return {NATS.key: each, BITS.key: each / math.log(2)}

    def pipeline_class(self) -> type["Pipeline"]:
        from t2t_repro.data.pipeline import Windows

        return Windows

    def model(self, hparams: HParams, **kwargs: Any) -> "Transformer":
        return _decoder_only(self.model_class)(hparams, len(self.vocabulary), **kwargs)


@functools.cache
def _decoder_only(users: type | None) -> Any:
    """A user's Transformer keeps its own parts and its own loss."""
    from t2t_repro.tasks.language_model.model import LanguageModel

    if users is None or issubclass(users, LanguageModel):
        return users or LanguageModel
    return type(users.__name__, (users, LanguageModel), {"__module__": users.__module__})
