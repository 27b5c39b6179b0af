"""Marian, with a batch for each core. Its untrained model writes until the limit on length."""

import math
import subprocess
import tempfile
from pathlib import Path

import pymarian

from .marian_model import TRAINER, line, options, training_options
from .serving import CORES, Spec, Worker, serve

INT8 = "--optimize --gemm-type packed8"


def build(spec: Spec) -> Worker:
    sources = spec["rounds"][0]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        untrained = training_options(spec, folder, zip(sources, sources, strict=True))
        # In a process of its own, which keeps its memory out of the measure.
        subprocess.check_call([*TRAINER, f"{untrained} --after 1u --mini-batch {CORES} --quiet"])
        translator = pymarian.Translator(
            f"{options(spec, folder)} --models {folder}/model.npz --quiet "
            f"--beam-size {spec['hparams']['beam_size']} "
            f"--mini-batch {math.ceil(len(sources) / CORES)} "
            f"--max-length-factor {spec['length'] / (len(sources[0]) + 1)} "
            f"{INT8 if spec['quantization'] == 'int8' else ''}"
        )

    def decode(sources: list[list[int]]) -> int:
        return sum(len(text.split()) for text in translator.translate(list(map(line, sources))))

    return decode


if __name__ == "__main__":
    serve(build)
