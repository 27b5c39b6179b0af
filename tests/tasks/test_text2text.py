import itertools
import json
import random
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import t2t_repro
from t2t_repro import UserError, registry
from t2t_repro.bin import t2t_datagen, t2t_decoder, t2t_eval, t2t_trainer
from t2t_repro.data.directory import DataDirectory
from t2t_repro.data.sources import Sources
from t2t_repro.run.directory import Run
from t2t_repro.text.pairs import references_of
from tests.tasks.examples import SMALL, run_example, served

STARS = {"fine": "five stars", "dull": "one star", "fair": "three"}
SOUNDS = {"ч": "tʃ", "а": "aː", "к": "kʰ", "о": "oʊ", "н": "n"}


def reviews(count=300):
    rng = random.Random(0)
    words = [
        "the",
        "a",
        "plot",
        "cast",
        "film",
        "long",
        "story",
        "was",
        "and",
        "rather",
        "quite",
        "very",
        "music",
        "ending",
    ]
    for number in range(count):
        verdict = rng.choice([*STARS])
        yield f"{' '.join(rng.choices(words, k=6))} {verdict} film {number}.", STARS[verdict]


def write_table(name, rows, delimiter="\t"):
    Path(name).write_text("".join(f"{delimiter.join(row)}\n" for row in rows), "utf-8")


def pairs_of(name, split="train", **flags):
    problem = registry.problem("text2text", Sources(train_files=[name], **flags))
    problem.check_text()
    return list(problem.pairs(Path(), Path(), split))


def test_the_pages_example_learns_labels_and_every_search_gives_only_those(call):
    write_table("reviews.csv", [("stars", "review"), *(p[::-1] for p in reviews())], ",")
    trained, scored, decoded = run_example(call, "text2text.md", 60, "tokens_per_update=512")
    assert "only the 3 labels" in trained.err
    assert "accuracy    100.00" in scored.out
    assert decoded.out.strip() in STARS.values()
    run = Run.open(Path("rater"))
    assert run.settings.metric == "accuracy"
    assert Path("predicted.txt").read_text().splitlines() == [t for _, t in run.held_out("dev")]

    lines = ["what is this", "日本", "the plot was dull film 3.", ""]
    model = t2t_repro.load("rater")
    ranked = [[own.text for own in beams] for beams in model.n_best(lines[:3], beam_size=8)]
    assert all(sorted(texts) == sorted(STARS.values()) for texts in ranked)
    hot = model.translate(lines[:1] * 30, sampling_method="random", sampling_temp=100)
    assert {*hot} == {*STARS.values()}
    expected = [*(texts[0] for texts in ranked), ""]
    assert served(t2t_repro.export_model("rater"), lines) == expected
    assert t2t_repro.load("rater", engine="ctranslate2").translate(lines) == expected
    with pytest.raises(UserError, match="could forbid a label"):
        model.translate(lines, min_length=9)
    assert model.evaluate("reviews.csv")["trained_on"] == 300 - len(run.held_out("dev"))
    overwriting = ["--test_files=reviews.csv", "--decode_to_file=reviews.csv"]
    assert "overwrite" in call(t2t_eval, "--output_dir=rater", *overwriting).refusal()


@pytest.mark.parametrize("problem", ["text2text", "text2text_rev"])
def test_words_are_spelt_in_characters_and_phonemes_stay_whole(call, problem):
    words = ["".join(letters) for letters in itertools.product(SOUNDS, repeat=4)]
    pairs = [(word, " ".join(SOUNDS[letter] for letter in word)) for word in words]
    write_table("words.tsv", pairs)
    run = t2t_repro.train(
        problem=problem,
        train_files="words.tsv",
        corpus_tags="xx",
        train_steps=400,
        hparams=f"{SMALL},tokens_per_update=256,pos=sinusoidal,layer_prepostprocess_dropout=0",
    )
    model, order = t2t_repro.load(run), -1 if problem.endswith("_rev") else 1
    sources, targets = zip(*(pair[::order] for pair in pairs[::60]), strict=True)
    assert model.translate(sources) == list(targets)
    assert {len(model.encode(text, target=True)) for text in targets} == {5}
    assert Run.open(run).settings.metric == "accuracy"
    if order == 1:
        odd = [*sources, " <xx>  чак ", "чéк 😀", "tʃ n", "", "<xx>"]
        assert served(t2t_repro.export_model(run), odd) == model.translate(odd)


