"""Labelled bracket F1 as EVALB (Sekine and Collins 1997) counts it, with its files and report."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from t2t_repro.base.errors import UserError, unknown_name
from t2t_repro.metrics import Metric, Score, Scores, Texts
from t2t_repro.tasks.parsing.treebanks import parse_tree
from t2t_repro.tasks.parsing.trees import Node, Tree, category, clean
from t2t_repro.text.lines import read_lines

# Each keyword, and how many values it takes. MAX_ERROR ends EVALB early; we score every sentence.
KEYWORDS = {"DEBUG": 1, "MAX_ERROR": 1, "CUTOFF_LEN": 1, "LABELED": 1, "DELETE_LABEL": 1}
KEYWORDS |= {"DELETE_LABEL_FOR_LENGTH": 1, "EQ_LABEL": 2, "EQ_WORD": 2}

STATUS_CODES = {"valid": 0, "error": 1, "skipped": 2}
RULE = "=" * 76


Equivalents = frozenset[frozenset[str]]

TEMPLATE = """\
F1          {f1:6.2f}  labelled brackets, by COLLINS.prm's rules
recall      {recall:6.2f}
precision   {precision:6.2f}
sentences   {repaired:,} repaired, {errors:,} with other words than the gold tree, \
{skipped:,} with only punctuation to score"""


@dataclasses.dataclass(frozen=True)
class Rules:
    """The defaults are COLLINS.prm's."""

    cutoff: int = 40
    labeled: bool = True
    deleted: frozenset[str] = frozenset({"TOP", "-NONE-", ",", ":", "``", "''", "."})
    deleted_for_length: frozenset[str] = frozenset({"-NONE-"})
    equal_labels: Equivalents = frozenset({frozenset({"ADVP", "PRT"})})
    equal_words: Equivalents = frozenset()

    @classmethod
    def read(cls, path: Path, encoding: str | None = None) -> "Rules":
        given: dict[str, list[list[str]]] = {keyword: [] for keyword in KEYWORDS}
        for number, line in enumerate(read_lines(path, encoding), start=1):
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            keyword, *values = line.split()
            if keyword not in KEYWORDS:
                raise UserError(
                    f"{path}, line {number}: {unknown_name('keyword', keyword, KEYWORDS)}"
                )
            numeric = keyword in ("CUTOFF_LEN", "LABELED")
            if len(values) != KEYWORDS[keyword] or (numeric and not values[0].isdecimal()):
                wanted = "a whole number" if numeric else f"{KEYWORDS[keyword]} value(s)"
                raise UserError(f"{path}, line {number}: {keyword} takes {wanted}.")
            given[keyword].append(values)
        return cls(
            cutoff=int([[str(cls.cutoff)], *given["CUTOFF_LEN"]][-1][0]),
            labeled=int([["1"], *given["LABELED"]][-1][0]) != 0,
            deleted=frozenset(label for [label] in given["DELETE_LABEL"]),
            deleted_for_length=frozenset(label for [label] in given["DELETE_LABEL_FOR_LENGTH"]),
            equal_labels=frozenset(map(frozenset, given["EQ_LABEL"])),
            equal_words=frozenset(map(frozenset, given["EQ_WORD"])),
        )

    def same_label(self, first: str, second: str) -> bool:
        return first == second or frozenset((first, second)) in self.equal_labels

    def same_word(self, first: str, second: str) -> bool:
        return first == second or frozenset((first, second)) in self.equal_words


class Span(NamedTuple):
    start: int
    end: int
    label: str


class SentenceScore(NamedTuple):
    """Only a valid sentence has counts: the others leave EVALB's totals."""

    length: int
    status: Literal["valid", "error", "skipped"]
    matched: int = 0
    gold: int = 0
    test: int = 0
    crossing: int = 0
    words: int = 0
    correct_tags: int = 0


class Totals(Counter[str]):
    """The sum of each of SentenceScore's counts, and how many sentences have each status."""

    def add(self, sentence: SentenceScore) -> None:
        counts = sentence._asdict()
        counts[counts.pop("status")] = 1
        if sentence.status == "valid":
            counts["complete"] = sentence.matched == sentence.gold == sentence.test
            counts["no_crossing"] = sentence.crossing == 0
            counts["two_crossings"] = sentence.crossing <= 2
        for name, count in counts.items():
            self[name] += count

    @property
    def recall(self) -> float:
        return percent(self["matched"], self["gold"])

    @property
    def precision(self) -> float:
        return percent(self["matched"], self["test"])

    @property
    def f1(self) -> float:
        return percent(2 * self["matched"], self["gold"] + self["test"])

    def scores(self) -> Scores:
        left_out = {"errors": self["error"], "skipped": self["skipped"]}
        return {"recall": self.recall, "precision": self.precision, "f1": self.f1, **left_out}


def percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0.0


def compare(gold: Tree, test: Tree, rules: Rules) -> SentenceScore:
    length = sum(n.kind == "tag" and n.label not in rules.deleted_for_length for n in gold)
    (gold_leaves, gold_spans), (test_leaves, test_spans) = _read(gold, rules), _read(test, rules)
    if not test_leaves:
        return SentenceScore(length, "skipped")
    leaves = list(zip(gold_leaves, test_leaves, strict=False))
    same_words = all(rules.same_word(ours.word, theirs.word) for ours, theirs in leaves)
    if len(gold_leaves) != len(test_leaves) or not same_words:
        return SentenceScore(length, "error")
    return SentenceScore(
        length,
        "valid",
        matched=_matches(gold_spans, test_spans, rules),
        gold=len(gold_spans),
        test=len(test_spans),
        crossing=_crossings(gold_spans, test_spans, len(leaves)),
        words=len(leaves),
        correct_tags=sum(rules.same_label(ours.label, theirs.label) for ours, theirs in leaves),
    )


