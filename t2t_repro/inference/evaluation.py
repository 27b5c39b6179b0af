"""Perplexity, and the score of decoded text, on held-out pairs."""

import dataclasses
import math
from collections.abc import Sequence

from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.config import MAX_SCORED_LENGTH, DecodeHParams
from t2t_repro.inference.requests import requests
from t2t_repro.inference.translator import Translator
from t2t_repro.metrics import Metric, Score, Scores
from t2t_repro.text.pairs import Pair


@dataclasses.dataclass(frozen=True)
class Evaluation:
    loss: float  # cross-entropy for each target piece, without smoothing
    perplexity: float
    metric: Metric
    score: Score
    search: str  # its name
    outputs: list[str]
    repaired: int
    others: dict[str, float] = dataclasses.field(default_factory=dict)  # scores, for the logs

    def scores(self) -> dict[str, float]:
        scores = {"loss": self.loss, "perplexity": self.perplexity}
        return scores | self.others | {self.metric.key: self.score.value}

    def judged_by(self, metric: Metric, references: Sequence[str], language: str) -> "Evaluation":
        if metric is self.metric:
            return self
        score, others = metric.score(self.outputs, references, language), self.scores()
        return dataclasses.replace(self, metric=metric, score=score, others=others)

    def summary(self, synthetic: bool) -> str:
        how = ", ".join(filter(None, [self.search, self.score.method]))
        score = f"{self.metric.title} {self.score.value:.2f} ({how})"
        return f"perplexity {self.perplexity:.2f}, {score}{' on synthetic data' * synthetic}"


def all_scores(
    translator: Translator,
    pairs: Sequence[Pair],
    hparams: DecodeHParams,
    language: str,
    tokenize: str | None = None,
    direction: tuple[str, str] | None = None,
) -> Scores:
    """What t2t-eval reports."""
    result = evaluate(translator, pairs, hparams, language, direction)
    references = [target for _, target in pairs]
    scores = result.scores() | result.metric.details(result.outputs, references, language, tokenize)
    return scores | ({"repaired": result.repaired} if translator.task.is_constrained else {})


def evaluate(
    translator: Translator,
    pairs: Sequence[Pair],
    hparams: DecodeHParams,
    language: str,
    direction: tuple[str, str] | None = None,
) -> Evaluation:
    """`language` is the target's."""
    scores = [score for score in translator.score(pairs, direction) if score]
    if skipped := len(pairs) - len(scores):
        console.warn(
            f"perplexity leaves out {counted(skipped, 'pair')} of over {MAX_SCORED_LENGTH} tokens."
        )
    tokens = sum(score.tokens for score in scores)
    loss = sum(score.cross_entropy for score in scores) / tokens if tokens else math.nan

    sources, references = zip(*pairs, strict=True)
    best = [beams[0] for beams in translator.translate(requests(sources, hparams, direction))]
    outputs, metric = [output.text for output in best], translator.task.metric
    return Evaluation(
        loss=loss,
        perplexity=math.exp(min(loss, 700)),  # a larger exponent overflows
        metric=metric,
        score=metric.score(outputs, references, language),
        search=hparams.name(),
        outputs=outputs,
        repaired=sum(output.is_mended_tree for output in best),
    )
