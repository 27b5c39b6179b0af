"""Paragraphs, what is not language, tags, terms and doubts, with toy models."""

import html

import pytest

from t2t_repro import UserError
from t2t_repro.documents.glossary import Glossary, read_glossaries
from tests.documents.toy_models import ToyEngine, backwards, says, shouting, translated


def read_glossary(paths, pair):
    return read_glossaries(paths, [pair])[pair]


def read_by_the_model(text, **settings):
    translated(text, engine := shouting(), **settings)
    return sorted(engine.read)


def test_a_documents_sentences_are_one_batch_and_its_layout_stays():
    text = "Dear Anna,\r\n\r\n  Mr. Lee came. He sat!  Why?\r\n\r\n"
    text += "- one thing\n2) two\n\n\t* [x] done\r"
    engine = shouting()
    assert translated(text, engine).text == text.upper().replace("[X]", "[x]")
    [batch] = engine.batches
    sentences = ["Dear Anna,", "Mr. Lee came.", "He sat!", "Why?", "one thing", "two", "done"]
    assert sorted(batch) == sorted(sentences)


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("The dog sees\nthe cat. It runs\naway.", ["The dog sees the cat.", "It runs away."]),
        (
            "The committee will meet on\nMonday in Rome.",
            ["The committee will meet on Monday in Rome."],
        ),
        ("> He said that we\n> should go.", ["He said that we should go."]),
        ("- an item that goes\n  on and on", ["an item that goes on and on"]),
        (
            "A dog runs\nTwo cats sit on a long wall.",
            ["A dog runs", "Two cats sit on a long wall."],
        ),
        ("red apples and pears\ngreen beans", ["red apples and pears", "green beans"]),
        (
            "a dog runs off\na cat sits.\nhe goes.\nwe do.",
            ["a dog runs off", "a cat sits.", "he goes.", "we do."],
        ),
        ("We use .NET here.", ["We use .NET here."]),
        ("Name\tColour of it", ["Name", "Colour of it"]),
        ("Run this:\n```\nmake it all\n```\nThen wait.", ["Run this:", "Then wait."]),
    ],
)
def test_a_wrapped_sentence_is_one_and_separate_lines_are_not(text, sentences):
    assert read_by_the_model(text) == sorted(sentences)


def test_a_translation_is_wrapped_as_its_source_was():
    source = "One two three four\n  five six seven eight."
    assert translated(source, says("Aa bb cc dd ee ff.")).text == "Aa bb cc\n  dd ee ff."
    assert translated(source, says("Kurz.")).text == "Kurz."


def test_chinese_sentences_are_split_and_spaces_follow_the_script():
    chinese = {"languages": ("zh", "en")}
    assert read_by_the_model("今天很好。我们去\n公园。", **chinese) == [
        "今天很好。",
        "我们去公园。",
    ]
    assert translated("今天很好。我们去。", says("Good."), **chinese).text == "Good. Good."
    assert translated("It is good. We go.", says("很好。")).text == "很好。很好。"


VERBATIM = [
    *("https://example.org/a_b?c=1&d=(2)", "www.example.org", "ann.lee+x@example.co.uk"),
    *("%s", "%(name)s", "%1$d", "%.2f", "%H:%M", "{0}", "{name}", "{{ name }}", "{}", "${home}"),
    *("`ls -l`", "max_length", "main()", "--dry-run", "/usr/bin", "setup.cfg", "$HOME", "<file>"),
    *(
        "%<name>s",
        "%{name}",
        "#{user.name}",
        ":count",
        "%#@files@",
        "%1$@",
        "%lld",
        "%L1",
        "%user%",
    ),
    *(
        "{0,number,#.##}",
        "%ds",
        "{{{html}}}",
        "{n:>8}",
        r"\(name)",
        "$t(key)",
    ),
    *(
        "#Sommer2026",
        "#42",
        "@zoë.b",
        "@bo@toot.example",
        ":+1:",
        ":wave::skin-tone-2:",
        "Ctrl+Alt+K",
    ),
    *("<%= a.b > 1 %>", "{{ a | join: ', ' }}", "3 × 4"),
    *("👨‍👩‍👧", "🇩🇪", "1️⃣", "Muñoz", "Ελλάδα", "→", "m²"),
]


