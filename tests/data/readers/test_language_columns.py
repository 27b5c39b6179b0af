"""Tables that give each row's languages."""

import itertools
from pathlib import Path

import pytest

from t2t_repro import registry
from t2t_repro.base.errors import UserError
from t2t_repro.data.generation import ensure_data
from t2t_repro.data.readers import tables
from t2t_repro.data.sources import Sources
from tests.data.readers.saving import as_csv, as_json_lines, as_tsv, as_xlsx, read, save

PAIRS = [("Go home.", "Geh heim."), ("It rains.", "Es regnet."), ("Why, then?", "Warum denn?")]
PAIRS += [("Thank you.", "Danke schön."), ("Sit down.", "Setz dich.")]
ROWS = [("eng", "deu", *pair) for pair in PAIRS]


def problem(name, **flags):
    return registry.problem("parallel_text", Sources(train_files=[name], **flags))


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [("lang1", "lang2", "sentence1", "sentence2"), *ROWS],
        [("source_lang", "target_lang", "target", "source"), *((*r[:2], r[3], r[2]) for r in ROWS)],
        [("source", "target", "tgt_lang", "src_lang"), *((*r[2:], r[1], r[0]) for r in ROWS)],
        [(str(n), "en", en, "de-AT", de) for n, (en, de) in enumerate(PAIRS)],
        [("source", "target", "source text", "target text"), *ROWS],
        [("Our test set",), *ROWS],
        [*ROWS[:2], ("ENG", "deu.", *PAIRS[2]), *ROWS[3:]],
        [*ROWS[:2], ("deu", "eng", *PAIRS[2][::-1]), *ROWS[3:]],
    ],
)
def test_the_sentences_are_read_in_the_direction_of_their_codes(rows):
    for files in {"a.tsv": as_tsv(rows)}, {"a.csv": as_csv(rows)}, {"a.xlsx": as_xlsx(S=rows)}:
        assert read(files) == PAIRS
        assert read(files, "de,en") == [pair[::-1] for pair in PAIRS]
        assert problem(*files).languages == ("en", "de")
        with pytest.raises(UserError, match="not en and fr"):
            read(files, "en,fr")


@pytest.mark.parametrize("count", [1, 2, 5])
def test_with_column_numbers_no_row_is_lost(count):
    files = {"a.tsv": as_tsv(ROWS[:count])}
    assert read(files) == read(files, "3,4") == PAIRS[:count]
    assert read(files, "4,3") == [pair[::-1] for pair in PAIRS[:count]]
    assert problem("a.tsv", languages="4,3").languages == ("de", "en")


def kept(files, **flags):
    """Every pair that is trained on or held out."""
    own = problem(*map(str, save(files)), **flags)
    return sorted(pair for split in ("train", "dev") for pair in own.pairs(Path(), Path(), split))


def test_rows_in_a_third_language_are_left_out_and_counted():
    codes = ["gsw", "bar", "deu", "nds", "deu"]
    files = {"a.tsv": as_tsv(("eng", c, *pair) for c, pair in zip(codes, PAIRS, strict=True))}
    assert kept(files) == kept(files, languages="en,de") == sorted([PAIRS[2], PAIRS[4]])
    assert "in other languages than most rows: 3\n  line 1:" in problem("a.tsv").report()


@pytest.mark.parametrize(
    ("english", "german", "third"),
    [
        ("English", "German", "Dutch"),
        ("englisch", "deutsch", "französisch"),
        ("EN", "DE", "FR"),
        ("English (United States)", "German (Austria)", "Swiss German"),
        ("British English", "Austrian German", "Brazilian Portuguese"),
        ("en_US", "Deutsch", "Svenska"),
        ("Английский", "Немецкий", "Польский"),
    ],
)
@pytest.mark.parametrize("layout", ["before", "after", "between", "headed", "json"])
def test_languages_may_be_spelt_and_placed_in_any_way(english, german, third, layout):
    rows = [(english, german, *pair) for pair in PAIRS]
    rows[2] = (german, english, *PAIRS[2][::-1])
    rows.append((english, third, "Not this one.", "Niet deze."))
    keys = ("From", "To", "first text", "second text")
    files = {
        "before": {"a.csv": as_csv(rows, delimiter=";")},
        "after": {"a.tsv": as_tsv((*row[2:], *row[:2]) for row in rows)},
        "between": {"a.xlsx": as_xlsx(S=[(a, c, b, d) for a, b, c, d in rows])},
        "headed": {"a.csv": as_csv([keys, *rows])},
        "json": {"a.jsonl": as_json_lines(dict(zip(keys, row, strict=True)) for row in rows)},
    }[layout]
    assert kept(files) == sorted(PAIRS)
    assert problem(*files).languages == ("en", "de")


