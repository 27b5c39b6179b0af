"""Applications' strings and WebVTT, with toy models. Other parsers judge what comes out."""

import codecs
import json
from xml.etree import ElementTree

import pytest
import yaml

from t2t_repro import UserError
from tests.documents.toy_models import backwards, copying, saved, says, shouting, translated

SIGNS = "a \"b\" 'c' \\ <d> & e: f #g 5% é"

JSON = r"""{
  // a comment
  "menu": {"open": "Open the \"file\"", "size": 12, "tips": ["First line.\nSecond line."]},
  "hello": "Hello, {{name}}! It costs $100.",
  "day_one": "{{count}} day",
  "day_other": "{{count}} days",
  "kind": {"male": "Male", "other": "Other"},
}
"""
YAML = """# Rails
en:
  save: Save it   # a note
  "yes": 'It''s so'
  flag: true
  order: [:day, :month]
  base: &base "Shared\\ttext"
  again: *base
  long: |
    One line.
    Another line.

  files:
    one: One file
    other: "%{count} files"
"""
ANDROID = """<?xml version="1.0" encoding="utf-8"?>
<resources xmlns:xliff="x">
    <!-- a comment -->
    <string name="a">Don\\'t <b>stop</b> at <xliff:g id="n">Main Street</xliff:g></string>
    <string name="b" translatable="false">Keep this</string>
    <string name="c">@string/a</string>
    <string name="d"><![CDATA[<p>One &amp; two</p><p>Three</p>]]></string>
    <string name="e">" Quoted café "</string>
    <string-array name="f"><item>Red</item><item>Green</item></string-array>
    <plurals name="g">
        <item quantity="one">%d song</item>
        <item quantity="other">%d songs</item>
    </plurals>
</resources>
"""
PROPERTIES = """# a comment = no entry
open.file = Open the caf\\u00e9
long\\ key: One sentence \\
    goes on
count=It''s {0} now
empty=
"""
STRINGS = """/* a "comment" = "x"; */
"open" = "Open the \\"café\\"";
// another
done = "%@ is 100%% done";
"""
VTT = """WEBVTT
Language: en

NOTE This stays

intro
00:01.000 --> 00:02.000 align:start
<v Ann>Fish &amp; chips are

00:02.000 --> 00:03.000
<v Ann>very <c.red>good</c>.

00:03.000 --> 00:04.000
<v Bob>so they say
"""
XCSTRINGS = json.dumps(
    {
        "sourceLanguage": "en",
        "strings": {
            "%lld cats": {
                "localizations": {
                    "en": {
                        "variations": {
                            "plural": {
                                "one": {"stringUnit": {"state": "translated", "value": "%lld cat"}},
                                "other": {"stringUnit": {"state": "new", "value": "%lld cats"}},
                            }
                        }
                    }
                }
            },
            "Brand": {"shouldTranslate": False},
            "Done": {
                "localizations": {"pl": {"stringUnit": {"state": "translated", "value": "Ok"}}}
            },
            "Open": {},
            "Save": {"comment": "A button"},
        },
        "version": "1.0",
    },
    indent=2,
    separators=(",", " : "),
)
SAMPLES = {"json": JSON, "yaml": YAML, "android": ANDROID, "properties": PROPERTIES}
SAMPLES |= {"strings": STRINGS, "vtt": VTT, "xcstrings": XCSTRINGS}


def shouted(text, format, target="de"):
    return translated(text, shouting(), format, languages=("en", target)).text


def with_changes(text, *pairs):
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    return text


def in_capitals(text, *pieces):
    return with_changes(text, *((own, own.upper()) for own in pieces))


