import json
import random
import shutil
from pathlib import Path

import nltk
import pytest

import t2t_repro
from t2t_repro import registry
from t2t_repro.base.storage import exclusive
from t2t_repro.bin import (
    t2t_attention,
    t2t_datagen,
    t2t_decoder,
    t2t_eval,
    t2t_exporter,
    t2t_parseval,
    t2t_trainer,
)
from t2t_repro.data.directory import DataDirectory
from t2t_repro.run.directory import Run
from tests.convert.test_saved_model import ask

SMALL = "num_hidden_layers=1,hidden_size=32,filter_size=32,num_heads=2,tokens_per_update=400"
SENTENCE = "the old dog sees a cat ."
TREE = "(TOP (S (NP (DT the) (JJ old) (NN dog)) (VP (VBZ sees) (NP (DT a) (NN cat))) (. .)))"


def invented_tree(rng):
    def noun_phrase():
        adjectives = (
            f"(JJ {word})" for word in rng.choices(["old", "big", "red"], k=rng.randrange(3))
        )
        noun = rng.choice(["dog", "cat", "bird", "horse"])
        return f"(NP (DT {rng.choice(['the', 'a'])}) {' '.join(adjectives)} (NN {noun}))"

    verb = rng.choice(
        ["(VBZ sleeps)", f"(VBZ sees) {noun_phrase()}", f"(VBZ hears) {noun_phrase()}"]
    )
    return f"( (S {noun_phrase()}\n  (VP {verb}) (. .)))\n"


@pytest.fixture(scope="module")
def parser(common_folder):
    """A run that has learned an invented grammar."""
    folder, rng = common_folder / "parser", random.Random(0)
    with exclusive(common_folder / "parser.lock", "Another process is training.", wait=True):
        if not folder.exists():
            (folder / "trees").mkdir(parents=True)
            (folder / "trees/LICENSE").write_text("Invented for this test.")
            (folder / "trees/all.mrg").write_text("".join(invented_tree(rng) for _ in range(900)))
            t2t_repro.train(
                problem="treebank_parsing",
                train_files=folder / "trees",
                hparams=f"{SMALL},learning_rate=0.02,learning_rate_warmup_steps=10,extra_length=40",
                train_steps=150,
                data_dir=folder / "data",
                output_dir=folder / "run",
            )
    return Run.open(folder / "run")


@pytest.fixture
def parse(call, parser):
    def parse(text, *flags):
        return call(t2t_decoder, f"--output_dir={parser.path}", *flags, stdin=text.encode())

    return parse


def test_it_learns_and_training_eval_and_parseval_agree_on_its_f1(call, parser, parse):
    scores = json.loads(call(t2t_eval, f"--output_dir={parser.path}", "--json").out)
    assert scores["f1"] > 95
    assert (scores["errors"], scores["skipped"], scores["repaired"]) == (0, 0, 0)
    assert (
        json.loads((parser.path / "metrics.jsonl").read_text().splitlines()[-1])["f1"]
        == scores["f1"]
    )

    sentences, trees = zip(*parser.held_out("dev"), strict=True)
    Path("gold").write_text("\n".join(trees))
    Path("test").write_text(parse("\n".join(sentences)).out)
    result = call(t2t_parseval, "--gold=gold", "--test=test", "--json")
    assert (json.loads(result.out)["f1"], result.err) == (scores["f1"], "")


def test_attention_is_drawn_against_the_trees_symbols(call, parser):
    flags = [f"--output_dir={parser.path}", "--text=the old dog sees a cat.", "--tokenize"]
    assert call(t2t_attention, *flags).out == f"{TREE}\n"
    assert '["(S", "(NP", "DT", "JJ", "NN", ")NP", "(VP",' in Path("attention.html").read_text()


def test_raw_text_is_tokenised_and_drawn(parse):
    text = "the old dog sees a cat.\n\nIt's “big” (really).\n"
    result = parse(text, "--tokenize", "--decode_interactive")
    first, blank, last = result.out.splitlines()
    assert (first, blank) == (TREE, "")
    words = ["It", "'s", "``", "big", "''", "-LRB-", "really", "-RRB-", "."]
    assert nltk.Tree.fromstring(last).leaves() == words
    assert "┴" in result.err


