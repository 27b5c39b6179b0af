"""Generated documents come back from a model that copies, and keep their markup under any other."""

import html
import io
import re
from collections import Counter
from xml.etree import ElementTree

import pytest
import srt
from babel.messages.pofile import escape, read_po
from hypothesis import Phase, assume, given, settings, strategies as st
from markdown_it import MarkdownIt

from tests.documents.toy_models import backwards, copying, says, translated

generated = settings(
    max_examples=100, derandomize=True, deadline=None, database=None, phases=[Phase.generate]
)
WORDS = st.sampled_from(
    [
        *(
            "The",
            "dog",
            "runs.",
            "It",
            "is",
            "late,",
            "Why?",
            "café",
            "Muñoz",
            "😀",
            "12",
            "公园。",
        ),
        *("%s", "{name}", "https://example.org/a", "a\u00a0b", "(so)", '"yes"', "R&D"),
    ]
)
PHRASES = st.lists(WORDS, min_size=1, max_size=6).map(" ".join)
SCRAPS = st.sampled_from(
    [
        *'\n\n\r\t  <>&*_`[]()!#|\\"{}%-.\u00a0\u00ad\u0301\u2028',
        *("\r\n", "<b>", "</b>", "<p>", "<br>", "&amp;", "<code>", "</code>", "](u)", "![", "> "),
        *("1. ", "```", "<a title='A b'>", "</a>"),
    ]
)
SOUP = st.lists(WORDS | SCRAPS | st.just(" ") | st.characters(codec="utf-8"), max_size=40).map(
    "".join
)
MODELS = st.sampled_from([backwards(), says("Ja."), says("<&> *so* X X 公园"), says("")])


def tagged(*pairs, empty):
    def around(inner):
        content = st.lists(inner, min_size=1, max_size=3).map(" ".join)
        return st.builds(lambda pair, text: pair.format(text), st.sampled_from(pairs), content)

    leaves = PHRASES.map(lambda text: html.escape(text, quote=False)) | st.sampled_from(empty)
    return st.lists(st.recursive(leaves, around, max_leaves=6), min_size=1, max_size=4).map(
        " ".join
    )


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
@generated
@given(SOUP, MODELS)
def test_any_text_comes_back_from_a_model_that_copies(format, text, other):
    assume(
        format != "html" or not re.search("<[a-zA-Z/!?][^>]*$|<!\\[|='[^']*$", text)
    )  # never ends
    assert translated(text, copying(), format).text == text
    translated(text, other, format).text.encode()


@generated
@given(
    tagged(
        "<b>{}</b>",
        '<a href="u">{}</a>',
        "<i>{}\n</i>",
        empty=["<img/>", "<br/>", "<code>c</code>"],
    ),
    MODELS,
)
def test_html_stays_well_formed_with_each_tag_once(content, model):
    page = f"<p>{content}</p>"
    assert translated(page, copying(), "html").text == page
    result = translated(page, model, "html").text
    ElementTree.fromstring(result)
    kept = r"<[^<>]+>|%s|\{name\}|😀|Muñoz|https://example.org/a"
    assert Counter(re.findall(kept, result)) == Counter(re.findall(kept, page))


@generated
@given(
    tagged('<g id="1">{}</g>', '<bx id="2"/>{}<ex id="2"/>', empty=['<x id="3"/>', '<bx id="4"/>']),
    MODELS,
)
def test_an_xliff_target_has_its_sources_tags(content, model):
    unit = f"<xliff><file><trans-unit><source>{content}</source></trans-unit></file></xliff>"
    assert f">{content}</target>" in translated(unit, copying(), "xliff").text
    source, target = ElementTree.fromstring(translated(unit, model, "xliff").text)[0][0]
    assert Counter(x.tag for x in target.iter()) - Counter(["target"]) == Counter(
        x.tag for x in source.iter()
    ) - Counter(["source"])


@generated
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["", "# ", "- ", "> 1. "]),
            tagged("**{}**", "_{}_", "[{}](u)", empty=["`c`", "![a cat](u)"]),
        ),
        max_size=3,
    ),
    MODELS,
)
def test_markdown_keeps_its_elements(blocks, model):
    def elements(text):
        return Counter(re.findall(r"</?\w+", MarkdownIt().render(text)))

    text = "".join(f"{mark}{content}\n\n" for mark, content in blocks)
    assert translated(text, copying(), "markdown").text == text
    assert elements(translated(text, model, "markdown").text) == elements(text)


@generated
@given(
    st.lists(
        st.lists(WORDS | st.sampled_from([*' \n\t"\\_']), min_size=1).map("".join), unique=True
    )
)
def test_a_catalogue_is_filled_with_its_own_messages(messages):
    text = "".join(f'msgid {escape(message)}\nmsgstr ""\n\n' for message in messages)
    catalogue = read_po(io.StringIO(translated(text, copying(), "po").text), abort_invalid=True)
    assert [(m.string, m.fuzzy) for m in list(catalogue)[1:]] == [(m, True) for m in messages]


@generated
@given(
    st.lists(st.lists(tagged("<i>{}</i>", empty=["♪"]), min_size=1, max_size=2), max_size=5), MODELS
)
def test_subtitles_keep_their_cues(cues, model):
    text = "".join(
        f"{n}\r\n00:00:0{n},000 --> 00:00:0{n},900\r\n" + "\r\n".join(lines) + "\r\n\r\n"
        for n, lines in enumerate(cues, 1)
    )
    assert translated(text, copying(), "srt").text == text
    after = list(srt.parse(translated(text, model, "srt").text))
    assert [cue.start for cue in after] == [cue.start for cue in srt.parse(text)]
    assert all(cue.content.count("<i>") == cue.content.count("</i>") for cue in after)
    assert not any("\n\n" in cue.content or not cue.content.strip() for cue in after)
