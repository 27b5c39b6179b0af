import json
import math
from pathlib import Path

import pytest

from t2t_repro.bin import t2t_bleu
from t2t_repro.metrics.bleu import paper_bleu, paper_tokens, sacrebleu_score


def test_a_real_system_gets_its_published_score(call, shared_data):
    folder = shared_data / "wmt14/scored"
    flags = ["--translation", folder / "output.de", "--reference", folder / "reference.de"]
    scores = json.loads(call(t2t_bleu, *flags, "--json").out)
    assert scores["sacrebleu"] == pytest.approx(29.8241, abs=1e-4)
    assert scores["signature"].startswith("nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp|")
    assert list(scores) == ["sacrebleu", "signature", "chrf", "paper_bleu"]


def test_the_papers_tokens_have_ascii_quotes_and_split_compounds():
    expected = '" Das E ##AT##-##AT## Auto " kostet 3,5 Mio. - oder ?'
    assert paper_tokens("„Das E-Auto“ kostet 3,5 Mio. - oder?", "de") == expected


def test_the_papers_method_counts_the_parts_of_a_compound():
    translation, reference = ["Er fährt ein Hybrid-Auto"], ["Er fährt ein Hybrid-Rad"]
    by_hand = 100 * math.prod([5 / 6, 4 / 5, 3 / 4, 2 / 3]) ** 0.25
    assert paper_bleu(translation, reference, "de") == pytest.approx(by_hand)
    assert sacrebleu_score(translation, reference)[0] < by_hand


def test_the_command_labels_its_scores(call):
    Path("text").write_text("Zwei Hunde spielen im Schnee.\n")
    lines = call(t2t_bleu, "--translation=text", "--reference=text").out.splitlines()
    assert lines[3:] == ["BLEU_uncased = 100.00", "BLEU_cased = 100.00"]
    assert [line[:18].split() for line in lines[:3]] == [
        ["sacreBLEU", "100.00"],
        ["chrF", "100.00"],
        ["paper", "BLEU", "100.00"],
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--translation=one"], "both --translation and --reference"),
        (["--translation=one", "--reference=absent"], "absent: No such file"),
        (["--translation=one", "--reference=empty"], "one has 1 lines but empty has 0"),
        (["--translation=empty", "--reference=empty"], "nothing to score"),
    ],
)
def test_files_that_cannot_be_scored_are_refused(call, flags, message):
    Path("one").write_text("a\n")
    Path("empty").touch()
    assert message in call(t2t_bleu, *flags).refusal()
