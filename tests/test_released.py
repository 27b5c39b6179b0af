"""What users have stored must open in every later release.

Each folder in released/ was written by the first release of its format. Never change or regenerate
one: add another for a new format. Its text is synthetic, from the demo's grammar.
"""

import json
import shutil
from pathlib import Path

import pytest

from t2t_repro.bin import t2t_avg_all, t2t_decoder, t2t_eval, t2t_trainer

RELEASED = sorted(Path(__file__).with_name("released").glob("format-*"))


@pytest.fixture(params=RELEASED, ids=lambda path: path.name)
def stored(request):
    """The last record of each kind that its release wrote, in a copy of the folder."""
    shutil.copytree(request.param, ".", dirs_exist_ok=True)
    return last_records()


def last_records():
    records = map(json.loads, Path("run/metrics.jsonl").read_text().splitlines())
    return {record["kind"]: record for record in records}


def test_it_decodes_and_scores_as_its_own_release_did(call, stored):
    result = call(t2t_decoder, "--output_dir=run", stdin=b"The bird hears a woman.")
    assert result.out.endswith(" Vogel hört eine Frau.\n")
    assert call(t2t_avg_all, "--model_dir=run", "--output_dir=again").status == 0
    for run in ("run", "again"):
        scores = json.loads(call(t2t_eval, f"--output_dir={run}", "--json").out)
        for name in ("step", "loss", "bleu"):
            assert scores[name] == pytest.approx(stored["final"][name], rel=1e-4)


def test_it_resumes_on_its_data_where_it_was(call, stored):
    step = stored["train"]["step"]
    flags = ["--t2t_usr_dir=corpus", "--data_dir=data", "--output_dir=run"]
    result = call(t2t_trainer, *flags, f"--train_steps={step + 20}", "--local_eval_frequency=0")
    assert f"Resuming at step {step}" in result.err
    resumed = last_records()["train"]
    assert resumed["step"] == step + 20
    assert resumed["loss"] == pytest.approx(stored["train"]["loss"], rel=0.15)
    assert resumed["seconds"] > stored["train"]["seconds"]
