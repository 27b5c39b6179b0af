"""CTranslate2, with a batch for each core, which is its fastest way."""

import json
import math
from pathlib import Path

import ctranslate2

from .serving import CORES, Spec, Worker, serve


def build(spec: Spec) -> Worker:
    translator = ctranslate2.Translator(
        spec["export"], compute_type=spec["quantization"], inter_threads=CORES, intra_threads=1
    )
    pieces = json.loads(Path(spec["export"], "shared_vocabulary.json").read_bytes())

    def decode(sources: list[list[int]]) -> int:
        results = translator.translate_batch(
            [[pieces[number] for number in ids] for ids in sources],
            max_batch_size=math.ceil(len(sources) / CORES),
            beam_size=spec["hparams"]["beam_size"],
            min_decoding_length=spec["length"],
            max_decoding_length=spec["length"],
        )
        return sum(len(result.hypotheses[0]) for result in results)

    return decode


if __name__ == "__main__":
    serve(build)
