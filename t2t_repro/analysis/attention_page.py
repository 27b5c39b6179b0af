"""Attention as one HTML file. Its template, style and script are in page/."""

import base64
import hashlib
import json
import string
from importlib import resources

import numpy as np

from t2t_repro.analysis.attention import Sentence
from t2t_repro.analysis.attention_choice import COLOURS, FAINTEST, Choice

LEVELS = 2**16 - 1  # a weight takes two bytes


def page_of(sentence: Sentence, choice: Choice, model: str) -> str:
    data = {
        "model": model,
        "text": sentence.text,
        "output": sentence.output,
        "colours": COLOURS,
        "faintest": FAINTEST,
        "levels": LEVELS,
        "start": {
            "kind": choice.kind,
            "layer": choice.layer,
            "heads": choice.heads,
            "pinned": choice.queries(sentence.kinds[choice.kind]),
        },
        "kinds": {
            kind: {
                "queries": attention.queries,
                "keys": attention.keys,
                "shape": attention.weights.shape,
                "weights": _base64(np.rint(attention.weights * LEVELS).astype("<u2").tobytes()),
            }
            for kind, attention in sentence.kinds.items()
        },
    }
    return string.Template(_file("html")).substitute(
        style=_file("css"),
        style_hash=hash_of("css"),
        script=_file("js"),
        script_hash=hash_of("js"),
        data=json.dumps(data).replace("<", "\\u003c"),  # so that no text can end the element
    )


def hash_of(suffix: str) -> str:
    """The page's policy allows its own style and script, and nothing else."""
    return f"sha256-{_base64(hashlib.sha256(_file(suffix).encode()).digest())}"


def _file(suffix: str) -> str:
    return resources.files(__package__).joinpath(f"page/attention.{suffix}").read_text("utf-8")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
