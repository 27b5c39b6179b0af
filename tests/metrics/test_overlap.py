import pytest
from rouge_score.rouge_scorer import RougeScorer

from t2t_repro.metrics.overlap import ROUGES, accuracy, rouge, token_error_rate
from t2t_repro.text.pairs import as_target


def test_accuracy_and_errors_take_the_nearest_reference():
    outputs = ["k æ t", "d ɒ  g", "", "t ə m eɪ"]
    targets = ["k æ t s", "d ɒ g", "a b", as_target(["t ə m ɑː t əʊ", "t ə m eɪ"])]
    assert accuracy(outputs, targets).value == 50
    assert token_error_rate(outputs, targets).value == pytest.approx(100 * 3 / 13)


@pytest.mark.parametrize("key", ROUGES)
def test_rouge_is_the_librarys_on_ascii_and_sees_other_scripts(key):
    output, references = "The cat's 2nd mat, re-used!", ["a dog", "the cat sat on a re-used mat_2"]
    theirs = RougeScorer([key]).score_multi(references, output)[key].fmeasure
    assert 0 < rouge(key, [output], [as_target(references)]).value == pytest.approx(100 * theirs)
    assert rouge(key, ["Кошка спит"], ["кошка спит."]).value == 100
    assert 0 < rouge(key, ["我喜欢猫"], ["我喜欢狗"]).value < 100
