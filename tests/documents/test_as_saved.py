"""Files as tools and site generators save them. Only their prose may change."""

import io
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from babel.messages.pofile import read_po

from t2t_repro import UserError
from t2t_repro.bin import t2t_translate
from t2t_repro.documents.files import read_document
from t2t_repro.documents.formats import format_of
from t2t_repro.inference.translator import Translator
from tests.documents.toy_models import backwards, copying, says, shouting, translated


def through(content, engine, format, **settings):
    file = read_document(io.BytesIO(content), format, "file", None)
    return file.encoded(translated(file.text, engine, format, **settings).text)


@pytest.mark.parametrize(
    ("name", "format"),
    [
        *(
            (name, "text")
            for name in ("LETTER", "a.b/notes", "news.fr", "x.deu", "x.pt_BR", "a.TXT")
        ),
        *((name, "xliff") for name in ("job.docx.sdlxliff", "job.mqxliff", "job.mxliff")),
        ("intro.mdx", "markdown"),
        ("index.html.en", "html"),
        *(
            (name, None)
            for name in ("app.ts", "a.toml.de", "run.sh", "a.pl", "a.cs", "a.toml", "a.lua", ".env")
        ),
    ],
)
def test_a_name_gives_a_format_or_a_refusal(name, format):
    if format:
        assert format_of(name) == format
    else:
        with pytest.raises(UserError, match="text, html, markdown, po, xliff, srt"):
            format_of(name)


def xliff(unit, attributes=""):
    names = 'xmlns:sdl="s" xmlns:mq="q" version="1.2"'
    return f"<xliff {names}><file><trans-unit {attributes}>{unit}</trans-unit></file></xliff>"


def texts(document, path):
    return ["".join(node.itertext()) for node in ElementTree.fromstring(document).findall(path)]


@pytest.mark.parametrize(
    ("attributes", "target", "expected"),
    [
        ("", '<target state="needs-l10n">Go on</target>', "GO ON"),
        ("", "<target>Go  on</target>", "GO ON"),
        ("", '<target state="needs-review-translation">Go on</target>', "GO ON"),
        ('mq:status="NotStarted"', "<target></target>", "GO ON"),
        ("", '<target state="signed-off">Go on</target>', "Go on"),
        ("", '<target state="translated">Go on</target>', "Go on"),
        ('approved="yes"', "<target>Go on</target>", "Go on"),
        ('mq:locked="locked"', "<target/>", ""),
        ("", '<target state="needs-review-translation">Weiter</target>', "Weiter"),
    ],
)
def test_which_xliff_targets_await_translation(attributes, target, expected):
    result = translated(xliff(f"<source>Go on</source>{target}", attributes), shouting(), "xliff")
    assert texts(result.text, ".//target") == [expected]
    assert "NotStarted" not in result.text


def test_a_stale_target_is_kept_as_an_alternative():
    unit = xliff('<source>Go on</source><target state="new">Los</target><note>n</note>')
    assert texts(translated(unit, shouting(), "xliff").text, ".//target") == ["GO ON", "Los"]


@pytest.mark.parametrize("has_target", [False, True])
def test_trados_segments_are_filled_and_marked_one_by_one(has_target):
    def segments(*own):
        marks = (f'<mrk mtype="seg" mid="{n}">{text}</mrk>' for n, text in enumerate(own))
        return f'<g id="9">{" ".join(marks)}</g>'

    unit = f"<source>x</source><seg-source>{segments('Aa bb.', 'Cc dd.', 'Ee ff.')}</seg-source>"
    unit += f"<target>{segments('', '', 'Fertig.')}</target>" * has_target
    unit += '<sdl:seg-defs><sdl:seg id="0" percent="0"/><sdl:seg id="1" locked="true"/>'
    result = translated(xliff(f"{unit}</sdl:seg-defs>"), shouting(), "xliff").text
    assert texts(result, ".//target/g/mrk") == ["AA BB.", "", "Fertig." if has_target else "EE FF."]
    assert '<sdl:seg id="0" conf="Draft" origin="mt" origin-system="t2t-repro"/>' in result
    assert '<sdl:seg id="1" locked="true"/>' in result
    assert translated(result, says("wrong"), "xliff").text == result


def test_a_missing_segment_is_put_in_its_place():
    first, second = (f'<mrk mtype="seg" mid="{n}">{{}}</mrk>' for n in (1, 2))
    source = f"<seg-source>{first} {second}</seg-source>".format("Aa bb.", "Cc dd.")
    unit = xliff(f"{source}<target>{second.format('Fertig.')}</target>")
    assert texts(translated(unit, shouting(), "xliff").text, ".//target") == ["AA BB. Fertig."]


