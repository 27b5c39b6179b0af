"""transformers' results for a model: FOLDER JOB OUTPUT, where JOB is JSON and OUTPUT an .npz."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
import transformers

BATCH = 32
BATCH_OF_ARTICLES = 2  # their beams would fill the memory


@torch.inference_mode()
def main(model_name: str, job_file: str, output: str) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    job = json.loads(Path(job_file).read_text())
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(model_name, dtype=torch.float32)
    sources = [job["prefix"] + source for source in job["sources"]]
    encoding = {"return_tensors": "pt", "truncation": not job["length_ratio"]}
    encoding |= {"max_length": job["max_length"]} if encoding["truncation"] else {}
    logits = [
        model(**tokenizer(source, text_target=target, **encoding)).logits[0].numpy()
        for source, target in zip(sources, job["targets"], strict=False)
    ]
    began, texts = time.monotonic(), dict[int, str]()
    order = sorted(range(len(sources)), key=lambda n: len(tokenizer(sources[n]).input_ids))
    size = BATCH if job["length_ratio"] else BATCH_OF_ARTICLES
    for start in range(0, len(order), size):
        rows = order[start : start + size]
        batch = tokenizer([sources[row] for row in rows], padding=True, **encoding)
        limits = (job["length_ratio"] * batch.attention_mask.sum(1) + job["extra_length"]).tolist()
        limit = {"max_new_tokens": max(limits)} if job["length_ratio"] else {}  # or else its own
        found = model.generate(**batch, **limit, **job["search"])
        ids = [row[1 : limit + 1] for row, limit in zip(found, limits, strict=True)]
        decoded = tokenizer.batch_decode(
            ids, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        texts |= dict(zip(rows, decoded, strict=True))
    np.savez(
        output,
        logits=np.concatenate(logits) if logits else [],
        texts=[" ".join(texts[row].split()) for row in range(len(sources))],
        seconds=time.monotonic() - began,
        version=transformers.__version__,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