def test_nltk_reads_a_word_that_ends_in_a_backslash(parse):
    assert nltk.Tree.fromstring(
        parse("C:\\ a\\/b", "--decode_hparams=beam_size=1").out
    ).leaves() == ["C:-BSL-", "a\\/b"]


def test_a_bad_tree_to_score_names_its_line(parse):
    Path("pairs").write_text(f"{SENTENCE}\t{TREE}\n{SENTENCE}\t{TREE[:-1]}\n")
    assert "pairs, line 2: the tree" in parse("", "--score_file=pairs").refusal()


def test_the_papers_search_reports_its_repairs(parse):
    result = parse(f"{SENTENCE}\n\n{'dog ' * 60}", "--decode_hparams=constrained=false")
    first, _, last = result.out.splitlines()
    assert (first, len(nltk.Tree.fromstring(last).leaves())) == (TREE, 60)
    assert "Repaired 1 of 2 trees." in result.err


@pytest.mark.slow
def test_the_saved_model_gives_the_decoders_trees(call, parser):
    lines = [
        SENTENCE,
        "",
        " f(x) C:\\ -BSL-\t-LSB- <tag:NN> ▁ \u200b a\u2009b e\u0301 ",
        "dog " * 70,
        "x " * 2100,
    ]
    folder = t2t_repro.export_model(parser.path, "served")
    answer, empty = ask("session", folder, [lines, []])
    assert answer["text"][:-1] == t2t_repro.load(parser.path).translate(lines[:-1])
    assert answer["text"][-1] == f"(TOP{' (XX x)' * 2100})"
    assert (answer["text"][0], empty["text"]) == (TREE, [])

    flags = [f"--output_dir={parser.path}", "--export_dir=other"]
    assert (
        "cannot repair"
        in call(t2t_exporter, *flags, "--decode_hparams=constrained=false").refusal()
    )
    assert "feed_next_word" in call(t2t_exporter, *flags, "--format=ctranslate2").refusal()


@pytest.mark.usefixtures("eagerly")
def test_a_run_remembers_its_files_and_notices_when_they_change(call, parser):
    shutil.copytree(parser.path, "run")
    flags = ["--output_dir=run", "--train_steps=151", "--local_eval_frequency=0"]
    assert "Resuming at step 150" in call(t2t_trainer, *flags).err
    Path("others").write_text("".join(invented_tree(random.Random(i)) for i in range(200)))
    assert "has changed" in call(t2t_trainer, *flags, "--train_files=others").refusal()


@pytest.mark.slow
@pytest.mark.usefixtures("eagerly")
def test_the_wsj_trains_and_so_does_it_with_its_parsers_own_output(call, shared_data):
    for number, section in enumerate(range(1, 25)):  # 01 and 24 belong to no split
        name = (
            f"wsj/{section:02}/wsj_{section:02}00.mrg" if section % 2 else f"WSJ_{section:02}00.MRG"
        )
        Path("ldc", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(shared_data / f"treebank/wsj-sample/wsj_{number + 1:04}.mrg", Path("ldc", name))
    hparams = f"--hparams={SMALL},extra_length=5,beam_size=2"
    flags = ["--tmp_dir=ldc", hparams, "--train_steps=2"]
    result = call(t2t_trainer, "--problem=wsj_parsing", *flags, "--output_dir=gold")
    assert "F1" in result.out, result.err
    assert "too small for 16,000" in result.err
    count = {
        n: (shared_data / f"treebank/wsj-sample/wsj_{n:04}.mrg").read_text().count("\n(")
        for n in range(1, 25)
    }
    gold = sum(count[n] for n in range(2, 22))
    [folder] = Path("t2t_data").glob("wsj_parsing-*")
    expected = {"train": gold, "dev": count[22], "test": count[23], "dropped_empty": 0}
    assert DataDirectory.open(folder).pair_counts == expected

    text = b"Prices (in yen) fell.\n\n" * 3 * gold
    silver = ["--output_dir=gold", "--tokenize", "--decode_to_file=silver"]
    assert (
        "cannot be constrained"
        in call(t2t_decoder, *silver, "--engine=ctranslate2", stdin=text).refusal()
    )
    call(t2t_decoder, *silver, stdin=text)
    flags += ["--problem=wsj_parsing_semisupervised", "--silver_files=silver", "--gold_share=0.4"]
    result = call(t2t_trainer, *flags, "--local_eval_frequency=0")
    assert result.status == 0, result.err
    [folder] = Path("t2t_data").glob("wsj_parsing_semisupervised-*")
    assert DataDirectory.open(folder).pair_counts["train"] == 3 * gold + 2 * gold


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--problem=wsj_parsing"], "obtain Treebank-3 (LDC99T42)"),
        (["--problem=wsj_parsing_rev"], "cannot be reversed"),
        (["--problem=treebank_parsing"], "needs --train_files"),
        (["--problem=treebank_parsing", "--train_files=bad,absent"], "absent does not exist"),
        (["--problem=treebank_parsing", "--train_files=."], "bad, line 2: the tree that begins"),
        (["--problem=treebank_parsing", "--train_files=" + "bad," * 99], "bad, line 2"),
        (["--problem=treebank_parsing", "--train_files=/dev/null"], "cannot be a pipe"),
        (["--problem=treebank_parsing", "--train_files="], "is empty"),
        (["--problem=treebank_parsing", "--train_files=.", "--dev_files=bad"], "both in --train"),
        (["--problem=demo_ende", "--train_files=bad"], "--train_files has no effect on demo_ende"),
    ],
)
def test_a_mistake_is_named(call, flags, message):
    Path("bad").write_text("(A (B c))\n(A (B c)\n")
    assert message in call(t2t_datagen, *flags).refusal()


