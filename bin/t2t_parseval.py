"""Scores parse trees against gold ones, as EVALB does."""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterator

from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.options import PATH
from t2t_repro.data.sources import Sources
from t2t_repro.tasks.parsing.evalb import (
    Rules,
    SentenceScore,
    Totals,
    compare,
    compare_cleaned,
    report,
)
from t2t_repro.tasks.parsing.treebanks import paired_trees
from t2t_repro.tasks.parsing.trees import ROOT_LABELS

from .command import Arguments, Flags, command


@command
def main(argv: Arguments) -> None:
    parser = Flags("t2t-parseval", __doc__)
    parser.add("gold", PATH, "the right trees")
    parser.add("test", PATH, "the parser's trees, in the same order")
    parser.add("params", PATH, "an EVALB parameter file (default: the rules of COLLINS.prm)")
    parser.switch("clean", "first remove the roots, and use the gold tags, as t2t-eval does")
    parser.add_options(Sources, "encoding")
    parser.switch("json", "print one JSON object")
    flags = parser.parse(argv)
    if not flags.gold or not flags.test:
        parser.error("both --gold and --test are needed")

    rules = Rules.read(flags.params, flags.encoding) if flags.params else Rules()
    totals, roots = Totals(), set[str]()

    def sentences() -> Iterator[SentenceScore]:
        for gold, test in paired_trees(flags.gold, flags.test, flags.encoding):
            roots.update({*ROOT_LABELS} & {tree[0].label for tree in (gold, test) if tree})
            totals.add(score := (compare_cleaned if flags.clean else compare)(gold, test, rules))
            yield score

    with tempfile.TemporaryFile("w+") as lines:  # a fault in the last tree must leave no report
        lines.writelines(f"{line}\n" for line in report(sentences(), rules.cutoff))
        if roots - rules.deleted and not flags.clean:
            console.warn("a root that is unlabelled or ROOT counts as a bracket. See --clean.")
        if totals["error"] or totals["skipped"]:
            console.warn(
                f"the totals leave out {counted(totals['error'], 'sentence')} whose words or "
                f"punctuation differ, and {totals['skipped']:,} with nothing to score."
            )
        if flags.json:
            print(json.dumps(totals.scores()))
        else:
            lines.seek(0)
            shutil.copyfileobj(lines, sys.stdout)
