"""What a run takes from its parent, and what it hands over."""

import dataclasses
import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import t2t_repro
from t2t_repro import registry
from t2t_repro.base.errors import UserError
from t2t_repro.bin import t2t_trainer
from t2t_repro.data.directory import DataDirectory
from t2t_repro.data.examples import side_of_shard
from t2t_repro.data.sources import Sources
from t2t_repro.problems.demo import sentence
from t2t_repro.run.directory import Run
from t2t_repro.training.setup import fine_tuning
from t2t_repro.training.setup.configuring import configure
from t2t_repro.training.setup.options import TrainingOptions
from tests.data.readers.saving import as_json_lines, as_tmx, as_tsv, save

TESTS = Path(__file__).parents[1]
RECORDED = TESTS / "convert/published/recorded"
PAIRS = [sentence(rng) for rng in [random.Random("tuning")] for _ in range(40)]
QUICK = ["--train_steps=1", "--local_eval_frequency=0", "--output_dir=child"]


def configured(parent, files, **flags):
    names = [str(path) for path in save(files)]
    flags = {"problem": "parallel_text", "train_files": [",".join(names)], **flags}
    return configure(TrainingOptions(warm_start_from=Path(parent), **flags))


def first_pair(config):
    pair = next(config.problem.pairs(Path(), Path(), "train"))
    return pair[:: -1 if config.problem.reverse else 1]


def imported(model):
    return t2t_repro.import_model(RECORDED / model, languages="en,de", output_dir="parent")


def stored(side):
    [manifest] = Path("t2t_data").glob("*/data.json")
    data = DataDirectory.open(manifest.parent)
    [shard] = data.path.glob("train-*")
    ids, starts = side_of_shard(shard, side)
    return np.split(ids, starts[1:])


@pytest.mark.parametrize("name", ["transformer_tiny", "transformer_tiny_v2", "transformer_big"])
def test_the_recipe_is_gentle_and_follows_the_corpus(name):
    parent = registry.hparams(name)
    small, large = (parent.updated(fine_tuning.recipe(parent, n, None)) for n in (10**4, 10**7))
    assert small.learning_rate <= (parent.learning_rate or 1e-3) / 5
    assert (small.learning_rate_schedule, small.average_checkpoints) == ("linear", 1)
    assert small.train_steps < 100 < large.train_steps
    assert small.checkpoint_steps <= small.train_steps / 4
    assert small.tokens_per_update <= large.tokens_per_update <= parent.tokens_per_update


def test_a_parents_start_in_both_directions_is_not_repeated():
    parent = registry.hparams("transformer_tiny_long_v3")
    assert parent.both_directions_steps
    assert not fine_tuning.for_task(parent, "translation").both_directions_steps


@pytest.mark.parametrize(
    "flag", ["--problem=text2text", "--corpus_tags=xx", "--warm_start_from=parent"]
)
def test_both_directions_are_refused_where_the_sides_are_not_alike(call, flag):
    imported("t5")
    save({"a.tsv": as_tsv([("en", "de"), *PAIRS])})
    flags = ["--problem=parallel_text", "--train_files=a.tsv", *QUICK, flag]
    refusal = call(t2t_trainer, *flags, "--hparams=both_directions_steps=9").refusal()
    assert "both_directions_steps=0" in refusal
    assert not Run.exists(Path("child"))


def test_the_users_own_values_stand_above_the_recipe(trained_run):
    flags = {"hparams": "learning_rate=0.5", "train_steps": 7}
    hparams = configured(trained_run.path, {"a.tsv": as_tsv(PAIRS)}, **flags).hparams_for(10**6)
    assert (hparams.learning_rate, hparams.train_steps) == (0.5, 7)


