import bz2
import csv
import gzip
import io
import lzma
import random
import unicodedata
import zipfile
from pathlib import Path

import pytest

from t2t_repro.base.errors import UserError
from t2t_repro.data.readers.corpus import tidy
from t2t_repro.data.readers.formats import open_corpora
from t2t_repro.text import lines
from tests.data.readers.saving import (
    as_csv,
    as_json_lines,
    as_sgml,
    as_tmx,
    as_tsv,
    as_xlsx,
    as_zip,
    in_every_format,
    read,
    tmx_around,
    unit,
)

PAIRS = [
    ('"Hello," she said.', "„Grüß dich“, sagte sie."),
    ("Salt; pepper, and <oil> & more", "Salz; Pfeffer, und <Öl> & mehr"),
    ('A 5" nail', "Ein 5-Zoll-Nagel"),
    ("None", "Keiner"),
]
FORMATS = in_every_format(PAIRS)
HEADED = [("en", "de"), *PAIRS]
SAVINGS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16 and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "no last newline": lambda text: text[:-1].encode(),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bz2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_pairs_however_it_was_saved(name):
    files = FORMATS[name]
    assert read(files) == PAIRS
    assert read(files, "de,en") == [(de, en) for en, de in PAIRS]
    if name != "xlsx":
        for how, save in SAVINGS.items():
            assert read({file: save(text) for file, text in files.items()}) == PAIRS, how
        in_windows = {file: text.encode("cp1252") for file, text in files.items()}
        assert read(in_windows, encoding="cp1252") == PAIRS
        asides = {"_about.txt": "a\tb", "__MACOSX/._a": "\0", "docs/README": "c"}
        assert read({"all.zip": as_zip(files | asides)}, "en,de") == PAIRS


@pytest.mark.parametrize("name", ["sgml", "tsv", "flat", "tmx", "xlsx"])
def test_a_format_is_known_by_its_content(name):
    assert read({f"{n}.txt": text for n, text in enumerate(FORMATS[name].values())}) == PAIRS


@pytest.mark.parametrize("seed", range(10))
def test_random_text_survives_every_format(seed):
    rng = random.Random(seed)
    signs = [*"ab ,;\"'&<>\\/#=é漢😀\u2028\x85\u00a0", "&amp;", "</seg>", "]]>", '","', "e\u0301"]
    sentences = ["x" + "".join(rng.choices(signs, k=rng.randrange(12))) for _ in range(40)]
    pairs = list(zip(sentences[::2], sentences[1::2], strict=True))
    for name, files in in_every_format(pairs).items():
        assert read(files) == [(tidy(en), tidy(de)) for en, de in pairs], name


def numbered(pairs):
    return [(str(n), *pair) for n, pair in enumerate(pairs)]


@pytest.mark.parametrize(
    ("rows", "languages"),
    [
        (PAIRS, None),
        (PAIRS, "en,de"),
        ([("Our memory",), (), ("Exported", "1 May"), ("English", "Deutsch"), *PAIRS], None),
        ([("Our memory",), *PAIRS[:2], (), ("", ""), *PAIRS[2:]], None),
        ([("Target", "Source text"), *(pair[::-1] for pair in PAIRS)], "en,de"),
        ([("ID", " EN-us ", "text_deu"), *numbered(PAIRS)], None),
        ([("No.", "German", "French", "English"), *(("1", d, "x", e) for e, d in PAIRS)], "en,de"),
        ([("notes", "said", "meant"), *(("a b", *pair) for pair in PAIRS)], "said,meant"),
        ([("a b", *pair) for pair in PAIRS], "2,3"),
        ([("", f"s-{n}", "eng", en, n, de) for n, en, de in numbered(PAIRS)], None),
        ([*HEADED[:3], HEADED[0], *HEADED[3:]], None),
    ],
)
def test_headers_titles_and_other_columns_are_recognised(rows, languages):
    for files in (
        {"a.tsv": as_tsv(rows)},
        {"a.csv": as_csv(rows)},
        {"a.csv": "sep=;\n" + as_csv(rows, delimiter=";")},
        {"a.xlsx": as_xlsx(Sheet=rows)},
    ):
        assert read(files, languages) == PAIRS, files


