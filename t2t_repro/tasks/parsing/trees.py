"""Constituency trees, and their sentences in the Penn Treebank's tokens.

A tree is held as the flat list of its brackets, so that nothing here recurses.
"""

import itertools
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from t2t_repro.text.vocabulary import INVISIBLE

ROOT = "TOP"
ROOT_LABELS = ("", "TOP", "ROOT")
TRACE = "-NONE-"
ASCII_SPACE = " \t\n\r\f\v"  # real treebanks have other spaces inside their words
WORD = re.compile(f"[^{ASCII_SPACE}]+")
ESCAPES = {"(": "-LRB-", ")": "-RRB-"}
LAST_BACKSLASH = "-BSL-"  # NLTK would take one before a closing bracket for an escape

# Treebanks differ in which brackets they escape, so the model reads them all plain.
UNESCAPES = {escape: bracket for bracket, escape in ESCAPES.items()}
UNESCAPES |= {"-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}", LAST_BACKSLASH: "\\"}
ESCAPE = re.compile("|".join(UNESCAPES))
# The vocabulary would drop these or split a word at them, and miscount the words.
NOT_IN_WORDS = re.compile(rf"(?![{ASCII_SPACE}])[\s\x00-\x1f\x7f-\x9f▁{INVISIBLE}]")
SYMBOL_START = "<(open:|close:|tag:)"  # no word may pass for a tree's symbol


class Node(NamedTuple):
    """The start or the end of a constituent, or a word under its tag."""

    kind: Literal["open", "close", "tag"]
    label: str
    word: str = ""


Tree = list[Node]


def words_of(tree: Tree) -> list[str]:
    return [node.word for node in tree if node.kind == "tag"]


def split_words(sentence: str) -> list[str]:
    """The words of tokenised text, as a tree must spell them."""
    return list(map(_spelt, WORD.findall(sentence.translate(str.maketrans(ESCAPES)))))


def category(label: str) -> str:
    """`NP` for `NP-SBJ=2`."""
    return re.split("[-=]", label, maxsplit=1)[0]


def clean(tree: Tree) -> Tree:
    """Without its root, traces, the constituents that held only traces, and function tags."""
    roots = _roots(tree)
    return without_empty_constituents(
        Node("tag", node.label, _spelt(node.word))
        if node.kind == "tag"
        else Node(node.kind, category(node.label) or node.label or "X")
        for node in tree[roots : len(tree) - roots]
        if node.label != TRACE or node.kind != "tag"
    )


def without_empty_constituents(nodes: Iterable[Node]) -> Tree:
    tree: Tree = []
    for node in nodes:
        if node.kind == "close" and tree[-1].kind == "open":
            tree.pop()
        else:
            tree.append(node)
    return tree


def bracketed(tree: Tree) -> str:
    """On one line, under a TOP root. An empty tree is blank."""
    forms = {"open": " ({0.label}", "close": ")", "tag": " ({0.label} {0.word})"}
    return f"({ROOT}{''.join(forms[node.kind].format(node) for node in tree)})" if tree else ""


def _spelt(word: str) -> str:
    return word[:-1] + LAST_BACKSLASH if word.endswith("\\") else word


def _roots(tree: Tree) -> int:
    """How many roots, one inside the other, enclose all the rest."""
    opening = itertools.takewhile(lambda n: n.kind == "open" and n.label in ROOT_LABELS, tree)
    roots = depth = least = sum(1 for _ in opening)
    for node in tree[roots:]:
        if node.kind != "close":
            roots = min(roots, least)  # those that have closed do not enclose this
        depth += (node.kind == "open") - (node.kind == "close")
        least = min(least, depth)
    return roots


def as_the_model_reads(sentence: str) -> str:
    plain = ESCAPE.sub(lambda escape: UNESCAPES[escape[0]], sentence)
    return re.sub(SYMBOL_START, r"_\1", NOT_IN_WORDS.sub("_", plain))


def tokenize(line: str) -> str:
    from nltk.tokenize import NLTKWordTokenizer  # slow to import

    plain_quotes = line.translate(str.maketrans("“”‘’", "\"\"''"))
    return " ".join(NLTKWordTokenizer().tokenize(plain_quotes))


def draw(tree: str) -> str:
    from nltk.tree import Tree, TreePrettyPrinter

    token = r"[^() ]+"  # by default, a no-break space would end a word
    parsed = Tree.fromstring(tree, node_pattern=token, leaf_pattern=token)
    return TreePrettyPrinter(parsed).text(unicodelines=True).rstrip()
