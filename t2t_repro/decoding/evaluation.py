"""Perplexity and decoded BLEU on held-out pairs."""

import dataclasses
import math
from collections.abc import Sequence

from t2t_repro import console
from t2t_repro.config import DecodeHParams
from t2t_repro.decoding.translator import MAX_SCORED_LENGTH, Translator
from t2t_repro.metrics.bleu import sacrebleu_score
from t2t_repro.text.pairs import Pair


@dataclasses.dataclass(frozen=True)
class Evaluation:
    loss: float  # cross-entropy for each target piece, without smoothing
    perplexity: float
    bleu: float  # sacreBLEU
    signature: str
    beam_size: int
    translations: list[str]

    def summary(self, synthetic: bool) -> str:
        search = "greedy" if self.beam_size == 1 else f"beam {self.beam_size}"
        caveat = " on synthetic data" if synthetic else ""
        return f"perplexity {self.perplexity:.2f}, sacreBLEU {self.bleu:.2f} ({search}){caveat}"


def evaluate(translator: Translator, pairs: Sequence[Pair], hparams: DecodeHParams) -> Evaluation:
    scores = [score for score in translator.score(pairs) if score]
    if skipped := len(pairs) - len(scores):
        console.warn(f"perplexity leaves out {skipped} pairs of over {MAX_SCORED_LENGTH} tokens.")
    tokens = sum(score.tokens for score in scores)
    loss = sum(score.cross_entropy for score in scores) / tokens if tokens else math.nan

    sources, references = zip(*pairs, strict=True)
    translations = [beams[0].text for beams in translator.translate(sources, hparams)]
    bleu, signature = sacrebleu_score(translations, references)
    perplexity = math.exp(min(loss, 700))  # a larger exponent overflows
    return Evaluation(loss, perplexity, bleu, signature, hparams.beam_size, translations)
