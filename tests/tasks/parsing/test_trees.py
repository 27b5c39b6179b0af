import random
from pathlib import Path

import nltk
import pytest

from t2t_repro.base.errors import UserError
from t2t_repro.tasks.parsing import treebanks
from t2t_repro.tasks.parsing.linearization import in_vocabulary_order, linearize, rebuild
from t2t_repro.tasks.parsing.task import Parsing
from t2t_repro.tasks.parsing.treebanks import parse_tree, parse_trees, read_trees
from t2t_repro.tasks.parsing.trees import bracketed, clean, words_of
from t2t_repro.text.vocabulary import SentencePieceVocabulary

BODY = """(S (NP-SBJ-1 (PRP It))
    (VP (VBZ tries) (S (NP-SBJ (-NONE- *-1)) (VP=2 (TO to) (ADVP (NP (-NONE- *T*))))))
    (-LRB- -LRB-) (NN a\u00a0b) )"""
CLEANED = "(TOP (S (NP (PRP It)) (VP (VBZ tries) (S (VP (TO to)))) (-LRB- -LRB-) (NN a\u00a0b)))"


def trees(text):
    return [placed.tree for placed in parse_trees(text.split("\n"), "sample.mrg")]


@pytest.mark.parametrize("form", ["( {} )", "({})", "(TOP {})", "(ROOT\n{})", "( ROOT {})", "{}"])
@pytest.mark.parametrize("between", ["\n", "\n\n", " "])
def test_any_root_and_layout_gives_the_same_cleaned_tree(form, between):
    text = "*x* A banner (c) *x*\n" + between.join([form.format(BODY)] * 2)
    assert [bracketed(clean(tree)) for tree in trees(text)] == [CLEANED] * 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(A (B c))\n(A (B c)\n(A (B c))", "line 2: the tree that begins here lacks a closing"),
        ("(A (B c))\n\n(A (B c)))", "line 3: a closing bracket has no opening one"),
        ("(TOP (S (B c))\n(TOP (S (B c))))", "line 1: the tree that begins here lacks"),
        ("(A (B c d))", "line 1: expected a tree's bracket, but found 'd'"),
        ("(A (B c) d)", "found 'd'"),
        ("(A b (C d))", r"found '\(C'"),
        ("Just a sentence.", "found 'Just'"),
        ("\n" + "(A " * 1_000_000, "line 2: the tree that begins here is over 1,000 deep"),
    ],
    ids=range(8),
)
def test_a_malformed_tree_names_its_file_and_line(text, message):
    with pytest.raises(UserError, match=f"sample.mrg, .*{message}"):
        trees(text)


def test_one_missing_bracket_does_not_swallow_an_endless_file(monkeypatch):
    monkeypatch.setattr(treebanks, "MAX_NODES", 100)
    lines = iter(["(A", *["(B c)"] * 1000])
    with pytest.raises(UserError, match=r"line 1: .* Is a closing bracket missing"):
        list(parse_trees(lines, "sample"))
    assert len(list(lines)) > 800


def test_a_tree_at_the_depth_limit_goes_through_everything():
    text = "(TOP" + " (A" * 998 + " (B c)" + ")" * 999
    assert bracketed(clean(parse_tree(text))) == text
    written = nltk.Tree.fromstring(
        Parsing(None).output("c", [linearize(clean(parse_tree(text)))])[0]
    )
    assert (written.leaves(), written.height()) == (["c"], 103)


@pytest.mark.slow
def test_every_real_tree_survives_linearising_ids_and_rebuilding(shared_data):
    files = [
        *(shared_data / "treebank").rglob("*.tree"),
        *(shared_data / "treebank").rglob("*.mrg"),
    ]
    cleaned = [clean(placed.tree) for file in files for placed in read_trees(file)]
    assert len(cleaned) == 18_951 + 2_780 + 3_914
    targets = list(map(linearize, cleaned))
    symbols = in_vocabulary_order({s for target in targets for s in target.split()})
    vocabulary = SentencePieceVocabulary.learn(["some words"], 600, symbols)
    for tree, ids in zip(cleaned, vocabulary.encode(targets), strict=True):
        assert len(ids) == len(tree)
        assert rebuild(vocabulary.decode(ids), words_of(tree)) == tree


def test_the_words_are_those_that_nltk_reads(shared_data):
    file = Path(shared_data / "treebank/wsj-sample/wsj_0003.mrg")
    theirs = nltk.Tree.fromstring(f"(ALL {file.read_text()})")
    expected = [[word for word, tag in tree.pos() if tag != "-NONE-"] for tree in theirs]
    assert [words_of(clean(placed.tree)) for placed in read_trees(file)] == expected


@pytest.mark.parametrize(
    ("symbols", "tree"),
    [
        ("<open:S> <tag:A> <close:S>", "(TOP (S (A x) (XX y)))"),
        ("<open:S> <open:NP> <tag:A> <tag:B>", "(TOP (S (NP (A x) (B y))))"),
        (
            "<open:S> <tag:A> <tag:B> <open:NP> <tag:C> <close:NP> <close:S>",
            "(TOP (S (A x) (B y)))",
        ),
        ("<close:S> ▁the <open:S> <open:NP> <close:VP> <tag:A> <tag:B>", "(TOP (S (A x) (B y)))"),
        ("", "(TOP (XX x) (XX y))"),
    ],
)
def test_malformed_output_is_repaired_and_says_so(symbols, tree):
    assert Parsing(None).output("x y", [symbols]) == (tree, True)


def test_any_symbols_rebuild_to_a_tree_over_the_words():
    rng = random.Random(0)
    alphabet = ["<open:A>", "<open:B>", "<close:A>", "<close:B>", "<tag:T>", "junk"]
    for _ in range(2000):
        words = [f"w{i}" for i in range(rng.randint(1, 6))]
        text = bracketed(rebuild(" ".join(rng.choices(alphabet, k=rng.randrange(20))), words))
        tree = nltk.Tree.fromstring(text)
        assert tree.leaves() == words
        assert all(map(len, tree.subtrees()))
        assert bracketed(clean(parse_tree(text))) == text
