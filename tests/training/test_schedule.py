import pytest

from t2t_repro import registry
from t2t_repro.config import HParams
from t2t_repro.training.update.schedule import Budget, learning_rate


@pytest.mark.parametrize(
    ("name", "d_model"), [("transformer_base", 512), ("transformer_big", 1024)]
)
@pytest.mark.parametrize("step", [1, 100, 3999, 4000, 4001, 300_000])
def test_the_rate_is_equation_3(name, d_model, step):
    expected = d_model**-0.5 * min(step**-0.5, step * 4000**-1.5)
    assert learning_rate(registry.hparams(name), step, spent=0.5) == pytest.approx(expected)


def test_learning_rate_sets_the_peak():
    assert learning_rate(HParams(learning_rate=0.005), 4000, spent=0) == pytest.approx(0.005)


def test_a_linear_rate_warms_up_and_falls_to_zero_with_the_budget():
    hparams = HParams(learning_rate_schedule="linear", learning_rate=0.01)
    points = [(2000, 0), (4000, 0), (9000, 0.75), (9000, 1)]
    rates = [learning_rate(hparams, step, spent) for step, spent in points]
    assert rates == pytest.approx([0.005, 0.01, 0.0025, 0])


def test_a_budget_is_spent_by_whichever_limit_is_nearer():
    assert Budget(steps=100, seconds=None).spent(25, 1e9) == 0.25
    assert Budget(steps=None, seconds=60).spent(10**9, 30) == 0.5
    assert Budget(steps=100, seconds=60).spent(75, 30) == 0.75
    assert Budget(steps=100, seconds=60).spent(1, 61) == 1
