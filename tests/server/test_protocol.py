"""The routes, as LibreTranslate's clients use them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from deep_translator import LibreTranslator
from libretranslatepy import LibreTranslateAPI
from translate import Translator

from t2t_repro.server import limits
from t2t_repro.server.languages import closeness, code_of, name_of
from tests.documents import offices
from tests.documents.toy_models import says, shouting
from tests.processes import wait_until
from tests.server.servers import refusal, serve, toy_model

PAIR = {"source": "en", "target": "de"}
FRENCH, ENGLISH = "Nous allons au parc avec les enfants.", "We are going to the park."
GERMAN = "Wir gehen heute mit den Kindern in den Park."


def test_three_clients_work_unchanged_with_a_key():
    with serve(toy_model(shouting()), keys=["sesame"]) as client:
        api = LibreTranslateAPI(client.address, "sesame")
        assert api.translate("Café & tea.", "en", "de") == "CAFÉ & TEA."
        assert api.languages()[0] == {"code": "en", "name": "English", "targets": ["de"]}
        assert api.detect(GERMAN)[0]["language"] == "de"
        deep = LibreTranslator("auto", "de", "sesame", custom_url=f"{client.address}/")
        assert deep.translate_batch([ENGLISH, "A café."]) == [ENGLISH.upper(), "A CAFÉ."]
        plain = Translator("de", "autodetect", "libre", "sesame", base_url=client.address)
        assert plain.translate(ENGLISH) == ENGLISH.upper()


@pytest.mark.parametrize(
    "how",
    [
        {"json": {"q": "Café.", "api_key": None, "format": "", **PAIR}},
        {"data": {"q": "Café.", **PAIR}},
        {"params": {"q": "Café.", **PAIR}},
        {"params": PAIR, "json": {"q": "Café."}},
        {"files": {name: (None, value) for name, value in {"q": "Café.", **PAIR}.items()}},
        {"data": "q=Café.&source=EN&target=de-AT".encode()},
        {"data": json.dumps({"q": "Café.", **PAIR}).encode()},
        {"data": json.dumps({"q": "Café.", **PAIR}).encode("utf-8-sig")},
        {"data": iter([b"q=Caf%C3%A9.&source=en", b"&target=de"])},
    ],
)
def test_fields_come_in_any_way(client, how):
    assert client.post("/translate", **how).json() == {"translatedText": "CAFÉ.", "doubts": []}


def test_a_list_makes_each_field_a_list(client):
    answer = client.translate([ENGLISH, "", FRENCH, GERMAN], source="auto", alternatives=1).json()
    backwards = "ENFANTS LES AVEC PARC AU ALLONS NOUS."
    assert answer["translatedText"] == [ENGLISH.upper(), "", backwards, GERMAN]
    assert answer["alternatives"] == [[f"{ENGLISH.upper()} too"], [], [f"{backwards} too"], []]
    detected = [answer["detectedLanguage"][at] for at in (0, 2, 3)]
    assert [found["language"] for found in detected] == ["en", "fr", "de"]
    assert all(90 < found["confidence"] <= 100 for found in detected)
    assert client.post("/translate", data={"q": ["A cat", "A dog"], **PAIR}).json() == {
        "translatedText": ["A CAT", "A DOG"],
        "doubts": [[], []],
    }


def test_names_and_style_sheets_do_not_keep_a_text_from_being_translated(client):
    with serve(toy_model(shouting())) as own:
        assert (
            own.translate("Hello Müller", source="auto").json()["translatedText"] == "HELLO MÜLLER"
        )
    page = f"<style>{'body { background: white; font-weight: bold } ' * 99}</style><p>{FRENCH}"
    answer = client.translate(page, source="auto", format="html").json()
    assert answer["detectedLanguage"]["language"] == "fr"


def test_a_pair_is_found_whatever_regions_its_models_name():
    with serve(
        toy_model(shouting(), "en-US", "de"), toy_model(shouting(), "de", "en-GB")
    ) as client:
        assert (
            client.translate("Hallo", source="de", target="en").json()["translatedText"] == "HALLO"
        )


def test_alternatives_are_distinct_and_html_has_none(client):
    assert client.translate("One. Two.", alternatives=9).json()["alternatives"] == [
        "ONE. too TWO. too",
        "ONE. also TWO. also",
    ]
    answer = client.translate("<p>A <b>cat</b> &amp; <code>x</code>", format="html", alternatives=2)
    assert answer.json() == {
        "translatedText": "<p>A <b>CAT</b> &amp; <code>x</code>",
        "doubts": [],
        "alternatives": [],
    }


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"q": ""}, "q: missing or empty"),
        ({"q": []}, "q: missing or empty"),
        ({"q": ["a", 1]}, "q: input should be a valid string"),
        ({"q": "\ud800"}, "not JSON"),
        ({"q": "a", "target": None}, "target: missing"),
        ({"q": "a", "target": "zt"}, "'zt' is not supported"),
        ({"q": "a", "source": "de", "target": "en"}, "de to en is not supported"),
        ({"q": "a", "source": "auto", "target": "fr"}, "to fr is not supported"),
        ({"q": "a", "model": "other"}, "'other' is not one for en to de. There is toy"),
        ({"q": "a", "glossary": "cat,Katze"}, "glossary: give a JSON object"),
        ({"q": "a", "glossary": {"cat": ""}}, "a term and its translation need"),
        ({"q": "a", "x": [[]] * 10_000}, "too many values"),
        ({"q": "a", "format": "pdf"}, "format: "),
        ({"q": "a", "alternatives": -1}, "alternatives: "),
        ({"q": "a\n<p class='>", "format": "html"}, "q, line 2"),
        ({"q": "a" * (limits.CHARACTERS + 1)}, "limit of 200,000"),
        ({"q": ["a" * 1000] * 201}, "limit of 200,000"),
        ({"q": ["a"] * (limits.TEXTS + 1)}, "limit is 2,000"),
    ],
)
def test_a_mistake_is_a_400_that_names_it(client, fields, message):
    status, said = refusal(client.translate(**fields))
    assert status == 400
    assert message in said


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Завтра мы поедем в деревню.", "Russian"),
        ("今天很好", "Chinese"),
        ("Καλημέρα", "Greek"),
        ("Mañana vamos a la playa con los niños.", "Spanish"),
        ("Huomenna menemme rannalle lasten kanssa.", "Finnish"),
    ],
)
def test_a_language_that_is_clearly_not_served_is_named(client, text, name):
    status, message = refusal(client.translate(text, source="auto"))
    assert (status, name in message) == (400, True)
    assert name in refusal(client.upload("a.txt", text.encode(), source="auto"))[1]
    assert name in name_of(client.post("/detect", json={"q": text}).json()[0]["language"])


@pytest.mark.parametrize("text", ["OK", "Hi", "Taxi", "no problem", "42", "Pizza in Napoli", "😀"])
def test_a_short_text_is_taken_for_a_language_that_is(client, text):
    assert client.translate(text, source="auto").ok


def test_a_file_in_the_targets_language_comes_back_unchanged(client):
    assert client.download(client.upload("a.txt", GERMAN.encode(), source="auto")).text == GERMAN


def test_it_agrees_with_libretranslate_on_odd_requests(client):
    assert (
        client.translate("if x <y then", format="html").json()["translatedText"]
        == "IF X &lt;Y THEN"
    )
    assert client.post("/detect", json={"q": [GERMAN, "Ja."]}).json()[0]["language"] == "de"
    assert (
        client.post("//translate", json={"q": "A cat", **PAIR}).json()["translatedText"] == "A CAT"
    )
    uploaded = client.upload("my.notes.txt", b"A cat")
    assert (
        uploaded.json()["translatedFileUrl"].rpartition("/")[2].partition(".")[2]
        == "my.notes_de.txt"
    )
    assert (
        client.download(uploaded).headers["content-disposition"]
        == "attachment; filename=my.notes_de.txt"
    )


def test_a_request_chooses_its_model_brings_its_terms_and_gets_its_doubts():
    with serve(toy_model(shouting(), name="loud"), toy_model(says("Nein."), name="curt")) as client:
        assert [own["name"] for own in client.get("/models").json()] == ["loud", "curt"]
        assert client.translate("A cat.").json()["translatedText"] == "A CAT."
        answer = client.translate("Buy 40.", model="curt").json()
        assert (answer["translatedText"], answer["doubts"][0]["kind"]) == ("Nein.", "number")
        assert (
            client.translate("A cat.", glossary={"cat": "Mieze"}).json()["translatedText"]
            == "A Mieze."
        )
        uploaded = client.upload("a.txt", b"A cat." + b" " * 2000, glossary='{"cat": "Tier"}')
        assert client.download(uploaded).text.strip() == "A Tier."
        assert client.translate("A cat.").json()["translatedText"] == "A CAT."


def test_other_refusals_have_the_same_form(client):
    assert refusal(client.post("/translate", data=b"q=caf%E9")) == (
        400,
        "the request is not in UTF-8.",
    )
    assert refusal(client.post("/translate", json=["q"]))[0] == 400
    assert refusal(client.get("/translate"))[0] == 405
    assert refusal(client.get("/nothing"))[0] == 404
    assert refusal(client.post("/suggest"))[0] == 403


def test_languages_have_the_protocols_spellings(client):
    assert client.get("/languages", data={"api_key": "any"}).json() == [
        {"code": "en", "name": "English", "targets": ["de", "zh-Hans"]},
        {"code": "de", "name": "German", "targets": []},
        {"code": "fr", "name": "French", "targets": ["de"]},
        {"code": "zh-Hans", "name": "Chinese (Simplified)", "targets": []},
    ]
    assert client.translate("A cat", target="ZH").json() == {
        "translatedText": "A CAT",
        "doubts": [],
    }
    assert [*map(code_of, ["por_br", "pb", "zt", "German"])] == ["pt-BR", "pt-BR", "zh-Hant", "de"]
    assert (closeness("pt", "pt-BR"), closeness("pt-PT", "pt-BR")) == (1, 0)
    assert name_of("xyz") == "xyz"
    assert client.get("/health").json() == {"status": "ok"}
    assert client.get("/frontend/settings").json()["language"]["target"]["name"] == "German"


def test_an_office_file_is_translated_and_its_language_detected(client):
    source = offices.docx(offices.run("The weather is very good in the summer. " * 40))
    answer = client.upload("a.docx", source, source="auto")
    assert offices.words(client.download(answer).content)[0].startswith("THE WEATHER IS")


def test_a_file_comes_back_as_an_attachment_and_then_expires(client, monkeypatch):
    def upload(name, content, **fields):
        return client.post("/translate_file", data=PAIR | fields, files={"file": (name, content)})

    content = "# A *café*\r\n".encode("utf-16")
    first, second = (upload("..\\dir/é;x.md", content).json()["translatedFileUrl"] for _ in "12")
    assert first != second
    download = client.get(first.removeprefix(client.address))
    assert download.content == "# A *CAFÉ*\r\n".encode("utf-16")
    assert (
        download.headers["content-disposition"] == "attachment; filename*=utf-8''%C3%A9%3Bx_de.md"
    )

    assert "name ends in" in refusal(upload("a.pdf", b"%PDF"))[1]
    assert "is damaged" in refusal(upload("a.docx", b"PK"))[1]
    assert "a.xlf, line 2" in refusal(upload("a.xlf", b"<xliff>\n</file>"))[1]
    assert "a.txt, line 1" in refusal(upload("a.txt", b"caf\xe9"))[1]
    assert upload("a.txt", b"caf\xe9", encoding="cp1252").ok

    monkeypatch.setattr(limits, "DOWNLOAD_SECONDS", 0)
    route = upload("a.txt", b"A cat.").json()["translatedFileUrl"].removeprefix(client.address)
    wait_until(lambda: client.get(route).status_code == 404)
    monkeypatch.setattr(limits, "DOWNLOAD_BYTES", 10)
    assert upload("a.txt", b"A cat.").status_code == 429


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(client):
    """Most requests get real codes and words, or none would reach a model."""
    schema = client.get("/openapi.json").json()
    for path in ("/translate", "/translate_file"):
        for content in schema["paths"][path]["post"]["requestBody"]["content"].values():
            fields = content["schema"]["properties"]
            fields |= {"source": {"enum": ["en", "auto"]}, "target": {"enum": ["de"]}}
            for name in fields.keys() & {"q", "file"}:
                fields[name] = {
                    "anyOf": [{"type": "string", "pattern": "^cat [ -~]*$"}, fields[name]]
                }
            fields["filename"] = {"enum": ["a.md", "a.po", "a.srt", "a.xlf", "a.html"]}
    Path("schema.json").write_text(json.dumps(schema))
    before = client.metric(translated := 't2t_sentences_total{source="en",target="de"}')
    command = [Path(sys.executable).with_name("schemathesis"), "run", "schema.json", "--seed=1"]
    command += [f"--url={client.address}", "--max-examples=30", "--phases=coverage,fuzzing"]
    command += ["--checks=not_a_server_error,response_schema_conformance"]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout
    assert client.metric(translated) > before
