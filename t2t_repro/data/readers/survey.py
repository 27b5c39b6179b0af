"""One pass over the user's text: what is dropped and why, what is held out, and the report."""

import dataclasses
import hashlib
import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from t2t_repro.base.console import counted, percentiles
from t2t_repro.base.errors import UserError
from t2t_repro.data.readers.corpus import Corpus, Entry, tidy
from t2t_repro.text.lines import MAX_LINE
from t2t_repro.text.pairs import Pair
from t2t_repro.text.vocabulary import INVISIBLE

MAX_HELD_OUT = 1000
HELD_OUT_ONE_IN = 20
SPLIT_SEED = b"1"  # never the run's: runs with different seeds must share a development set
EXAMPLES = 3
CHARACTERS_PER_WORD = 20  # the limit on length, for scripts without spaces
RATIO_SLACK = 10  # bytes added to both sides: "No." is a fair translation of four words
PUNCTUATION = re.compile(r"[\s!-/:-@\[-`{-~¡«»¿\u2010-\u2027。、！？]+")
VISIBLE = re.compile(f"[^\\s\x00-\x1f\x7f-\x9f{INVISIBLE}]")
EMPTY, TOO_LONG, WILD_RATIO = "empty side", "too long", "wild length ratio"
HELD_OUT = "source in --dev_files or --test_files"

SHOWN_CHARACTERS = 60
WORRYING_SHARE = 0.1


class Example(NamedTuple):
    corpus: str
    line: int
    pair: Pair


@dataclasses.dataclass(frozen=True)
class Limits:
    max_words: int = 250
    max_length_ratio: float = 5

    def fault(self, pair: Pair) -> str | None:
        source, target = pair
        if not (VISIBLE.search(source) and VISIBLE.search(target)):
            return EMPTY
        words, characters = max(source.count(" "), target.count(" ")) + 1, max(map(len, pair))
        if words > self.max_words or characters > CHARACTERS_PER_WORD * self.max_words:
            return TOO_LONG
        # In bytes of UTF-8, a sentence is about as long in any script.
        shorter, longer = sorted(len(side.encode()) + RATIO_SLACK for side in pair)
        return WILD_RATIO if longer > self.max_length_ratio * shorter else None


def sentence_key(text: str) -> int:
    """A seeded hash, the same for sentences that differ only in case, spaces or punctuation."""
    bare = PUNCTUATION.sub("", text.casefold()) or text
    return text_key(bare)


def text_key(text: str) -> int:
    """The same, where punctuation may be what matters, as in 1+23 and 12+3."""
    bare = text.casefold().encode()
    return int.from_bytes(hashlib.blake2b(bare, digest_size=8, key=SPLIT_SEED).digest())


NO_LIMITS = Limits(MAX_LINE, math.inf)


def kept_pairs(corpora: Iterable[Corpus], limits: Limits) -> Iterator[Pair]:
    entries = (entry for corpus in corpora for entry in corpus.entries() if not entry.objection)
    return (pair for pair in map(Entry.tidied, entries) if not limits.fault(pair))


@dataclasses.dataclass
class _Candidate:
    pairs: dict[int, Pair]  # by corpus, the first with this source
    copies: dict[int, int]


