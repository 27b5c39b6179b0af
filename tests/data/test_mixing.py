"""Weights and tags for corpora, and a teacher's translations in place of their targets."""

import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import t2t_repro
from t2t_repro import registry
from t2t_repro.bin import t2t_datagen, t2t_decoder, t2t_trainer
from t2t_repro.data import distillation
from t2t_repro.data.directory import DataDirectory
from t2t_repro.data.generation import ensure_data
from t2t_repro.data.records import read_shard
from t2t_repro.data.sources import Sources
from t2t_repro.problems.demo import sentence
from t2t_repro.run.directory import Run
from t2t_repro.text.pairs import read_json_pairs

FILES = ["--problem=parallel_text", "--train_files=a.en,a.de", "--train_files=b.fr,b.en"]
SMALL = "--hparams=num_hidden_layers=1,hidden_size=16,max_length=24,extra_length=3,alpha=0"
QUIET = ["--local_eval_frequency=0", "--vocab_size=400", SMALL]


@pytest.fixture(autouse=True)
def _corpora():
    """b's targets are its sources in capitals."""
    rng = random.Random(0)
    pairs = list(dict(sentence(rng) for _ in range(80)).items())
    Path("a.en").write_text("\n".join(source for source, _ in pairs[:40]))
    Path("a.de").write_text("\n".join(target for _, target in pairs[:40]))
    Path("b.en").write_text("\n".join(source for source, _ in pairs[40:50]))
    Path("b.fr").write_text("\n".join(source.upper() for source, _ in pairs[40:50]))
    Path("dev.tsv").write_text("\n".join(map("\t".join, pairs[50:53])))


def stored_pairs(folder="t2t_data"):
    [path] = Path(folder).glob("*/data.json")
    vocabulary, [shard] = (data := DataDirectory.open(path.parent)).vocabulary(), data.shards
    sources, targets = (side.to_list() for side in read_shard(str(shard)))
    return vocabulary, list(zip(sources, map(vocabulary.decode, targets), strict=True))


def test_weights_repeat_pairs_a_tag_is_one_piece_and_the_report_has_the_real_shares(call):
    flags = "--corpus_weights=0.4,1", "--corpus_tags=,fr", "--dev_files=dev.tsv"
    report = call(t2t_datagen, *FILES, *flags).err
    assert (
        "61.5%  a.en and a.de: 40 pairs\n   38.5%  b.en and b.fr: 10 pairs × 2.5, tagged <fr>"
        in report
    )
    vocabulary, pairs = stored_pairs()
    kinds = Counter((vocabulary.pieces()[ids[0]] == "▁<fr>", text.isupper()) for ids, text in pairs)
    assert kinds == {(False, False): 40, (True, True): 25}
    assert set(Counter(text for _, text in pairs if text.isupper()).values()) == {2, 3}


def test_held_out_pairs_keep_their_tags_and_are_in_no_corpus():
    sources = Sources(
        train_files=["b.en,b.fr"] * 2, corpus_tags=["x", "y"], corpus_weights=["1", "3"]
    )
    problem = registry.problem("parallel_text_rev", sources)
    [(target, source), second] = problem.pairs(Path(), Path(), "dev")
    assert (source, second) == (f"<x> {target.upper()}", (target, f"<y> {target.upper()}"))
    training = [english for english, _ in problem.pairs(Path(), Path(), "train")]
    assert (len(training), target in training) == (36, False)
    assert "25.0%  b.en and b.fr: 9 pairs, tagged <x>" in problem.report()


@pytest.mark.parametrize(
    ("second", "tags", "dev_files", "languages", "dev_tags"),
    [
        ("b.en,b.fr", "de,fr", ["b.fr,b.en"], ["en", "fr"], ["<fr>"]),
        ("b.en,b.fr", "de,fr", ["b.en,b.fr", "a.en,a.de"], ["en", "fr"], ["<fr>", "<de>"]),
        ("a.de,a.en", "de,en", ["a.en,a.de"] * 2, ["de", "en"], ["<de>", "<en>"]),
        ("dev.tsv", "de,fr", ["dev.tsv"], ["en", "fr"], ["<de>"]),
        ("a.de,a.en", ",it", ["dev.tsv"] * 2, ["en", "de"], []),
    ],
)
def test_tags_and_languages_go_together(second, tags, dev_files, languages, dev_tags):
    sources = Sources(
        train_files=["a.en,a.de", second], corpus_tags=tags.split(","), dev_files=dev_files
    )
    problem = registry.problem("parallel_text", sources)
    assert list(problem.corpus_tags().values()) == [["en", "de"], languages]
    firsts = (source.split()[0] for source, _ in problem.pairs(Path(), Path(), "dev"))
    assert [word for word in dict.fromkeys(firsts) if word.startswith("<")] == dev_tags


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--corpus_weights=1", "has 1 value, but --train_files is given 2 times"),
        ("--corpus_tags=a,b,c", "--corpus_tags has 3 values"),
        ("--corpus_weights=1,0", "numbers above 0, not '0'"),
        ("--corpus_weights=1,nan", "numbers above 0"),
        ("--corpus_weights=1,1e9", "a factor of at most 1,000"),
        ("--corpus_tags=a,b c", "a tag is one short word"),
    ],
)
def test_a_mistake_is_refused_before_any_work(call, flag, message):
    assert message in call(t2t_trainer, *FILES, flag).refusal()
    assert not list(Path().glob("t2t_*"))