def test_json():
    expected = in_capitals(JSON, "Open the", "file", "First line", "Second line", "Hello", "Male")
    expected = in_capitals(expected, "It costs", "} days", "} day", "Other")
    assert translated(JSON, engine := shouting(), "json").text == expected
    assert {"It costs 100.", "1 day", "27 days"} < {*engine.read}


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("ru", {"one": "%{count} FILES", "few": "%{count} FILES", "many": "%{count} FILES"}),
        ("cs", {"one": "ONE FILE", "few": "%{count} FILES", "many": "%{count} FILES"}),
        ("ja", {}),
    ],
)
def test_plurals_get_the_targets_categories(target, expected):
    expected = expected | {"other": "%{count} FILES"}
    without_symbols = shouted(YAML, "yaml", target).replace("[:day, :month]", "[]")
    assert yaml.safe_load(without_symbols)[target]["files"] == expected
    for order in (["one", "other"], ["other", "one"]):
        source = {own: {"one": "One file", "other": "%{count} files"}[own] for own in order}
        for format in ("json", "yaml"):
            assert json.loads(shouted(json.dumps({"a": source}), format, target)) == {"a": expected}
    items = ElementTree.fromstring(shouted(ANDROID, "android", target)).find("plurals")
    assert [item.get("quantity") for item in items] == list(expected)
    assert [key for key in expected if f'"day_{key}"' in shouted(JSON, "json", target)] == [
        *expected
    ]


def test_the_model_reads_a_number_of_each_form():
    translated(ANDROID, engine := shouting(), "android", languages=("en", "ru"))
    assert {"31 song", "32 songs", "27 songs"} < {*engine.read}


def test_arb():
    message = "{n, plural, =0{No cats} one{{n} cat} other{{n} cats}} for {who}"
    source = {"@@locale": "en", "cats": message, "@cats": {"description": "Some words"}}
    cases = "=0{NO CATS} one{{n} CAT} few{{n} CATS} many{{n} CATS} other{{n} CATS}"
    changes = {"@@locale": "pl", "cats": f"{{n, plural, {cases}}} FOR {{who}}"}
    assert json.loads(shouted(json.dumps(source), "arb", "pl")) == source | changes
    french = translated('{"a": "the {thing}"}', says("l'X"), "arb", languages=("en", "fr")).text
    assert french == '{"a": "l’{thing}"}'  # or ICU would read a quotation


def test_a_browser_extensions_descriptions_stay():
    source = {"a": {"message": "Hello $1", "description": "Some words"}}
    result = json.loads(translated(json.dumps(source), engine := shouting(), "json").text)
    assert result == {"a": {"message": "HELLO $1", "description": "Some words"}}
    assert engine.read == ["Hello X"]


def test_yaml():
    expected = in_capitals(
        YAML, "Save it", "It''s so", "Shared", "text", "One line", "Another line"
    )
    assert shouted(YAML, "yaml") == with_changes(
        in_capitals(expected, "One file", "} files"), ("en:", "de:")
    )
    for words in ("no", "12", "a: b", "- a", "a #b", "null", "*a"):
        assert yaml.safe_load(translated("a: Word", says(words), "yaml").text) == {"a": words}


def test_android():
    expected = in_capitals(
        ANDROID, "Don\\'t", "stop", " at ", "One ", "two", "Three", "Quoted café"
    )
    assert shouted(ANDROID, "android") == in_capitals(expected, "Red", "Green", " songs", " song")
    source = '<resources><string name="a">%d words</string></resources>'
    assert ">\\@ %d \\'5%%\\\" &lt;<" in translated(source, says("@ 27 '5%\" <"), "android").text


def test_properties():
    assert shouted(PROPERTIES, "properties") == with_changes(
        PROPERTIES,
        ("Open the caf\\u00e9", "OPEN THE CAF\\u00c9"),
        ("One sentence \\\n    goes on", "ONE SENTENCE GOES ON"),
        ("It''s {0} now", "IT''S {0} NOW"),
    )
    for encoding, expected in (("latin-1", b"a=CAF\\u00c9"), ("utf-8", "a=CAFÉ".encode())):
        assert saved("a=café".encode(encoding), shouting(), "properties") == expected


def test_apples_strings():
    assert shouted(STRINGS, "strings") == in_capitals(STRINGS, "Open the", "café", " is ", "% done")


def test_a_string_catalogue_gains_the_target_in_xcodes_layout():
    result = shouted(XCSTRINGS, "xcstrings", "pl")
    found = json.loads(result)
    assert result == json.dumps(found, indent=2, separators=(",", " : "))
    source, strings = json.loads(XCSTRINGS)["strings"], found["strings"]
    assert [strings[key] for key in ("Brand", "Done")] == [source[key] for key in ("Brand", "Done")]
    unit = {"stringUnit": {"state": "needs_review", "value": "SAVE"}}
    assert strings["Save"] == {"comment": "A button", "localizations": {"pl": unit}}
    forms = strings["%lld cats"]["localizations"]["pl"]["variations"]["plural"]
    values = {name: own["stringUnit"]["value"] for name, own in forms.items()}
    assert values == {"one": "%lld CAT"} | dict.fromkeys(["few", "many", "other"], "%lld CATS")


