"""Translation memories, with toy models. What the model writes is in capitals."""

import json
from pathlib import Path

import pytest

from t2t_repro import UserError
from t2t_repro.documents.memory.excerpts import excerpt_in
from t2t_repro.documents.memory.files import by_direction, open_memory
from t2t_repro.documents.memory.index import Index, Unit
from t2t_repro.documents.memory.lookup import Memory
from tests.documents.toy_models import says, shouting, translated
from tests.server.servers import refusal, remembering, serve, toy_model

PAIR = "en", "de"
PO = r"""msgid ""
msgstr "Language: de\n"

msgid "_Open file"
msgstr "Datei ö_ffnen"

#, c-format
msgid "%d%% of %s\nis done.\n"
msgstr "%2$s ist\nzu %1$d%%\nfertig.\n"

#, fuzzy
msgid "Not sure"
msgstr "Unsicher"

msgid "a cat"
msgid_plural "many cats"
msgstr[0] "eine Katze"
msgstr[1] "viele Katzen"
"""
XLIFF = """<xliff version="1.2"><file source-language="en" target-language="de"><body>
<trans-unit id="1"><source>Press <g id="1">Save</g> on <x id="2"/></source>
<target>Auf <x id="2"/> &amp; <g id="1">Sichern</g></target></trans-unit>
<trans-unit id="2"><source>Not sure</source>
<target state="needs-review-translation" state-qualifier="mt-suggestion">Unsicher</target>
</trans-unit>
</body></file></xliff>"""
TMX = """<tmx><header srclang="en"/><body><tu>
<tuv xml:lang="en"><seg>Press <bpt i="1">{b</bpt>Save<ept i="1">}</ept> on <ph x="2">%s</ph></seg>
</tuv>
<tuv xml:lang="de">
<seg>Auf <ph x="2">%s</ph> &amp; <bpt i="1">{b</bpt>Sichern<ept i="1">}</ept></seg></tuv>
</tu></body></tmx>"""


def memory_of(*units):
    (index := Index(PAIR)).add(Unit(*own) for own in units)
    return Memory(PAIR, [(index, "memory")])


def opened(**files):
    for name, content in files.items():
        Path(name.replace("_", ".")).write_text(content, "utf-8")
    return open_memory([[Path(name.replace("_", "."))] for name in files], PAIR, None)


@pytest.mark.parametrize(
    ("unit", "format", "source", "expected"),
    [
        (("Save it.", "Sichern <ñ>\xa0!"), "html", "Save  it. Go.", "Sichern &lt;ñ&gt;\xa0! GO."),
        (("Copy %s to %d", "Nach %d: %s"), "text", "Copy {a} to {b}", "Nach {b}: {a}"),
        (("Put %s in %s", "In %2$s: %1$s"), "text", "Put {a} in {b}", "In {b}: {a}"),
        (("Put %s in %s", "In %2$s: %1$s"), "text", "Put %s in %s", "In %2$s: %1$s"),
        (("Put {a} in {b}", "In {b}: {a}"), "text", "Put %d in %s", "PUT %d IN %s"),
        (("Copy %s to %s", "Von %s zu %s"), "text", "Copy {a} to {b}", "Von {a} zu {b}"),
        (("A <b>red</b> car", "<b>Rotes</b> Auto"), "markdown", "A *red* car", "*Rotes* Auto"),
        (("A <b>red</b> car", "<b>Rotes</b> Auto"), "text", "A red car", "Rotes Auto"),
        (("See Rome now", "Rome jetzt sehen"), "markdown", "See *Rome* now", "*Rome* jetzt sehen"),
        (("One. And two.", "Eins und zwei."), "text", "- One. And two.", "- Eins und zwei."),
        (("First. Second.", "Erstens. Zweitens."), "text", "Second. Third.", "Zweitens. THIRD."),
        (("Save\xa0it now", "Jetzt sichern"), "text", "Save it\xa0now", "Jetzt sichern"),
        (("Hi %s", "Hallo"), "text", "Hi {name}", "HI {name}"),
        (("Wait 5 days", "5 Tage warten"), "text", "Wait 6 days", "WAIT 6 DAYS"),
        (("Try --all", "Nimm --all"), "text", "Try --help", "Nimm --help"),
        (("Say hi", 'Sag "hi"'), "json", '["Say hi"]', '["Sag \\"hi\\""]'),
    ],
)
def test_an_exact_match_gets_the_sources_tags_and_placeholders(unit, format, source, expected):
    assert translated(source, shouting(), format, memory=memory_of(unit)).text == expected


def test_a_catalogue_serves_another_but_not_with_its_drafts():
    template = PO.replace("Language: de", "X: y")
    for line in PO.splitlines()[2:]:
        template = (
            template.replace(line, line.partition('"')[0] + '""') if "msgstr" in line else template
        )
    filled = translated(template, engine := shouting(), "po", memory=opened(old_po=PO)).text
    assert engine.read == ["Not sure"]
    for expected in (
        '"_Datei öffnen"',
        '"%2$s ist\\n"\n"zu %1$d%%\\n"\n"fertig.\\n"',
        "viele Katzen",
    ):
        assert expected in filled


@pytest.mark.parametrize("files", [{"a_xlf": XLIFF}, {"a_tmx": TMX}], ids=["xliff", "tmx"])
def test_inline_codes_stand_for_any_formats(files):
    source = "<p>Press <b>Save</b> on {page}</p><p>Not sure</p>"
    result = translated(source, shouting(), "html", memory=opened(**files)).text
    assert result == "<p>Auf {page} &amp; <b>Sichern</b></p><p>NOT SURE</p>"


