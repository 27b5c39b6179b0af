"""How many translations fail each check, before and after repair, and what the repairs cost."""

import argparse
import json
import time
from collections import Counter
from pathlib import Path

import sacrebleu

from benchmarks.server import spread
from t2t_repro.base.runtime import own_the_process
from t2t_repro.convert.locating import ModelOptions
from t2t_repro.inference.checks import CHECKS, Draft
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.inference.repairs import SHORT_SOURCE
from t2t_repro.inference.requests import Request, Result, requests
from t2t_repro.inference.translator import Translator
from t2t_repro.text.pairs import Pair, read_aligned

BLOCK = 500  # lines, which are translated in both ways before the next are


def kinds(result: Result) -> set[str]:
    return {doubt.kind for doubt in result.doubts}


def of_references(
    translator: Translator, asked: list[Request], pairs: list[Pair]
) -> list[set[str]]:
    """The kinds of check that each human translation fails."""
    languages = asked[0].languages
    assert languages
    short = [p for p in pairs if len(p[0]) <= SHORT_SOURCE and p[1].count(" ") > 1]
    scores = translator.score([own for s, t in short for own in ((s, t), (".", t))], languages)
    values = (score.log_probs for score in scores if score)
    measured = dict(zip(short, zip(values, values, strict=True), strict=True))
    prompt, found = translator.vocabulary.prompt("", languages)[0], []
    for request, pair in zip(asked, pairs, strict=True):
        draft = Draft(request, languages, prompt, text=pair[1], log_probs=measured.get(pair, ()))
        found.append({own.kind or name for name, own in CHECKS.items() if any(own.find(draft))})
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("files", type=Path, nargs=2, help="sources and references")
    parser.add_argument("--languages")
    parser.add_argument("--engine", default="tensorflow")
    parser.add_argument("--lines", type=int, help="the first so many")
    parser.add_argument("--changes", type=Path, help="a file for the lines that failed, as JSON")
    flags = parser.parse_args()
    own_the_process()
    options = ModelOptions(output_dir=flags.run, languages=flags.languages)
    run, _ = member = options.find()
    translator = Translator.open([member], EngineOptions(engine=flags.engine), in_bulk=True)
    pairs = list(read_aligned(*flags.files))[: flags.lines]
    searches = options.search(run), options.search(run, repairing=True)
    translator.warm_up(*searches)
    asked = [list(requests((s for s, _ in pairs), search, run.pairs()[0])) for search in searches]

    results, seconds = ([list[Result](), list[Result]()], [list[float](), list[float]()])
    for number, start in enumerate(range(0, len(pairs), BLOCK)):
        for way in (number % 2, 1 - number % 2):
            began = time.monotonic()
            results[way] += (
                own[0] for own in translator.translate(asked[way][start : start + BLOCK])
            )
            seconds[way].append(time.monotonic() - began)

    # Any other line has passed every check, and was not touched.
    own, repaired = results
    rows = [
        row for row, result in enumerate(repaired) if result.doubts or result.text != own[row].text
    ]
    checked = translator.translate(asked[0][row]._replace(checked=True) for row in rows)
    before = dict(zip(rows, (kinds(found[0]) for found in checked), strict=True))
    columns = [
        [*before.values()],
        [*map(kinds, repaired)],
        of_references(translator, asked[0], pairs),
    ]
    print("| Check | Before | After | References |\n|---|---|---|---|")
    counts = [Counter(kind for failed in column for kind in failed) for column in columns]
    for kind in sorted(sum(counts, Counter())):
        print(f"| `{kind}` | {' | '.join(str(count[kind]) for count in counts)} |")
    print(f"| Any, of {len(pairs):,} | {' | '.join(str(sum(map(bool, c))) for c in columns)} |")
    print(f"{sum(not failed for failed in before.values())} more changed in their letters or case.")
    for name, found in zip(("before", "after"), results, strict=True):
        score = sacrebleu.corpus_bleu([r.text for r in found], [[t for _, t in pairs]]).score
        print(f"sacreBLEU {name}: {score:.2f}")
    ratios = [one / other for one, other in zip(*seconds[::-1], strict=True)]
    ratio = sum(seconds[1]) / sum(seconds[0])
    print(f"Repairs take {ratio:.3f} times as long; by block, {spread(ratios)}.")
    if flags.changes:
        changes = [
            [row + 1, sorted(before[row]), pairs[row][0], own[row].text, repaired[row].text]
            + [doubt.message for doubt in repaired[row].doubts]
            for row in rows
        ]
        flags.changes.write_text(json.dumps(changes, ensure_ascii=False, indent=1), "utf-8")


if __name__ == "__main__":
    main()
