"""The original's sets, under their own names. Its transformer_base is transformer_base_v3."""

from t2t_repro import registry
from t2t_repro.convert.tensor2tensor.hparams import OriginalSet
from t2t_repro.convert.tensor2tensor.values import SETS, VARIATIONS


def register_original(name: str, summary: str) -> None:
    hparams_set = OriginalSet(name, summary, SETS[name].copy)
    hparams_set.__module__ = __name__
    registry.register_hparams(hparams_set)


register_original("transformer_base_v1", "tensor2tensor's first base: post-norm, as the paper.")
register_original(
    "transformer_base_v2", "tensor2tensor's second base: pre-norm, with more dropout."
)
register_original("transformer_base_v3", "What tensor2tensor later called transformer_base.")
register_original("transformer_base_single_gpu", "tensor2tensor's base for one GPU.")
register_original("transformer_big_single_gpu", "tensor2tensor's big for one GPU.")
for name, changes in VARIATIONS.items():
    spelt = ",".join(f"{hparam}={value}" for hparam, value in changes.items())
    register_original(name, f"tensor2tensor's base, with {spelt}.")
