"""Decoding speed and memory at base size, with beam 4 and outputs forced to one length.

The weights are untrained. The sources all have one length too: our limit is relative to it.
"""

import dataclasses
import itertools
import subprocess
import sys

import t2t_repro

from .contestants.serving import CORES
from .environments import KEEP_FREED_MEMORY, ONEDNN, QUIET, variables
from .race import Entry, profile_table, race, speed_table
from .setting import BASE_VOCAB_SIZE, Setting, ours

SOURCE_LENGTH = 15  # with the end of sentence
OUTPUT_LENGTH = 20
SENTENCES = 128  # in a round
# OpenNMT-tf has no setting for a batch on each core. It is given ours.
TUNED = ONEDNN | KEEP_FREED_MEMORY | {"TF_NUM_INTRAOP_THREADS": "1"}


def compare(setting: Setting) -> None:
    flags = "--hparams_set=transformer_base", f"--vocab_size={BASE_VOCAB_SIZE}", "--train_steps=1"
    run = setting.train("base", *flags, "--hparams=learning_rate=0,tokens_per_update=64")
    vocabulary = run.vocabulary()
    encoded = vocabulary.encode([source for source, _ in setting.pairs("train")])
    sources = itertools.cycle(ids for ids in encoded if len(ids) == SOURCE_LENGTH - 1)
    spec = {
        "run": str(run.path),
        "export": str(
            t2t_repro.export_model(run.path, setting.scratch / "base-export", format="ctranslate2")
        ),
        "hparams": dataclasses.asdict(run.settings.hparams),
        "vocab_size": len(vocabulary),
        "length": OUTPUT_LENGTH,
        "quantization": "float32",
        "rounds": [list(itertools.islice(sources, SENTENCES)) for _ in range(setting.rounds + 1)],
    }
    own = Entry("decode_ours", options={"engine": "tensorflow"})
    if setting.profile:
        profile_table("Decoding, base", own, spec)
        return
    cache = {"XDG_CACHE_HOME": str(setting.scratch)}
    decoder = [ours("t2t-decoder"), f"--output_dir={run.path}", "--engine=ctranslate2"]
    for kind in ("float32", "int8"):  # converts, once
        command = [*decoder, f"--quantization={kind}"]
        subprocess.run(command, input=b"", env=variables(cache), check=True)
    entries = {
        "t2t-repro": own,
        "OpenNMT-tf, tuned": Entry("decode_opennmt", "opennmt", TUNED, {"parallel_batches": CORES}),
        "OpenNMT-tf": Entry("decode_opennmt", "opennmt", ONEDNN, {"parallel_batches": 1}),
        "CTranslate2, tuned": Entry("decode_ctranslate2", "ctranslate2", KEEP_FREED_MEMORY),
        "CTranslate2": Entry("decode_ctranslate2", "ctranslate2"),
        "eole, tuned": Entry("decode_eole", "eole", QUIET | KEEP_FREED_MEMORY),
        "Marian": Entry("decode_marian", "marian"),
        "t2t-repro, --engine=ctranslate2": Entry(
            "decode_ours", None, cache, {"engine": "ctranslate2"}
        ),
    }
    for name in ("CTranslate2, tuned", "Marian", "t2t-repro, --engine=ctranslate2"):
        options = {**entries[name].options, "quantization": "int8"}
        entries[f"{name}, int8"] = entries[name]._replace(options=options)
    results, tokens = race(entries, spec), SENTENCES * OUTPUT_LENGTH
    for name, rounds in results.items():
        if any(result.answer != tokens for result in rounds):
            sys.exit(f"{name} wrote {[r.answer for r in rounds]} tokens a round, not {tokens}.")
    speed_table("Decoding, base", results, [tokens] * setting.rounds)
