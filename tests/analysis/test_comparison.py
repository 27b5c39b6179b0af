"""t2t-ablate --sets."""

import csv
import statistics
from pathlib import Path

import pytest

import t2t_repro
from t2t_repro import registry
from t2t_repro.bin import t2t_ablate
from t2t_repro.metrics.significance import welch
from t2t_repro.run.directory import Run


@pytest.mark.slow
@pytest.mark.usefixtures("eagerly")
def test_a_users_sets_are_compared_over_sentences_and_then_over_seeds(call, speck, data_dir):
    @registry.register_hparams
    def wider():
        return registry.hparams("transformer_speck").updated({"filter_size": width})

    width = 24
    flags = [flag for flag in speck if "hparams_set" not in flag]
    flags += ["--sets=transformer_speck,wider", "--train_steps=1", "--output_dir=out"]
    assert " over sentences |" in call(t2t_ablate, *flags).out
    finished = call(t2t_ablate, *flags, "--seeds=1,2")
    assert ("Run 1 of" in finished.err, " over seeds |" in finished.out) == (False, True)
    assert Path("out/table.md").read_text() == finished.out
    assert Path("out/curves.png").read_bytes().startswith(b"\x89PNG")

    options = {"problem": "few_pairs", "data_dir": data_dir, "train_steps": 1, "output_dir": "out"}
    first, second = t2t_repro.compare_sets(["wider", "transformer_speck"], seeds=[1, 2], **options)
    runs = [
        [Run.open(Path(f"out/{row['set']}-seed{n}")) for n in (1, 2)] for row in (first, second)
    ]
    assert [own[0].settings.hparams.filter_size for own in runs] == [24, 16]
    finals = [[run.records()[-1] for run in own] for own in runs]
    scores = [[final["bleu"] for final in own] for own in finals]
    assert (first["p_value"], second["p_value"]) == (None, welch(*scores))
    assert second["vs_first"] == pytest.approx(
        statistics.mean(scores[1]) - statistics.mean(scores[0])
    )
    deviation = statistics.stdev(final["perplexity"] for final in finals[0])
    assert first["perplexity_deviation"] == pytest.approx(deviation)
    with Path("out/table.csv").open(encoding="utf-8-sig") as file:
        assert list(next(csv.DictReader(file))) == list(first)

    assert "another train_steps" in call(t2t_ablate, *flags, "--train_steps=2").refusal()
    width = 32
    assert "another filter_size than wider has now" in call(t2t_ablate, *flags).refusal()
    assert "unknown hparams set" in call(t2t_ablate, *flags, "--sets=absent").refusal()
    assert "or else --sets" in call(t2t_ablate, *flags, "--rows=A").refusal()
