"""sacreBLEU, chrF, and BLEU as the paper computed it."""

import functools
import re
from collections.abc import Callable, Sequence

from sacrebleu.metrics import BLEU, CHRF

GERMAN_QUOTES = str.maketrans({"„": '"', "“": '"', "”": '"', "‚": "'", "‘": "'", "’": "'"})


def sacrebleu_score(translations: Sequence[str], references: Sequence[str]) -> tuple[float, str]:
    """Cased BLEU on raw text, and the signature that says how it was computed."""
    metric = BLEU()
    return metric.corpus_score(translations, [references]).score, str(metric.get_signature())


def chrf_score(translations: Sequence[str], references: Sequence[str]) -> float:
    return CHRF().corpus_score(translations, [references]).score


def paper_bleu(translations: Sequence[str], references: Sequence[str], language: str) -> float:
    """Cased, unsmoothed BLEU on `paper_tokens`. It runs higher than sacreBLEU: do not mix them."""
    tokenized = [[paper_tokens(line, language) for line in s] for s in (translations, references)]
    metric = BLEU(tokenize="none", smooth_method="none", force=True)
    return metric.corpus_score(tokenized[0], [tokenized[1]]).score


def paper_tokens(line: str, language: str) -> str:
    """ASCII punctuation, Moses tokens, and compounds split at their hyphens."""
    replace_punctuation, tokenize = _moses(language)
    tokens = tokenize(replace_punctuation(line.translate(GERMAN_QUOTES)))
    return re.sub(r"(?<=\S)-(?=\S)", " ##AT##-##AT## ", tokens)


@functools.cache
def _moses(language: str) -> tuple[Callable[[str], str], Callable[[str], str]]:
    from sacremoses import MosesPunctNormalizer, MosesTokenizer  # slow to import

    tokenize = functools.partial(MosesTokenizer(language).tokenize, escape=False, return_str=True)
    return MosesPunctNormalizer(language).replace_unicode_punct, tokenize