def test_xliff_2_keeps_a_stretch_across_segments_and_an_earlier_target():
    first = '<segment><source>Ask <sm id="m" translate="no"/>Big Co.</source></segment>'
    second = '<source>Ltd<em startRef="m"/> today</source><target>Alt</target>'
    units = f'<unit id="1">{first}<segment state="initial">{second}</segment></unit>'
    text = f'<xliff version="2.0" srcLang="en"><file>{units}</file></xliff>'
    result = translated(text, shouting(), "xliff").text
    assert texts(result, ".//target") == ["ASK Big Co.", "Ltd TODAY"]
    assert texts(result, ".//notes/note") == ["Earlier target: Alt"]


@pytest.mark.parametrize("written", ["Die Crêpe – süß", "a\x0bb\x01", "]]> &auml;"])
def test_xliff_is_well_formed_whatever_html_it_has_inside(written):
    source = "<source><![CDATA[A cr&ecirc;pe &ndash; s&uuml;&szlig;]]></source><!-- &#1; -->"
    assert texts(translated(xliff(source), says(written), "xliff").text, ".//target")


def entry(flag, message):
    return f'#, {flag}\nmsgid "{message}"\nmsgstr ""\n'


@pytest.mark.parametrize(
    ("flag", "message", "written", "expected"),
    [
        ("c-format", "Lost % 5ld of 100%%", "27 von 100% weg", "% 5ld von 100%% weg"),
        ("objc-format", "Sale for %@", "5% für X", "5%% für %@"),
        ("java-format", "Don''t drop {0}", "L'ami d'X {", "L''ami d''{0} '{'"),
        ("python-brace-format", "Use {a} here", "Nimm X }", "Nimm {a} }}"),
        (
            "c-format",
            r"Got %d of <a href=\"%s\">it</a>",
            "it von 27",
            'Got %d of <a href="%s">it</a>',
        ),
        ("c-format", "At %%%d now", "Jetzt %27", "Jetzt %%%d"),
        ("python-format", "Hi %(first-name)s", "Hallo X", "Hallo %(first-name)s"),
        ("lisp-format", "Put ~a on ~d", "Y unter X", "~a unter ~d"),
        ("qt-format", "Cut && &Paste", "Aus & Kopie", "Aus && Ko&pie"),
        ("qt-format", "E&xit", "Beenden", "&Beenden"),
        ("qt-format", "&File...", "公园...", "公园(&F)..."),
        ("qt-format", "Our R&D team", "Unser F&E-Team", "Unser F&E-Team"),
        ("c-format", "Save _As", "Speichern als", "Speichern _als"),
    ],
)
def test_a_catalogues_syntax_survives(flag, message, written, expected):
    content = through(entry(flag, message).encode("utf-16"), says(written), "po")
    assert [m.string for m in read_po(io.BytesIO(content))][1:] == [expected]
    if shutil.which("msgfmt"):
        check = ["msgfmt", "--check", "--use-fuzzy", "--output-file=/dev/null", "-"]
        subprocess.run(check, input=content, check=True)


@pytest.mark.parametrize("charset", ["ISO-8859-15", "ASCII", "CP1252"])
def test_a_catalogues_charset_is_true_of_its_bytes(charset):
    text = (
        f'# A\nmsgid ""\nmsgstr "Language: de\\nContent-Type: text/plain; charset={charset}\\n"\n'
    )
    text += entry("c-format", "Tea" if charset == "ASCII" else "Café")
    catalogue = read_po(io.BytesIO(through(text.encode(charset), says("Süß"), "po")))
    assert (catalogue.charset, list(catalogue)[1].string) == ("utf-8", "Süß")


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<p>Dear <?= $a->b ?> sir", "<p>SIR <?= $a->b ?> DEAR"),
        (
            "Aa bb<?php if ($a > 1): ?>cc dd<?php endif ?>",
            "BB AA<?php if ($a > 1): ?>DD CC<?php endif ?>",
        ),
        (
            '<a href="<?= f("a>b") ?>" title="Go {{ t("x") }}">Aa bb</a>',
            '<a href="<?= f("a>b") ?>" title="{{ t("x") }} GO">BB AA</a>',
        ),
        ("<p>Aa <% x = '<b>' %> bb", "<p>AA <% x = '<b>' %> BB"),
        (
            '<option>Big "one"\n<option value=2>Aa bb',
            '<option value="Big &quot;one&quot;">"ONE" BIG\n<option value=2>BB AA',
        ),
        ("<option><b>Aa</b> bb", '<option value="Aa bb">BB <b>AA</b>'),
        (
            '<!-- <?php --><script>"<%"</script>Aa bb<?php c',
            '<!-- <?php --><script>"<%"</script>BB AA<?php c',
        ),
        ("<option>12</option>", "<option>12</option>"),
        ("Aa <a href=/x/>bb cc</a> dd", "DD <a href=/x/>CC BB</a> AA"),
        (
            "Aa <user-name>bb</user-name> cc <label>dd</label>",
            "<label>DD</label> CC <user-name>BB</user-name> AA",
        ),
        ("<x-a>Aa bb</x-a> <x-a>Cc dd</x-a>", "<x-a>BB AA</x-a> <x-a>DD CC</x-a>"),
        ("Aa<img>bb", "BB AA<img>"),
        ("<html><p>Aa", '<html lang="de"><p>AA'),
    ],
)
def test_html_keeps_its_code_and_what_its_forms_send(page, expected):
    assert translated(page, backwards(), "html").text == expected