@pytest.mark.parametrize("thing", VERBATIM)
def test_what_is_not_language_comes_through_exactly(thing):
    engine = shouting()
    result = translated(f"We saw {thing} there, and then {thing}.", engine)
    assert result.text == f"WE SAW {thing} THERE, AND THEN {thing}."
    assert len(engine.read) == 1
    assert thing not in engine.read[0]
    assert not result.doubts


def test_ordinary_signs_are_left_to_the_model():
    text = "It's 50%off, and/or 5% of it - e.g. at 3.5 km."
    assert read_by_the_model(text) == [text]


def test_a_segment_with_no_words_is_copied():
    text = "12345\n😀\n---\n(a)\nhttps://example.org\n%s: %d\n"
    assert translated(text, says("wrong")).text == text


def test_placeholders_move_with_their_words_unless_they_have_no_names():
    assert translated("Give {a} to {b} now.", backwards()).text == "NOW {b} TO {a} GIVE."
    result = translated("Give %s to %d now.", backwards())
    assert result.text == "NOW %s TO %d GIVE."
    assert [doubt.kind for doubt in result.doubts] == ["placeholder"]


def test_a_placeholder_appears_once_whatever_the_model_does():
    assert translated("Open %s now.", says("X und X auf.")).text == "%s und auf."
    result = translated("Open %s now.", says("Mach das jetzt.", x="das"))
    assert result.text == "Mach %s jetzt."
    assert [doubt.kind for doubt in result.doubts] == ["placeholder"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("One <b>two</b> three four.", "FOUR THREE <b>TWO</b> ONE."),
        ("<a>One <i>two</i></a> three <u>four</u>.", "<u>FOUR</u> THREE <a><i>TWO</i> ONE</a>."),
        ("<b>One two.</b> Three four.", "<b>TWO ONE.</b> FOUR THREE."),
        ("Aa <b>bb. Cc dd. Ee</b> ff.", "<b>BB AA. DD CC. FF EE</b>."),
        ("One<x/> two three.", "THREE TWO ONE<x/>."),
        ("One 😀 two three.", "THREE TWO ONE 😀."),
        ("See <b>{name}</b> here.", "HERE <b>{name}</b> SEE."),
        ("Drink H<sub>2</sub>O now.", "NOW H<sub>2</sub>O DRINK."),
        ("Go 10\u00a0km far.", "FAR KM 10\u00a0GO."),
        ("Keep it ≤ 40 bar always.", "ALWAYS BAR ≤ 40 IT KEEP."),
        ("See § 7 and § 9 there.", "THERE § 9 AND § 7 SEE."),
        ("Pay ₩5000 or 30 ₽ now.", "NOW 30 ₽ OR ₩5000 PAY."),
        ("About 2<sup>10</sup> cells grew.", "GREW CELLS 2<sup>10</sup> ABOUT."),
        ("In 1999<sup><a>4</a></sup> it rained.", "RAINED IT 1999<sup><a>4</a></sup> IN."),
        ("The mill<sup>2</sup> burnt down.", "DOWN BURNT MILL<sup>2</sup> THE."),
        ("Now <s>90</s><b>75</b> only.", "ONLY <s>90</s><b>75</b> NOW."),
        ("Open File → Save as", "FILE OPEN → AS SAVE"),
        ("Aa bb {% if x %}cc dd{% endif %} ee ff", "BB AA {% if x %}DD CC{% endif %} FF EE"),
    ],
)
def test_tags_follow_their_words_in_a_sentence_that_is_translated_whole(source, expected):
    engine = backwards()
    assert translated(source, engine).text == expected
    assert not any("<" in sentence for sentence in engine.read)


def test_a_sentence_too_long_for_the_model_is_cut_at_punctuation():
    text = "We came from far away, and we <b>saw all of it</b> there."
    assert read_by_the_model(text, max_length=40) == [
        "We came from far away,",
        "and we saw all of it there.",
    ]
    assert translated(text, shouting(), max_length=16).text.count("<b>") == 1


def test_a_heading_gains_no_full_stop():
    assert translated("Getting started", says("Erste Schritte.")).text == "Erste Schritte"


