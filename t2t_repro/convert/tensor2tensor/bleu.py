"""The original t2t-bleu's score: mteval-v14's international tokens, with its own smoothing."""

import math

from sacrebleu.metrics import BLEU

from t2t_repro.metrics.bleu import Tally


class OriginalBleu(Tally):
    def __init__(self, cased: bool) -> None:
        super().__init__(BLEU(tokenize="intl", lowercase=not cased, force=True))

    def score(self) -> float:
        statistics = self.result()
        log_precisions, halvings = 0.0, 0
        for matches, total in zip(statistics.counts, statistics.totals, strict=True):
            if total:  # an order with no n-grams is left out of the sum, still divided by 4
                halvings += not matches
                log_precisions += math.log((matches or 0.5**halvings) / total)
        return 100 * statistics.bp * math.exp(log_precisions / 4) if statistics.sys_len else 0.0