def compare_cleaned(gold: Tree, test: Tree, rules: Rules) -> SentenceScore:
    """With EVALB's traps removed.

    No root counts as a match. The gold tags replace the parser's, because tags decide what is
    punctuation, and a sentence in which they disagree would leave the totals.
    """
    gold = clean(gold)
    tags = (node.label for node in gold if node.kind == "tag")
    test = [n._replace(label=next(tags, n.label)) if n.kind == "tag" else n for n in clean(test)]
    return compare(gold, test, rules)


def _read(tree: Tree, rules: Rules) -> tuple[list[Node], list[Span]]:
    """The leaves that count, and the constituents that cover any of them."""
    leaves: list[Node] = []
    spans, starts = [], []
    for node in tree:
        if node.kind == "open":
            starts.append(len(leaves))
        elif node.kind == "tag":
            leaves += [node] * (node.label not in rules.deleted)
        elif (start := starts.pop()) < len(leaves):
            label = category(node.label)
            if not any(rules.same_label(label, deleted) for deleted in rules.deleted):
                spans.append(Span(start, len(leaves), label))
    return leaves, spans[::-1]  # of those that cover the same words, the outermost first


def _matches(gold: list[Span], test: list[Span], rules: Rules) -> int:
    """Duplicate brackets match one to one."""
    unmatched = defaultdict(list)
    for span in test:
        unmatched[span[:2]].append(span.label)
    for span in gold:
        labels = unmatched[span[:2]]
        fitting = [one for one in labels if not rules.labeled or rules.same_label(span.label, one)]
        if fitting:
            labels.remove(fitting[0])
    return len(test) - sum(map(len, unmatched.values()))


def _crossings(gold: list[Span], test: list[Span], words: int) -> int:
    """A span crosses a gold one only if it crosses the innermost that is around one of its ends."""
    innermost = [Span(0, words, "")] * (words + 1)  # for each place between two words
    for span in gold:  # each comes before those inside it
        innermost[span.start + 1 : span.end] = [span] * (span.end - span.start - 1)
    return sum(innermost[start].end < end or innermost[end].start > start for start, end, _ in test)


def bracket_scores(trees: Texts, references: Texts, *_: object) -> Scores:
    totals, rules = Totals(), Rules()
    for tree, reference in zip(trees, references, strict=True):
        totals.add(compare_cleaned(parse_tree(reference), parse_tree(tree), rules))
    return totals.scores()


F1 = Metric(
    "f1", "F1", lambda *texts: Score(bracket_scores(*texts)["f1"]), bracket_scores, TEMPLATE
)


def report(sentences: Iterable[SentenceScore], cutoff: int) -> Iterator[str]:
    yield "  Sent.                        Matched  Bracket   Cross        Correct Tag"
    yield " ID  Len.  Stat. Recal  Prec.  Bracket gold test Bracket Words  Tags Accracy"
    yield RULE
    totals, short = Totals(), Totals()
    for number, s in enumerate(sentences, start=1):
        totals.add(s)
        if s.length <= cutoff:
            short.add(s)
        yield (
            f"{number:4}  {s.length:3}    {STATUS_CODES[s.status]}  "
            f"{percent(s.matched, s.gold):6.2f} {percent(s.matched, s.test):6.2f}   "
            f"{s.matched:3}    {s.gold:3}  {s.test:3}    {s.crossing:3}   "
            f"{s.words:4}  {s.correct_tags:4}   {percent(s.correct_tags, s.words):6.2f}"
        )
    yield RULE
    yield (
        f"{totals.recall:22.2f} {totals.precision:6.2f} {totals['matched']:6} {totals['gold']:5} "
        f"{totals['test']:5}  {totals['crossing']:5}  {totals['words']:5} "
        f"{totals['correct_tags']:5}   {percent(totals['correct_tags'], totals['words']):6.2f}"
    )
    yield "=== Summary ==="
    yield from _summary("All", totals)
    yield from _summary(f"len<={cutoff}", short)


def _summary(title: str, totals: Totals) -> Iterator[str]:
    valid = totals["valid"]
    counts = {
        "Number of sentence": sum(totals[status] for status in STATUS_CODES),
        "Number of Error sentence": totals["error"],
        "Number of Skip  sentence": totals["skipped"],
        "Number of Valid sentence": valid,
    }
    figures = {
        "Bracketing Recall": totals.recall,
        "Bracketing Precision": totals.precision,
        "Bracketing FMeasure": totals.f1,
        "Complete match": percent(totals["complete"], valid),
        "Average crossing": totals["crossing"] / max(valid, 1),
        "No crossing": percent(totals["no_crossing"], valid),
        "2 or less crossing": percent(totals["two_crossings"], valid),
        "Tagging accuracy": percent(totals["correct_tags"], totals["words"]),
    }
    yield f"\n-- {title} --"
    yield from (f"{name:25} = {count:6}" for name, count in counts.items())
    yield from (f"{name:25} = {figure:6.2f}" for name, figure in figures.items())