@pytest.mark.usefixtures("eagerly")
def test_a_parent_that_is_not_beaten_stays_the_model(call, copied_run):
    held_out = copied_run.held_out("dev")[:6]
    copied_run.path.joinpath("dev.jsonl").write_text(as_json_lines(held_out))
    counts = copied_run.settings.held_out_pairs | {"dev": 6}
    Run(
        copied_run.path, dataclasses.replace(copied_run.settings, held_out_pairs=counts)
    ).save_settings()
    save({"a.tsv": as_tsv(PAIRS[2:]), "dev.tsv": as_tsv(PAIRS[:2])})
    flags = ["--warm_start_from=copy", "--problem=parallel_text", "--output_dir=child"]
    flags += ["--train_files=a.tsv", "--dev_files=dev.tsv", "--train_steps=2"]
    ruinous = "--hparams=learning_rate=1,average_checkpoints=2,checkpoint_steps=1,extra_length=5"
    result = call(t2t_trainer, *flags, ruinous, "--hparams=beam_size=1")
    assert "No evaluation beat the parent" in result.err
    child = Run.open(Path("child"))
    parents, ours = (np.load(run.checkpoints.for_decoding().path) for run in (copied_run, child))
    assert all(np.array_equal(ours[name], parents[name]) for name in parents)
    assert [r["step"] for r in child.records() if r["kind"] == "dev"] == [0, 1, 2]
    before, after = (r["bleu"] for r in child.records() if r["kind"] == "general")
    assert before == after > 50
    assert (
        f"held-out text: sacreBLEU {before:.2f} before fine-tuning, {after:.2f} after" in result.out
    )
    assert child.settings.languages == ["en", "de"]


@pytest.mark.parametrize("parent", ["t5", "marian_mt", "own"])
@pytest.mark.parametrize(
    "files",
    [
        {"a.tsv": as_tsv(pair[::-1] for pair in [("en-GB", "Deutsch"), *PAIRS])},
        {"a.jsonl": as_json_lines({"de": de, "en": en} for en, de in PAIRS)},
        {"a.tmx": as_tmx(PAIRS).replace('srclang="en"', 'srclang="de"')},
        {f"a.{tag}": "".join(f"{p[n]}\n" for p in PAIRS) for tag, n in (("de", 1), ("en", 0))},
        {"a.tsv": as_tsv(("deu", "eng", de, en) for en, de in PAIRS)},
        {"a.tsv": as_tsv(PAIRS)},
        {"a.tsv": as_tsv([("fr", "de", "en"), *(("Oui.", de, en) for en, de in PAIRS)])},
    ],
    ids=["header", "keys", "tmx", "suffixes", "codes", "unnamed", "three"],
)
def test_text_is_put_in_the_parents_direction(trained_run, parent, files):
    config = configured(trained_run.path if parent == "own" else imported(parent), files)
    assert first_pair(config) in PAIRS
    assert [name[:2] for name in config.settings.languages] == ["en", "de"]


@pytest.mark.parametrize("flags", [{"languages": "de,en"}, {"problem": "parallel_text_rev"}])
def test_a_run_of_our_own_learns_any_pair_that_is_named(trained_run, flags):
    config = configured(trained_run.path, {"a.tsv": as_tsv([("en", "de"), *PAIRS])}, **flags)
    assert (first_pair(config)[::-1] in PAIRS, config.settings.languages) == (True, ["de", "en"])
    assert config.settings.hparams.learning_rate == trained_run.settings.hparams.learning_rate


@pytest.mark.parametrize(
    ("model", "prefix"), [("t5", "translate English to French:"), ("marian", ">>fra<<")]
)
def test_another_pair_gets_its_own_prompt_or_tag(model, prefix):
    config = configured(imported(model), {"a.tsv": as_tsv([("en", "fr"), *PAIRS])})
    source = config.vocabulary.source
    expected = source.numbered([prefix]) if model == "marian" else source.encode([prefix])[0]
    languages = ["en", "fra" if model == "marian" else "fr"]  # the model's own names
    assert (config.vocabulary.prefix, config.settings.languages) == (expected, languages)


@pytest.mark.parametrize("model", ["t5", "marian"])
@pytest.mark.parametrize(
    ("header", "flags"), [("en es", {}), ("fr de", {}), ("de en", {"languages": "de,en"})]
)
def test_a_pair_that_an_imported_model_lacks_is_refused(model, header, flags):
    with pytest.raises(UserError, match="has no prompt or tag for"):
        configured(imported(model), {"a.tsv": as_tsv([header.split(), *PAIRS])}, **flags)


@pytest.mark.usefixtures("eagerly")
def test_the_unknown_piece_is_never_a_target(call):
    vocabulary = Run.open(imported("t5")).vocabulary()
    good = [(f"The dog {'a' * n}.", f"Der Hund {'e' * n}.") for n in range(1, 21)]
    odd = [("A sign.", "Der Hund ☃."), ("A name.", "Der Hund Жук.")]
    save({"a.tsv": as_tsv([("en", "de"), *good, *odd]), "dev.tsv": "en\tde\nNo.\tNein.\n"})
    save({"b.tsv": as_tsv([("en", "fr"), *good, *odd]), "fr.tsv": "en\tfr\nNo.\tNon.\n"})
    flags = ["--warm_start_from=parent", *QUICK]
    refusal = call(t2t_trainer, *flags, "--train_files=b.tsv", "--dev_files=fr.tsv").refusal()
    assert "cannot spell 1.0% of the targets' characters, such as '☃'" in refusal
    result = call(t2t_trainer, *flags, "--train_files=a.tsv", "--dev_files=dev.tsv")
    assert "cannot spell their targets: 2 of 22 pairs" in result.err
    assert len(targets := stored(1)) == 20
    assert not any(vocabulary.target.unknown in ids for ids in targets)


