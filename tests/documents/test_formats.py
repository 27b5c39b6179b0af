"""Each format with toy models. Other programs' parsers judge what comes out."""

import io
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
import srt
from babel.messages.pofile import read_po
from markdown_it import MarkdownIt

from t2t_repro import UserError
from t2t_repro.documents.files import read_document
from tests.documents.toy_models import backwards, copying, says, shouting, translated

MARKUP = "<b onclick=\"x\">&amp; *a* [b](c) `d` \\ 'e' {f} 5% --> #"

PAGE = """<!DOCTYPE html>
<html lang="en"><head><title>My page</title><style>p { color: red }</style></head>
<body><!-- a note --><p translate="no">Keep <b>this</b><p class=x>Fish &amp; chips at the
  caf&eacute;.<br>See <a href="a?b=1&amp;c" title='A link'>the <code>make all</code> step</a>.
<img src=a.png alt="A dog"> <span translate=no>Acme Corp</span> sells <i lang=la>it</i>.</p>
<pre>as it <b>is</b></pre><script>if (a<b) say("hello")</script>
<div translate="no">No <p translate="yes">but yes</p></div><ul><li>One<li>Two</ul>
"""


def test_html():
    engine = shouting()
    assert (
        translated(PAGE, engine, "html").text
        == """<!DOCTYPE html>
<html lang="de"><head><title>MY PAGE</title><style>p { color: red }</style></head>
<body><!-- a note --><p translate="no">Keep <b>this</b><p class=x>FISH &amp; CHIPS AT THE
  CAFÉ.<br>SEE <a href="a?b=1&amp;c" title='A LINK'>THE <code>make all</code> STEP</a>.
<img src=a.png alt="A DOG"> <span translate=no>Acme Corp</span> SELLS <i lang=la>IT</i>.</p>
<pre>as it <b>is</b></pre><script>if (a<b) say("hello")</script>
<div translate="no">No <p translate="yes">BUT YES</p></div><ul><li>ONE<li>TWO</ul>
"""
    )
    assert {"Fish & chips at the café.", "See the X step."} < set(engine.read)
    assert translated(PAGE, copying(), "html").text == PAGE.replace('"en"', '"de"')
    assert (
        translated("<p>A caf&eacute;</p>", says("Ein Café"), "html").text
        == "<p>Ein Caf&eacute;</p>"
    )


def test_what_the_model_writes_is_text_in_html():
    page = translated("<p title=Word>Some words</p>", says(MARKUP), "html").text
    element = ElementTree.fromstring(page)
    assert (element.text, element.attrib, len(element)) == (MARKUP, {"title": MARKUP}, 0)


GUIDE = """---
title: My guide
---

# The *first* step {#first}

> - [ ] Run `make all`, then read [the guide](a_b.md "tip") and
>   [Notes] or <https://example.org/x>.[^1]

| Name \\| kind | Use |
|:--|--:|
| **big** dog | ![A *red* cat](cat.png) |

```sh
echo keep this
```

<p align="center">Some <b>HTML</b></p>

1. Press <kbd>Ctrl</kbd> for $a+b$ &amp; more.

[notes]: notes.md
[^1]: A footnote.
"""


def test_markdown():
    engine = shouting()
    assert (
        translated(GUIDE, engine, "markdown").text
        == """---
title: My guide
---

# THE *FIRST* STEP {#first}

> - [ ] RUN `make all`, THEN READ [THE GUIDE](a_b.md "tip") AND
>   [NOTES][Notes] OR <https://example.org/x>.[^1]

| NAME \\| KIND | USE |
|:--|--:|
| **BIG** DOG | ![A *RED* CAT](cat.png) |

```sh
echo keep this
```

<p align="center">SOME <b>HTML</b></p>

1. PRESS <kbd>Ctrl</kbd> FOR $a+b$ & MORE.

[notes]: notes.md
[^1]: A FOOTNOTE.
"""
    )
    assert "Run X, then read the guide and Notes or Y." in engine.read
    assert translated(GUIDE, copying(), "markdown").text == GUIDE


@pytest.mark.parametrize("written", [MARKUP, "1. Mai", "- so", "# so", "> so", "=== a", "a | b"])
def test_what_the_model_writes_is_text_in_markdown(written):
    tokens = MarkdownIt().parse(translated("Some words", says(written), "markdown").text)
    assert [token.type for token in tokens] == ["paragraph_open", "inline", "paragraph_close"]
    assert [(x.type, x.content) for x in tokens[1].children] == [("text", written)]