class Survey:
    """Its memory does not grow with the corpus."""

    def __init__(
        self,
        limits: Limits,
        source_side: int,
        withheld: Iterable[Pair],
        key: Callable[[str], int] = sentence_key,
    ) -> None:
        """No pair is kept that has the source of a `withheld` one, by that `key`."""
        self.limits, self._key = limits, key
        self.source_side = source_side
        self.read: list[tuple[Corpus, int]] = []
        self._kept: list[int] = []  # by corpus
        self.counts = Counter[str]()  # by fault
        self.examples: dict[str | None, list[Example]] = defaultdict(list)  # None: those kept
        self.words = Counter[int](), Counter[int]()
        self.withheld = set(map(self.key, withheld))
        # The sources with the lowest hashes are a uniform sample of the distinct sources.
        self._lowest: dict[int, _Candidate] = {}
        self._heap: list[int] = []  # their keys, negated

    @property
    def kept(self) -> int:
        return sum(self._kept)

    def key(self, pair: Pair) -> int:
        return self._key(pair[self.source_side])

    def add(self, corpus: Corpus) -> Iterator[int]:
        """Reads it, and yields the count of its pairs now and then."""
        count = 0
        self._kept.append(0)
        for count, entry in enumerate(corpus.entries(), start=1):
            pair = entry.tidied()
            key, fault = self.key(pair), entry.objection or self.limits.fault(pair)
            if not fault and key in self.withheld:
                fault = HELD_OUT
            if len(self.examples[fault]) < EXAMPLES:
                self.examples[fault].append(Example(corpus.name, entry.line, pair))
            if fault:
                self.counts[fault] += 1
            else:
                self._keep(pair, key)
            if count % 10_000 == 0:
                yield count
        self.read.append((corpus, count))

    def held_out(self, tags: Sequence[str]) -> list[tuple[Pair, str]]:
        """For a sample of the sources, the first pair with each of the corpora's tags."""
        held_out = []
        for candidate in self._chosen():
            firsts = {tags[corpus]: pair for corpus, pair in reversed(candidate.pairs.items())}
            held_out += [(pair, tag) for tag, pair in sorted(firsts.items())]
        return held_out

    def left(self, holding_out: bool) -> list[int]:
        """Of each corpus, the pairs for training. None has a source that is held out."""
        chosen = self._chosen() * holding_out
        return [kept - sum(c.copies.get(n, 0) for c in chosen) for n, kept in enumerate(self._kept)]

    def _chosen(self) -> list[_Candidate]:
        size = max(len(self._lowest) // HELD_OUT_ONE_IN, 1)
        return [self._lowest[key] for key in sorted(self._lowest)[:size]]

    def _keep(self, pair: Pair, key: int) -> None:
        self._kept[-1] += 1
        for lengths, side in zip(self.words, pair, strict=True):
            lengths[side.count(" ") + 1] += 1
        if key not in self._lowest:
            if len(self._heap) < MAX_HELD_OUT * HELD_OUT_ONE_IN:
                heapq.heappush(self._heap, -key)
            elif key < -self._heap[0]:
                del self._lowest[-heapq.heapreplace(self._heap, -key)]
            else:
                return
            self._lowest[key] = _Candidate({}, {})
        candidate, corpus = self._lowest[key], len(self._kept) - 1
        candidate.pairs.setdefault(corpus, pair)
        candidate.copies[corpus] = candidate.copies.get(corpus, 0) + 1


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
    unlimited = {
        TOO_LONG: limits.max_words == NO_LIMITS.max_words,
        WILD_RATIO: limits.max_length_ratio == NO_LIMITS.max_length_ratio,
    }
    rules = {fault: rule for fault, rule in rules.items() if not unlimited.get(fault)}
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


def read_held_out(corpus: Corpus, flag: str) -> tuple[list[Pair], list[str]]:
    read = [e for e in corpus.entries() if tidy(e.source) or tidy(e.target)]
    entries = [entry for entry in read if not entry.objection]
    pairs = [e.tidied() for e in entries if None not in e[1:3]]
    if not pairs:
        raise UserError(f"{flag}: {corpus.name} has no pairs.")
    lines = [describe_corpus(corpus, len(pairs))]
    for fault in dict.fromkeys(filter(None, (entry.objection for entry in read))):
        at = [entry.line for entry in read if entry.objection == fault]
        lines.append(f"Dropped, {fault}: {len(at):,}, from line {at[0]}.")
    if odd := [e.line for e in entries if not (tidy(e.source) and tidy(e.target))]:
        lines.append(
            f"warning: {counted(len(odd), 'pair')} with one side only, from line "
            f"{odd[0]}. Scores will count {len(odd) - len(entries) + len(pairs):,}."
        )
    return pairs, lines
