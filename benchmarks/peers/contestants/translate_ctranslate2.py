"""CTranslate2 from text to text. A file has a batch on each core, and a sentence has them all."""

import json
from pathlib import Path

import ctranslate2
import sentencepiece

from .serving import CORES, Spec, Worker, serve_lines

BATCH = 32


def build(spec: Spec) -> Worker:
    folder, search = Path(spec["export"]), spec["search"]
    threads = {"inter_threads": CORES, "intra_threads": 1}
    if spec["singly"]:
        threads = {"inter_threads": 1, "intra_threads": CORES}
    translator = ctranslate2.Translator(str(folder), compute_type=spec["type"], **threads)
    prefix = json.loads((folder / "export.json").read_bytes())["prefix"]
    reader, writer = (
        sentencepiece.SentencePieceProcessor(str(folder / f"{side}.spm"))
        for side in ("source", "target")
    )

    def translate(lines: list[str]) -> list[str]:
        sources = [prefix + pieces for pieces in reader.encode(lines, out_type=str)]
        longest = max(map(len, sources)) + 1
        results = translator.translate_batch(
            sources,
            max_batch_size=BATCH,
            beam_size=search["beam_size"],
            length_penalty=search["alpha"],
            max_decoding_length=search["length_ratio"] * longest + search["extra_length"],
        )
        written = ([p for p in result.hypotheses[0] if p != "<unk>"] for result in results)
        return list(map(writer.decode, written))

    return translate


if __name__ == "__main__":
    serve_lines(build)