@pytest.mark.slow
@pytest.mark.usefixtures("eagerly")
def test_a_tagged_parent_passes_on_the_tag_that_fits(call):
    parent = Run.open(shutil.copytree(TESTS / "released/f4dc44d/tagged", Path("parent")))
    save({"a.tsv": as_tsv(pair[::-1] for pair in [("en", "de"), *PAIRS]), "b.tsv": as_tsv(PAIRS)})
    flags = ["--warm_start_from=parent", *QUICK]
    assert "has several directions" in call(t2t_trainer, *flags, "--train_files=b.tsv").refusal()
    assert call(t2t_trainer, *flags, "--train_files=a.tsv").status == 0
    settings = Run.open(Path("child")).settings
    [tag] = (tag for tag, pair in parent.settings.tags.items() if pair == ["de", "en"])
    assert (settings.tags, settings.tag) == ({tag: ["de", "en"]}, tag)
    assert {ids[0] for ids in stored(0)} == {*parent.tagged(tag).vocabulary().prefix}
    assert (
        "Resuming"
        in call(t2t_trainer, *flags[:1], "--output_dir=child", "--train_steps=2", QUICK[1]).err
    )


@pytest.mark.slow_after_the_first
@pytest.mark.usefixtures("eagerly")
@pytest.mark.parametrize(
    ("target", "metric"),
    [
        ("Nummer {}", "chrf"),
        ("die {}. Zahl", "chrf"),
        ("das ist die Nummer {}", "bleu"),
        ("这是第{}个号码", "bleu"),
    ],
)
def test_short_targets_are_judged_by_chrf_and_a_run_keeps_its_measure(call, target, metric):
    save({"a.tsv": as_tsv((f"this is number {n}", target.format(n)) for n in range(30))})
    small = "--hparams=num_hidden_layers=1,hidden_size=8,tokens_per_update=64,extra_length=1"
    flags = ["--problem=parallel_text", "--train_files=a.tsv", "--vocab_size=300", small]
    flags += ["--hparams=beam_size=1", "--output_dir=run", "--local_eval_frequency=1"]
    flags += ["--languages=en,zh"] * (not target.isascii())
    result = call(t2t_trainer, *flags, "--train_steps=2")
    run = Run.open(Path("run"))
    assert (run.settings.metric, "chrF" in result.out) == (metric, metric == "chrf")
    best = max(record[metric] for record in run.records() if record["kind"] == "dev")
    assert run.checkpoints.for_decoding("best")["dev/score"] == pytest.approx(best)
    if target == "Nummer {}":  # as if an earlier release had begun it
        fields = json.loads(Path("run/run.json").read_text())
        del fields["metric"]
        Path("run/run.json").write_text(json.dumps(fields))
        assert "sacreBLEU" in call(t2t_trainer, *flags, "--train_steps=3").out


def test_tags_that_name_targets_are_chosen_by_the_texts_own(copied_run):
    unnamed = ["source", "target"]
    changes = {"languages": unnamed, "tags": {"<de>": unnamed, "<fr>": unnamed}, "tag": "<de>"}
    parent = Run(copied_run.path, dataclasses.replace(copied_run.settings, **changes))

    def tag_for(header):
        save({"a.tsv": as_tsv([*header, *PAIRS])})
        problem = registry.problem("parallel_text", Sources(train_files=["a.tsv"]))
        return fine_tuning.inherit(parent, problem).selection.tag

    assert [tag_for([("en", target)]) for target in ("French", "de")] == ["<fr>", "<de>"]
    for header in [], [("en", "es")]:
        with pytest.raises(UserError, match="Give one as --corpus_tags"):
            tag_for(header)


def test_files_need_no_problem_and_a_reversal_needs_names(trained_run):
    files = {"a.tsv": as_tsv(PAIRS)}
    assert configured(trained_run.path, files, problem=None).settings.problem == "parallel_text"
    with pytest.raises(UserError, match="do not say which side is which"):
        configured(trained_run.path, files, problem="parallel_text_rev")
