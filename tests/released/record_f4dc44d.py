"""Wrote the samples in f4dc44d/, and what that release gave for them.

Run with commit f4dc44d installed: python record_f4dc44d.py <an empty folder>. Runs record the
absolute paths of their files, so choose a folder whose name says nothing, such as /tmp/release.
"""

import contextlib
import importlib
import io
import json
import os
import random
import shutil
import signal
import sys
from pathlib import Path
from unittest import mock

os.environ["TF_NUM_INTRAOP_THREADS"] = "1"  # as in the tests: dropout follows the micro-batches
os.environ["ONEDNN_MAX_CPU_ISA"] = "DEFAULT"

from t2t_repro.base.runtime import start_tensorflow

start_tensorflow()

from t2t_repro.problems.demo_grammar import sentence  # noqa: E402
from t2t_repro.training.train_step import TrainStep  # noqa: E402

T5 = Path(__file__).absolute().parents[1] / "convert/published/recorded/t5"
SMALL = (
    "--hparams=num_hidden_layers=1,hidden_size=16,filter_size=16,num_heads=2,extra_length=10,"
    "tokens_per_update=300,tokens_per_bucket=150,learning_rate_warmup_steps=10,checkpoint_steps=40"
)
FILES = ["--problem=parallel_text", "--train_files=pairs.tsv", "--dev_files=dev.tsv"]
TEXT = [*FILES, "--vocab_size=400", SMALL]
SEARCH = "--decode_hparams=write_beam_scores=true"


def call(name, *flags):
    with contextlib.redirect_stdout(io.TextIOWrapper(out := io.BytesIO())) as text:
        status = importlib.import_module(f"t2t_repro.bin.t2t_{name}").main(list(flags))
        text.flush()
        assert status in (0, 128 + signal.SIGTERM), flags
        return out.getvalue().decode()


def stopped(name, flags, after):
    """Stops a command after so many updates. A copy then goes on, with the same flags."""
    losses, update = [], TrainStep.update

    def watched(self, *arguments):
        if len(losses) + 1 == after:
            signal.raise_signal(signal.SIGTERM)
        losses.append((result := update(self, *arguments)).loss)
        return result

    with mock.patch.object(TrainStep, "update", watched):
        call(name, *flags)
        shutil.copytree(".", "../copy")
        with contextlib.chdir("../copy"):
            printed = call(name, *flags)
    shutil.rmtree("../copy")
    return {"flags": flags, "losses": losses[after:], "printed": printed}


def decoded(*flags):
    return call("decoder", *flags, "--decode_from_file=input.txt", SEARCH)


def write(name, pairs):
    Path(name).write_text("".join(f"{source}\t{target}\n" for source, target in pairs))


def record():
    rng = random.Random(0)
    pairs = [sentence(rng) for _ in range(200)]
    write("pairs.tsv", [("en", "de"), *pairs])
    write("dev.tsv", [("en", "de"), *pairs[:3], *(sentence(rng) for _ in range(3))])
    write("back.tsv", [("de", "en"), *(pair[::-1] for pair in pairs[:60])])
    Path("input.txt").write_text("".join(f"{source}\n" for source, _ in pairs[:3]))
    expected = {}

    # Neither names a set or a folder, and both train on three of their development pairs.
    expected["stopped"] = stopped("trainer", [*TEXT, "--train_steps=70"], 60)
    expected["ablation"] = stopped("ablate", [*TEXT, "--train_steps=4", "--rows=dropout_0"], 2)

    mix = ["--train_files=pairs.tsv", "--train_files=back.tsv", "--corpus_tags=de,en"]
    flags = ["--problem=parallel_text", *mix, "--vocab_size=400", SMALL, "--train_steps=80"]
    call("trainer", *flags, "--output_dir=tagged", "--data_dir=../data")
    expected["tagged"] = {t: decoded("--output_dir=tagged", f"--tag={t}") for t in ("de", "en")}
    call("avg_all", "--model_dir=tagged", "--output_dir=averaged", "--n=2")
    expected["averaged"] = json.loads(call("eval", "--output_dir=averaged", "--json"))

    call("import", f"--model={T5}", "--languages=en,de", "--output_dir=t5")
    expected["t5"] = decoded("--output_dir=t5")
    # Its text is in the other direction, and has letters that the vocabulary lacks.
    flags = ["--warm_start_from=t5", "--train_files=back.tsv", "--output_dir=tuned"]
    flags += ["--hparams=tokens_per_update=200,length_ratio=1,extra_length=0", "--train_steps=6"]
    expected["tuned"] = stopped("trainer", flags, 3)

    for format in ("saved_model", "saved_model_ids", "ctranslate2", "huggingface"):
        flags = [f"--format={format}", f"--export_dir=exports/{format}"]
        call("exporter", "--output_dir=t5", *flags)
    return expected


if __name__ == "__main__":
    (root := Path(sys.argv[1], "f4dc44d").absolute()).mkdir(parents=True)
    with contextlib.chdir(root):
        Path("expected.json").write_text(json.dumps(record(), indent=1) + "\n")
    for number, events in enumerate(sorted(root.rglob("events.out.*"))):  # named after the host
        events.rename(events.with_name(f"events.out.tfevents.{number}.v2"))
