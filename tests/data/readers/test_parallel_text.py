import gzip
import itertools
import json
import shutil
from pathlib import Path

import pytest

import t2t_repro
from t2t_repro import registry
from t2t_repro.bin import t2t_bleu, t2t_datagen, t2t_decoder, t2t_eval, t2t_trainer
from t2t_repro.data.readers import survey
from t2t_repro.data.sources import Sources
from tests.data.readers.saving import (
    as_csv,
    as_tmx,
    as_tsv,
    in_every_format,
    save,
    tmx_around,
    unit,
)

THINGS = {"cat": "Katze", "door": "Tür", "cow": "Kuh", "cup": "Tasse", "town": "Stadt"}
KINDS = {"old": "alte", "small": "kleine", "green": "grüne", "good": "gute"}
PAIRS = [
    (f"The {kind} {thing} sees the {other}.", f"Die {art} {ding} sieht die {THINGS[other]}.")
    for (kind, art), (thing, ding), other in itertools.product(
        KINDS.items(), THINGS.items(), THINGS
    )
]
DATAGEN = "--problem=parallel_text", "--vocab_size=320"
SMALL = (
    "--hparams=num_hidden_layers=1,hidden_size=16,filter_size=16,tokens_per_update=64",
    "--local_eval_frequency=0",
)


def splits(name="parallel_text", **flags):
    problem = registry.problem(name, Sources(**flags))
    return [list(problem.pairs(Path(), Path(), split)) for split in ("train", "dev")]


@pytest.mark.parametrize("most", [2, 1000])
def test_the_held_out_sources_are_not_trained_on(most, monkeypatch):
    monkeypatch.setattr(survey, "MAX_HELD_OUT", most)
    again = [(en.upper().replace(".", "!"), f"Also: {de}") for en, de in PAIRS]
    save({"a.tsv": as_tsv(PAIRS + again), "b.tsv": as_tsv(PAIRS[::-1] + again)})
    train, dev = splits(train_files=["a.tsv"])
    assert len(dev) == min(most, 5)
    assert len(train) == 200 - 2 * len(dev)
    assert not {en[:-1].lower() for en, _ in train} & {en[:-1].lower() for en, _ in dev}
    assert splits(train_files=["b.tsv"])[1] == dev


def test_reversed_it_holds_out_by_the_other_side():
    save({"a.tsv": as_tsv(PAIRS + [(f"So: {en}", de) for en, de in PAIRS])})
    train, dev = splits("parallel_text_rev", train_files=["a.tsv"])
    assert len(dev) == 5
    assert not {de for _, de in train} & {de for _, de in dev}


def test_the_same_bytes_read_as_another_format_are_other_data():
    save(dict.fromkeys(["a.tsv", "a.csv"], as_tsv((f'"{en}"', de) for en, de in PAIRS)))
    problems = [
        registry.problem("parallel_text", Sources(train_files=[f])) for f in ("a.tsv", "a.csv")
    ]
    assert len({problem.fingerprint(Path(), Path()) for problem in problems}) == 2


def test_the_report_says_when_the_languages_are_only_assumed():
    save({"a.tsv": as_tsv(PAIRS)})
    problem = registry.problem("parallel_text", Sources(train_files=["a.tsv"], languages="de,en"))
    assert "its first side is taken to be de" in problem.report()


def test_later_corpora_follow_the_first_ones_languages():
    save(
        {"a.tmx": as_tmx(PAIRS[:40]), "b.csv": as_csv(p[::-1] for p in [("en", "de"), *PAIRS[40:]])}
    )
    save(in_every_format(PAIRS[:3])["aligned"])
    expected = [PAIRS[3:], PAIRS[:3]]
    assert splits(train_files=["a.tmx", "b.csv"], dev_files=["a.de,a.en"]) == expected
    assert splits(train_files=["a.tmx,b.csv"], dev_files=["a.en,a.de"]) == expected


