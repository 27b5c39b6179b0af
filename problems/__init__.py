"""What to learn: one file for each corpus. They are also the examples of how to write one."""

from . import demo, multi30k, parallel_text, tensor2tensor, treebank, wmt14, wsj

__all__ = ["demo", "multi30k", "parallel_text", "tensor2tensor", "treebank", "wmt14", "wsj"]
