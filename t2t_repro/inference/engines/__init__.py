"""The two engines, TensorFlow and CTranslate2, and the flags that choose between them."""

import dataclasses
from typing import Literal

from t2t_repro.base import nvidia
from t2t_repro.base.errors import UserError, check_choice
from t2t_repro.base.options import SWITCH, TEXT, Options, flag
from t2t_repro.base.runtime import cpu_has_bfloat16, start_tensorflow
from t2t_repro.config import DecodeHParams
from t2t_repro.inference.engines import ctranslate2_model
from t2t_repro.inference.engines.ctranslate2_model import Quantization
from t2t_repro.inference.engines.engine import Engine
from t2t_repro.run.directory import BUILT_IN_MODEL, Members
from t2t_repro.run.exports import Export
from t2t_repro.tasks.translation import Task

EngineName = Literal["tensorflow", "ctranslate2"]
Precision = Literal[Quantization, "auto"]
WIDE = 512  # a hidden_size at which products take most of a search, so that bfloat16 pays


@dataclasses.dataclass(frozen=True, kw_only=True)
class EngineOptions(Options):
    engine: EngineName | None = flag(TEXT, "tensorflow (the default), or ctranslate2, often faster")
    quantization: Precision = flag(
        TEXT, "float32, bfloat16, auto for the faster of those, or int8 on CTranslate2", "float32"
    )
    shortlist: bool = flag(SWITCH, "search only among the subwords that are likely", False)

    @property
    def name(self) -> EngineName:
        return self.engine or ("ctranslate2" if self.quantization == "int8" else "tensorflow")

    def check(self, search: DecodeHParams | None = None) -> None:
        """Once for a command, however many models it loads. CTranslate2 is run on the CPU."""
        check_choice("engine", self.name, EngineName)
        check_choice("quantization", self.quantization, Precision)
        is_ctranslate2 = self.name == "ctranslate2"
        ctranslate2_model.check_quantization(
            self._unless_auto("float32"), is_ctranslate2, "--engine=ctranslate2"
        )
        if not is_ctranslate2:
            nvidia.warn_of_unusable_gpus()
        elif search and search.samples:
            raise UserError(ctranslate2_model.NO_SAMPLING)
        if self.shortlist and search and search.samples:
            raise UserError("a sample is drawn from all subwords. Leave out --shortlist.")
        if self.quantization == "bfloat16" and not _has_bfloat16():
            raise UserError(
                "this machine has no instructions for bfloat16, which would be slower than "
                "float32. On a CPU, --quantization=int8 is faster."
            )

    def open(self, members: Members, task: Task, in_bulk: bool, callers: int) -> Engine:
        is_export = any(isinstance(run, Export) for run, _ in members)
        if is_export and self.engine == "tensorflow":
            raise UserError("a CTranslate2 export cannot run on TensorFlow. Leave out --engine.")
        if is_export and self.quantization == "bfloat16":
            raise UserError("a CTranslate2 export cannot run in bfloat16. Give the run.")
        if self.name == "tensorflow" and not is_export:
            from t2t_repro.inference.engines.tensorflow import TensorFlowEngine

            precision = self._unless_auto("bfloat16" if _bfloat16_pays(members) else "float32")
            return TensorFlowEngine.open(members, task, in_bulk, precision)
        [(run, checkpoint), *others] = members
        if others:
            raise UserError("CTranslate2 cannot run an ensemble. Use TensorFlow, in float32.")
        ctranslate2_model.check(run)
        from t2t_repro.inference.engines.ctranslate2 import CTranslate2Engine

        quantization = self._unless_auto("float32")
        return CTranslate2Engine(run, checkpoint, quantization, task, in_bulk, callers)

    def _unless_auto(self, usual: Quantization) -> Quantization:
        return usual if self.quantization == "auto" else self.quantization


def _bfloat16_pays(members: Members) -> bool:
    """Where that has been measured: on a CPU, with our own layers."""
    runs = [run.settings for run, _ in members]
    suit = all(run.model == BUILT_IN_MODEL and run.hparams.hidden_size >= WIDE for run in runs)
    return suit and cpu_has_bfloat16() and not nvidia.listed_gpus()


def _has_bfloat16() -> bool:
    """Of the device that TensorFlow will use."""
    if not nvidia.listed_gpus():
        return cpu_has_bfloat16()
    start_tensorflow()
    import tensorflow as tf

    if not (gpus := tf.config.get_visible_devices("GPU")):
        return cpu_has_bfloat16()
    details = tf.config.experimental.get_device_details(gpus[0])
    return details.get("compute_capability", (0, 0)) >= nvidia.AMPERE
