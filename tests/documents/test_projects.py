"""t2t-translate on folders, again and again. The model is a toy, which writes in capitals."""

import csv
import json
import shutil
import types
from pathlib import Path

import openpyxl
import pytest

import t2t_repro
from t2t_repro.bin import t2t_translate
from t2t_repro.documents import directions
from t2t_repro.documents.projects import project as projects
from t2t_repro.inference.translator import Translator
from t2t_repro.tasks.translation import Task
from tests.documents import offices, test_app_strings, test_formats, toy_models
from tests.documents.toy_models import Characters, ToyEngine

TESTS = Path(__file__).parents[1]
GUIDE = "# Guide\n\nOpen the **red** box. Take the key.\n\nClose it.\n"
STRINGS = '{\n  "verb": "Open",\n  "state": "Open",\n  "bye": "Good bye"\n}\n'
CATALOGUE = '#: a.c:1\nmsgid "Print it"\nmsgstr ""\n\n#: a.c:2\nmsgid "Quit now"\nmsgstr ""\n'
FLAGS = "--input=src", "--output=out", "--languages=en,de"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "t5"
    return t2t_repro.import_model(TESTS / "convert/published/recorded/t5", output_dir=path)


@pytest.fixture
def translate(call, run, monkeypatch):
    """It has the `engine`, and how often that was `loaded`. Each call begins its `read` anew."""

    def translate(*flags):
        translate.engine.read.clear()
        return call(t2t_translate, f"--output_dir={run}", "--decode_hparams=repair=false", *flags)

    def load(*_, **__):
        translate.loaded += 1
        return Translator(translate.engine, Task(Characters()), 256)

    translate.engine, translate.loaded = ToyEngine(str.upper), 0
    monkeypatch.setattr(Translator, "open", load)
    monkeypatch.setattr(
        directions, "DocumentReader", lambda _: types.SimpleNamespace(read=toy_models.read)
    )
    return translate


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def text(name):
    return Path(name).read_bytes().decode()


def edit(name, old, new):
    assert old in text(name)
    write({name: text(name).replace(old, new, 1)})


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_week(translate):
    write(
        {"src/guide.md": GUIDE, "src/app.json": STRINGS, "src/app.pot": CATALOGUE, "src/a.png": ""}
    )
    flags = "--input=src", "--output=out", "--languages=en,de,fr"
    assert translate(*flags, "--check").status == 1
    assert (translate(*flags).status, translate.loaded) == (0, 1)
    assert text("out/fr/guide.md") == text("out/de/guide.md") == GUIDE.upper()
    before = snapshot("out")
    assert "All is up to date" in translate(*flags).err
    assert (translate(*flags, "--check").status, translate.loaded, snapshot("out")) == (
        0,
        1,
        before,
    )

    edit("out/de/guide.md", "OPEN THE **RED** BOX.", "Öffne die **rote** _Kiste_.")
    edit("out/de/guide.md", "CLOSE IT.", "Schließe sie.")
    edit("out/de/app.json", '"state": "OPEN"', '"state": "Offen"')
    edit(
        "out/de/app.po",
        '#, fuzzy\nmsgid "Print it"\nmsgstr "PRINT IT"',
        'msgid "Print it"\nmsgstr "Drucken"',
    )
    before = snapshot("out/de")
    assert translate(*flags).status == 0
    assert snapshot("out/de") == before

    edit("src/guide.md", "Close it.", "A new line.\n\nClose it. Then leave.")
    write({"src/manual/start.md": text("src/guide.md"), "src/new.txt": "Print it\n"})
    Path("src/guide.md").unlink()
    edit("src/app.json", '"verb"', '"new": "Hello",\n  "verb"')
    edit("src/app.pot", "#: a.c:1", 'msgid "Help me"\nmsgstr ""\n\n#: a.c:7')
    assert "out/de/app.json is older than src/app.json" in translate(*flags, "--check").out

    def stop(source):
        if source == "A new line.":
            raise KeyboardInterrupt
        return source.upper()

    translate.engine.rewrite = stop
    assert translate(*flags).status == 130
    assert set(translate.engine.read) == {"Hello", "Help me", "A new line.", "Then leave."}
    translate.engine.rewrite = str.upper
    assert "out/de/guide.md has no source any more" in translate(*flags).err
    assert sorted(translate.engine.read) == ["A new line."] * 2 + ["Then leave."] * 2
    assert text("out/de/manual/start.md") == (
        "# GUIDE\n\nÖffne die **rote** _Kiste_. TAKE THE KEY.\n\nA NEW LINE.\n\n"
        "Schließe sie. THEN LEAVE.\n"
    )
    assert list(json.loads(text("out/de/app.json")).values()) == [
        "HELLO",
        "OPEN",
        "Offen",
        "GOOD BYE",
    ]
    assert '#: a.c:7\nmsgid "Print it"\nmsgstr "Drucken"' in text("out/de/app.po")
    assert (text("out/de/new.txt"), text("out/fr/new.txt")) == ("Drucken\n", "PRINT IT\n")

    shutil.rmtree("out/de")
    assert translate(*flags).status == translate(*flags, "--check").status == 0
    assert "Öffne die **rote** _Kiste_." in text("out/de/manual/start.md")
    assert '"Offen"' in text("out/de/app.json")


