"""Accuracy, token error rate and ROUGE, as percentages. A target may have several references."""

import functools
import statistics
import types
from collections.abc import Iterator

from t2t_repro.metrics import Metric, Score, Scores, Texts
from t2t_repro.metrics.bleu import choose_tokenizer, reference_columns
from t2t_repro.text.pairs import references_of
from t2t_repro.text.segmentation import WORD

ROUGES = {"rouge1": "ROUGE-1", "rouge2": "ROUGE-2", "rougeL": "ROUGE-L"}
OF_LABELS = "accuracy    {accuracy:6.2f}"
TEMPLATE = f"""\
{OF_LABELS}  of outputs are a reference exactly
token errors{{token_error_rate:6.2f}}  for every 100 tokens between spaces
ROUGE-1     {{rouge1:6.2f}}
ROUGE-2     {{rouge2:6.2f}}
ROUGE-L     {{rougeL:6.2f}}
sacreBLEU   {{bleu:6.2f}}  {{signature}}
chrF        {{chrf:6.2f}}"""


def accuracy(outputs: Texts, targets: Texts, language: str = "") -> Score:
    return Score(100 * statistics.fmean(own in right for own, right in _tokens(outputs, targets)))


def token_error_rate(outputs: Texts, targets: Texts, language: str = "") -> Score:
    """All edits over all tokens, with the nearest reference of each output."""
    from rapidfuzz.distance.Levenshtein import distance

    nearest = (
        min((distance(own, reference), len(reference)) for reference in right)
        for own, right in _tokens(outputs, targets)
    )
    edits, tokens = map(sum, zip(*nearest, strict=True))
    return Score(100 * edits / max(tokens, 1))


def rouge(key: str, outputs: Texts, targets: Texts, language: str = "") -> Score:
    """The mean F-measure, with the best reference of each output, and no stemming."""
    from rouge_score.rouge_scorer import RougeScorer

    scorer = RougeScorer([key], tokenizer=types.SimpleNamespace(tokenize=words_of))
    each = map(scorer.score_multi, map(references_of, targets), outputs)
    return Score(100 * statistics.fmean(scores[key].fmeasure for scores in each))


def words_of(text: str) -> list[str]:
    """As rouge-score has them, but it would drop all letters outside ASCII."""
    return [word for word in WORD.findall(text.lower()) if word[0].isalnum()]


def _tokens(outputs: Texts, targets: Texts) -> Iterator[tuple[list[str], list[list[str]]]]:
    for output, target in zip(outputs, targets, strict=True):
        yield output.split(), [reference.split() for reference in references_of(target)]


def _details(outputs: Texts, targets: Texts, language: str, tokenize: str | None) -> Scores:
    import sacrebleu

    bleu = sacrebleu.BLEU(tokenize=tokenize or choose_tokenizer(language, targets), force=True)
    columns = reference_columns(targets)
    scores: Scores = {m.key: m.score(outputs, targets, language).value for m in ALL if m.score}
    return scores | {
        "bleu": bleu.corpus_score(outputs, columns).score,
        "signature": str(bleu.get_signature()),
        "chrf": sacrebleu.CHRF().corpus_score(outputs, columns).score,
    }


ACCURACY = Metric("accuracy", "accuracy", accuracy, _details, OF_LABELS)
TOKEN_ERROR_RATE = Metric(
    "token_error_rate", "token error rate", token_error_rate, _details, TEMPLATE, True
)
ROUGE_1, ROUGE_2, ROUGE_L = (
    Metric(key, title, functools.partial(rouge, key), _details, TEMPLATE)
    for key, title in ROUGES.items()
)
ALL = ACCURACY, TOKEN_ERROR_RATE, ROUGE_1, ROUGE_2, ROUGE_L
