import json
from pathlib import Path

import pytest

from t2t_repro.bin import t2t_parseval

GOLD = "( (S (NP (DT The) (NN dog)) (VP (VBZ barks) (PRT (RP on))) (. .)))"


@pytest.fixture
def score(call):
    def score(gold, test, *flags):
        Path("gold").write_text(gold)
        Path("test").write_text(test)
        return call(t2t_parseval, "--gold=gold", "--test=test", "--json", *flags)

    return score


@pytest.mark.parametrize(
    ("name", "params"), [("sample", "sample.prm"), ("wsj", "COLLINS.prm"), ("wsj", None)]
)
def test_the_report_is_evalbs_to_the_character(call, shared_data, name, params):
    folder = shared_data / "evalb"
    flags = [f"--gold={folder / name}.gld", f"--test={folder / name}.tst"]
    flags += [f"--params={folder / params}"] if params else []
    assert call(t2t_parseval, *flags).out == (folder / f"{name}.expected").read_text()
    scores = json.loads(call(t2t_parseval, *flags, "--json").out)
    expected = {"sample": (89.12, 5, 2), "wsj": (88.91, 0, 0)}[name]
    assert (round(scores["f1"], 2), scores["errors"], scores["skipped"]) == expected


def test_evalbs_traps_are_kept_with_a_warning_and_removed_by_clean(score):
    mistagged = "(TOP (S (NP (DT The)) (NN dog) (VP (VBZ barks) (ADVP (RP on))) (NN .)))"
    gold, test = f"{GOLD}\n{GOLD}\n", f"{GOLD}\n{mistagged}\n"
    result = score(gold, test)
    assert json.loads(result.out) == {
        "recall": 100,
        "precision": 100,
        "f1": 100,
        "errors": 1,
        "skipped": 0,
    }
    assert "leave out 1 sentence whose" in result.err
    assert "unlabelled or ROOT counts" in result.err
    cleaned = json.loads(score(gold, test, "--clean").out)
    assert (cleaned["f1"], cleaned["errors"]) == (100 * 7 / 8, 0)


def test_gold_trees_may_span_lines(score):
    assert (
        json.loads(score(f"\n{GOLD}\n\n{GOLD}".replace(" (", "\n ("), f"{GOLD}\n{GOLD}").out)["f1"]
        == 100
    )


@pytest.mark.parametrize(
    ("test", "params", "message"),
    [
        (f"{GOLD}\n{GOLD}", "", "gold has 1 tree but test has 2"),
        (GOLD[:-1], "", "test, line 1: the tree that begins here lacks"),
        (GOLD, "# rules\nLABELLED 1", "params, line 2: unknown keyword 'LABELLED'. Did you mean"),
        (GOLD, "EQ_LABEL A", "params, line 1: EQ_LABEL takes 2"),
        (GOLD, "CUTOFF_LEN many", "takes a whole number"),
    ],
)
def test_a_mistake_is_named(score, test, params, message):
    Path("params").write_text(params)
    assert message in score(GOLD, test, "--params=params").refusal()


def test_a_blank_line_is_a_failed_parse_and_a_late_fault_leaves_no_report(call, score):
    assert json.loads(score(f"{GOLD}\n" * 4, f"\n{GOLD}\n\n\n").out)["skipped"] == 3
    Path("test").write_text(f"{GOLD}\n" * 3 + "(S (A b c))")
    assert "test, line 4" in call(t2t_parseval, "--gold=gold", "--test=test").refusal()


def test_the_widest_tree_is_scored(call):
    """Comparing each bracket with every other would take minutes."""
    gold, test = "(A (X a) (X b))" * 20_000, "(A (X b) (X a))" * 19_999
    Path("gold").write_text(f"(TOP {gold})")
    Path("test").write_text(f"(TOP (X a) {test} (X b))")
    report = call(t2t_parseval, "--gold=gold", "--test=test").out
    assert "Average crossing          = 19999.00" in report


def test_trees_that_share_a_line_are_sentences_of_their_own(score):
    scores = json.loads(score(GOLD * 2, GOLD + GOLD.replace("dog", "cat")).out)
    assert (scores["f1"], scores["errors"]) == (100, 1)
