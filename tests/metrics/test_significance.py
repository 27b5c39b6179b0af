import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

import t2t_repro
from t2t_repro.bin import t2t_bleu
from t2t_repro.metrics import significance
from t2t_repro.problems.demo import sentence

FLAGS = ["--translation=new", "--baseline=old", "--reference=first", "--reference=second"]


@pytest.fixture
def texts():
    def spoilt(rate):
        return [" ".join(w for w in line.split() if rng.random() > rate) for line in lines]

    rng = random.Random(0)
    lines = [sentence(rng)[1] for _ in range(80)]
    texts = {"new": spoilt(0.18), "old": spoilt(0.2), "first": lines, "second": spoilt(0.1)}
    for name, own in texts.items():
        Path(name).write_text("".join(f"{line}\n" for line in own))
    return texts


def test_the_figures_are_those_of_sacrebleus_own_command(call, texts):
    command = [sys.executable, "-m", "sacrebleu", "first", "second", "-i", "old", "new"]
    printed = subprocess.check_output([*command, "--paired-bs", "-f", "text", "-w", "2"], text=True)
    ours = json.loads(call(t2t_bleu, *FLAGS, "--json").out)
    assert 0.002 < ours["p_value"] < 0.9
    for expected in (
        "{baseline_sacrebleu:.2f} ({baseline_mean:.2f} ± {baseline_ci:.2f})",
        "{sacrebleu:.2f} ({mean:.2f} ± {ci:.2f})",
        "(p = {p_value:.4f})",
    ):
        assert expected.format(**ours) in printed
    assert f"p_value     {ours['p_value']:.4f}" in call(t2t_bleu, *FLAGS).out
    assert t2t_repro.paired_bootstrap(*texts.values()).items() <= ours.items()


@pytest.mark.usefixtures("texts")
def test_files_that_do_not_match_or_are_too_long_are_refused(call, monkeypatch):
    monkeypatch.setattr(significance, "MAX_LINES", 50)
    assert "1 to 50 lines" in call(t2t_bleu, *FLAGS).refusal()
    Path("old").write_text("One line.")
    assert "old has 1 line but new has 80" in call(t2t_bleu, *FLAGS).refusal()


def test_welchs_test_agrees_with_students_table():
    """The two-sided 5% points, for 2, 4 and 1 degrees of freedom."""
    assert significance.welch([0, 2], [x + 4.303 * 2**0.5 for x in (0, 2)]) == pytest.approx(
        0.05, abs=1e-4
    )
    shifted = [x + 2.776 * (2 / 3) ** 0.5 for x in (0, 1, 2)]
    assert significance.welch([0, 1, 2], shifted) == pytest.approx(0.05, abs=1e-4)
    assert significance.welch([-1, 1], [12.706] * 3) == pytest.approx(0.05, abs=1e-4)
    assert (significance.welch([1, 1], [1, 1]), significance.welch([1, 2], [2, 1])) == (1, 1)


@pytest.mark.parametrize("change", [str, lambda text: text.replace(" ", "  ")])
def test_no_difference_is_reported_as_none(call, texts, change):
    Path("old").write_text(change(Path("new").read_text()))
    result = call(t2t_bleu, *FLAGS)
    assert ("p_value     1.0000  no difference" in result.out, result.err) == (True, "")
    assert t2t_repro.paired_bootstrap(texts["new"], texts["new"], texts["first"])["p_value"] == 1


@pytest.mark.parametrize("line", ["今天的天气非常好。", "วันนี้อากาศดีมาก"])
def test_scores_that_need_spaces_are_not_printed_for_text_without(call, line):
    Path("a").write_text(f"{line}\n", "utf-8")
    printed = call(t2t_bleu, "--translation=a", "--reference=a").out
    assert ("sacreBLEU" in printed, "BLEU_" in printed) == (True, False)