SAMPLES = {
    "a.html": (test_formats.PAGE, "CHIPS", "My page"),
    "a.md": (
        "# The start\n\n> See [the start](#the-start) and\n> ![a dog](a.png).\n\nLast.\n",
        "SEE",
        "Last",
    ),
    "a.txt": ("A long line that goes on and\nthen ends here.\n\nLast words.\n", "ENDS", "Last"),
    "a.json": (test_app_strings.JSON, "SECOND", "Male"),
    "a.yml": (test_app_strings.YAML, "ANOTHER", "Save it"),
    "a.xml": (test_app_strings.ANDROID, "THREE", "Green"),
    "a.properties": (test_app_strings.PROPERTIES, "OPEN", "goes"),
    "a.strings": (test_app_strings.STRINGS, "OPEN", "% done"),
    "a.vtt": (test_app_strings.VTT, "CHIPS", "they say"),
    "a.xcstrings": (test_app_strings.XCSTRINGS, "SAVE", '"Open'),
    "a.xlf": (
        '<xliff version="1.2"><file original="a"><body><trans-unit id="1"><source>One thing'
        '</source></trans-unit><trans-unit id="2"><source>Another</source>'
        "</trans-unit></body></file></xliff>",
        "THING",
        "Another",
    ),
}


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_in_every_format_a_correction_stays_and_only_the_change_is_translated(
    translate, name, newline
):
    source, corrected, changed = SAMPLES[name]
    write({f"src/{name}": source.replace("\n", newline)})
    assert translate(*FLAGS).status == 0
    edit(f"out/{name}", corrected, "Richtig")
    edit(f"src/{name}", changed, f"{changed} anew")
    assert translate(*FLAGS).status == 0
    assert ["anew" in own for own in translate.engine.read] == [True]
    assert translate(f"--input=src/{name}", f"--output={name}", "--languages=en,de").status == 0
    assert text(f"out/{name}") == text(name).replace(corrected, "Richtig", 1)


def test_a_correction_in_word_stays_with_its_bold_and_the_persons_file_is_kept(translate):
    first = offices.run("A ") + offices.run("red", "<w:b/>") + offices.run(" box")
    write({"src/a.docx": offices.docx(first, offices.run("Last words"))})
    translate(*FLAGS)
    corrected = offices.run("Rote", "<w:b/><w:bCs/>") + offices.run(" Kis") + offices.run("te")
    write({"out/a.docx": (saved := offices.docx(corrected, offices.run("LAST WORDS")))})
    write({"src/a.docx": offices.docx(offices.run("New start"), first, offices.run("Last words"))})
    assert translate(*FLAGS).status == 0
    assert translate.engine.read == ["New start"]
    assert offices.words(Path("out/a.docx").read_bytes()) == [
        "NEW START",
        "*Rote* Kiste",
        "LAST WORDS",
    ]
    assert Path("out/a.docx.bak").read_bytes() == saved


@pytest.mark.parametrize(
    ("old", "new"),
    [("CLOSE IT.", "CLOSE IT.\n\n```\ncode\n```"), ("# GUIDE\n\n", ""), ("# GUIDE", "## GUIDE")],
)
def test_what_cannot_be_carried_over_is_not_overwritten_and_stops_no_other_file(
    translate, old, new
):
    write({"src/a.md": GUIDE, "src/b.json": "{", "src/c.txt": "Old words", "src/d.txt": "Mine"})
    write({"out/d.txt": "A person's"})
    finished = translate(*FLAGS)
    assert (finished.status, text("out/d.txt"), text("out/c.txt")) == (2, "A person's", "OLD WORDS")
    assert "src/b.json, line 1: this is not JSON" in finished.err
    assert "out/d.txt was not written by this project" in finished.err
    edit("out/a.md", old, new)
    before = text("out/a.md")
    edit("src/a.md", "Take", "Drop")
    assert "has changes that are no translation of a segment" in translate(*FLAGS).err
    assert text("out/a.md") == before