@pytest.mark.parametrize("flag", ["dev_files", "test_files"])
@pytest.mark.parametrize("name", ["parallel_text", "parallel_text_rev"])
@pytest.mark.parametrize("change", [str, str.upper, lambda text: f"«{text[:-1]} !»"])
def test_a_pair_with_a_source_of_the_users_held_out_files_is_left_out(flag, name, change):
    side = int(name.endswith("_rev"))
    held_out = [(change(pair[side]), "Something else.")[:: 1 - 2 * side] for pair in PAIRS[:7]]
    save(
        {"a.tsv": as_tsv(PAIRS * 2), "b.tsv": as_tsv(held_out), "c.tsv": as_tsv([("No.", "Nein.")])}
    )
    train, _ = splits(name, **{"train_files": ["a.tsv"], "dev_files": ["c.tsv"], flag: ["b.tsv"]})
    assert train == PAIRS[7:] * 2


@pytest.mark.slow
def test_the_evaluator_says_how_much_of_a_test_set_was_trained_on(call):
    save({"a.tsv": as_tsv(PAIRS[:90]), "dev.tsv": as_tsv(PAIRS[:1])})
    save({"b.tsv": as_tsv((en.lower(), de) for en, de in PAIRS[86:96])})
    files = "--train_files=a.tsv", "--dev_files=dev.tsv", "--output_dir=run"
    assert call(t2t_trainer, *DATAGEN, *SMALL, *files, "--train_steps=1").status == 0
    flags = "--output_dir=run", "--test_files=b.tsv", "--engine=ctranslate2"
    assert "trained on       4  of these sources (40.0%)" in call(t2t_eval, *flags).out
    shutil.rmtree("t2t_data")
    assert "trained on" not in call(t2t_eval, *flags).out


def test_the_report_says_what_was_dropped_and_where(call):
    odd = [("Lonely", ""), ("word " * 251, "Wort " * 251), ("No.", "Nein, " * 20), ("a", "b", "c")]
    odd.append(('"A ""b"" c"', "d"))
    save({"a.tsv": as_tsv([("English", "German"), *PAIRS, *odd]), "b.tsv": as_tsv(PAIRS[:2])})
    flags = *DATAGEN, "--train_files=a.tsv", "--dev_files=b.tsv", "--test_files=b.tsv"
    first, second = call(t2t_datagen, *flags), call(t2t_datagen, *flags)
    for expected in (
        "105 pairs read, 99 kept",
        "a.tsv: TSV with quoting, columns 1 and 2 (English and German in line 1)",
        "empty side: 1\n  line 102: 'Lonely' -> ''",
        "too long (--max_words=250): 1\n  line 103: 'word word",
        "wild length ratio (--max_length_ratio=5): 1\n  line 104: 'No.'",
        "inside a sentence: 1\n  line 105: 'a' -> 'b'",
        "translate from en to de",
        "Words in a source: median 6, 90% up to 6",
        f"The first pairs:\n  line 4: {PAIRS[2][0]!r} -> {PAIRS[2][1]!r}",
        "source in --dev_files or --test_files: 2\n  line 2:",
        "2 of the 2 sources in --test_files are also in --dev_files",
        "with 320 pieces: 99 training pairs, 2 development",
    ):
        assert expected in first.err
        assert expected in second.err
    relaxed = call(t2t_datagen, *flags, "--max_words=300", "--max_length_ratio=20")
    assert "105 pairs read, 101 kept" in relaxed.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "needs --train_files"),
        (["--train_files=a.en,short.de"], "a.en has 100 lines but short.de has 1"),
        (["--train_files=a.en,a.en"], "both source and target"),
        (["--train_files=a.en,b.de"], "b.de does not exist"),
        (["--train_files=a.en,a.de", "--languages=en"], "--languages takes two"),
        (["--train_files=a.en,a.de", "--encoding=rot13"], "unknown encoding"),
        (["--train_files=a.en,a.de", "--encoding=utf7"], "unknown encoding"),
        (["--train_files=a.en,a.de", "--max_words=1"], "would drop over half"),
        (["--train_files=a.en,blank.de"], "every training pair was dropped"),
        (["--train_files=short.en,short.de"], "none can be held out"),
        (["--train_files=a.en,a.de", "--dev_files=no.en,no.de"], "has no pairs"),
    ],
)
def test_a_mistake_is_refused_and_leaves_no_data(call, flags, message):
    save(in_every_format(PAIRS)["aligned"])
    save({"short.en": "Yes\n", "short.de": "Ja\n", "no.en": "", "no.de": ""})
    save({"blank.de": "\n" * 100})
    assert message in call(t2t_datagen, *DATAGEN, *flags).refusal()
    assert not list(Path().glob("t2t_data/*/*"))