def test_webvtt():
    expected = in_capitals(VTT, "Fish", "chips are", "very", "good", "so they say")
    assert translated(VTT, engine := shouting(), "vtt").text == expected.replace(": en", ": de")
    assert engine.read == ["Fish & chips are very good.", "so they say"]
    assert "\n<v Bob>a --&gt; &lt;b&gt;\n" in translated(VTT, says("a --> <b>"), "vtt").text


@pytest.mark.parametrize(
    ("format", "source", "read"),
    [
        ("json", '{"a": "Words"}', lambda text: json.loads(text)["a"]),
        ("yaml", "a: Words", lambda text: yaml.safe_load(text)["a"]),
        ("yaml", "a: 'Words'", lambda text: yaml.safe_load(text)["a"]),
        ("yaml", "a: >-\n  Words\nb: 1", lambda text: yaml.safe_load(text)["a"]),
        ("strings", 'a = "Words";', lambda text: json.loads(text[4:-1])),
    ],
)
def test_what_the_model_writes_is_text(format, source, read):
    assert read(translated(source, says(SIGNS), format).text) == SIGNS


@pytest.mark.parametrize("format", SAMPLES)
def test_the_same_however_it_was_saved(format):
    def result(text, encoding, mark=b""):
        content = saved(mark + text.encode(encoding), backwards(), format, ("en", "pl"))
        text = content.decode(encoding if content.startswith(mark) else "utf-8")
        return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

    source = SAMPLES[format]
    expected = result(source, "utf-8")
    assert result(source.replace("\n", "\r\n"), "utf-8", codecs.BOM_UTF8) == expected
    assert result(source.replace("\n", "\r"), "utf-8") == expected
    assert result(source, "utf-16-le", codecs.BOM_UTF16_LE) == expected
    if format != "xcstrings":
        assert translated(source, copying(), format, languages=None).text == source


@pytest.mark.parametrize(
    ("format", "source", "message"),
    [
        ("json", '{\n"a": "b"\n"c": 1}', "line 3: this is not JSON"),
        ("json", "[" * 5000, "nested deeper"),
        ("json", "", "line 1: this is not JSON"),
        ("yaml", "a: b\n c: [", "line 2: this is not YAML"),
        ("yaml", "[" * 200, "nested deeper"),
        ("android", "<project/>", "not Android's <resources>"),
        ("strings", '"a" = "b";\n\n"c" = "d"\n"e" = "f";', "line 3: an entry must be"),
        ("xcstrings", '{"strings": {}}', "has a sourceLanguage"),
        ("xcstrings", '{"sourceLanguage": "fr", "strings": {}}', "sourceLanguage is fr"),
        ("vtt", "00:01.000 --> 00:02.000\nWords", "begins with WEBVTT"),
        ("vtt", "WEBVTT\n\n1 --> 2\nWords", "line 3: a cue's times"),
    ],
    ids=range(11),
)
def test_refusals(format, source, message):
    with pytest.raises(UserError, match=message):
        translated(source, copying(), format)


@pytest.mark.parametrize(
    ("format", "target", "source", "expected"),
    [
        ("properties", "de", "a=Use '{0}' or {1}", "a=USE '{0}' OR {1}"),
        ("json", "de", '{"a": "Hi", // b\n}', '{"a": "HI", // b\n}'),
        ("json", "ja", '{"one": "a" /* b */, "other": "%d cats"}', '{"other": "%d CATS"}'),
        (
            "json",
            "de",
            '{"a_two": "Two", "a_other": "To {n}"}',
            '{"a_two": "TWO", "a_other": "TO {n}"}',
        ),
        ("yaml", "de", "- other: &a at %d", "- one: AT %d\n  other: &a AT %d"),
    ],
)
def test_odd_corners(format, target, source, expected):
    assert shouted(source, format, target) == expected