@pytest.mark.parametrize(
    "spelling",
    [
        "{}-{}",
        "{}_{}",
        "{} → {}",
        "{}>{}",
        "{}2{}",
        "{} to {}",
        "{}-CA>{}-CH",
        "{}_US-{}_CA",
        "{}-{}_CH",
    ],
)
def test_one_column_may_name_both(spelling):
    rows = [(spelling.format("en", "de"), *pair) for pair in PAIRS]
    rows[1] = (spelling.format("de", "en"), *PAIRS[1][::-1])
    rows.append((spelling.format("en", "fr"), "Not this one.", "Pas celle-ci."))
    keys = ("task", "source", "target")
    records = as_json_lines(dict(zip(keys, row, strict=True)) for row in rows)
    for files in {"a.tsv": as_tsv(rows)}, {"a.csv": as_csv([keys, *rows])}, {"a.jsonl": records}:
        assert kept(files) == sorted(PAIRS)
        assert kept(files, languages="en,fr", dev_files=["a.tsv"])[:1] == [rows[-1][1:]]


@pytest.mark.parametrize(
    ("usual", "other"), [("de", "fr"), ("German", "French"), ("de-AT", "fr-CA")]
)
def test_one_column_may_name_one_side(usual, other):
    french = [("Not this one.", "Pas celle-ci."), ("Nor that one.", "Ni celle-là.")]
    rows = [(*pair, usual) for pair in PAIRS] + [(*pair, other) for pair in french]
    keys = ("source", "target", "target_language")
    records = as_json_lines(dict(zip(keys, row, strict=True)) for row in rows)
    for files in {"a.csv": as_csv([keys, *rows])}, {"a.jsonl": records}:
        assert kept(files) == sorted(PAIRS)
        assert kept(files, languages="en,fr") == sorted(french)
        with pytest.raises(UserError, match="has de, fr, not en and es"):
            kept(files, languages="en,es")


def test_labels_before_the_text_need_a_choice_and_labels_may_be_targets():
    pairs = [(f"It is {n} o'clock.", f"Es ist {n} Uhr.") for n in range(30)]
    labels = ["legal text", "news", "news"] * 10
    files = {"a.tsv": as_tsv((k, *p) for k, p in zip(labels, pairs, strict=True))}
    with pytest.raises(UserError, match="Choose two by heading or by number"):
        read(files)
    assert read(files, "2,3") == pairs
    classes = [(pair[0], label) for pair, label in zip(pairs, labels, strict=True)]
    assert read({"a.tsv": as_tsv(classes)}) == classes


def test_a_column_of_languages_is_read_as_text_if_it_is_named():
    rows = [("text", "comment", "lang"), *((de, en, "de") for en, de in PAIRS)]
    assert read({"a.csv": as_csv(rows)}, "text,lang") == [(de, "de") for _, de in PAIRS]


def test_short_words_and_yes_or_no_are_not_languages():
    words = [("cat", "Katze"), ("dog", "Hund"), ("it", "es"), ("sea", "Meer"), ("ice", "Eis")]
    answers = itertools.cycle([("yes", "no"), ("no", "yes")])
    assert read({"a.tsv": as_tsv((*pair, "a noun", "checked") for pair in words)}) == words
    assert read({"a.tsv": as_tsv((*pair, *next(answers)) for pair in PAIRS)}) == PAIRS


