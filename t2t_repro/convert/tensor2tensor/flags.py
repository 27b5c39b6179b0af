"""The original's flags that are not ours. Each has its effect, says it has none, or is refused."""

import argparse
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.convert.tensor2tensor.folders import has_checkpoints, prefix_of

CLOUD = re.compile(r"(use_)?tpu(_.*)?|cloud_.*|gcp_project|autotune_.*|hparams_range|job-dir")
CLUSTER = re.compile(r"master|ps_(job|replicas|gpu)|worker_(job|replicas)|sync")
OFF = ("false", "0", "")

ALSO_OURS = [f"transformer_{name}" for name in ("base", "big", "big_enfr", "tiny")]

DATAGEN = {"random_seed", "num_shards", "max_cases", "num_concurrent_processes"}
# The original's trainer, decoder, evaluator and exporter all take these.
TRAINER = {
    *("data_dir", "tmp_dir", "train_steps", "schedule", "random_seed", "generate_data"),
    *("worker_gpu", "worker_gpu_memory_fraction", "worker_id", "decode_hparams", "as_text"),
    *("local_eval_frequency", "iterations_per_loop", "log_step_count_steps", "xla_compile"),
    *("eval_steps", "eval_throttle_seconds", "eval_timeout_mins", "eval_early_stopping_steps"),
    *(f"eval_early_stopping_metric{ending}" for ending in ("", "_delta", "_minimize")),
    *("save_checkpoints_secs", "keep_checkpoint_max", "keep_checkpoint_every_n_hours"),
    *("intra_op_parallelism_threads", "inter_op_parallelism_threads", "keep_timestamp"),
    *("gpu_automatic_mixed_precision", "decode_reference"),
}
NO_EFFECT = {"t2t-datagen": DATAGEN, "t2t-bleu": {"tag_suffix", "report_zero"}}
NO_EFFECT |= {f"t2t-{name}": TRAINER for name in ("trainer", "decoder", "eval", "exporter")}
# The values that mean what we do, and what to do about any other.
ONLY = {
    "model": (("transformer",), "Leave it out: a run knows its model."),
    "decode_shards": (("1",), "Split the input, and decode each part."),
    "export_as_tfhub": (OFF, "Export a SavedModel."),
    "eval_use_test_set": (OFF, "Give it to t2t-eval."),
    "wait_minutes": (OFF, "Run the command again when there is more."),
    "min_steps": (("0", "-1"), "Choose checkpoints with --n."),
    "translations_dir": (OFF, "Score each file with --translation."),
    "only_list": (OFF, "See --registry_help."),
    "task_id": (("-1",), "One command generates all the data, on all cores."),
}
EVALUATING_SCHEDULES = ("continuous_train_and_eval", "train_and_evaluate", "train_eval_and_decode")
DECODE_NO_EFFECT = {"batch_size", "log_results", "eos_penalty", "min_length_ratio"}
DECODE_ONLY = {"num_samples": "-1", "shards": "1", "shard_id": "0"}
DECODE_ONLY |= {"force_decode_length": "false", "identity_output": "false", "delimiter": "\\n"}


def take(command: str, flags: argparse.Namespace, extra: Sequence[str]) -> list[str]:
    """Deals with the original's flags among those unknown to the command. Returns the rest."""
    idle, rest = [], []
    if command == "t2t-trainer" and str(flags.model).lower() == "transformer":
        _warn_of_another_meaning(flags.hparams_set, flags.warm_start_from)
    for name, value, arguments in _spelt(extra, NO_EFFECT.get(command, ())):
        if name.startswith("hp_") and "hparams" in flags:
            flags.hparams += f",{name.removeprefix('hp_')}={value}"
        elif name == "problems" and "problem" in flags:  # its name in early releases
            if flags.problem not in (None, value):
                raise UserError("--problems is the old name of --problem. Give one.")
            flags.problem = value
        elif command == "t2t-trainer" and name in ("schedule", "generate_data", "xla_compile"):
            _for_the_trainer(flags, name, value)
        elif name in NO_EFFECT.get(command, ()):
            idle.append(f"--{name}")
        elif name in ONLY:
            if value.lower() not in ONLY[name][0]:
                raise UserError(f"--{name}={value:.60} is not implemented. {ONLY[name][1]}")
        elif CLOUD.fullmatch(name):
            if value.lower() not in OFF:
                raise UserError(f"--{name}: TPUs and Cloud ML Engine are not supported. Use GPUs.")
        elif CLUSTER.fullmatch(name):
            if value.lower() not in OFF and (name, value) != ("worker_replicas", "1"):
                raise UserError(f"--{name}: several machines train through TF_CONFIG alone.")
        else:
            rest += arguments
    if getattr(flags, "decode_hparams", ""):
        flags.decode_hparams = ",".join(_decode_hparams(flags.decode_hparams, idle))
    if idle and not rest:
        console.warn(f"tensor2tensor's {', '.join(idle)} had no effect here.")
    return rest


def _spelt(extra: Sequence[str], known: Collection[str]) -> Iterator[tuple[str, str, list[str]]]:
    """Each flag's name, its value, and the arguments that spell it."""
    starts = [n for n, argument in enumerate(extra) if argument.startswith("--") or not n]
    for start, end in itertools.pairwise([*starts, len(extra)]):
        arguments = list(extra[start:end])
        name, equals, value = arguments[0].removeprefix("--").partition("=")
        if not arguments[0].startswith("--") or len(arguments) > (1 if equals else 2):
            yield "", "", arguments[arguments[0].startswith("--") :]
        elif equals or arguments[1:]:
            yield name, value if equals else arguments[1], arguments
        elif name.startswith("no") and (name[2:] in {*known, *ONLY} or CLOUD.fullmatch(name[2:])):
            yield name[2:], "false", arguments
        else:
            yield name, "true", arguments


def _for_the_trainer(flags: argparse.Namespace, name: str, value: str) -> None:
    """--generate_data needs nothing: the trainer always does."""
    if name == "xla_compile" and value.lower() not in OFF:
        flags.hparams += ",xla=on"
    elif name == "schedule" and value == "train":
        if flags.local_eval_frequency:  # without evaluations, it only spaced the checkpoints
            flags.hparams = f"checkpoint_steps={flags.local_eval_frequency},{flags.hparams}"
        flags.local_eval_frequency = 0
    elif name == "schedule" and value not in EVALUATING_SCHEDULES:
        raise UserError(f"--schedule={value:.60} is not implemented. See t2t-eval and t2t-decoder.")


def _warn_of_another_meaning(hparams_set: str | None, parent: Path | None) -> None:
    if parent and (has_checkpoints(parent) or prefix_of(parent)):
        return  # an original model gives the name its own meaning
    if hparams_set in ALSO_OURS:
        console.warn(
            f"{hparams_set} is not tensor2tensor's set of that name. Its transformer_base is "
            "transformer_base_v3 here; see docs/tensor2tensor.md."
        )


def _decode_hparams(text: str, idle: list[str]) -> Iterator[str]:
    for item in text.split(","):
        name, _, value = (part.strip() for part in item.partition("="))
        if name in DECODE_NO_EFFECT:
            idle.append(f"decode hparam {name}")
        elif name not in DECODE_ONLY:
            yield item
        elif value.lower() != DECODE_ONLY[name]:
            raise UserError(f"tensor2tensor's decode hparam {name}={value:.60} is not implemented.")
