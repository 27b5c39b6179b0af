"""A published model on real text: our engines beside bare CTranslate2 and transformers."""

import argparse
import dataclasses
import itertools
import statistics
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import t2t_repro
from benchmarks.peers.environments import KEEP_FREED_MEMORY
from benchmarks.peers.race import Entry, race, spread, table
from t2t_repro.base.runtime import cpu_has_bfloat16
from t2t_repro.convert.locating import directed
from t2t_repro.metrics.bleu import sacrebleu_score
from t2t_repro.run.directory import Run
from t2t_repro.text.pairs import read_aligned

WARM_UP = 8  # lines


def entries(model: str | None) -> dict[str, Entry]:
    def ours(**engine: Any) -> Entry:
        return Entry("translate_ours", options={"engine": engine})

    def bare(kind: str) -> Entry:
        return Entry("translate_ctranslate2", "ctranslate2", KEEP_FREED_MEMORY, {"type": kind})

    found = {"CTranslate2": bare("float32"), "CTranslate2, int8": bare("int8")}
    if model:
        options = {"model": model}
        found["transformers"] = Entry(
            "translate_transformers", "transformers", KEEP_FREED_MEMORY, options
        )
    found |= {"t2t-repro": ours(), "`--shortlist`": ours(shortlist=True)}
    if cpu_has_bfloat16():
        rounded = {"quantization": "bfloat16"}
        found["`--quantization=bfloat16`"] = ours(**rounded)
        found["`--shortlist --quantization=bfloat16`"] = ours(shortlist=True, **rounded)
    found["`--quantization=int8`"] = ours(quantization="int8")
    found["`--shortlist --quantization=int8`"] = ours(shortlist=True, quantization="int8")
    return found


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.engines", description=__doc__)
    parser.add_argument("run", type=Path, help="with a SentencePiece vocabulary")
    parser.add_argument("files", type=Path, nargs=2, help="sources and references")
    parser.add_argument("--languages", help="as en,de")
    parser.add_argument("--model", help="its Hugging Face name, to race transformers too")
    parser.add_argument("--rounds", type=int, default=3, help="each has lines of its own")
    parser.add_argument("--lines", type=int, default=200, help="in a round")
    parser.add_argument("--singly", action="store_true", help="one sentence at a time")
    parser.add_argument("--only", nargs="+", type=int, help="contestants, by their rows from 1")
    flags = parser.parse_args()
    pairs = itertools.islice(read_aligned(*flags.files), flags.rounds * flags.lines)
    sources, references = map(list, zip(*pairs, strict=True))
    rounds = [sources[at : at + flags.lines] for at in range(0, len(sources), flags.lines)]
    run = directed(Run.open(flags.run), None, flags.languages)
    vocabulary = run.vocabulary()
    chosen = enumerate(entries(flags.model).items(), 1)
    with tempfile.TemporaryDirectory() as scratch:
        how = {"format": "ctranslate2", "languages": flags.languages}
        spec = {
            "run": str(run.path),
            "languages": flags.languages,
            "export": str(t2t_repro.export_model(run.path, scratch, **how)),
            "prefix": vocabulary.source.decode(vocabulary.prefix),
            "search": dataclasses.asdict(run.search()),
            "singly": flags.singly,
            "rounds": [sources[-WARM_UP:], *rounds],
        }
        results = race(dict(own for row, own in chosen if row in (flags.only or [row])), spec)
    rows, first = [], [result.seconds for result in next(iter(results.values()))]
    for name, own in results.items():
        seconds = [result.seconds for result in own]
        bleu, _ = sacrebleu_score([line for result in own for line in result.answer], references)
        each = f"{1000 * statistics.median(seconds) / flags.lines:.0f}"
        rows.append([name, f"{bleu:.2f}", each, spread(np.divide(first, seconds).tolist())])
    table(["Contestant", "sacreBLEU", "ms a sentence", "Times as fast as the first"], *rows)


if __name__ == "__main__":
    main()