def test_translation_and_parsing_are_not_mixed_up(call, trained_run, parser):
    assert (
        "parsing problems only"
        in call(t2t_trainer, "--hparams_set=transformer_parsing_tiny").refusal()
    )
    assert (
        "only for" in call(t2t_decoder, f"--output_dir={trained_run.path}", "--tokenize").refusal()
    )
    tuning = [f"--warm_start_from={parser.path}", "--problem=demo_ende"]
    assert "that run is for parsing" in call(t2t_trainer, *tuning).refusal()


def test_the_papers_parser_has_the_papers_size_and_search():
    hparams = registry.hparams("transformer_parsing")
    names = (
        "num_hidden_layers",
        "hidden_size",
        "beam_size",
        "alpha",
        "extra_length",
        "feed_next_word",
    )
    assert [getattr(hparams, name) for name in names] == [4, 1024, 21, 0.3, 300, False]
    sizes = [registry.problem(f"wsj_parsing{kind}").vocab_size for kind in ("", "_semisupervised")]
    assert sizes == [16_000, 32_000]


def test_an_export_that_could_write_malformed_trees_must_be_asked_for(call):
    rng = random.Random(1)
    trees = [invented_tree(rng) for _ in range(40)]
    Path("train.mrg").write_text("".join(trees))
    Path("dev.mrg").write_text(trees[0])
    flags = ["--problem=treebank_parsing", "--train_files=train.mrg", "--dev_files=dev.mrg"]
    flags += [f"--hparams={SMALL},feed_next_word=false", "--local_eval_frequency=0"]
    trained = call(t2t_trainer, *flags, "--train_steps=1")
    left_out = trees.count(trees[0])
    assert f"Left out: {left_out} tree" in trained.err
    assert f"{40 - left_out} training pairs" in trained.err
    assert "malformed" in call(t2t_exporter, "--format=ctranslate2").refusal()
    search = "--decode_hparams=constrained=false"
    assert call(t2t_exporter, "--format=ctranslate2", search).status == 0


def test_a_sentence_past_the_limit_is_refused_before_the_model_loads(call, parser):
    Path("long.txt").write_text(f"{SENTENCE}\n{'x ' * 2100}\n")
    result = call(t2t_decoder, f"--output_dir={parser.path}", "--decode_from_file=long.txt")
    assert "long.txt, line 2: the line has 4,201 tokens" in result.refusal()
    assert "Using" not in result.err
    with pytest.raises(t2t_repro.UserError, match="line 1: the line has"):
        t2t_repro.load(parser.path).translate(["x " * 2100])
