"""Section 6.3: trees as the symbols that the model writes (Vinyals et al. 2015), and back.

`(S (NP (PRP It)) (VBZ works))` is `<open:S> <open:NP> <tag:PRP> <close:NP> <tag:VBZ> <close:S>`.
"""

import enum
import re
from collections.abc import Iterator, Sequence

from t2t_repro.tasks.parsing.trees import Node, Tree, without_empty_constituents
from t2t_repro.text.vocabulary import EOS_ID, Vocabulary

MAX_WRITTEN_DEPTH = 100  # deeper than any natural tree, and within what other programs can read
UNKNOWN_TAG = "XX"
SYMBOL = re.compile(r"<(open|close|tag):([^ ]+)>")
FALLBACKS = {"open": "<open:X>", "close": "<close:X>", "tag": "<tag:XX>"}  # for unknown labels


class Role(enum.IntEnum):
    """What an id does. A closing symbol's id follows its opening one's."""

    OTHER = 0
    BOUNDARY = 1  # the first piece of a word, or the end of sentence
    OPEN = 2
    CLOSE = 3
    TAG = 4


def linearize(tree: Tree) -> str:
    return " ".join(f"<{node.kind}:{node.label}>" for node in tree)


def in_vocabulary_order(symbols: set[str]) -> list[str]:
    """With the fallbacks, if there are any, and each opening symbol just before its closing one."""

    def place(symbol: str) -> tuple[bool, str, bool]:
        kind, _, label = symbol.partition(":")
        return kind == "<tag", label, kind == "<close"

    return sorted({*symbols, *FALLBACKS.values()}, key=place) if symbols else []


def with_known_labels(symbols: str, vocabulary: Vocabulary) -> str:
    return SYMBOL.sub(lambda s: s[0] if s[0] in vocabulary.symbols else FALLBACKS[s[1]], symbols)


def roles(vocabulary: Vocabulary) -> list[int]:
    """Each id's Role."""
    found = [Role.BOUNDARY if piece[0] == "▁" else Role.OTHER for piece in vocabulary.pieces()]
    found[EOS_ID] = Role.BOUNDARY
    for symbol, number in vocabulary.symbols.items():
        found[number] = Role[symbol[1:].partition(":")[0].upper()]
    return list(map(int, found))


def rebuild(symbols: str, words: Sequence[str]) -> Tree:
    """A well-formed tree over exactly these words, whatever the symbols."""
    return without_empty_constituents(_balanced(symbols, words))


def _balanced(symbols: str, words: Sequence[str]) -> Iterator[Node]:
    """Words that are left over go inside the outermost constituent that ends last."""
    labels: list[str] = []
    held: list[Node] = []  # the end of an outermost constituent, until more is known
    left = list(reversed(words))
    for kind, label in SYMBOL.findall(symbols):
        if kind == "close" and labels:
            closing = Node("close", labels.pop())
            if labels:
                yield closing
            else:
                held = [closing]
        elif left and (kind == "tag" or (kind == "open" and len(labels) < MAX_WRITTEN_DEPTH)):
            yield from held
            held = []
            yield Node(kind, label, left.pop() if kind == "tag" else "")
            labels += [label] * (kind == "open")
    yield from (Node("tag", UNKNOWN_TAG, word) for word in reversed(left))
    yield from (Node("close", label) for label in reversed(labels))
    yield from held