def test_a_first_pair_that_names_a_language_is_not_a_header():
    rows = [("German", "Deutsch"), ("no", "nein"), *PAIRS]
    assert read({"a.tsv": as_tsv(rows)}) == rows


def test_short_words_that_are_also_codes_are_not_a_header():
    rows = [("cat", "Katze"), ("it", "es"), ("to", "zu"), *PAIRS]
    assert read({"a.tsv": as_tsv(rows)}) == read({"a.tsv": as_tsv(rows)}, "en,gsw") == rows
    assert read({"a.tsv": as_tsv([("Exported", "today"), *HEADED])}) == PAIRS


def test_a_misspelt_heading_is_refused():
    with pytest.raises(UserError, match="line 1 has 'Question', 'Answer', not Answer and Questoin"):
        read({"a.tsv": as_tsv([("Question", "Answer"), *PAIRS])}, "Answer,Questoin")


def test_no_file_is_left_out_without_a_word(capfd):
    opus = {"x.en": "Yes\n", "x.de": "Ja\n"}
    assert read({"a.zip": as_zip(opus | {"more.tsv": "No\tNein"})}, "en,de") == [("Yes", "Ja")]
    assert "more.tsv" in capfd.readouterr().err
    with pytest.raises(UserError, match="the flag again for each further corpus"):
        read({"more.tsv": "No\tNein", "a.zip": as_zip(opus)}, "en,de")


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(
    "odd",
    [
        ('Say "no".', 'Sag "nein".'),
        ('"No."', "Nein."),
        ("Two\nlines.", "Zwei\nZeilen."),
        ('5" disks', "Disketten"),
    ],
)
def test_a_tsv_that_a_spreadsheet_quoted_loses_only_those_quotes(quoting, odd):
    pairs = [("Yes.", "Ja."), odd, ("Well, then.", "Nun gut.")]
    text = as_csv([("en", "de"), *pairs], delimiter="\t", quoting=quoting)
    assert read({"a.tsv": text}) == [tuple(side.replace("\n", " ") for side in p) for p in pairs]


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        (
            '"Well, no."\tNein.\n"Yes, do."\t"Ja, gut."\n',
            [("Well, no.", "Nein."), ("Yes, do.", "Ja, gut.")],
        ),
        ('"Say \\"no\\"."\t"Nein."\n"Yes."\t"Ja."\n', [('Say "no".', "Nein."), ("Yes.", "Ja.")]),
        ('"A ""b"" c"\td\n5" wide\tbreit\n', [('A "b" c', "d"), ('5" wide', "breit")]),
        ('"Yes."\t"Ja."\nWell.\tNun.\n', [('"Yes."', '"Ja."'), ("Well.", "Nun.")]),
        ('"Go on\t"Weiter\nnow."\tjetzt."\n', [('"Go on', '"Weiter'), ('now."', 'jetzt."')]),
        ('"No, sir."\t"Nein, Herr."\n', [('"No, sir."', '"Nein, Herr."')]),
        ('A\tB\nC\t"D\nE"\tF\n', [("A", "B"), ("C", '"D'), ('E"', "F")]),
    ],
    ids=[
        "commas",
        "backslashes",
        "joined files",
        "quotations",
        "two lines",
        "one comma",
        "two rows",
    ],
)
def test_quotes_stay_unless_only_a_program_would_write_them_so(text, pairs):
    assert read({"a.tsv": text}) == pairs


@pytest.mark.parametrize(
    ("record", "languages", "message"),
    [
        (
            {"source": ["A b."], "n": "x y", "target": ["C d."], "title": "E"},
            "source,target",
            "holds a list",
        ),
        ({"source": ["A b."], "n": "x y", "target": ["C d."], "title": "E"}, None, "holds a list"),
        ({"en": {"text": "A."}, "de": "B.", "note": "C."}, "en,de", "holds a list or object"),
        ({"article": ["A b."], "author": "B", "title": "C"}, None, "has author, title, article"),
        ({"question": "A?", "reply": "B."}, "question,answer", "not question and answer"),
        ({"src": "A.", "title": "B."}, "src,tgt", "not src and tgt"),
        ({"docId": "a", "title": "B."}, None, "has docId, title"),
    ],
)
def test_json_keys_that_were_not_meant_are_not_read(record, languages, message):
    with pytest.raises(UserError, match=message):
        read({"a.jsonl": as_json_lines([record] * 2)}, languages)


