import csv
import io
import json
from pathlib import Path

import pytest

from t2t_repro import registry
from t2t_repro.analysis import series
from t2t_repro.analysis.ablation import Result, Table
from t2t_repro.analysis.table3 import ROWS, choose_rows
from t2t_repro.bin import t2t_ablate
from t2t_repro.config import HParams
from t2t_repro.metrics.bleu import BLEU
from t2t_repro.run.directory import Run
from t2t_repro.training import cost
from t2t_repro.training.reporting import TrainingResult

# N, d_model, d_ff, h, d_k, d_v, P_drop, ε_ls, and any parameters, in millions.
PAPER = {
    "base": (6, 512, 2048, 8, 64, 64, 0.1, 0.1, 65),
    "heads_1": (6, 512, 2048, 1, 512, 512, 0.1, 0.1, 65),
    "heads_4": (6, 512, 2048, 4, 128, 128, 0.1, 0.1, 65),
    "heads_16": (6, 512, 2048, 16, 32, 32, 0.1, 0.1, 65),
    "heads_32": (6, 512, 2048, 32, 16, 16, 0.1, 0.1, 65),
    "keys_16": (6, 512, 2048, 8, 16, 64, 0.1, 0.1, 58),
    "keys_32": (6, 512, 2048, 8, 32, 64, 0.1, 0.1, 60),
    "layers_2": (2, 512, 2048, 8, 64, 64, 0.1, 0.1, 36),
    "layers_4": (4, 512, 2048, 8, 64, 64, 0.1, 0.1, 50),
    "layers_8": (8, 512, 2048, 8, 64, 64, 0.1, 0.1, 80),
    "hidden_256": (6, 256, 2048, 8, 32, 32, 0.1, 0.1, 28),
    "hidden_1024": (6, 1024, 2048, 8, 128, 128, 0.1, 0.1, 168),
    "filter_1024": (6, 512, 1024, 8, 64, 64, 0.1, 0.1, 53),
    "filter_4096": (6, 512, 4096, 8, 64, 64, 0.1, 0.1, 90),
    "dropout_0": (6, 512, 2048, 8, 64, 64, 0.0, 0.1, 65),
    "dropout_02": (6, 512, 2048, 8, 64, 64, 0.2, 0.1, 65),
    "smoothing_0": (6, 512, 2048, 8, 64, 64, 0.1, 0.0, 65),
    "smoothing_02": (6, 512, 2048, 8, 64, 64, 0.1, 0.2, 65),
    "learned_positions": (6, 512, 2048, 8, 64, 64, 0.1, 0.1, 65),
    "big": (6, 1024, 4096, 16, 64, 64, 0.3, 0.1, 218),  # printed as 213: no vocabulary fits all
}


def columns(h):
    sizes = h.num_hidden_layers, h.hidden_size, h.filter_size, h.num_heads, h.key_size, h.value_size
    return (*sizes, h.layer_prepostprocess_dropout, h.label_smoothing)


def test_every_row_is_a_set_with_the_papers_values_and_parameters():
    sets = {row.name: registry.hparams(f"table3_{row.name}") for row in ROWS}
    found = {n: (*columns(h), round(cost.parameters(h, 41_100) / 1e6)) for n, h in sets.items()}
    assert found == PAPER
    assert [name for name, h in sets.items() if h.pos == "learned"] == ["learned_positions"]
    assert [h.train_steps for h in sets.values()] == [100_000] * 19 + [300_000]
    assert all(row.millions in (None, PAPER[row.name][-1]) for row in ROWS[:-1])


def test_rows_scale_in_proportion():
    rows = {row.name: row.applied_to(registry.hparams("transformer_tiny")) for row in ROWS}
    assert [rows[f"heads_{n}"].num_heads for n in (1, 4, 16, 32)] == [1, 2, 8, 16]
    assert [rows[f"layers_{n}"].num_hidden_layers for n in (2, 4, 8)] == [1, 3, 5]
    assert columns(rows["keys_16"]) == (4, 128, 256, 4, 8, 32, 0.05, 0.1)
    assert columns(rows["big"]) == (4, 256, 512, 8, 32, 32, 0.15, 0.1)
    assert rows["big"].train_steps == 3 * rows["base"].train_steps
    narrow = choose_rows(["hidden_256"])[1].applied_to(HParams(attention_key_channels=128))
    assert (narrow.key_size, narrow.value_size) == (8, 32)


def test_rows_are_chosen_by_group_or_name():
    names = [row.name for row in choose_rows(["e", "keys_32", "B"])]
    assert names == ["base", "keys_16", "keys_32", "learned_positions"]
    assert choose_rows(["all"]) == list(ROWS)


