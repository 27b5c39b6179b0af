"""A trained run's exports beside its decoder: agreement, BLEU and speed on the test set."""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import t2t_repro
from t2t_repro.base.runtime import available_cores, own_the_process, start_tensorflow
from t2t_repro.metrics.bleu import sacrebleu_score
from t2t_repro.run.directory import Run
from t2t_repro.text.pairs import Pair

CLIENT = Path(__file__).parents[1] / "tests/convert/client.py"
THREADS = 4

Translate = Callable[[], list[str]]


def contestants(run: Run, folder: Path, lines: list[str], beam: int) -> dict[str, Translate]:
    own_the_process()
    start_tensorflow()
    import tensorflow as tf

    def engine(model: t2t_repro.TrainedModel) -> Translate:
        return lambda: model.translate(lines, beam_size=beam)

    served = tf.saved_model.load(str(folder))
    return {
        "Decoder": engine(t2t_repro.load(run.path)),
        "SavedModel": lambda: [
            text.decode()
            for text in served.signatures["serving_default"](text=lines)["text"].numpy()
        ],
        "CTranslate2": engine(t2t_repro.load(run.path, engine="ctranslate2")),
        "CTranslate2, int8": engine(
            t2t_repro.load(run.path, engine="ctranslate2", quantization="int8")
        ),
    }


def race(entries: dict[str, Translate], references: Sequence[str], rounds: int) -> list[str]:
    """Prints a row for each. Returns the decoder's translations."""
    results = {name: translate() for name, translate in entries.items()}  # also the warm-up
    times: dict[str, list[float]] = {name: [] for name in entries}
    for turn in range(rounds):
        for name in list(entries)[:: -1 if turn % 2 else 1]:
            began = time.perf_counter()
            entries[name]()
            times[name].append(time.perf_counter() - began)
    for name, texts in results.items():
        ratios = np.divide(times["Decoder"], times[name])
        print(
            f"| {name} | {np.equal(texts, results['Decoder']).mean():.1%} "
            f"| {sacrebleu_score(texts, references)[0]:.2f} "
            f"| {len(texts) / statistics.median(times[name]):,.0f} "
            f"| {np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f}) |"
        )
    return results["Decoder"]


def ask_fresh_process(folder: Path, lines: list[str], expected: list[str]) -> None:
    """With no code of ours, in requests of other sizes than the decoder's batches."""
    size = math.ceil(len(lines) / (2 * THREADS))
    requests = json.dumps([lines[i : i + size] for i in range(0, len(lines), size)])
    for loader in ("text", "session"):
        output = subprocess.check_output(
            [sys.executable, CLIENT, loader, folder], input=requests.encode()
        )
        texts = [text for answer in json.loads(output) for text in answer["text"]]
        name = "tf.saved_model.load" if loader == "text" else "the session loader"
        print(
            f"Through {name} on {THREADS} threads: {np.equal(texts, expected).mean():.1%} the same"
        )


def largest_token_difference(run: Run, folder: Path, pairs: list[Pair]) -> float:
    import ctranslate2
    import tensorflow as tf

    from t2t_repro.inference.batching import by_tokens
    from t2t_repro.text.vocabulary import pad

    model, vocabulary = t2t_repro.load(run.path).transformer(), run.vocabulary()
    theirs, pieces = (
        ctranslate2.Translator(str(folder), intra_threads=available_cores()),
        vocabulary.pieces(),
    )
    sources, targets = (vocabulary.encode(side) for side in zip(*pairs, strict=True))
    largest = 0.0
    for rows in by_tokens([len(ids) + 1 for ids in targets], 2048):
        sides = [[side[row] for row in rows] for side in (sources, targets)]
        inputs, labels = (pad([[*ids, 1] for ids in side]) for side in sides)
        ours = tf.gather(tf.nn.log_softmax(model((inputs, labels))), labels, batch_dims=2)
        scored = theirs.score_batch(*([[pieces[i] for i in ids] for ids in side] for side in sides))
        difference = np.concatenate([r.log_probs for r in scored]) - ours.numpy()[labels != 0]
        largest = max(largest, np.abs(difference).max())
    return largest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--beams", type=int, nargs="+", default=[1, 4])
    parser.add_argument("--rounds", type=int, default=5)
    flags = parser.parse_args()
    run = Run.open(flags.run)
    pairs = run.held_out("test")
    lines, references = (list(side) for side in zip(*pairs, strict=True))
    with tempfile.TemporaryDirectory() as root:
        for beam in flags.beams:
            folder = t2t_repro.export_model(run.path, root, decode_hparams=f"beam_size={beam}")
            print(f"\n| Beam {beam} | Same output | sacreBLEU | Sentences/s | Times the decoder |")
            print("|---" * 5 + "|")
            decoded = race(contestants(run, folder, lines, beam), references, flags.rounds)
            ask_fresh_process(folder, lines, decoded)
        folder = t2t_repro.export_model(run.path, Path(root, "other"), format="ctranslate2")
        difference = largest_token_difference(run, folder, pairs)
        print(f"\nCTranslate2's token scores differ from ours by at most {difference:.1e}")


if __name__ == "__main__":
    main()