@pytest.mark.parametrize(
    ("source", "target", "kinds"),
    [
        ("It costs 25,000.50 euros.", "Es kostet 25 000,50 Euro.", []),
        ("Room 4721 is free.", "Raum 4771 ist frei.", ["number"]),
        ("Room 47 is free.", "Raum 4721 ist frei.", ["number"]),
        ("A man in a red shirt.", "Ein Mann mit Hut mit Hut mit Hut.", ["loop"]),
        ("No, no, no, not that.", "Nein, nein, nein, das nicht.", []),
        ("The committee will meet again on Monday.", "Montag.", ["short"]),
        ("Go on.", "abcdefghijklmnopqrstuvwxyz" * 3, ["cut_off"]),
        ("Go on.", "", ["short"]),
    ],
)
def test_doubts_are_named_with_their_line(source, target, kinds):
    doubts = translated(f"1.\n\n2.\n{source}\n", says(target)).doubts
    assert [(doubt.line, doubt.kind, doubt.source) for doubt in doubts] == [
        (4, k, source) for k in kinds
    ]


def test_terms_match_whole_words_and_the_longest_first():
    terms = {"new york": "a", "york city hall": "b", "new": "c", "cat": "d", "IT": "e", "公园": "f"}
    text = "New York City Hall has it, IT, cats, a Cat and 去公园。"
    found = Glossary(terms.items()).find(text)
    assert [(text[a:b], term) for a, b, term in found] == [
        ("New", "c"),
        ("York City Hall", "b"),
        ("IT", "e"),
        ("Cat", "d"),
        ("公园", "f"),
    ]


@pytest.mark.parametrize(
    ("term", "text", "is_found"),
    [
        ("Order", "We order tea.", False),
        ("Order", "Your Order", True),
        ("Order", "YOUR ORDER", True),
        ("order", "Your Order", True),
        ("line", "It is off-line.", False),
        ("iPad", "An ipad", False),
        ("crème fraîche", "Add Cre\u0300me frai\u0302che.", True),
        ("sign-in", "The sign‑in page", True),
    ],
)
def test_a_terms_capitals_must_be_there(term, text, is_found):
    assert bool(Glossary([(term, "x")]).find(text)) == is_found


@pytest.mark.parametrize(
    ("term", "translation"),
    [
        ("Vue.js", "VueJS"),
        ("piña colada", "Cocktail"),
        ("max_rows", "Zeilen"),
        ("tea", "Çay & <Co>"),
    ],
)
def test_a_term_that_the_model_cannot_read_or_write_is_used_all_the_same(term, translation):
    page = f"<p>Get {term} now, not <code>{term}</code>.</p><p>{term}</p>"
    result = translated(page, shouting(), "html", {term: translation})
    own = html.escape(translation)
    assert result.text == f"<p>GET {own} NOW, NOT <code>{term}</code>.</p><p>{own}</p>"
    assert not result.doubts


def test_glossaries_add_up_and_a_refusals_advice_works(tmp_path):
    (one := tmp_path / "a.csv").write_text("Word,Meaning,German\nhen,a bird that lays,Huhn\n")
    (other := tmp_path / "b.csv").write_text("en,de\nfox,Fu\x02chs\nhen,Henne\n")
    with pytest.raises(UserError, match="head the terms' two columns en and de"):
        read_glossary([one], ("en", "de"))
    one.write_text(one.read_text().replace("Word", "en").replace("German", "de"))
    found = read_glossary([one, other], ("en", "de")).find("A hen, a fox")
    assert [term.translation for term in found] == ["Huhn", "Fuchs"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [("Le 8e jour", "Le 8<sup>e</sup> jour"), ("Der 8. Tag", "Der 8. Tag<sup></sup>")],
)
def test_an_ordinals_tags_go_only_on_its_ending(written, expected):
    assert translated("The 8<sup>th</sup> day", says(written), "html").text == expected


def test_a_tag_does_not_part_a_number():
    result = translated("It has <b>1,250</b>😀 seats.", says("Es hat 1.250 Sitze."))
    assert result.text == "Es hat <b>1.250</b>😀 Sitze."


