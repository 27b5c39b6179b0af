"""Any text to any other, as an article to its summary. Nothing is split, and nothing checked."""

import functools
import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.config import DecodeHParams
from t2t_repro.data.directory import DataDirectory
from t2t_repro.data.examples import lengths_in, side_of_shard
from t2t_repro.data.readers.survey import text_key
from t2t_repro.metrics import Metric
from t2t_repro.metrics.overlap import ACCURACY, ROUGE_L, words_of
from t2t_repro.tasks.translation import Task
from t2t_repro.text.characters import CharacterVocabulary
from t2t_repro.text.pairs import Pair, references_of
from t2t_repro.text.vocabulary import EOS_ID, Source

if TYPE_CHECKING:
    from t2t_repro.data.pipeline import Pipeline
    from t2t_repro.search.beam_search import Constraint

MAX_LABELS = 256
# The shares of the training targets that may be the only ones of their kind, and of the
# development targets that may be new. With more, new text will have new targets too.
MAX_SEEN_ONCE, MAX_UNSEEN = 0.01, 0.02
LONG_SOURCE = 12  # words. From so many, a model learns the labels by heart in three epochs.
SHORT_TARGET = 3  # words. It is right or wrong as a whole.


class Text2Text(Task):
    checks, cuts_input = (), True
    metric = ROUGE_L
    source_key = staticmethod(text_key)

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.metric = ACCURACY if self.labels else ROUGE_L
        self._longest = self.hparams.max_input_seq_length or self.hparams.max_length

    def labels_of(self, data: DataDirectory, reverse: bool) -> list[str]:
        counts = Counter[bytes]()
        for shard in data.shards:
            ids, starts = side_of_shard(shard, int(not reverse))
            counts.update(own.astype(np.int32).tobytes() for own in np.split(ids, starts[1:]))
            if len(counts) > MAX_LABELS:
                return []
        decode, encode = self.vocabulary.target.decode, self.vocabulary.target.encode
        labels = {decode(np.frombuffer(own, np.int32)[:-1].tolist()) for own in counts} - {""}
        held_out = [references_of(target) for _, target in data.held_out("dev", reverse)]
        unseen = [labels.isdisjoint(map(decode, encode(own))) for own in held_out if any(own)]
        recur = sum(n == 1 for n in counts.values()) <= MAX_SEEN_ONCE * counts.total()
        return sorted(labels) if recur and sum(unseen) <= MAX_UNSEEN * len(unseen) else []

    def metric_for(self, pairs: Sequence[Pair], language: str) -> Metric:
        is_short = statistics.median(len(words_of(target)) for _, target in pairs) <= SHORT_TARGET
        is_spelling = self.vocabulary.kind == CharacterVocabulary.kind and (
            statistics.median(len(words_of(source)) for source, _ in pairs) <= SHORT_TARGET
        )
        return ACCURACY if is_short or is_spelling else self.metric

    def changes_for(self, pairs: Sequence[Pair], is_usual: bool) -> dict[str, Any]:
        changes = self._room_for([*pairs, *(("", label) for label in self.labels)])
        if self.labels:  # the likeliest is the best, however long it is
            changes |= {"alpha": 0.0, "no_repeat_ngram_size": 0}
        words = statistics.median(len(words_of(source)) for source, _ in pairs)
        if self.labels and is_usual and words >= LONG_SOURCE:
            changes |= {"input_dropout": 0.4, "checkpoint_steps": 250}
            changes |= {"subword_dropout": 0.1} if self.vocabulary.kind == "sentencepiece" else {}
        return changes

    def describe_lengths(self, data: DataDirectory, reverse: bool) -> Iterator[str]:
        cut = skipped = 0
        for shard in data.shards if data.pairs_longer_than(self._longest) else []:
            inputs, targets = lengths_in(shard)[:: -1 if reverse else 1]
            cut += int(np.sum(inputs > self._longest))
            skipped += int(np.sum(targets > self.hparams.max_length))
        total = counted(data.pair_counts["train"], "training pair")
        if cut:
            limit = f"max_input_seq_length={self._longest}"
            yield f"Cutting the input of {cut:,} of {total} at {limit}."
        if skipped:
            yield (
                f"Skipping {skipped:,} of {total}, for a target longer than "
                f"max_length={self.hparams.max_length}."
            )

    def check_search(self, search: DecodeHParams) -> None:
        if not (self.labels and search.constrained):
            return
        is_short = search.limit(2) < max(map(len, self.label_ids))
        if search.no_repeat_ngram_size or search.min_length or is_short:
            raise UserError(
                "these limits on length or repeats could forbid a label. Leave them out, or give "
                "constrained=false."
            )

    @functools.cached_property
    def label_ids(self) -> list[list[int]]:
        """As a search writes each."""
        forced = self.vocabulary.prompt("")[0].forced
        return [[*forced, *ids, EOS_ID] for ids in self.vocabulary.target.encode(self.labels)]

    def to_score(self, source: Source, target: list[int]) -> list[tuple[Source, list[int]]]:
        del source[self._longest - 1 : -1]
        return super().to_score(source, target)

    def parts(self, source: str, ids: list[int], room: int) -> list[list[int]]:
        return [ids[:room]]

    def too_long(self, tokens: int, max_length: int) -> str:
        return f"the line has {tokens:,} tokens, and the model reads only the first {max_length:,}"

    def pipeline_class(self) -> Callable[..., "Pipeline"]:
        from t2t_repro.data.pipeline import CutInputs

        kept = max(len(self.vocabulary.prefix), self.has_tags)
        return functools.partial(CutInputs, prefix_length=kept)

    def constraint(self) -> "Constraint | None":
        from t2t_repro.search.constraints import only_among

        return functools.partial(only_among, self.label_ids) if self.labels else None
