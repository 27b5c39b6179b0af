from pathlib import Path

import pytest

from t2t_repro import registry
from t2t_repro.data.sources import Sources

TREES = """\
( (CODE <P_12>))
/~*
A comment (as CorpusSearch writes them.
*~/
( (IP-MAT (META (NPR Anna) (. :)) (NP-SBJ *con*) (VBD counted) (CODE {COM:sic})
          (NP-OB1 (NUM 0) (NS sheep) (LB |)
                  (CP-REL (WNP-1 0) (C 0)
                          (IP-SUB (NP-SBJ *T*-1) (MD could) (VB *) (ADV well-nigh))))
          (. .))
  (ID flock,3.14))
"""
OWN = "(TOP (IP (VBD counted) (NP (NUM 0) (NS sheep) (CP (IP (MD could) (ADV well-nigh)))) (. .)))"


def problem(name, text):
    Path(name).write_text(text, "utf-8")
    Path("dev.mrg").write_text("(S (NN dog))")
    return registry.problem("treebank_parsing", Sources(train_files=[name], dev_files=["dev.mrg"]))


def pairs(name, text):
    return list(problem(name, text).pairs(Path(), Path(), "train"))


@pytest.mark.parametrize("name", ["a.psd", "a.txt"])
def test_a_sentence_has_only_its_own_words(name):
    assert pairs(name, TREES) == [("counted 0 sheep could well-nigh .", OWN)]


def test_lemmas_are_left_out():
    tree = "( (IP-MAT (NP-SBJ (NS-N hestar-hestur)) (VBDI hlupu-hlaupa) (. .-.)) (ID A,.1))"
    assert pairs("a.psd", tree)[0][0] == "hestar hlupu ."


def test_other_treebanks_keep_such_leaves_and_their_fingerprint():
    text = "( (S (CD 0) (SYM *) (ID card)))"
    assert pairs("a.mrg", text)[0][0] == "0 * card"
    plain, psd = (problem(name, text) for name in ("a.mrg", "a.psd"))
    earlier, now = (each.fingerprint(Path(), Path()) for each in (plain, psd))
    assert now == f"{earlier} psd"
    assert psd.has_the_same_files(earlier, now)