@pytest.mark.parametrize(
    ("record", "languages"),
    [
        ({"source": "x", "target": "y", "body": "Yes.", "stars": 5}, "body,stars"),
        ({"input": "Yes.", "output": "5"}, "formal,informal"),
        ({"en": None, "de": None, "source": "Yes.", "target": "5"}, "en,de"),
        ({"gloss": "5", "en": "Yes."}, "en,de"),
        ({"note_id": "a", "body": "Yes.", "tags": ["daily life"], "reply": "5"}, None),
    ],
)
def test_json_keys_that_were_meant_are(record, languages):
    assert read({"a.jsonl": as_json_lines([record])}, languages) == [("Yes.", "5")]


def test_tsv_ignores_credits():
    assert read({"a.txt": as_tsv((*pair, "CC-BY 2.0 by someone") for pair in PAIRS)}) == PAIRS


def test_csv_has_real_quoting_and_finds_its_delimiter():
    assert read({"a.csv": '"one\ntwo", "eins, ""zwei"""\n'}) == [("one two", 'eins, "zwei"')]
    assert read({"a.csv": "Hi, you;Hallo, du\nNo, sir;Nein, Herr\n"})[1] == (
        "No, sir",
        "Nein, Herr",
    )


def test_a_workbook_gives_the_sheets_that_fit():
    book = as_xlsx(
        Notes=[("Author", "Someone")],
        One=[("en", "de"), ("Line_x000D_two", 12), ("Lost", "#N/A")],
        French=[("en", "fr"), ("Yes", "Oui")],
        Two=[("de", "en"), ("Ja", "Yes")],
    )
    assert read({"a.xlsx": book}) == [("Line two", "12"), ("Lost", ""), ("Yes", "Ja")]


def test_json_lines_may_lack_keys_or_be_lists():
    records = [{"id": "a", "tgt": "Ja", "src": "Yes", "score": 1}, {"src": "No", "tgt": None}]
    assert read({"a.jsonl": as_json_lines(records)}) == [("Yes", "Ja"), ("No", "")]
    assert read({"a.jsonl": '{"de": "Ja"}\n{"en": "No", "de": "Nein"}'})[1] == ("No", "Nein")
    assert read({"a.jsonl": as_json_lines(PAIRS)}) == PAIRS


def test_tmx_loses_its_markup_and_matches_regions():
    marked = "A <bpt>&lt;b></bpt><hi>big</hi><ept>&lt;/b></ept> one<ph>&lt;br/></ph>two"
    body = unit(**{"DE-de": "Groß", "fr": "Gros", "EN-us": marked}) + unit(en="Alone")
    assert read({"a.tmx": tmx_around(body)}, "en,de") == [("A big one two", "Groß"), ("Alone", "")]
    regions = tmx_around(unit(**{"en-GB": "colour", "en-US": "color"}))
    assert read({"a.tmx": regions}, "en-us,en-gb") == [("color", "colour")]
    assert read({"a.tmx": tmx_around(unit(de="Ja", en="Yes"))}) == [("Yes", "Ja")]


def test_tmx_is_read_in_the_encoding_that_it_declares():
    memory = tmx_around(unit(en="Yes", ru="Да"), '<?xml version="1.0" encoding="windows-1251"?>')
    assert read({"a.tmx": memory.encode("cp1251")}) == [("Yes", "Да")]
    assert read({"a.tmx": memory.encode("utf-16")}) == [("Yes", "Да")]


