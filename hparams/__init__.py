"""How to learn: the registered hparam sets, each a few changes to its parent."""

from . import laptop, paper, tensor2tensor

__all__ = ["laptop", "paper", "tensor2tensor"]