@pytest.mark.usefixtures("eagerly")
def test_long_inputs_are_cut_and_counted_and_lists_are_parts_or_references(call):
    records = [
        {"id": f"p{n}", "source": [text] * (1 + n % 2 * 9), "target": [f"first {n}", "other"]}
        for n, (text, _) in enumerate(reviews(40))
    ]
    Path("papers.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in records))
    flags = ["--problem=text2text", "--train_files=papers.jsonl", "--output_dir=run"]
    flags += ["--train_steps=1", "--eval_early_stopping_metric=token_error_rate"]
    trained = call(t2t_trainer, *flags, f"--hparams={SMALL},max_input_seq_length=30,extra_length=2")
    run = Run.open(Path("run"))
    long = 20 - sum(len(source) > 200 for source, _ in run.held_out("dev"))
    assert f"Cutting the input of {long} of 38 training pairs" in trained.err
    assert (run.settings.labels, run.settings.metric) == ([], "token_error_rate")
    assert [references_of(target)[1:] for _, target in run.held_out("dev")] == [["other"]] * 2

    batches = list(t2t_repro.dataset(output_dir="run").as_numpy_iterator())
    lengths = np.concatenate([np.count_nonzero(inputs, axis=1) for inputs, _ in batches])
    assert (len(lengths), sum(lengths == 30), max(lengths)) == (38, long, 30)
    assert all((inputs == 1).sum(axis=1).tolist() == [1] * len(inputs) for inputs, _ in batches)
    model = t2t_repro.load("run")
    assert all(model.decode(ids).startswith("first") for _, own in batches for ids in own)
    whole = " ".join(records[1]["source"])
    assert model.score([(whole, "first")]) == model.score([(f"{whole} more", "first")])
    decoded = call(t2t_decoder, "--output_dir=run", stdin=f"{whole}\n".encode())
    assert "reads only the first 30" in decoded.err
    scores = json.loads(call(t2t_eval, "--output_dir=run", "--json").out)
    assert scores.keys() >= {"accuracy", "token_error_rate", "rouge1", "rouge2", "rougeL"}
    other = call(t2t_trainer, "--output_dir=run", "--eval_early_stopping_metric=loss")
    assert "by token_error_rate" in other.refusal()


def test_usual_headings_give_the_sides_in_every_format():
    pairs = list(reviews(30))
    rows = [("Label", "id", "Text"), *((t, str(n), s) for n, (s, t) in enumerate(pairs))]
    write_table("a.tsv", rows)
    write_table("a.csv", rows, ";")
    Path("a.jsonl").write_text(
        "".join(f"{json.dumps(dict(zip(rows[0], r, strict=True)))}\n" for r in rows[1:])
    )
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save("a.xlsx")
    for name in ("a.tsv", "a.csv", "a.jsonl", "a.xlsx"):
        assert pairs_of(name, "test", test_files=[name]) == pairs


def test_labels_before_their_text_are_refused_and_numbers_and_languages_are_labels():
    write_table("back.tsv", [pair[::-1] for pair in reviews(60)])
    with pytest.raises(UserError, match="only 3 values"):
        pairs_of("back.tsv")
    rows = [
        (text, str(n % 2), ["en", "de", "fr"][n % 3]) for n, (text, _) in enumerate(reviews(60))
    ]
    write_table("a.tsv", [("sentence", "label", "language"), *rows])
    assert pairs_of("a.tsv", "test", test_files=["a.tsv"]) == [row[:2] for row in rows]
    named = pairs_of("a.tsv", "test", test_files=["a.tsv"], languages="sentence,language")
    assert named == [row[::2] for row in rows]


def test_punctuation_keeps_sources_apart():
    write_table("sums.tsv", [("source", "target"), ("1+23", "24"), ("12+3", "15"), ("7-1", "6")])
    write_table("dev.tsv", [("source", "target"), ("12+3", "15")])
    assert pairs_of("sums.tsv", dev_files=["dev.tsv"]) == [("1+23", "24"), ("7-1", "6")]


@pytest.mark.parametrize("repeats", [8, 40])
def test_parallel_text_refuses_what_its_filters_would_mostly_drop(call, repeats):
    write_table("a.tsv", [(f"{text} " * repeats, label) for text, label in reviews(40)])
    refusal = call(t2t_datagen, "--problem=parallel_text", "--train_files=a.tsv").refusal()
    assert "--problem=text2text" in refusal
    made = call(t2t_datagen, "--problem=text2text", "--train_files=a.tsv")
    counts = DataDirectory.open(Path(made.out.strip())).pair_counts
    assert counts["train"] + counts["dev"] == 40


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--hparams=max_input_seq_length=9"], "is for text2text"),
        (["--hparams=max_input_seq_length=999"], "raise that too"),
        (["--hparams_set=transformer_language_model"], "for language models only"),
        (["--eval_early_stopping_metric=f1"], "translation has bleu, chrf, accuracy"),
        (["--vocab_type=character", "--vocab_size=500"], "Leave out --vocab_size"),
    ],
)
def test_settings_that_do_not_fit_are_refused_before_any_work(call, flags, message):
    assert message in call(t2t_trainer, *flags).refusal()
    assert not any(Path().iterdir())


