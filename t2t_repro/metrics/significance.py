"""Whether a difference is more than the luck of the test set, or of the seeds."""

import itertools
import statistics
from collections.abc import Sequence
from typing import cast

from t2t_repro.base.errors import UserError
from t2t_repro.metrics import Scores, Texts
from t2t_repro.metrics.bleu import choose_tokenizer

MAX_LINES = 20_000  # sacreBLEU holds all its resamples at once: 1 GB for so many
TEMPLATE = """\
baseline    {baseline_sacrebleu:6.2f}  {baseline_mean:.2f} ± {baseline_ci:.2f} in 95% of resamples
translation {sacrebleu:6.2f}  {mean:.2f} ± {ci:.2f}
p_value     {p_value:6.4f}  {verdict}"""


def paired_bootstrap(
    translations: Texts,
    baseline: Texts,
    references: Sequence[Texts],
    language: str,
    tokenize: str | None = None,
    on_chrf: bool = False,
) -> Scores:
    """As `sacrebleu --paired-bs` (Koehn 2004), with its seed and its 1,000 resamples."""
    import sacrebleu
    from sacrebleu.significance import PairedTest, Result

    if not 0 < len(baseline) <= MAX_LINES:
        raise UserError(f"a paired bootstrap takes 1 to {MAX_LINES:,} lines.")
    if not references or {len(texts) for texts in (translations, *references)} != {len(baseline)}:
        raise UserError("the translations, the baseline and each reference must match one by one.")
    tokenize = tokenize or choose_tokenizer(language, references[0])
    metric = sacrebleu.CHRF() if on_chrf else sacrebleu.BLEU(tokenize=tokenize, force=True)
    systems = [("baseline", baseline), ("translation", translations)]
    _, found = PairedTest(systems, {"score": metric}, references, test_type="bs")()
    theirs, ours = cast(list[Result], list(found.values())[-1])
    # It counts the resamples with a strictly larger difference. Between equals, there may be none.
    scores: Scores = {"p_value": 1.0 if ours.score == theirs.score else ours.p_value}
    for prefix, result in ("baseline_", theirs), ("", ours):
        values = {"sacrebleu": result.score, "mean": result.mean, "ci": result.ci}
        scores |= {prefix + name: float(value or 0) for name, value in values.items()}
    return scores


def describe(scores: Scores) -> str:
    is_tie = scores["sacrebleu"] == scores["baseline_sacrebleu"]
    verdict = "no difference" if is_tie else "by sacreBLEU's paired bootstrap"
    return TEMPLATE.format(**scores, verdict=verdict)


def welch(one: Sequence[float], other: Sequence[float]) -> float:
    """The two-sided p-value of Welch's t-test, for at least two values on each side."""
    from scipy import stats

    if len({*one}) == len({*other}) == 1:  # with no variance, the statistic is undefined
        return float(one[0] == other[0])
    summaries = ((statistics.fmean(x), statistics.stdev(x), len(x)) for x in (one, other))
    return float(stats.ttest_ind_from_stats(*itertools.chain(*summaries), equal_var=False).pvalue)
