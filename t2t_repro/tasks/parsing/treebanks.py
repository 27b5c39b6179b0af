"""Reading bracketed trees, on one line or on many: a treebank, or gold trees beside a parser's."""

import contextlib
import itertools
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.tasks.parsing.trees import (
    ASCII_SPACE,
    Node,
    Tree,
    category,
    without_empty_constituents,
    words_of,
)
from t2t_repro.text.files import File
from t2t_repro.text.lines import read_lines

# The editors' notes, and the printer's line breaks.
NOTES = {"ID", "CODE", "META", "METADATA", "VERSION", "LB"}
EMPTY = re.compile(r"(0|\*|\*[A-Za-z+]+\*)([-=][0-9]+)*")  # as 0, *con* and *T*-1
COMMENTS = {"/*": "*/", "/~*": "*~/"}  # CorpusSearch's, between trees

MAX_DEPTH = 1000
MAX_NODES = 100_000  # without a limit, one missing bracket would swallow a whole file
TOKEN = re.compile(rf"\([^(){ASCII_SPACE}]*|\)|[^(){ASCII_SPACE}]+")
NEXT_TREE = re.compile(r"\((TOP|ROOT)?\s*(\(|$)")  # a root in the first column
COPYRIGHT_MARK = "*x*"  # begins the lines of a banner in some of the LDC's files
TREES_THAT_SHOW_PSD, TREES_THAT_SHOW_LEMMAS = 3, 100

BRACKET, STEPS = re.compile(r"[()]"), {"(": 1, ")": -1}


def has_psd_marks(tree: Tree) -> bool:
    """An unlabelled root that ends with an ID, or holds only an editor's note."""
    return (
        len(tree) > 2
        and not tree[0].label
        and tree[-2].kind == "tag"
        and tree[-2].label in ("ID", "CODE")
    )


def have_lemmas(trees: Sequence[Tree]) -> bool:
    """The Icelandic and Faroese corpora write every leaf as `word-lemma`."""
    words = [word for tree in trees for word in words_of(own_words(tree))]
    return sum("-" in word[1:-1] for word in words) > max(0.8 * len(words), 2)


def own_words(tree: Tree, with_lemmas: bool = False) -> Tree:
    """Without notes, empty categories and lemmas. It is empty if that leaves nothing."""
    kept, in_note = [], 0  # brackets that are open since a note's
    for node in tree:
        label = category(node.label)
        if in_note or label in NOTES:
            in_note += (node.kind == "open") - (node.kind == "close")
        elif node.kind != "tag":
            kept.append(node)
        elif not EMPTY.fullmatch(node.word) or (label == "NUM" and node.word[0] == "0"):
            kept.append(Node("tag", node.label, _word(node.word)) if with_lemmas else node)
    return without_empty_constituents(kept)


