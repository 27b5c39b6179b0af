"""What the user should know of a corpus before hours are spent on it."""

from collections.abc import Iterator, Sequence

from t2t_repro.base.console import counted, percentiles
from t2t_repro.data.readers.corpus import Corpus
from t2t_repro.data.readers.survey import EMPTY, TOO_LONG, WILD_RATIO, Example, Survey
from t2t_repro.text.pairs import Pair

SHOWN_CHARACTERS = 60
WORRYING_SHARE = 0.1


def describe_corpus(corpus: Corpus, count: int) -> str:
    return f"  {corpus.name}: {corpus.layout}; {counted(count, 'pair')}"


def describe_training(survey: Survey) -> Iterator[str]:
    limits, total = survey.limits, sum(count for _, count in survey.read)
    yield f"Training text: {counted(total, 'pair')} read, {survey.kept:,} kept."
    yield from (describe_corpus(*read) for read in survey.read)
    rules = {
        EMPTY: "",
        TOO_LONG: f" (--max_words={limits.max_words})",
        WILD_RATIO: f" (--max_length_ratio={limits.max_length_ratio:g})",
    }
    rules |= dict.fromkeys(sorted(survey.counts.keys() - rules.keys()), "")
    for fault, rule in rules.items():
        yield f"Dropped, {fault}{rule}: {survey.counts[fault]:,}"
        yield from _examples(survey, fault)
    if survey.kept:
        yield f"Words in a source: {percentiles(survey.words[0])}."
        yield f"Words in a target: {percentiles(survey.words[1])}."
        yield "The first pairs:"
        yield from _examples(survey, None)
    misfits = sum(survey.counts[fault] for fault in (EMPTY, TOO_LONG, WILD_RATIO))
    if (share := misfits / max(total, 1)) > WORRYING_SHARE:
        yield f"warning: {share:.0%} of the pairs are dropped. Are the two sides aligned?"


def describe_overlap(survey: Survey, dev: Sequence[Pair], test: Sequence[Pair]) -> Iterator[str]:
    """Both sets are the user's own choice, so neither is cut."""
    keys = set(map(survey.key, dev))
    if shared := [pair for pair in test if survey.key(pair) in keys]:
        yield (
            f"warning: {len(shared):,} of the {counted(len(test), 'source')} in --test_files "
            f"{'is' if len(shared) == 1 else 'are'} also in --dev_files, which chooses the best "
            f"checkpoint. See {_short(shared[0][survey.source_side])}"
        )


def _examples(survey: Survey, kind: str | None) -> Iterator[str]:
    def place(example: Example) -> str:
        return f"{example.corpus}, " * (len(survey.read) > 1) + f"line {example.line}"

    for example in survey.examples[kind]:
        yield f"  {place(example)}: {' -> '.join(map(_short, example.pair))}"


def _short(text: str) -> str:
    """Quoted, so that no control character reaches the terminal."""
    return repr(text if len(text) <= SHOWN_CHARACTERS else text[: SHOWN_CHARACTERS - 1] + "…")
