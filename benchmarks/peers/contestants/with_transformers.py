"""transformers' results for a model: FOLDER JOB OUTPUT, where JOB is JSON and OUTPUT an .npz."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

BATCH = 32
BATCH_OF_ARTICLES = 2  # their beams would fill the memory


def load(name: str) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32)
    return transformers.AutoTokenizer.from_pretrained(name), model


@torch.inference_mode()
def generate(tokenizer: Any, model: Any, sources: list[str], job: dict[str, Any]) -> list[str]:
    """In batches, sorted by length."""
    order = sorted(range(len(sources)), key=lambda n: len(tokenizer(sources[n]).input_ids))
    size, texts = BATCH if job["length_ratio"] else BATCH_OF_ARTICLES, dict[int, str]()
    for start in range(0, len(order), size):
        rows = order[start : start + size]
        batch = tokenizer([sources[row] for row in rows], padding=True, **_encoding(job))
        limits = (job["length_ratio"] * batch.attention_mask.sum(1) + job["extra_length"]).tolist()
        limit = {"max_new_tokens": max(limits)} if job["length_ratio"] else {}  # or else its own
        found = model.generate(**batch, **limit, **job["search"])
        ids = [row[1 : limit + 1] for row, limit in zip(found, limits, strict=True)]
        decoded = tokenizer.batch_decode(
            ids, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        texts |= dict(zip(rows, decoded, strict=True))
    return [" ".join(texts[row].split()) for row in range(len(sources))]


def _encoding(job: dict[str, Any]) -> dict[str, Any]:
    cut = {} if job["length_ratio"] else {"truncation": True, "max_length": job["max_length"]}
    return {"return_tensors": "pt", **cut}


@torch.inference_mode()
def main(model_name: str, job_file: str, output: str) -> None:
    job, (tokenizer, model) = json.loads(Path(job_file).read_text()), load(model_name)
    sources = [job["prefix"] + source for source in job["sources"]]
    logits = [
        model(**tokenizer(source, text_target=target, **_encoding(job))).logits[0].numpy()
        for source, target in zip(sources, job["targets"], strict=False)
    ]
    np.savez(
        output,
        logits=np.concatenate(logits) if logits else [],
        texts=generate(tokenizer, model, sources, job),
        version=transformers.__version__,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
