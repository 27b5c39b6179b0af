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

    @property
    def merit(self) -> float:
        """Higher is better."""
        return -self.score.value if self.metric.lower_is_better else self.score.value

    def judged_by(self, metric: Metric, references: Sequence[str], language: str) -> "Evaluation":
        if metric is self.metric:
            return self
        others = self.scores()
        judge = metric.score or (lambda *_: Score(others[metric.key]))
        score = judge(self.outputs, references, language)
        return dataclasses.replace(self, metric=metric, score=score, others=others)

    def summary(self, synthetic: bool) -> str:
        how = ", ".join(filter(None, [self.search, self.score.method]))
        value = (
            f"{self.score.value:.2f} ({how})" if self.metric.score else f"{self.score.value:.4f}"
        )
        score = f"{self.metric.title} {value}"
        return f"perplexity {self.perplexity:.2f}, {score}{' on synthetic data' * synthetic}"


def all_scores(
    translator: Translator,
    pairs: Sequence[Pair],
    hparams: DecodeHParams,
    language: str,
    tokenize: str | None = None,
    direction: tuple[str, str] | None = None,
) -> tuple[Scores, list[str]]:
    """What t2t-eval reports, and the outputs that it scored."""
    result = evaluate(translator, pairs, hparams, language, direction)
    references = [target for _, target in pairs]
    scores = result.scores() | result.metric.details(result.outputs, references, language, tokenize)
    scores |= {"repaired": result.repaired} if translator.task.writes_trees else {}
    return scores, result.outputs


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
    nats = sum(score.cross_entropy for score in scores)
    loss = nats / tokens if tokens else math.nan
    perplexity = math.exp(min(loss, 700))  # a larger exponent overflows

    sources, references = zip(*pairs, strict=True)
    metric, others = translator.task.metric, translator.task.scores_of_loss(nats, references)
    if not metric.score:
        return Evaluation(loss, perplexity, metric, Score(others[metric.key]), "", [], 0, others)
    best = [beams[0] for beams in translator.translate(requests(sources, hparams, direction))]
    outputs = [output.text for output in best]
    score = metric.score(outputs, references, language)
    repaired = sum(output.is_mended_tree for output in best)
    return Evaluation(loss, perplexity, metric, score, hparams.name(), outputs, repaired, others)
