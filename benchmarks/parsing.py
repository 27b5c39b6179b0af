"""A trained parser on its development set: both searches, and a right-branching baseline."""

import argparse
import time
from pathlib import Path

from t2t_repro.inference.engines import EngineOptions
from t2t_repro.inference.requests import requests
from t2t_repro.inference.translator import Translator
from t2t_repro.run.locating import find_weights
from t2t_repro.tasks.parsing.evalb import bracket_scores
from t2t_repro.tasks.parsing.trees import split_words


def right_branching(sentence: str, label: str) -> str:
    """An S, with a constituent from each later word but the last to the end."""
    *words, last = (f"(XX {word})" for word in split_words(sentence))
    inner = "".join(f" ({label} {word}" for word in words[1:])
    return f"(TOP (S {''.join(words[:1])}{inner} {last}{')' * len(words[1:])}))"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--decode_hparams", default="")
    flags = parser.parse_args()
    run, checkpoint = find_weights(flags.run)
    sentences, gold = zip(*run.held_out("dev"), strict=True)
    translator = Translator.open([(run, checkpoint)], EngineOptions())

    def row(name: str, trees: list[str], rest: str) -> None:
        scores = bracket_scores(trees, gold)
        figures = " | ".join(f"{scores[key]:.1f}" for key in ("f1", "precision", "recall"))
        print(f"| {name} | {figures} | {rest} |", flush=True)

    print(f"| {len(gold):,} sentences | F1 | Precision | Recall | Trees repaired | Time |")
    print("|---" * 6 + "|")
    search = run.settings.hparams.decoding().overridden(flags.decode_hparams)
    for name, constrained in [("Constrained", True), ("Unconstrained, repaired", False)]:
        search.constrained, began = constrained, time.monotonic()
        best = [beams[0] for beams in translator.translate(requests(sentences, search))]
        rest = f"{sum(tree.is_mended_tree for tree in best):,} | {time.monotonic() - began:.0f} s"
        row(name, [tree.text for tree in best], rest)
    row("Right-branching NPs", [right_branching(sentence, "NP") for sentence in sentences], " | ")


if __name__ == "__main__":
    main()