def test_earlier_translations_by_key_are_adopted_beside_their_sources(translate):
    write({"i18n/en.json": STRINGS, "i18n/de.json": '{"bye": "Tschüss", "gone": "Weg"}'})
    flags = "--input=i18n/en.json", "--output=i18n/{lang}.json", "--languages=en,de,fr"
    assert translate(*flags).status == 0
    assert json.loads(text("i18n/de.json")) == {"verb": "OPEN", "state": "OPEN", "bye": "Tschüss"}
    assert "Weg" in text("i18n/de.json.bak")
    write({"docs/a.md": GUIDE, "docs/a.es.md": "Guía"})
    for _ in range(2):
        assert (
            translate("--input=docs", "--output=docs/{dir}/{stem}.{lang}{ext}", FLAGS[2]).status
            == 0
        )
    assert {path.name for path in Path("docs").iterdir()} == {
        "a.md",
        "a.de.md",
        "a.es.md",
        ".t2t-translate.json",
    }


def test_a_kill_between_the_state_and_its_file_loses_nothing(translate, monkeypatch):
    write({"src/a.md": GUIDE})
    translate(*FLAGS)
    edit("out/a.md", "CLOSE IT.", "Zu damit.")
    edit("src/a.md", "# Guide", "# Manual")
    with monkeypatch.context() as patch:
        patch.setattr(projects, "write_atomically", lambda *_: exec("raise KeyboardInterrupt"))
        assert translate(*FLAGS).status == 130
    assert "is an earlier version" in translate(*FLAGS, "--check").out
    assert (translate(*FLAGS).status, translate.engine.read) == (0, [])
    assert text("out/a.md") == "# MANUAL\n\nOPEN THE **RED** BOX. TAKE THE KEY.\n\nZu damit.\n"


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".xlf"])
def test_a_review_has_doubts_first_and_comes_back_as_a_memory(translate, suffix):
    translate.engine.rewrite = lambda own: own.upper().replace("12", "13")
    write({"src/a.md": f'{GUIDE}\nWait 12 days.\n\n@ home, "now"\n', "src/a.pot": CATALOGUE})
    assert translate(*FLAGS, f"--review=review{suffix}").status == 0
    changes = {"OPEN THE **RED** BOX. TAKE THE KEY.": "Die **Box** & mehr.", "PRINT IT": "Drucken"}
    changes["HOME"] = "Hause"
    if suffix == ".xlsx":
        book = openpyxl.load_workbook("review.xlsx")
        for cell in book.active["B"]:
            assert cell.data_type == "s"
            for old, new in changes.items():
                cell.value = cell.value.replace(old, new)
        book.save("review.xlsx")
    for old, new in changes.items() if suffix != ".xlsx" else ():
        edit(f"review{suffix}", old, new.replace("&", "&amp;") if suffix == ".xlf" else new)
    if suffix == ".csv":
        rows = list(csv.reader(text("review.csv").splitlines()))
        assert rows[1][:4] == [
            "Wait 12 days.",
            "WAIT 13 DAYS.",
            "model",
            "the number 12 is lost or changed",
        ]
        assert '\'@ home, "now"' in [row[0] for row in rows]
    assert "may hold a person's work" in translate(*FLAGS, f"--review=review{suffix}").refusal()
    assert translate(*FLAGS, f"--memory=review{suffix}", "--check").status == 1
    assert (translate(*FLAGS, f"--memory=review{suffix}").status, translate.engine.read) == (0, [])
    assert (
        text("out/a.md")
        == '# GUIDE\n\nDie **Box** & mehr.\n\nCLOSE IT.\n\nWAIT 13 DAYS.\n\n@ Hause, "NOW"\n'
    )
    assert '"Drucken"' in text("out/a.po")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--output=src"], "would overwrite the input"),
        (["--output=out/{language}"], "{language} is none of"),
        (["--output=out/{stem}.md"], "would both become"),
        (["--output=out/{name}", "--languages=en,de,fr"], "needs {lang}"),
        (["--output=out", "--languages=en,de,fr", "--review=a.csv"], "--review needs {lang}"),
        (["--output=out", "--review=a.doc"], "must end in one of"),
        (["--output=out", "--state=src/a.md"], "is damaged"),
        (["--output=out", "--memory=none.tmx"], "is no file or folder"),
        ([], "need --input and --output"),
    ],
)
def test_refusals(translate, flags, message):
    write({"src/a.md": GUIDE, "src/a.txt": "Words"})
    assert message in translate("--input=src", "--languages=en,de", *flags).refusal()
    assert not Path("out").exists()


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".xlf"])
def test_a_review_has_each_text_once_unless_keys_differ(translate, suffix):
    write({"src/a.txt": "Save it", "src/b.txt": "Save it", "src/c.json": STRINGS})
    translate(*FLAGS, f"--review=r{suffix}")
    if suffix == ".xlsx":
        book, changes = openpyxl.load_workbook("r.xlsx"), {"verb": "Öffnen", None: "Sichern"}
        for row in book.active.iter_rows(min_row=2):
            row[1].value = changes.get(row[5].value or None, row[1].value)
        book.save("r.xlsx")
    else:
        edit(f"r{suffix}", "SAVE IT", "Sichern")
        edit(f"r{suffix}", "OPEN", "Öffnen")
    assert translate(*FLAGS, f"--memory=r{suffix}").status == 0
    assert text("out/a.txt") == text("out/b.txt") == "Sichern"
    assert json.loads(text("out/c.json")) == {"verb": "Öffnen", "state": "OPEN", "bye": "GOOD BYE"}


