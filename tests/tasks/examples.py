"""Running the example that a task's page begins with, at a very small size."""

import importlib
import re
import shlex
from pathlib import Path

SMALL = "num_hidden_layers=1,hidden_size=32,filter_size=32,num_heads=2,learning_rate_warmup_steps=5"


def run_example(call, page, steps, hparams):
    """What each of its commands gave."""
    text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
    results = []
    for line in re.search(r"```\n(.*?)\n```", text, re.S)[1].splitlines():
        *echo, command = line.split(" | ")
        name, *flags = shlex.split(command)
        if name == "t2t-trainer":
            flags = [flag for flag in flags if not flag.startswith("--train_minutes")]
            flags += [f"--train_steps={steps}", f"--hparams={SMALL},{hparams}"]
        stdin = "".join(f"{shlex.split(own)[1]}\n" for own in echo).encode()
        module = importlib.import_module(f"t2t_repro.bin.{name.replace('-', '_')}")
        results.append(result := call(module, *flags, stdin=stdin))
        assert result.status == 0, result.err
    return results


def served(export, lines):
    import tensorflow as tf

    outputs = tf.saved_model.load(str(export)).signatures["serving_default"](tf.constant(lines))
    return [text.decode() for text in outputs["text"].numpy()]