@pytest.mark.parametrize("others", [[("ms", "ak"), ("ak", "ms")], [("mt", "web")], [("HR", "DE")]])
@pytest.mark.parametrize("header", [[], [("source", "target", "by", "checked")]])
def test_nor_are_initials_and_domains_after_the_text(others, header):
    rows = [(*pair, *other) for pair, other in zip(PAIRS * 2, itertools.cycle(others))]
    files = {"a.tsv": as_tsv(header + rows)}
    assert read(files) == read(files, "en,de") == PAIRS * 2


@pytest.mark.parametrize(
    "keys",
    [
        "source target source_text target_text",
        "source target text1 text2",
        "src_lang tgt_lang src tgt",
    ],
)
def test_json_keys_give_languages_too(keys):
    rows = [*ROWS[:2], ("deu", "eng", *PAIRS[2][::-1]), *ROWS[3:]]
    files = {"a.jsonl": as_json_lines(dict(zip(keys.split(), row, strict=True)) for row in rows)}
    assert read(files) == read(files, "en,de") == PAIRS


def test_a_run_that_began_on_another_reading_of_the_same_files_keeps_its_data(monkeypatch, capsys):
    save({"a.tsv": as_tsv(ROWS)})
    with monkeypatch.context() as earlier:
        earlier.setattr(tables, "_code_columns", lambda sample: [])
        old = ensure_data(problem("a.tsv", languages="3,4"), Path("data"))
    now, begun_with = problem("a.tsv", languages="3,4"), old.recipe.fingerprint
    assert ensure_data(now, Path("data")).path != old.path
    assert ensure_data(now, Path("data"), begun_with=begun_with) == old
    assert "keeps the data it began with" in capsys.readouterr().err
    save({"a.tsv": as_tsv(ROWS[1:])})
    assert ensure_data(now, Path("data"), begun_with=begun_with).path != old.path


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("speaker", "Ben Ben Tom Amy"),
        ("domain", "it fin med law"),
        ("day", "Mon Tue Wed"),
        ("cuisine", "Italian French Thai"),
        ("country", "DEU DEU AUT CHE"),
        ("subject", "English English Maths"),
        ("origlang", "de en fr"),
    ],
)
def test_a_column_that_only_looks_like_languages_costs_no_row(heading, values):
    pairs = sorted((f"It is {n} o'clock.", f"Es ist {n} Uhr.") for n in range(24))
    rows = [(*pair, value) for pair, value in zip(pairs, itertools.cycle(values.split()))]
    keys = ("source", "target", heading)
    records = as_json_lines(dict(zip(keys, row, strict=True)) for row in rows)
    bare = [{"a.tsv": as_tsv(rows)}] * (heading not in ("cuisine", "origlang"))
    for files in {"a.csv": as_csv([keys, *rows])}, {"a.jsonl": records}, *bare:
        assert kept(files) == kept(files, languages="en,de") == pairs


def test_a_number_called_id_is_not_indonesian():
    rows = [("id", "English", "Indonesian"), (1, "Good morning.", "Selamat pagi.")]
    records = as_json_lines([dict(zip(*rows, strict=True))])
    for files in {"a.csv": as_csv(rows)}, {"a.jsonl": records}:
        assert read(files, "en,id") == [rows[1][1:]]


def test_a_last_column_with_no_heading_costs_no_row():
    assert kept({"a.tsv": as_tsv([("en", "de"), *((*p, "0.9") for p in PAIRS)])}) == sorted(PAIRS)


@pytest.mark.parametrize("codes", [("English", "German"), ("eng", "deu")])
def test_languages_are_not_taken_for_the_text_where_a_side_is_missing(codes):
    with pytest.raises(UserError, match="columns of languages, but not two of text"):
        read({"a.csv": as_csv((*codes, source) for source, _ in PAIRS)})
    names = [("English", "Englisch"), ("French", "Französisch"), ("Dutch", "Niederländisch")]
    assert read({"a.tsv": as_tsv([("en", "de"), *names])}) == names
