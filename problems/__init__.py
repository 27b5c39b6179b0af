"""What to learn: one file for each corpus. They are also the examples of how to write one."""

from . import (  # noqa: F401
    demo,
    language_model,
    multi30k,
    parallel_text,
    tensor2tensor,
    text2text,
    tfds,
    treebank,
    wmt14,
    wsj,
)
