"""How to learn: the registered hparam sets, each a few changes to its parent."""

from . import laptop, paper

__all__ = ["laptop", "paper"]