def test_the_first_file_wins_and_in_it_the_same_text_and_then_the_last_unit():
    first = "en\tde\nYes %s\tSo %s\nYes %d\tAlt %d\nYes %d\tNeu %d\n"
    memory = opened(a_tsv=first, b_tsv="en\tde\nYes %s\tNein %s\nOnly here\tNur hier\n")
    result = translated("Yes %s\n\nYes %d\n\nYes {a}\n\nOnly here", shouting(), memory=memory)
    assert result.text == "So %s\n\nNeu %d\n\nNeu {a}\n\nNur hier"


@pytest.mark.parametrize(
    ("unit", "source", "expected"),
    [
        (
            ("Wait 5 days for Ann", "Warte 5 Tage auf Ann"),
            "Wait 6 days for Bob",
            "Warte _ _ auf _",
        ),
        (("It takes two weeks", "Es dauert zwei Wochen"), "It takes six weeks", "Es dauert _ _"),
        (("It costs 5 euros", "Es kostet 5 Euro"), "It costs 5 dollars", "Es kostet 5 _"),
        (("Cannot open %s", "%s geht nicht"), "Cannot read {a}", "{a} geht nicht"),
    ],
)
def test_a_fuzzy_match_offers_no_amount_or_name_of_its_own(unit, source, expected):
    [match] = memory_of(unit).matches(excerpt_in(source))
    offered = match.target
    for start, end in reversed(match.withheld):
        offered = f"{offered[:start]}_{offered[end:]}"
    assert offered == expected


def test_unlike_text_is_searched_as_without_a_memory_and_terms_are_the_glossarys():
    memory = memory_of(("The cat is in the house.", "Die Katze ist im Haus."))
    translated("Prices rose sharply in the spring.", engine := shouting(), memory=memory)
    assert not engine.matches
    engine = says("Die Katze ist im Garten.", cat="katze")
    result = translated(
        "The cat is in the garden.", engine, glossary={"cat": "Mieze"}, memory=memory
    )
    assert "Die Katze ist im Haus." in engine.matches[0]
    assert result.text == "Die Mieze ist im Garten."


def test_the_index_is_made_once_for_each_content_and_is_private(user_cache, capsys):
    for content in ("en\tde\nYes\tJa\n", "en\tde\nYes\tJa\n", "en\tde\nYes\tDoch\n"):
        assert (
            translated("Yes", shouting(), memory=opened(a_tsv=content)).text == content.split()[-1]
        )
    assert capsys.readouterr().err.count("Indexing") == 2
    assert {own.stat().st_mode & 0o777 for own in user_cache.glob("*/memories/[0-9a-f]*")} == {
        0o700
    }


def test_each_file_is_for_its_own_languages():
    opened(a_po=PO, b_tmx=TMX)
    Path("c.csv").write_text("English,French\nYes,Oui\n")
    uses = [[Path(name)] for name in ("a.po", "b.tmx", "c.csv")]
    found = by_direction(uses, [PAIR, ("en", "fr"), ("de", "en")])
    assert found == {PAIR: uses[:2], ("de", "en"): uses[1:2], ("en", "fr"): uses[2:]}
    with pytest.raises(UserError, match="is for de, but the model writes fr"):
        open_memory(uses[:1], ("en", "fr"), None)
    with pytest.raises(UserError, match="has no confirmed translation"):
        opened(d_po='msgid "a"\nmsgstr ""\n')


def test_a_suggestion_counts_from_the_next_request_on_every_copy_and_after_a_restart():
    fields = {"q": "Hello, {name}!", "s": "Servus, {name}!", "source": "en", "target": "de"}
    (path := Path("memory.jsonl")).write_text('{"en": "Cut sho')
    with remembering(shouting(), path) as one, remembering(shouting(), path) as other:
        assert other.translate("Hello, %s!").json()["translatedText"] == "HELLO, %s!"
        assert one.post("/suggest", data=fields).json() == {"success": True}
        assert other.translate("Hello, %s!").json()["translatedText"] == "Servus, %s!"
        for wrong in (
            {"s": " "},
            {"s": "Servus"},
            {"s": "a" * 2001},
            {"target": "fr"},
            {"target": "en"},
        ):
            assert refusal(one.post("/suggest", data=fields | wrong))[0] == 400
    assert json.loads(path.read_text().splitlines()[-1]) == {"en": fields["q"], "de": fields["s"]}
    with remembering(shouting(), path) as again:
        long = again.translate("Go on. " * 200 + "Hello, {a}!").json()["translatedText"]
        assert long.endswith("GO ON. Servus, {a}!")
    with serve(toy_model(shouting())) as usual:
        assert refusal(usual.post("/suggest", data=fields))[0] == 403


def test_a_folder_of_catalogues_also_gives_its_tables():
    (folder := Path("past")).mkdir()
    (folder / "a.po").write_text(PO, "utf-8")
    (folder / "b.csv").write_text("en,de\nOnly here,Nur hier\n")
    (folder / "notes.txt").write_text("No memory")
    result = translated(
        "a cat\n\nOnly here", shouting(), memory=open_memory([[folder]], PAIR, None)
    )
    assert result.text == "eine Katze\n\nNur hier"
