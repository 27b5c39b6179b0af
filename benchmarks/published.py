"""A run beside transformers, which opens the model that it came from or that it was exported as."""

import argparse
import itertools
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import t2t_repro
from benchmarks.peers.environments import KEEP_FREED_MEMORY, python_of, variables
from t2t_repro.base.runtime import own_the_process
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.inference.requests import requests
from t2t_repro.inference.translator import Translator
from t2t_repro.run.directory import Run
from t2t_repro.text.pairs import Pair, read_aligned
from t2t_repro.text.vocabulary import EOS_ID, sources_of

PAIRS_FOR_LOGITS = 20


def theirs(model: str, run: Run, pairs: list[Pair], scored: int, **search: Any) -> dict[str, Any]:
    vocabulary = run.vocabulary()
    prefix = vocabulary.source.decode(vocabulary.prefix)
    sources, targets = zip(*pairs, strict=True)
    job = {"sources": sources, "targets": targets[:scored], "search": search}
    lengths = "length_ratio", "extra_length", "max_length"
    job |= {name: getattr(run.settings.hparams, name) for name in lengths}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job").write_text(json.dumps(job | {"prefix": prefix and f"{prefix} "}))
        module = "benchmarks.peers.contestants.with_transformers"
        command = [python_of("transformers"), "-m", module, model, f"{folder}/job", f"{folder}/out"]
        subprocess.run(list(map(str, command)), check=True, env=variables(KEEP_FREED_MEMORY))
        return dict(np.load(f"{folder}/out.npz"))


def ours(run: Run, pairs: list[Pair], beam_size: int) -> list[str]:
    members = [(run, run.checkpoints.for_decoding())]
    translator = Translator.open(members, EngineOptions(), in_bulk=True)
    search = run.settings.hparams.decoding().updated({"beam_size": beam_size})
    results = translator.translate(requests((source for source, _ in pairs), search))
    return [beams[0].text for beams in results]


def agreement(model: str, run: Run, pairs: list[Pair]) -> None:
    texts = ours(run, pairs, 1)
    found = theirs(model, run, pairs, PAIRS_FOR_LOGITS, num_beams=1)
    transformer, vocabulary = t2t_repro.load(run.path).transformer(), run.vocabulary()
    logits, hparams = [], run.settings.hparams
    for source, target in pairs[:PAIRS_FOR_LOGITS]:
        [read], [written] = sources_of(vocabulary, [source]), vocabulary.target.encode([target])
        del read[hparams.max_length - 1 : -1 if run.settings.task == "text2text" else 0]
        pair = np.array([read]), np.array([[*read.prompt.forced, *written, EOS_ID]])
        logits.append(transformer(pair)[0])
    # Padding is never written. We have it first, MarianMT last, and BART after <s>.
    order = np.arange(1, len(vocabulary))
    if Path(model, "source.spm").exists():
        order -= 1
    elif hparams.position_offset:
        order[:3] = 2, 3, 0
    difference = np.abs(np.concatenate(logits)[:, 1:] - found["logits"][:, order]).max()
    print(f"Logits differ by at most {difference:.1e} from transformers {found['version']}.")
    compare("greedy", texts, found["texts"])
    if run.settings.task == "text2text":  # its limit is the same on both sides
        texts = ours(run, pairs, hparams.beam_size)
        compare(f"beam {hparams.beam_size}", texts, theirs(model, run, pairs, 0)["texts"])


def compare(search: str, texts: list[str], expected: np.ndarray) -> None:
    print(f"{search}: {sum(expected == texts)} of {len(texts)} outputs are the same.", flush=True)
    for one, other in zip(texts, expected, strict=True):
        if one != other:
            print(f"  ours:   {one:.600}\n  theirs: {other:.600}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("model", help="a Hugging Face name or folder")
    parser.add_argument("files", type=Path, nargs=2, help="sources and references")
    parser.add_argument("--lines", type=int, help="the first so many")
    flags = parser.parse_args()
    own_the_process()
    pairs = list(itertools.islice(read_aligned(*flags.files), flags.lines))
    agreement(flags.model, Run.open(flags.run), pairs)


if __name__ == "__main__":
    main()