def test_an_earlier_version_of_a_translation_is_no_correction(translate):
    write({"src/a.txt": "Take 5 pills.\n\nRest.\n"})
    translate(*FLAGS)
    earlier = text("out/a.txt")
    edit("src/a.txt", "5", "2")
    translate(*FLAGS)
    write({"out/a.txt": earlier})
    assert (translate(*FLAGS, "--check").status, translate(*FLAGS).status) == (1, 0)
    assert "TAKE 2" in text("out/a.txt")
    write({"out/a.txt": earlier.replace("REST.", "Ruhe."), "src/b.txt": "Take 2 pills. Rest."})
    assert translate(*FLAGS).status == 2
    assert text("out/b.txt") == "TAKE 2 PILLS. Ruhe."


def test_the_latest_correction_serves_and_one_that_is_displaced_is_a_doubt(translate):
    write({"src/a.md": "One cat, and two dogs.\n\nThree birds. Four fish.\n"})
    translate(*FLAGS)
    write(
        {
            "out/a.md": "Falsch. Ganz.\n\nDrei Vögel. Vier Fische.\n",
            "src/z.md": "One cat, and two dogs.",
        }
    )
    translate(*FLAGS)
    edit("out/a.md", "Falsch.", "Richtig.")
    write(
        {
            "src/m.md": "One cat, and two dogs.",
            "src/a.md": "One cat, and ten dogs.\n\nThree birds. Go.\n",
        }
    )
    doubts = json.loads(translate(*FLAGS, "--json", "--review=r.csv").out)["doubts"]
    assert (text("out/m.md"), doubts[0]["kind"]) == ("Richtig. Ganz.", "corrected")
    assert "Drei Vögel. GO.,model" in text("r.csv")


def test_keys_move_pictures_change_and_spaces_count(translate):
    def with_picture(content):
        body = offices.body(offices.run("Words"))
        return offices.zipped({"word/document.xml": body, "word/media/a.png": content})

    write({"src/a.json": STRINGS, "src/b.docx": with_picture("old")})
    translate(*FLAGS)
    write({"out/a.json": '{"verb": "Öffnen", "state": "Offen", "bye": "GOOD BYE "}'})
    write({"src/a.json": f'{{"menu": {STRINGS}}}', "src/b.docx": with_picture("new")})
    assert (translate(*FLAGS).status, translate.engine.read) == (0, [])
    assert [*json.loads(text("out/a.json"))["menu"].values()] == ["Öffnen", "Offen", "GOOD BYE "]
    assert offices.member(Path("out/b.docx").read_bytes(), "word/media/a.png") == "new"


def test_a_memory_does_not_spread_a_correction_and_a_lost_placeholder_is_named(translate):
    write({"src/a.json": STRINGS.replace("Good bye", "Bye, {name}"), "src/b.md": "Open"})
    translate(*FLAGS, "--review=r.csv")
    edit("out/a.json", "OPEN", "Öffnen")
    edit("out/a.json", "{name}", "{nam}")
    assert "'BYE, {nam}' lacks a placeholder" in translate(*FLAGS, "--memory=r.csv").err
    assert [*json.loads(text("out/a.json")).values()] == ["Öffnen", "OPEN", "BYE, {nam}"]
    assert text("out/b.md") == "OPEN"