def _word(leaf: str) -> str:
    """A word with a hyphen of its own usually has it in its lemma too."""
    parts = leaf.split("-")
    return "-".join(parts[: (len(parts) + 1) // 2]) or leaf


class PlacedTree(NamedTuple):
    tree: Tree
    first_line: int
    last_line: int


def read_trees(path: Path, encoding: str | None = None) -> Iterator[PlacedTree]:
    return treebank(read_lines(path, encoding), path)


def treebank(lines: Iterable[str], path: Path) -> Iterator[PlacedTree]:
    """The trees of a file's lines. A .psd file's have only their sentences' own words."""
    trees = parse_trees(lines, str(path))
    first = list(itertools.islice(trees, TREES_THAT_SHOW_PSD))
    if not _is_psd(path, first):
        yield from itertools.chain(first, trees)
        return
    first += itertools.islice(trees, TREES_THAT_SHOW_LEMMAS)
    with_lemmas = have_lemmas([placed.tree for placed in first])
    for placed in itertools.chain(first, trees):
        if tree := own_words(placed.tree, with_lemmas):
            yield placed._replace(tree=tree)


def is_psd(path: Path, encoding: str | None) -> bool:
    trees = parse_trees(read_lines(path, encoding), str(path))
    return _is_psd(path, itertools.islice(trees, TREES_THAT_SHOW_PSD))


def _is_psd(path: Path, first: Iterable[PlacedTree]) -> bool:
    return File(path).suffix == ".psd" or any(has_psd_marks(placed.tree) for placed in first)


def parse_tree(text: str) -> Tree:
    return [node for placed in parse_trees([text], "a tree") for node in placed.tree]


def parse_trees(lines: Iterable[str], name: str, first_line: int = 1) -> Iterator[PlacedTree]:
    tree: Tree = []
    labels: list[str] = []  # of the brackets that are open
    first, comment_end = 0, ""

    def refusal(line: int, fault: str) -> UserError:
        return UserError(f"{name}, line {line}: {fault}.")

    for number, line in enumerate(lines, start=first_line):
        if not tree and line.startswith(COPYRIGHT_MARK):
            continue
        if not tree and (comment_end or line.strip() in COMMENTS):
            first = first if comment_end else number
            comment_end = comment_end or COMMENTS[line.strip()]
            comment_end *= line.strip() != comment_end
            continue
        if tree and NEXT_TREE.match(line):
            break
        for token in TOKEN.findall(line):
            in_leaf = bool(labels) and bool(tree[-1].word) and tree[-1].kind == "open"
            if token == ")":
                if not labels:
                    raise refusal(number, "a closing bracket has no opening one")
                label = labels.pop()
                tree.append(
                    Node("tag", label, tree.pop().word) if in_leaf else Node("close", label)
                )
                if not labels:
                    yield PlacedTree(tree, first, number)
                    tree = []
            elif token[0] == "(" and not in_leaf:
                first = first if tree else number
                labels.append(token[1:])
                tree.append(Node("open", token[1:]))
                if len(labels) > MAX_DEPTH or len(tree) > MAX_NODES:
                    raise refusal(
                        first,
                        f"the tree that begins here is over {MAX_DEPTH:,} deep or {MAX_NODES:,} "
                        "long. Is a closing bracket missing? Otherwise leave it out",
                    )
            elif in_leaf or not labels or tree[-1].kind != "open":
                raise refusal(number, f"expected a tree's bracket, but found {token!r:.40}")
            elif labels[-1]:
                tree[-1] = Node("open", labels[-1], token)
            else:  # a label that stands apart from its bracket
                labels[-1] = token
                tree[-1] = Node("open", token)
    if comment_end:
        raise refusal(first, f"the comment that begins here lacks its {comment_end}")
    if tree:
        raise refusal(first, "the tree that begins here lacks a closing bracket")


def paired_trees(gold: Path, test: Path, encoding: str | None) -> Iterator[tuple[Tree, Tree]]:
    """Tree by tree, or else line by line as EVALB does, where a blank line is a failed parse."""
    with contextlib.ExitStack() as stack:
        golds, tests = (
            _Treebank(path, encoding, stack.enter_context(tempfile.TemporaryFile()))
            for path in (gold, test)
        )
        by_line = golds.balanced and tests.balanced and golds.filled == golds.lines == tests.lines
        trees = itertools.zip_longest(golds.trees(by_line), tests.trees(by_line))
        counts = [0, 0]
        for pair in trees:
            counts = [n + (tree is not None) for n, tree in zip(counts, pair, strict=True)]
            if None not in pair:
                yield pair
    if not counts[0]:
        raise UserError(f"{gold} has no trees: nothing to score.")
    if counts[0] != counts[1]:
        raise UserError(
            f"{gold} has {counted(counts[0], 'tree')} but {test} has {counts[1]:,}. "
            "They must match, in order."
        )


class _Treebank:
    """Its layout is known only at its end, and a pipe can be read once. So it is copied."""

    def __init__(self, path: Path, encoding: str | None, copy: IO[bytes]) -> None:
        self._path, self._copy = path, copy
        self.lines = self.filled = 0  # all, and those that have one tree
        self.balanced = True  # no tree goes on over lines
        for line in read_lines(path, encoding):
            copy.write(f"{line}\n".encode())
            self.lines += 1
            depths = itertools.accumulate(STEPS[sign] for sign in BRACKET.findall(line))
            self.filled += line.lstrip().startswith("(") and list(depths).count(0) == 1
            self.balanced &= line.count("(") == line.count(")")

    def trees(self, by_line: bool) -> Iterator[Tree]:
        self._copy.seek(0)
        trees = treebank((line[:-1].decode() for line in self._copy), self._path)
        if not by_line:
            yield from (placed.tree for placed in trees)
            return
        done = 0
        for line, own in itertools.groupby(trees, lambda placed: placed.first_line):
            yield from itertools.repeat([], line - done - 1)
            yield [node for placed in own for node in placed.tree]
            done = line
        yield from itertools.repeat([], self.lines - done)
