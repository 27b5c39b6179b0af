"""The best checkpoint, early stopping, fine-tuning and the preflight, through the trainer."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from t2t_repro.bin import t2t_decoder, t2t_eval, t2t_trainer
from t2t_repro.data.directory import DataDirectory
from t2t_repro.inference.evaluation import Evaluation
from t2t_repro.metrics import Score
from t2t_repro.metrics.bleu import BLEU
from t2t_repro.run.directory import Run
from t2t_repro.training import preflight
from t2t_repro.training.reporting import validation
from t2t_repro.training.update.train_step import TrainStep


@pytest.mark.slow
@pytest.mark.usefixtures("eagerly")
def test_the_best_weights_outlive_pruning_and_resuming_and_a_stall_ends_the_run(
    call, speck, monkeypatch
):
    scores = iter([(0, 3.0), (0, 2.0), (9, 2.5), (8, 1.0), (9, 2.6), *[(1, 1.0)] * 9])

    def scripted(*arguments):
        bleu, loss = next(scores)
        return Evaluation(loss, 1.0, BLEU, Score(bleu), "greedy", [], 0)

    monkeypatch.setattr(validation, "evaluate", scripted)
    flags = [*speck, "--output_dir=run", "--hparams=checkpoint_steps=2,average_checkpoints=1"]
    first = call(t2t_trainer, *flags, "--train_steps=6")
    assert first.err.count("the best so far") == 3  # equal scores are ranked by their loss
    checkpoints = Run.open(Path("run")).checkpoints
    at_six = dict(np.load(checkpoints.path("weights", 6)))

    flags += ["--train_steps=99", "--eval_early_stopping_steps=4", "--keep_checkpoint_max=1"]
    for _ in range(2):  # the same command again does not go on
        result = call(t2t_trainer, *flags)
        assert "Stopped early: no evaluation has bettered step 6." in result.err
        assert (checkpoints.steps("weights"), checkpoints.steps("best")) == ([6, 10], [6])
    assert checkpoints.resumable_steps() == [6, 10]
    best = np.load(checkpoints.path("best", 6))
    assert all(np.array_equal(best[name], weight) for name, weight in at_six.items())
    assert "Using step 6" in call(t2t_decoder, result.err.split()[-1]).err


@pytest.mark.slow
@pytest.mark.usefixtures("eagerly")
def test_an_evaluation_that_a_stop_cut_short_is_made_on_resuming(call, speck, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    flags = [*speck, "--output_dir=run", "--local_eval_frequency=2", "--train_steps=3"]
    with monkeypatch.context() as patch:
        patch.setattr(validation, "evaluate", interrupt)
        assert call(t2t_trainer, *flags).status == 130
    assert re.search(
        "Resuming at step 2.*\nCounted.*\nStep 2, development", call(t2t_trainer, *flags).err
    )


@pytest.mark.slow
def test_mixed_precision_is_evaluated_and_stored_as_the_decoder_sees_it(call, speck):
    flags = ["--output_dir=run", "--hparams=precision=float16", "--local_eval_frequency=2"]
    assert "(float16)" in call(t2t_trainer, *speck, *flags, "--train_steps=4").err
    _, training, dev, final = map(json.loads, Path("run/metrics.jsonl").read_text().splitlines())
    assert training["loss_scale"] > 1
    assert 0 < training["gradient_norm"] < 100
    loss = json.loads(call(t2t_eval, "--output_dir=run", "--json").out)["loss"]
    assert [dev["loss"], final["loss"]] == pytest.approx([loss, loss], rel=1e-6)


@pytest.mark.slow
@pytest.mark.usefixtures("eagerly")
def test_fine_tuning_starts_from_the_parents_weights_and_vocabulary_and_outlives_it(
    call, speck, copied_run
):
    usr_dir, problem, _, _ = speck
    flags = [usr_dir, problem, "--warm_start_from=copy", "--output_dir=child"]
    flags += ["--local_eval_frequency=0", "--hparams=learning_rate=0"]
    assert call(t2t_trainer, *flags, "--train_steps=1").status == 0
    child = Run.open(Path("child"))
    parents, ours = (np.load(run.checkpoints.for_decoding().path) for run in (copied_run, child))
    assert all(np.array_equal(ours[name], parents[name]) for name in parents)
    [folder] = Path("t2t_data").glob("few_pairs-*")
    assert DataDirectory.open(folder).vocabulary_sha256 == copied_run.settings.vocabulary_sha256

    shutil.rmtree("copy")
    shutil.rmtree("t2t_data")
    assert "Resuming at step 1" in call(t2t_trainer, *flags, "--train_steps=2").err


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--hparams=num_heads=2", "copy has num_heads=4, not 2"),
        ("--hparams_set=transformer_base", "copy has num_hidden_layers=2, not 6"),
        ("--vocab_size=500", "copy has --vocab_size=800, not 500"),
        ("--output_dir=copy", "copy was started without --warm_start_from"),
        ("--warm_start_from=copy/checkpoints/weights-300.npz", "weights-00000300.npz"),
        ("--warm_start_from=absent", "absent is not a run"),
    ],
)
def test_fine_tuning_refuses_what_the_parent_does_not_fit(call, copied_run, flag, message):
    assert message in call(t2t_trainer, "--warm_start_from=copy", flag).refusal()
    assert [path.name for path in Path().iterdir()] == ["copy"]


@pytest.mark.slow
def test_a_preflight_tries_the_longest_sentences_projects_the_run_and_leaves_nothing(
    call, speck, monkeypatch
):
    now, lengths = [0.0], []

    def taking(seconds, method):
        def timed(self, *arguments, **keywords):
            now[0] += seconds
            if method.__name__ == "accumulate":
                lengths.extend(batch.length for batch in arguments[0])
            return method(self, *arguments, **keywords)

        return timed

    monkeypatch.setattr(preflight.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(TrainStep, "accumulate", taking(3, TrainStep.accumulate))
    monkeypatch.setattr(TrainStep, "apply", taking(1, TrainStep.apply))
    flags = ["--preflight", "--cpu_replicas=3", "--train_steps=900"]
    flags.append("--hparams=tokens_per_bucket=100")
    report = call(t2t_trainer, *speck, *flags).out
    assert max(lengths) == 256
    assert re.search(r"One against the CPU +agree.*\nAll 3 against one +agree", report)
    assert re.search(r"Evaluation .* every 1,500 steps", report)
    assert re.search(r"Peak memory +\d+\.\d GB", report)
    assert "All-reduce and optimizer  1.000 s" in report
    # Three buckets on three replicas are one round: 4 s an update, give or take its work.
    minutes = float(re.search(r"about (.+) minutes for 900 steps", report)[1])
    assert minutes == pytest.approx(60, abs=10)
    assert not list(Path().iterdir())


@pytest.mark.slow
@pytest.mark.usefixtures("eagerly")
@pytest.mark.parametrize(("minutes", "warned"), [(1e-6, True), (1000, False)])
def test_a_budget_that_start_up_has_used_is_warned_of(call, speck, minutes, warned):
    flags = [*speck, f"--train_minutes={minutes}", "--train_steps=1", "--local_eval_frequency=0"]
    assert ("warning: start-up" in call(t2t_trainer, *flags).err) == warned
    assert "has used its budget: 1 step in" in call(t2t_trainer, *flags).err


@pytest.mark.usefixtures("eagerly")
def test_chinese_is_scored_by_its_own_tokeniser_in_training(call):
    lines = [f"{n} dogs run.\t{n}只小狗在公园里跑来跑去。\n" for n in range(30)]
    Path("a.tsv").write_text("".join(lines), "utf-8")
    hparams = "--hparams=num_hidden_layers=1,hidden_size=8,tokens_per_update=64,extra_length=1"
    flags = ["--problem=parallel_text", "--train_files=a.tsv", "--vocab_size=300", hparams]
    assert "(beam 4, tok:zh)" in call(t2t_trainer, *flags, "--train_steps=1").out


@pytest.mark.slow
@pytest.mark.usefixtures("eagerly")
@pytest.mark.parametrize(("of_average", "kept"), [(8, "best-00000002"), (9, "average-00000008")])
def test_after_a_stall_an_average_must_match_the_best(call, speck, monkeypatch, of_average, kept):
    scores = iter([9, 1, 1, 1, of_average, 9])
    monkeypatch.setattr(
        validation,
        "evaluate",
        lambda *_: Evaluation(1.0, 1.0, BLEU, Score(next(scores)), "", [], 0),
    )
    flags = ["--output_dir=run", "--hparams=checkpoint_steps=1,average_checkpoints=2"]
    flags += ["--local_eval_frequency=2", "--eval_early_stopping_steps=6", "--train_steps=99"]
    assert "sacreBLEU 9.00" in call(t2t_trainer, *speck, *flags).out
    assert Run.open(Path("run")).checkpoints.for_decoding().path.stem == kept
