"""What the rest of the code asks of a vocabulary."""

from collections.abc import Sequence
from typing import Any, Protocol

PAD_ID = 0
EOS_ID = 1


class Side(Protocol):
    """Maps one language's text to ids and back. Id 0 is padding and id 1 ends a sentence."""

    splits_at_spaces: bool  # a text's ids are those of its words, one after another

    def __len__(self) -> int: ...

    def __hash__(self) -> int: ...

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text, without the end of sentence. Blank text has none."""

    def decode(self, ids: Sequence[int]) -> str:
        """Text with no tab or line break in it."""

    def pieces(self) -> list[str]:
        """A distinct name for each id."""


class Vocabulary(Side, Protocol):
    """As a whole it encodes a source, with its `prefix` in front, and decodes a target."""

    kind: str  # recorded in a run, to say how to read the file
    # Reserved ids, which no ordinary text produces. If there are any, a text that begins with a
    # symbol is a list of them, and `decode` gives such a list.
    symbols: dict[str, int]
    prefix: Sequence[int]  # a published model's task, or its tag for the target's language
    source: Side
    target: Side

    def to_bytes(self) -> bytes:
        """The vocabulary's file."""


class Shared:
    """For a vocabulary that is both of its sides, as the paper's is."""

    prefix: Sequence[int] = ()
    source: Any = property(lambda self: self)
    target: Any = source