def table(problem="corpus", **scores):
    results = {
        name: [Result(seed, 5.0, score, 1000) for seed, score in enumerate(values)]
        for name, values in scores.items()
    }
    return Table(problem, False, "transformer_base", "9 steps", BLEU, HParams(), results)


def test_noise_is_two_standard_errors_of_the_pooled_variance():
    # Each row's variance is 2, so a difference of means has the standard error √2.
    lines = table(base=[29, 31], heads_1=[26.1, 28.1], heads_4=[26.2, 28.2]).markdown().splitlines()
    assert "| 27.10 ± 1.41 | -2.90 | 0.00M | 5.29 | 24.9 |" in lines[5]
    assert "| 27.20 ± 1.41 | (-2.80) |" in lines[6]
    assert "nothing is known of the noise" in table(base=[30], heads_1=[29.9]).markdown()


@pytest.mark.parametrize("name", ["=1+1", "+x", "-x", "@SUM(A1)", "\t=x", " =x", '=a,"b"\nc'])
def test_text_in_the_csv_is_never_a_formula_and_numbers_stay_numbers(name):
    records = list(csv.DictReader(io.StringIO(table(name, base=[30], heads_1=[28]).csv())))
    assert records[1]["problem"] == f"'{name}"
    assert float(records[1]["bleu_vs_base"]) == -2


def test_text_in_the_markdown_stays_text():
    assert "on \\<b\\>\\*x\\* y\\|my_corpus," in table("<b>*x*\ny|my_corpus", base=[1]).markdown()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--rows=heads_2"], "unknown row 'heads_2'. Did you mean heads_"),
        (["--rows=F"], "Choose from: A, B, C, D, E, all, base"),
        ([], "--rows is needed"),
        (["--rows=A", "--seeds=one"], "--seeds: expected a whole number"),
        (["--rows=A", "--hparams=hidden_size=24"], "the row heads_32 does not fit this set"),
    ],
)
def test_a_mistake_is_refused_before_any_work(call, flags, message):
    assert message in call(t2t_ablate, *flags).refusal()
    assert not list(Path().iterdir())


@pytest.mark.slow
@pytest.mark.usefixtures("eagerly")
def test_an_ablation_outlives_a_failure_and_a_stop_and_trains_only_what_is_missing(
    call, speck, monkeypatch
):
    train, trained = series.train, []
    mishaps = {"dropout_0-seed1": RuntimeError("a device fell over")}

    def eventful(options, hparams):
        if isinstance(mishap := mishaps.pop(options.output_dir.name, None), Exception):
            raise mishap
        trained.append(options.output_dir.name)
        return mishap or train(options, hparams)

    def seeds():
        lines = Path("out/table.csv").read_text("utf-8-sig").splitlines()
        return {record["row"]: int(record["seeds"]) for record in csv.DictReader(lines)}

    monkeypatch.setattr(series, "train", eventful)
    flags = [*speck, "--output_dir=out", "--train_steps=2", "--hparams=beam_size=1"]
    done = call(t2t_ablate, *flags, "--rows=dropout_0,E")
    assert "a device fell over" in done.err
    assert "dropout_0-seed1 failed; the others are in out/table.md" in done.err.splitlines()[-1]
    assert (done.status, seeds()) == (2, {"base": 1, "learned_positions": 1})

    mishaps["base-seed7"] = TrainingResult(None, 1, True, stopped_by_signal=15)
    assert call(t2t_ablate, *flags, "--rows=base", "--seeds=1,7").status == 143
    done = call(t2t_ablate, *flags, "--rows=base", "--seeds=1,7")
    assert trained == ["base-seed1", "learned_positions-seed1", "base-seed7", "base-seed7"]
    assert (done.status, seeds()) == (0, {"base": 2, "learned_positions": 1})

    run = Run.open(Path("out/learned_positions-seed1"))
    assert (run.settings.hparams.pos, run.settings.hparams.train_steps) == ("learned", 2)
    final = json.loads((run.path / "metrics.jsonl").read_text().splitlines()[-1])
    assert f"| (E) learned_positions | pos=learned | 1 | {final['perplexity']:.2f} |" in done.out
    assert done.out == Path("out/table.md").read_text("utf-8")
    assert "transformer_speck, beam_size=1 on few_pairs (synthetic data), 2 steps" in done.out
    assert Path("out/table.png").read_bytes().startswith(b"\x89PNG")
    for checkpoint in Path("out").rglob("*.npz"):
        checkpoint.unlink()
    other = call(t2t_ablate, *flags, "--rows=E", "--train_steps=3")
    assert "was started with train_steps=2, not 3" in other.refusal()