def test_sgml_keeps_bare_signs():
    text = "<doc docid=a><SEG id=1>AT&T &copy=1 &amp; a < b\nand on</SEG></doc>"
    assert read({"a.sgm": text, "b.sgm": text})[0][0] == "AT&T &copy=1 & a < b and on"


def with_member(workbook, name, change):
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    return as_zip(members | {name: change(members[name])})


ENTITY = '<!DOCTYPE tmx [<!ENTITY a SYSTEM "secret.txt">]>'
WORKBOOK = as_xlsx(Sheet=HEADED)
SHEET = "xl/worksheets/sheet1.xml"
REFUSALS = {
    "a.en has 1 line but a.de has 2": {"a.en": "a\n", "a.de": "a\nb\n"},
    "a.sgm has 1 segment but b.sgm has 2": {"a.sgm": as_sgml("a"), "b.sgm": as_sgml("ab")},
    "line 4 is segment 'b 0'": {"a.sgm": as_sgml("a"), "b.sgm": as_sgml("a").replace("0", "9")},
    "a.sgm, line 1: <seg> and </seg> do not": {"a.sgm": "<seg>a\n<seg>b</seg>", "b.sgm": ""},
    "a.en seems to hold one language": {"a.en": "Hello, you\n"},
    "cannot tell which of these": {"a.en": "a", "a.de": "b", "b.tsv": "a\tb"},
    "a.zip has de, en. Choose two": {"a.zip": as_zip({"a.en": "a", "a.de": "b"})},
    "a.csv, line 3 has 3 columns, not 2": {"a.csv": "en,de\nYes,Ja\nNo, sir,Nein\n"},
    "a.csv, line 2: the quotes do not pair": {"a.csv": 'en,de\n"Yes,Ja\nNo,Nein\n'},
    "a.csv has no header that names": {"a.csv": "one,eins,un\ntwo,zwei,deux\n"},
    "a.en has no header that names": {"a.en": "1\tYes\n2\tNo\n", "a.de": "1\tJa\n2\tNein\n"},
    "a.csv has English, Translation, Source. Choose": {
        "a.csv": "English,Translation,Source\na,b,c"
    },
    "a.tsv has en, de, fr. Choose": {"a.tsv": "en\tde\tfr\na\tb\tc\n"},
    "a.tsv does not have two columns": {"a.tsv": ""},
    "a.csv does not have two columns": {"a.csv": "One; two\nThree\nFour\n"},
    "a.tsv, line 2: .* --encoding=cp1252": {"a.tsv": b"a\tb\nGr\xfc\xdfe\tc"},
    "a.tmx, line 3: .* --encoding=cp1252": {"a.tmx": as_tmx(PAIRS).encode("cp1252")},
    "a.json, line 1 is not one JSON object": {"a.json": '[\n{"en": "a", "de": "b"}\n]'},
    "a.jsonl, line 1 is nested too deeply": {"a.jsonl": "[" * 100_000},
    "a.jsonl, line 1 has half of a character": {"a.jsonl": r'{"en": "\ud83d", "de": "b"}'},
    "line 2: 'de' holds a list": {"a.jsonl": '{"en": "a", "de": "b"}\n{"en": "a", "de": []}'},
    "a.tmx, line 1: entities such as &a;": {"a.tmx": tmx_around(unit(en="&a;", de="b"), ENTITY)},
    "entities such as &nbsp;": {
        "a.tmx": tmx_around(unit(en="&nbsp;", de="b"), '<!DOCTYPE tmx SYSTEM "tmx14.dtd">')
    },
    "nested deeper than the limit of 100": {"a.tmx": tmx_around("<hi>" * 100_000)},
    "a.tmx, line 6: this is not well-formed": {"a.tmx": as_tmx(PAIRS)[:-20]},
    "a.tmx has en, de, fr. Choose": {"a.tmx": tmx_around(unit(en="a", de="b", fr="c"))},
    "this XML is <xliff>": {"a.xlf": '<?xml version="1.0"?><xliff/>'},
    "a.xlsx is a damaged file": {"a.xlsx": WORKBOOK[:-30]},
    "a.xlsx is not a readable xlsx workbook .EntitiesForbidden": {
        "a.xlsx": with_member(WORKBOOK, SHEET, lambda xml: ENTITY.encode() + xml)
    },
    "a.xls, line 1: this is not UTF-8 text": {"a.xls": b"\xd0\xcf\x11\xe0\xa1\xb1"},
    "a.zip has a password, or an unusual": {"a.zip": as_zip({"a": "a\tb"}, zipfile.ZIP_BZIP2)},
}