def test_an_engine_without_constraints_pastes_a_term_and_names_it():
    engine = says("Der Wagen steht hier.", car="wagen")
    result = translated(
        "The <b>car</b> is here.",
        ToyEngine(engine.rewrite, {"car": "wagen"}),
        glossary={"car": "Pkw"},
    )
    assert result.text.replace("<b>", "").replace("</b>", "") == "Der Pkw steht hier."
    assert [doubt.kind for doubt in result.doubts] == ["term"]
    inflected = translated("Of the trade.", says("Des Handels."), glossary={"trade": "Handel"})
    assert (inflected.text, inflected.doubts) == ("Des Handels.", [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("terms.csv", "car,Pkw\nred wine,Rotwein\n"),
        ("terms.csv", "\ufeffde;en\r\nPkw;car\r\nRotwein ; red wine\r\n;bare\r\n"),
        ("terms.csv", "Term,Translation\ncar,Pkw\nred wine,Rotwein\ncar,Auto\n"),
        ("terms.tsv", "id\tSource term\tTarget term\n1\tcar\tPkw\n2\tred wine\tRotwein\n"),
        ("terms.jsonl", '{"en": "car", "de": "Pkw"}\n{"en": "red wine", "de": "Rotwein"}\n'),
    ],
)
def test_a_glossary_is_any_table(tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content.encode())
    found = read_glossary([path], ("en", "de")).find("A term: en, car or red wine, bare.")
    assert [term.translation for term in found] == ["Pkw", "Rotwein"]


def test_a_glossary_of_other_languages_is_refused(tmp_path):
    (path := tmp_path / "terms.csv").write_text("en,fr\ncar,voiture\n")
    with pytest.raises(UserError, match="not en and de"):
        read_glossary([path], ("en", "de"))


@pytest.mark.parametrize(
    ("format", "text", "expected"),
    [
        (
            "text",
            r"Open C:\Program Files\My App\a.ini now.",
            r"NOW C:\Program Files\My App\a.ini OPEN.",
        ),
        (
            "text",
            "{n, plural, =0 {no books} other {# books of {name}}} for {day, date, short} only",
            "{n, plural, =0 {BOOKS NO} other {{name} OF BOOKS #}} ONLY {day, date, short} FOR",
        ),
        (
            "html",
            '<a href="/">Go home</a><a>Our shop</a><b>The end</b><input type=reset value="Do it">',
            '<a href="/">HOME GO</a><a>SHOP OUR</a><b>END THE</b><input type=reset value="IT DO">',
        ),
        (
            "markdown",
            "!!! note\n    One two.\n\n::: tip\nThree four.\n:::\n",
            "!!! note\n    TWO ONE.\n\n::: tip\nFOUR THREE.\n:::\n",
        ),
        ("text", "{0,choice,0#no dogs|1<all {0} dogs}", "{0,choice,0#DOGS NO|1<DOGS {0} ALL}"),
        ("html", "Pay <i>$</i><b>9</b>.<u>50</u> now", "NOW <i>$</i><b>9</b>.<u>50</u> PAY"),
        ("html", "@foreach ($a as $b) Aa bb @endforeach", "@foreach ($a as $b) BB AA @endforeach"),
        (
            "html",
            '<textarea title="Aa bb">Cc dd</textarea>',
            '<textarea title="BB AA">Cc dd</textarea>',
        ),
        ("html", "<option {{ a }}>Aa bb</option>", "<option {{ a }}>Aa bb</option>"),
        ("markdown", "Aa H~2~O [bb][]\n\n[bb]: u", "[BB][bb] H~2~O AA\n\n[bb]: u"),
        (
            "markdown",
            "export const a = {\n\n  b: true,\n};\n",
            "export const a = {\n\n  b: true,\n};\n",
        ),
        ("markdown", '<Card\n  a="b"\n\n  size="big"\n/>', '<Card\n  a="b"\n\n  size="big"\n/>'),
        ("markdown", "# One two\r\rThree *four*\r", "# TWO ONE\r\r*FOUR* THREE\r"),
    ],
)
def test_syntax_among_the_words_stays(format, text, expected):
    assert translated(text, backwards(), format).text == expected


def test_a_glossary_may_have_further_columns_and_headings_in_camel_case(tmp_path):
    rows = ["termID,sourceLang,targetLang,note,sourceString,targetString"]
    rows += ["1,en,fr-FR,An animal that purrs.,cat,chat", "2,en,fr-FR,One that barks.,dog,chien"]
    (path := tmp_path / "terms.csv").write_text("\n".join(rows))
    assert read_glossary([path], ("en", "fr")).find("A dog") == [(2, 5, "chien")]
    with pytest.raises(UserError, match="terms"):
        read_glossary([path], ("en", "de"))