@pytest.mark.parametrize(
    ("languages", "page", "expected"),
    [
        (("en", "ar"), "<html lang=en>", '<html dir="rtl" lang=ar>'),
        (("en", "he"), '<html dir="ltr">', '<html lang="he" dir="rtl">'),
        (("fa", "en"), '<html><body dir="rtl">', '<html lang="en"><body dir="ltr">'),
    ],
)
def test_a_page_gets_its_targets_direction(languages, page, expected):
    assert translated(page, copying(), "html", languages=languages).text == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"<meta charset=us-ascii><!--\x93-->Tea", "<meta charset=UTF-8><!--“-->Süß"),
        (b"<meta charset=x-sjis><!--\x87\x40-->Tea", "<meta charset=UTF-8><!--①-->Süß"),
        (b"<meta charset=utf-16>Tea", "<meta charset=UTF-8>Süß"),
        (
            b"<!-- <meta charset=x> --><HEAD>Tea",
            '<!-- <meta charset=x> --><HEAD><meta charset="UTF-8"/>Süß',
        ),
        (b"<!doctype html><p>Tea", '<!doctype html><meta charset="UTF-8"/><p>Süß'),
        (b"<p>Tea", "<p>S&#252;&#223;"),
    ],
)
def test_a_page_shows_rightly_whatever_it_declared(content, expected):
    assert through(content, says("Süß"), "html").decode() == expected


@pytest.mark.parametrize(
    "syntax",
    [
        *("{{< figure src='a b.png' >}}", "{% include note.html a='b c' %}", "{{ page.a | b }}"),
        *(
            "$a_1 * b_2$",
            r"\(a_i < b\)",
            r"\[x^2 y\]",
            "$$a b$$",
            "[[My page|the page]]",
            "{props.a + 1}",
        ),
        '<Badge text={"a > b"} />',
    ],
)
def test_a_generators_syntax_within_a_sentence_is_a_word(syntax):
    result = translated(f"Aa bb {syntax} cc.\n", backwards(), "markdown").text
    assert result == f"CC {syntax} BB AA.\n"


@pytest.mark.parametrize(
    "block",
    [
        'import {\n  a as b,\n} from "the lib"',
        "export const meta = {\n  title: 'My page',\n}",
        "{/* a note to self */}",
        "{% highlight ruby %}\nputs the_text\n\nand more\n{% endhighlight %}",
        "{{< highlight go >}}\nreturn the text\n{{< /highlight >}}",
        "\\begin{align}\nsome a &= b\n\\end{align}",
        "$$\nsum of a\n$$",
        '<div class="notranslate">\n\n## Our name\n\n- and more\n\n</div>',
        "{: .note }",
    ],
)
def test_a_generators_block_stays(block):
    result = translated(f"Aa bb.\n\n{block}\n\nCc dd.\n", backwards(), "markdown").text
    assert result == f"BB AA.\n\n{block}\n\nDD CC.\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("> [!faq]- Aa bb\n> cc dd", "> [!faq]- BB AA\n> DD CC"),
        ("| Aa ($) | Bb ($) |\n|-|-|", "| ($) AA | ($) BB |\n|-|-|"),
        ("export default settings now", "NOW SETTINGS DEFAULT EXPORT"),
        ("    <?php\n\nAa bb", "    <?php\n\nBB AA"),
        ("[Aa {{ x }}]\n\n[aa {{ x }}]: u", "[{{ x }} AA][Aa {{ x }}]\n\n[aa {{ x }}]: u"),
        ("> [!NOTE]\n> Aa bb", "> [!NOTE]\n> BB AA"),
        ("Aa (bb) [sic] * 3_", "3_ * [SIC] (BB) AA"),
        (r"Aa \[bb\] \*cc\*", r"\*CC\* \[BB\] AA"),
        ("Aa HK$3 bb NZ$4", "NZ$4 BB HK$3 AA"),
        ("Aa [bb]({% link my page.md %})", "[BB]({% link my page.md %}) AA"),
        ("{{% note %}}\nAa bb\n{{% /note %}}", "{{% note %}}\nBB AA\n{{% /note %}}"),
        ("# Aa bb\n# Aa bb\n[x]: #aa-bb-1", '# BB AA\n# BB AA<a id="aa-bb-1"></a>\n[x]: #aa-bb-1'),
        (
            "Café, `x`?\n--\n[1](a.md#caf%C3%A9-x)",
            '`x` CAFÉ,?<a id="café-x"></a>\n--\n[1](a.md#caf%C3%A9-x)',
        ),
        (
            "# Aa {#a}\n# Bb cc\n[1](#a) [2](#bb-cc)",
            "# AA {#a}\n# CC BB {#bb-cc}\n[1](#a) [2](#bb-cc)",
        ),
    ],
)
def test_markdown_comes_back_as_it_was_written(text, expected):
    engine = backwards()
    assert translated(text, copying(), "markdown").text == text
    assert translated(text, engine, "markdown").text == expected


