"""From a run's checkpoint to a translator, on the engine that is asked for."""

import dataclasses
from collections.abc import Sequence
from typing import Literal

from t2t_repro import registry
from t2t_repro.base import console, nvidia
from t2t_repro.base.errors import UserError, check_choice
from t2t_repro.base.options import TEXT, Options, flag
from t2t_repro.base.resources import use_one_thread_per_op
from t2t_repro.base.runtime import start_tensorflow
from t2t_repro.config import DecodeHParams
from t2t_repro.decoding.engine import Engine
from t2t_repro.decoding.stored_search import stored_search
from t2t_repro.decoding.translator import Translator
from t2t_repro.export.ctranslate2 import spec
from t2t_repro.export.ctranslate2.spec import Quantization
from t2t_repro.run.checkpoint import Checkpoint
from t2t_repro.run.directory import Run

EngineName = Literal["tensorflow", "ctranslate2"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class EngineOptions(Options):
    engine: EngineName = flag(TEXT, "tensorflow, or ctranslate2, often faster", "tensorflow")
    quantization: Quantization = flag(TEXT, "of CTranslate2's weights: float32 or int8", "float32")


def check_engine(name: EngineName, search: DecodeHParams) -> None:
    if name == "ctranslate2" and search.samples:
        raise UserError(spec.NO_SAMPLING)


def check_devices(name: EngineName) -> None:
    """Once for a command, however many models it loads. CTranslate2 is run on the CPU."""
    if name == "tensorflow":
        nvidia.warn_of_unusable_gpus()


def load_translator(
    run: Run,
    checkpoint: Checkpoint,
    name: EngineName,
    quantization: Quantization,
    in_bulk: bool = False,
    others: Sequence[tuple[Run, Checkpoint]] = (),
    callers: int = 1,
    only_search: DecodeHParams | None = None,
) -> Translator:
    """`in_bulk` gives each of a few cores its own batch: faster for many lines, slower for one.

    With `others`, it is their ensemble. So many `callers` need not wait for each other.
    It starts sooner if it is promised to be asked for `only_search`.
    """
    check_choice("engine", name, EngineName)
    spec.check_quantization(quantization, name == "ctranslate2", "--engine=ctranslate2")
    if others and name == "ctranslate2":
        raise UserError("CTranslate2 cannot run an ensemble. Use --engine=tensorflow.")
    members, task = [(run, checkpoint), *others], registry.task_of(run)
    console.note(f"Using {', with '.join(r.describe(c) for r, c in members)}.")
    engine: Engine
    if name == "ctranslate2":
        spec.check(run)
        from t2t_repro.export.ctranslate2.engine import CTranslate2Engine

        engine = CTranslate2Engine(run, checkpoint, quantization, task, in_bulk, callers)
    elif stored := stored_search(members, task, only_search, in_bulk):
        engine = stored
    else:
        start_tensorflow()
        from t2t_repro.decoding.ensemble import Ensemble
        from t2t_repro.decoding.tensorflow_engine import TensorFlowEngine

        if in_bulk:
            use_one_thread_per_op()
        models = [task.load_model(run.settings.hparams, checkpoint)]
        models += [registry.task_of(r).load_model(r.settings.hparams, c) for r, c in others]
        engine = TensorFlowEngine(Ensemble(models) if others else models[0], task.constraint())
    return Translator(engine, task, min(r.settings.hparams.max_length for r, _ in members))
