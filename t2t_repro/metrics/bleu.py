"""sacreBLEU, chrF, and BLEU as the paper computed it."""

import functools
import re
import statistics
from collections.abc import Callable, Sequence

from t2t_repro.base import console
from t2t_repro.base.errors import as_user_error
from t2t_repro.metrics.metric import Metric, Score, Scores, Texts
from t2t_repro.metrics.tally import Row, Tally, chunks
from t2t_repro.metrics.tokenizers import DEFAULT, choose_tokenizer, tokenizer_of_script
from t2t_repro.text.languages import language_code

MIN_WORDS = 4  # the longest n-grams that BLEU counts
GERMAN_QUOTES = str.maketrans({"„": '"', "“": '"', "”": '"', "‚": "'", "‘": "'", "’": "'"})
# On bytes, as Perl reads them there: the ü of `a-ü-b` is in both matches.
COMPOUND = re.compile(rb"(\S)-(\S)")
TEMPLATE = """\
sacreBLEU   {bleu:6.2f}  {signature}
chrF        {chrf:6.2f}
paper BLEU  {paper_bleu:6.2f}  the paper's method: tokenised, compounds split; not sacreBLEU"""


class Scorer:
    """All three scores. The paper's runs higher than sacreBLEU: do not mix them."""

    def __init__(self, language: str, tokenize: str | None, sample: Texts) -> None:
        """Without `tokenize`, the language or a `sample` of the references chooses it."""
        import sacrebleu  # slow to import, as is sacremoses

        tokenize = tokenize or choose_tokenizer(language, sample)
        with as_user_error(f"sacreBLEU could not download the model of {tokenize}.", OSError):
            bleu = sacrebleu.BLEU(tokenize=tokenize, force=True)
        # Moses would take a whole clause of Chinese for one word.
        segment = bleu.tokenizer if tokenizer_of_script(sample) else str
        self._bleu, self._chrf = Tally(bleu), Tally(sacrebleu.CHRF())
        self._paper = Tally(
            sacrebleu.BLEU(tokenize="none", smooth_method="none", force=True),
            lambda line: paper_tokens(segment(line), language),
        )
        self._tokenized_lines = 0

    def add(self, rows: Sequence[Row]) -> None:
        for tally in (self._paper, self._chrf, self._bleu):
            tally.add(rows)
        self._tokenized_lines += sum(row[0].endswith(" .") for row in rows)

    def scores(self) -> Scores:
        if self._tokenized_lines >= 100:  # sacreBLEU's own rule, which it would apply to each chunk
            console.warn(f"{self._tokenized_lines:,} translations end in ' .'. Are they tokenised?")
        return {
            "bleu": self._bleu.result().score,
            "signature": str(self._bleu.metric.get_signature()),
            "chrf": self._chrf.result().score,
            "paper_bleu": self._paper.result().score,
        }


def sacrebleu_score(
    translations: Texts, references: Texts, tokenize: str = DEFAULT
) -> tuple[float, str]:
    """Cased BLEU on raw text, and the signature that says how it was computed."""
    import sacrebleu

    metric = sacrebleu.BLEU(tokenize=tokenize)
    return metric.corpus_score(translations, [references]).score, str(metric.get_signature())


def paper_tokens(line: str, language: str) -> str:
    """ASCII punctuation, Moses tokens, and compounds split at their hyphens.

    As in the authors' script, matches do not overlap: `5-1-Sieg` keeps its second hyphen.
    """
    replace_punctuation, tokenize = _moses(language)
    tokens = tokenize(replace_punctuation(line.translate(GERMAN_QUOTES)))
    return COMPOUND.sub(rb"\1 ##AT##-##AT## \2", tokens.encode()).decode()


@functools.cache
def _moses(language: str) -> tuple[Callable[[str], str], Callable[[str], str]]:
    from sacremoses import MosesPunctNormalizer, MosesTokenizer

    code = language_code(language)
    tokenize = functools.partial(MosesTokenizer(code).tokenize, escape=False, return_str=True)
    return MosesPunctNormalizer(code).replace_unicode_punct, tokenize


def _score(translations: Texts, references: Texts, language: str) -> Score:
    """A run may move to a machine with other packages, and its scores must stay comparable."""
    tokenize = choose_tokenizer(language, references, portable=True)
    value, _ = sacrebleu_score(translations, references, tokenize)
    return Score(value, "" if tokenize == DEFAULT else f"tok:{tokenize}")


def _details(translations: Texts, references: Texts, language: str, tokenize: str | None) -> Scores:
    scorer = Scorer(language, tokenize, references)
    for rows in chunks(zip(translations, references, strict=True)):
        scorer.add(rows)
    return scorer.scores()


def _chrf(translations: Texts, references: Texts, language: str) -> Score:
    import sacrebleu

    return Score(sacrebleu.CHRF().corpus_score(translations, [references]).score)


def too_short_for_bleu(references: Texts, language: str) -> bool:
    """With few 4-grams to match, BLEU is near zero for good output and for bad."""
    import sacrebleu

    name = choose_tokenizer(language, references, portable=True)
    segment = str if name == DEFAULT else sacrebleu.BLEU(tokenize=name).tokenizer
    return statistics.median(len(segment(line).split()) for line in references) < MIN_WORDS


BLEU = Metric("bleu", "sacreBLEU", _score, _details, TEMPLATE)
CHRF = Metric("chrf", "chrF", _chrf, _details, TEMPLATE)