def test_emphasis_that_markdown_cannot_spell_becomes_html():
    text = translated(
        "We go _today_ there.", says("我们今天去", today="我们今天去"), "markdown"
    ).text
    assert MarkdownIt().render(text).count("<em>") == 1


CATALOGUE = r"""# A comment that stays.
msgid ""
msgstr ""
"Project-Id-Version: demo 1\n"
"PO-Revision-Date: 2020-01-01 00:00+0000\n"
"Last-Translator: none\n"
"Language-Team: none\n"
"Language: \n"
"MIME-Version: 1.0\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Content-Transfer-Encoding: 8bit\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#: a.c:1   a.c:2
msgid "Done already"
msgstr   "Schon fertig"

#, c-format
msgid ""
"Cannot open \"%s\" at "
"line %d.\n"
"Try again.\n"
msgstr ""

#~ msgid "Old"
#~ msgstr ""

#. A menu
msgctxt "menu"
msgid "_Open file"
msgstr ""

#, c-format
msgid "%d file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""
"""


@pytest.mark.parametrize(
    ("language", "forms"),
    [
        ("de", ("%d FILE", "%d FILES")),
        ("ru", ("%d FILE", "%d FILES", "%d FILES")),
        ("ja", ("%d FILES",)),
    ],
)
def test_po(language, forms):
    text = translated(CATALOGUE, shouting(), "po", languages=("en", language)).text
    catalogue = read_po(io.StringIO(text), abort_invalid=True)
    assert (catalogue.locale_identifier, catalogue.num_plurals) == (language, len(forms))
    assert [(message.string, message.fuzzy) for message in list(catalogue)[1:]] == [
        ("Schon fertig", False),
        ('CANNOT OPEN "%s" AT LINE %d.\nTRY AGAIN.\n', True),
        ("_OPEN FILE", True),
        (forms, True),
    ]
    for kept in ("#: a.c:1   a.c:2\n", 'msgstr   "Schon', '"line %d.\\n"\n', '#~ msgstr ""\n'):
        assert kept in text
    assert translated(text, says("wrong"), "po", languages=("en", language)).text == text


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext")
@pytest.mark.parametrize("engine", [backwards(), says(MARKUP)])
def test_msgfmt_accepts_even_the_fuzzy_entries(engine):
    text = translated(CATALOGUE, engine, "po").text
    check = ["msgfmt", "--check", "--use-fuzzy", "--output-file=/dev/null", "-"]
    subprocess.run(check, input=text.encode(), check=True)


XLIFF_1 = """<?xml version="1.0"?>
<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
 <file original='a' source-language="en-US" datatype="html"><body>
  <trans-unit id="1">
   <source>One <g id="1">two</g> <ph>&lt;n/></ph> <bpt id="3"/>three<ept id="3"/></source>
   <note>A note</note>
  </trans-unit>
  <trans-unit id="2"><source>Done</source><target>Fertig</target></trans-unit>
  <group translate="no"><trans-unit id="3"><source>Keep</source></trans-unit></group>
  <trans-unit id="4"><source><![CDATA[Fish & <b>chips</b>]]></source>
   <target state="new"/></trans-unit>
 </body></file>
</xliff>
"""
XLIFF_2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en">
<file id="f"><unit id="1">
<segment><source>One <pc id="1">two</pc> <mrk id="2" translate="no">Acme</mrk></source></segment>
<ignorable><source> </source></ignorable></unit>
<unit id="2" translate="no"><segment><source>Keep</source></segment></unit></file></xliff>"""


def test_xliff_1():
    review = '<target state="needs-review-translation" state-qualifier="mt-suggestion">'
    first = '<bpt id="3"/>THREE<ept id="3"/> <ph>&lt;n/></ph> <g id="1">TWO</g> ONE'
    assert translated(XLIFF_1, backwards(), "xliff").text == (
        XLIFF_1.replace('"html">', '"html" target-language="de">')
        .replace("   <note>", f"   {review}{first}</target>\n   <note>")
        .replace('<target state="new"/>', f"{review}&lt;b&gt;CHIPS&lt;/b&gt; &amp; FISH</target>")
    )


def test_xliff_2():
    target = '<target><mrk id="2" translate="no">Acme</mrk> <pc id="1">TWO</pc> ONE</target>'
    assert translated(XLIFF_2, backwards(), "xliff").text == (
        XLIFF_2.replace('"en">', '"en" trgLang="de">')
        .replace("<segment>", '<segment state="translated" subState="t2t:needs-review">', 1)
        .replace("</source>", f"</source>{target}", 1)
    )


def test_what_the_model_writes_is_text_in_xliff():
    text = translated(XLIFF_1, says(MARKUP), "xliff").text
    targets = ElementTree.fromstring(text).findall(".//{*}target")
    assert {child.tag.partition("}")[2] for target in targets for child in target} == {
        "g",
        "ph",
        "bpt",
        "ept",
    }


SUBTITLES = """1
00:00:01,000 --> 00:00:02,000
<i>When we came home,</i>