@pytest.mark.slow
@pytest.mark.usefixtures("eagerly")
def test_a_run_outlives_other_corpora_and_changes_to_its_files(call, tmp_path, monkeypatch):
    (folder := tmp_path / "one, two").mkdir()
    monkeypatch.chdir(folder)
    save(in_every_format(PAIRS)["aligned"])
    flags = *DATAGEN, *SMALL, "--train_files=a.en,a.de", "--output_dir=run"
    assert call(t2t_trainer, *flags, "--train_steps=1").status == 0
    assert json.loads(Path("run/run.json").read_text())["languages"] == ["en", "de"]

    save({"b.tsv": as_tsv(PAIRS[:50])})
    second = t2t_repro.generate_data("parallel_text", train_files="b.tsv", vocab_size=320)
    assert json.loads((second / "data.json").read_text())["pair_counts"]["train"] == 48
    assert call(t2t_trainer, "--output_dir=run", "--train_steps=2").status == 0

    Path("a.de").write_text(Path("a.de").read_text().replace("Kuh", "Sau"))
    assert "has changed" in call(t2t_trainer, *flags, "--train_steps=3").refusal()
    assert len(list(Path("t2t_data").glob("parallel_text-*"))) == 3
    assert len(t2t_repro.load("run").translate(["The cat."], beam_size=1)) == 1


def test_the_decoder_and_the_scorer_take_an_encoding(call, trained_run):
    text = "The café sees the big old dog.\n"
    save({"old.txt": text.encode("cp1252"), "new.gz": gzip.compress(text.encode())})
    run, old = f"--output_dir={trained_run.path}", "--decode_from_file=old.txt"
    assert "old.txt, line 1" in call(t2t_decoder, run, old).refusal()
    expected = call(t2t_decoder, run, "--decode_from_file=new.gz").out
    assert call(t2t_decoder, run, old, "--encoding=cp1252").out == expected != ""
    files = "--translation=old.txt", "--reference=new.gz"
    scores = json.loads(call(t2t_bleu, *files, "--encoding=latin-1", "--json").out)
    assert scores["sacrebleu"] == pytest.approx(100)


@pytest.mark.parametrize("control", ["\x0b", "&#x1E;", "&#31;", "&#0;", "\uffff", "&#xD83D;"])
@pytest.mark.parametrize("padding", [0, 65_432, 65_434])  # so that a chunk ends in the reference
def test_a_unit_with_a_control_character_is_dropped_with_its_line(control, padding):
    bad = unit(en=f"{' ' * padding}A{control}b.", de="Kaputt.")
    elsewhere = unit(en="Caf&#xE9;.", de="Caf&#233;.", fr=control)
    good = "".join(unit(en=en, de=de) for en, de in PAIRS[:2])
    save({"a.tmx": tmx_around(bad + elsewhere + good, prologue="")})
    save({"b.tsv": as_tsv(PAIRS[2:4])})
    for side, (flag, other) in enumerate(itertools.permutations(["train_files", "dev_files"])):
        flags = {flag: ["a.tmx"], other: ["b.tsv"], "languages": "en,de"}
        assert splits(**flags)[side] == [("Café.", "Café."), *PAIRS[:2]]
        report = registry.problem("parallel_text", Sources(**flags)).report()
        assert "that XML forbids: 1" + ["\n  line 2:", ", from line 2."][side] in report