@pytest.mark.usefixtures("eagerly")
def test_a_student_learns_a_teachers_labels_and_a_translator_can_be_its_parent(call, trained_run):
    write_table("a.tsv", reviews(60))
    flags = {"problem": "text2text", "train_files": "a.tsv", "train_steps": 1}
    tuned = t2t_repro.train(**flags, warm_start_from=trained_run.path, output_dir="tuned")
    settings = Run.open(tuned).settings
    assert (settings.task, settings.labels) == ("text2text", sorted(STARS.values()))
    assert settings.vocabulary_sha256 == trained_run.settings.vocabulary_sha256
    student = t2t_repro.train(**flags, teacher=tuned, hparams=SMALL, local_eval_frequency=0)
    model, teacher = t2t_repro.load(student), t2t_repro.load(tuned)
    inputs, targets = next(iter(t2t_repro.dataset(output_dir=student)))
    sources = [model.decode(ids, source=True) for ids in inputs]
    assert list(map(model.decode, targets)) == teacher.translate(sources)


@pytest.mark.usefixtures("eagerly")
def test_a_copy_and_a_child_read_the_columns_that_the_run_did(call):
    write_table("a.tsv", [("question", "answer"), *((t, s) for s, t in reviews(60))])
    flags = {"train_files": "a.tsv", "train_steps": 1, "local_eval_frequency": 0}
    first = {"problem": "text2text", "languages": "answer,question", "hparams": SMALL}
    run = t2t_repro.train(**flags, **first)
    t2t_repro.save((model := t2t_repro.load(run)).transformer(), "copy", like=run)
    assert t2t_repro.load("copy").evaluate("a.tsv")["loss"] == model.evaluate("a.tsv")["loss"]
    child = t2t_repro.train(**flags, warm_start_from="copy", output_dir="child")
    assert Run.open(child).settings.labels == sorted(STARS.values())


@pytest.mark.usefixtures("eagerly")
def test_sets_can_be_compared_again_though_the_task_has_changed_their_search():
    write_table("a.tsv", reviews(60))
    flags = {"problem": "text2text", "train_files": "a.tsv", "train_steps": 1, "hparams": SMALL}
    [first] = t2t_repro.compare_sets(["transformer_tiny"], **flags)
    [again] = t2t_repro.compare_sets(["transformer_tiny"], **flags)
    assert first["accuracy"] == again["accuracy"]


def test_input_dropout_spares_the_tag_and_the_end():
    write_table("a.tsv", reviews(60))
    flags = {"problem": "text2text", "train_files": "a.tsv", "corpus_tags": "xx"}

    def inputs(rate):
        batches = t2t_repro.dataset(**flags, hparams=f"input_dropout={rate}").as_numpy_iterator()
        return [ids[ids > 0].tolist() for own, _ in batches for ids in own]

    whole, thinned = inputs(0), inputs(0.5)
    assert {(ids[0], ids[-1]) for ids in thinned} == {(whole[0][0], 1)}
    assert 0.5 < sum(map(len, thinned)) / sum(map(len, whole)) < 0.7