2
00:00:02,100 --> 00:00:04,000 X1:1
{\\an8}the dog was
gone.

3
00:00:09,000 --> 00:00:10,000
- Where to?
- No idea
"""


def test_srt():
    engine = shouting()
    expected = SUBTITLES.upper().replace("I>", "i>").replace("AN8", "an8")
    assert translated(SUBTITLES, engine, "srt").text == expected
    assert sorted(engine.read) == ["No idea", "When we came home, the dog was gone.", "Where to?"]


@pytest.mark.parametrize("written", ["Weg.", MARKUP, "00:00:01,000 --> 00:00:02,000"])
def test_every_cue_keeps_its_times_and_some_text(written):
    before, after = (
        list(srt.parse(text))
        for text in (SUBTITLES, translated(SUBTITLES, says(written), "srt").text)
    )
    assert [(c.index, c.start, c.end) for c in after] == [(c.index, c.start, c.end) for c in before]
    assert all(
        cue.content.replace("{\\an8}", "").strip() and "<b" not in cue.content for cue in after
    )


@pytest.mark.parametrize(
    ("format", "text", "fault"),
    [
        ("xliff", XLIFF_1.replace("</note>", ""), "line 7: this is not well-formed XML"),
        ("xliff", '<!DOCTYPE x [\n<!ENTITY a "b">]><xliff/>', "line 2: entities such as &a;"),
        ("xliff", "<xliff>" + "<g>" * 101, "line 1: elements are nested deeper than"),
        ("xliff", "<html/>", "not XLIFF"),
        ("xliff", XLIFF_1.replace("en-US", "fr"), "line 3: source-language is fr"),
        ("po", CATALOGUE.replace('file"\nmsgstr', "file\nmsgstr"), "line 30: this is no comment"),
        ("po", 'msgid "a"\nmsgstr ""\n\n# b\nmsgid "b"\n', "line 5: this entry needs"),
        ("po", CATALOGUE.replace("Language: ", "Language: fr"), "is for fr"),
        ("srt", SUBTITLES.replace("02,100 -->", "02,100 ->"), "line 6: a cue's times"),
        ("srt", "Just text.\n", "line 1: a subtitle's number"),
        ("html", "<p>One\n<!-- two", "line 2: a tag, comment or script begins here"),
        ("html", "<div>" * 501, "over 500 elements"),
        ("html", "<b>a " * 101, "nested deeper"),
        ("word", "", "unknown format 'word'"),
    ],
    ids=lambda value: value[:12],
)
def test_a_malformed_file_is_refused_with_its_line(format, text, fault):
    with pytest.raises(UserError, match=fault):
        translated(text, copying(), format)


@pytest.mark.parametrize(
    ("format", "content", "given", "expected"),
    [
        ("text", "\ufeffCafé\r\n".encode("utf-16-be"), None, "\ufeffCafé\r\n".encode("utf-16-be")),
        ("text", "Café".encode("cp1252"), "cp1252", "Café".encode()),
        ("html", b"<meta charset=latin1>\xe9", None, "<meta charset=UTF-8>é".encode()),
        (
            "po",
            b'msgid ""\nmsgstr "Content-Type: a; charset=CHARSET\\n"',
            None,
            b'msgid ""\nmsgstr "Content-Type: a; charset=UTF-8\\n"',
        ),
    ],
)
def test_a_file_is_written_in_an_encoding_that_holds_any_translation(
    format, content, given, expected
):
    file = read_document(io.BytesIO(content), format, "file", given)
    assert file.encoded(file.text) == expected