def test_a_vocabulary_that_lacks_the_tag_is_refused(call, trained_run):
    flags = "--corpus_tags=,fr", f"--warm_start_from={trained_run.path}"
    assert "without the tag <fr>" in call(t2t_trainer, *FILES, *flags).refusal()


@pytest.mark.slow
def test_a_mixed_run_resumes_exactly_and_takes_its_tags_in_every_way(call):
    flags = [*FILES, "--corpus_weights=1,4", "--corpus_tags=de,fr", *QUIET]
    flags[-1] += ",learning_rate_schedule=inverse_sqrt,tokens_per_update=200,learning_rate=0.5"
    assert call(t2t_trainer, *flags, "--output_dir=whole", "--train_steps=6").status == 0
    assert call(t2t_trainer, *flags, "--output_dir=run", "--train_steps=3").status == 0
    assert call(t2t_trainer, "--output_dir=run", "--train_steps=6", QUIET[0]).status == 0
    whole, resumed = (
        np.load(f"{name}/checkpoints/weights-00000006.npz") for name in ("whole", "run")
    )
    np.testing.assert_equal(dict(whole), dict(resumed))
    assert Run.open(Path("run")).tagged("fr").settings.languages == ["en", "fr"]

    def decoded(lines, *flags):
        flags += "--output_dir=run", "--decode_hparams=write_beam_scores=true"
        return call(t2t_decoder, *flags, stdin="\n".join(lines).encode()).out.splitlines()

    lines = ["The dog sees a cat.", "The dog sees a cat. " * 8]  # the second is split
    german, french = decoded(lines), decoded(lines, "--tag=fr")
    assert german != french
    assert decoded([f"<fr> {line}" for line in lines]) == french
    assert decoded([f"<de> {line}" for line in lines], "--tag=fr") == german

    model = t2t_repro.load("run", tag="fr")
    lines += [f"<de> {line}" for line in lines] + ["", "<de> "]
    loaded = tf.saved_model.load(str(t2t_repro.export_model("run", tag="fr")))
    exported = loaded.serve(lines)
    expected = [beams[0] for beams in model.n_best(lines)]
    assert [text.decode() for text in exported["text"].numpy()] == [beam.text for beam in expected]
    np.testing.assert_allclose(exported["scores"], [beam.score for beam in expected], atol=1e-4)


def test_a_teachers_work_outlives_a_kill_and_is_kept_by_its_fingerprint(monkeypatch):
    def translate(sources):
        if len(asked) == 2 and not killed:
            killed.append(True)
            raise KeyboardInterrupt
        asked.append(sources)
        return [source.swapcase() for source in sources]

    def generate(fingerprint, size=400):
        teacher = distillation.Teacher(fingerprint, lambda: translate)
        return ensure_data(problem, Path("t2t_data"), vocab_size=size, teacher=teacher)

    asked, killed = [], []
    monkeypatch.setattr(distillation, "PAIRS_PER_FILE", 12)
    problem = registry.problem(
        "parallel_text", Sources(train_files=["a.en,a.de"], dev_files=["dev.tsv"])
    )
    with pytest.raises(KeyboardInterrupt):
        generate("one")
    data = generate("one")
    assert list(map(len, asked)) == [12, 12, 12, 4]
    vocabulary, pairs = stored_pairs()
    assert [vocabulary.decode(ids).swapcase() for ids, _ in pairs] == [text for _, text in pairs]
    assert "\n".join(map("\t".join, data.held_out("dev"))) == Path("dev.tsv").read_text()
    assert (generate("one", size=390).path != data.path, len(asked)) == (True, 4)
    assert (generate("two").path != data.path, len(asked)) == (True, 8)

    whole = {path: path.read_bytes() for path in Path("t2t_data").glob("teacher-one/*.jsonl")}
    for path, end in zip(whole, (0, -9, None, None), strict=True):
        path.write_bytes(whole[path][:end])
    path.write_bytes(whole[path].splitlines(keepends=True)[0])
    generate("one", size=380)
    assert (len(asked), {path: path.read_bytes() for path in whole}) == (11, whole)


@pytest.mark.usefixtures("eagerly")
def test_a_student_learns_its_teachers_translations_and_resumes_without_it(call, copied_run):
    Path("a.de").write_text("Ganz und gar falsch.\n" * 40)
    flags = [*FILES[:2], "--teacher=copy", "--hparams_set=transformer_tiny_student", *QUIET]
    assert (
        "student is to translate de to en"
        in call(t2t_trainer, *flags, "--languages=de,en").refusal()
    )
    assert call(t2t_trainer, *flags, "--output_dir=run", "--train_steps=1").status == 0
    [kept] = Path("t2t_data").glob("teacher-*/*.jsonl")
    sources, targets = zip(*read_json_pairs(kept), strict=True)
    assert t2t_repro.load("copy").translate(sources) == list(targets)
    assert sorted(text for _, text in stored_pairs()[1]) == sorted(targets)
    Path("copy").rename("gone")
    assert call(t2t_trainer, "--output_dir=run", "--train_steps=2", QUIET[0]).status == 0
    assert json.loads(Path("run/run.json").read_text())["teacher"] == "copy"
