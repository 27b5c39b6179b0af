"""How to learn: the registered hparam sets, each a few changes to its parent."""

from . import laptop, paper, table3, tensor2tensor

__all__ = ["laptop", "paper", "table3", "tensor2tensor"]