@pytest.mark.parametrize(
    ("second", "start", "is_joined"),
    [
        ("to the sea.", 3, True),
        ("To the sea.", 3, False),
        ("to the sea.", 9, False),
        ("to the sea.", 0, False),
        ("ann: to the sea.", 3, False),
        (">> to the sea.", 3, False),
        ('<font color="red">to the sea.</font>', 3, False),
    ],
)
def test_cues_are_joined_only_for_one_speakers_sentence(second, start, is_joined):
    text = "1\n00:00:01,000 --> 00:00:02,000\nWe went\n\n"
    text += f"\ufeff2\n00:00:0{start},000 --> 00:00:0{start},900\n{second}\n"
    result = translated(text, engine := shouting(), "srt").text
    assert (len(engine.read) == 1) == is_joined
    assert re.match("1\n.*\nWE WENT\n\n\ufeff2\n", result)


def test_a_cue_ends_where_its_words_do():
    text = (
        "1\n00:00:01,000 --> 00:00:02,000\nWe go\n\n2\n00:00:02,000 --> 00:00:03,000\nto the sea.\n"
    )
    engine = says(
        "Wirrrr gehhhen unverzüglich ans Meer.",
        we="wirrrr",
        go="unverzüglich",
        to="ans",
        sea="meer",
    )
    assert "unverzüglich\n\n2" in translated(text, engine, "srt").text


RUNS = """
import contextlib, random, resource
from t2t_repro import UserError
from tests.documents.shapes import CUE, FRAMES, SCRAPS, run_of
from tests.documents.toy_models import shouting, translated

resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
rng = random.Random(1)
shapes = [("srt", "@", "1"), ("srt", CUE + "@", "1"), ("text", "A dog @ runs.", "%")]
shapes += [("markdown", "<pre>@</pre>", "\\n"), ("xliff", "<xliff@/>", " "), ("po", "@", "#\\n")]
shapes = [(*own, 500_000) for own in shapes]
shapes += [(*rng.choice(FRAMES), rng.choice(SCRAPS), 5000) for _ in range(40)]
for format, frame, unit, size in shapes:
    with contextlib.suppress(UserError):
        translated(run_of(frame, "", unit, "", size), shouting(), format)
"""


def test_long_runs_end_within_a_cap_that_quadratic_work_would_pass_many_times_over():
    subprocess.run([sys.executable, "-c", RUNS], check=True, cwd=Path(__file__).parents[2])


def test_a_stopped_document_goes_on_from_where_it_was(call, trained_run, monkeypatch):
    sentences = list(dict(trained_run.held_out("dev")))[:80]
    Path("in.txt").write_text("\n\n".join(sentences))
    flags = f"--output_dir={trained_run.path}", "--engine=ctranslate2", "--input=in.txt"
    expected, asked, translate = call(t2t_translate, *flags).out, [], Translator.translate

    def stopping(self, requests, **options):
        asked.append(len(requests))
        if len(asked) == 2:
            raise UserError("stopped")
        return translate(self, requests, **options)

    monkeypatch.setattr(Translator, "translate", stopping)
    assert "stopped" in call(t2t_translate, *flags, "--output=out.txt").err
    progress = Path("out.txt.t2t-progress")
    kept = progress.read_bytes() + b'\n[["cut sho'
    for settings, count in ("", 48), ("beam_size=2", 80):
        progress.write_bytes(kept)
        del asked[2:]
        call(t2t_translate, *flags, "--output=out.txt", f"--decode_hparams={settings}")
        assert (sum(asked[2:]), progress.exists()) == (count, False)
        assert count == 80 or Path("out.txt").read_text() == expected


def test_a_file_with_nothing_to_translate_says_so(call, trained_run):
    Path("a.xlf").write_text(xliff("<source>Go</source><target>Los</target>"))
    done = call(t2t_translate, f"--output_dir={trained_run.path}", "--input=a.xlf")
    assert "Nothing in a.xlf awaited translation." in done.err