@pytest.mark.parametrize("message", REFUSALS)
def test_what_cannot_be_read_is_refused_with_the_cause(message):
    with pytest.raises(UserError, match=message):
        read(REFUSALS[message])


@pytest.mark.parametrize("name", FORMATS)
def test_a_language_that_is_not_there_is_refused(name):
    with pytest.raises(UserError, match=r"has (en, de|de, en), not en and fr"):
        read(FORMATS[name], "en,fr")


@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": '"' + "a\n" * 100_000},
        {"a.tmx": tmx_around("<!--" + "a\n" * 100_000)},
        {"a.sgm": "<seg>" + "a\n" * 100_000, "b.sgm": ""},
    ],
    ids=["csv", "tmx", "sgml"],
)
def test_the_limit_on_a_line_holds_for_records_of_many_lines(files, monkeypatch):
    for module in ("spreadsheets", "tmx", "aligned"):
        monkeypatch.setattr(f"t2t_repro.data.readers.{module}.MAX_LINE", 1000)
    with pytest.raises(UserError, match="the limit of"):
        read(files)


def test_a_memory_on_one_line_has_no_such_limit(monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE", 100)
    assert read({"a.tmx": as_tmx(PAIRS).replace("\n", "")}) == PAIRS


def test_an_archive_writes_nothing(tmp_path, monkeypatch):
    (inner := tmp_path / "inner").mkdir()
    monkeypatch.chdir(inner)
    assert read({"a.zip": as_zip({"../a.tsv": as_tsv(PAIRS)})}) == PAIRS
    assert sorted(tmp_path.rglob("*")) == [inner, inner / "a.zip"]


@pytest.mark.parametrize(
    ("names", "languages", "count"),
    [
        ("multi30k/train.en.gz multi30k/train.de.gz", None, 29_000),
        ("multi30k/val.en.gz multi30k/val.fr.gz", None, 1_014),
        ("wmt14/newstest2013.en wmt14/newstest2013.fr", None, 3_000),
        ("wmt14/news-commentary-v8.de-en.en wmt14/news-commentary-v8.de-en.de", None, 5_000),
        ("wmt14/scored/output.de wmt14/scored/reference.de", None, 2_737),
        ("wmt14/sgm/*-fren-ref.en.sgm wmt14/sgm/*-fren-src.fr.sgm", None, 3_003),
        ("tatoeba/deu-eng.zip", None, 169_197),
        ("tmx/tico19.en-fr.tmx", None, 3_071),
        ("tmx/ImportTest1B.tmx", None, 1),
        ("tmx/ImportTest1H.tmx", None, 3),
        ("tmx/ImportTest1J_many.tmx", ("en-us", "en-gb"), 2),
        ("tmx/ImportTest2A.tmx", ("en", "fr"), 7),
    ],
)
def test_real_corpora_have_their_known_counts(shared_data, names, languages, count):
    paths = [next(shared_data.glob(name)) for name in names.split()]
    (corpus,) = open_corpora(paths, None, languages)
    assert sum(None not in (entry.source, entry.target) for entry in corpus.entries()) == count


def test_real_sgml_is_the_plain_test_set(shared_data):
    sgml = sorted(shared_data.glob("wmt14/sgm/*-deen-*"))
    plain = [shared_data / f"wmt14/newstest2014.{language}" for language in ("en", "de")]
    pairs = [
        [(tidy(e.source), tidy(e.target)) for e in next(open_corpora(paths, None, None)).entries()]
        for paths in (sgml, list(map(Path, plain)))
    ]
    assert len(pairs[0]) == 3_003
    assert pairs[0] == pairs[1]
