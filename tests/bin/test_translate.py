"""t2t-translate and `translate_document`, with a real model on both engines."""

import json
from pathlib import Path

import numpy as np
import pytest

import t2t_repro
from t2t_repro import registry
from t2t_repro.bin import t2t_decoder, t2t_translate
from t2t_repro.documents import files
from t2t_repro.inference.engines import EngineOptions
from tests.documents import offices
from tests.random_models import random_sentences

ENGINES = ["tensorflow", "ctranslate2"]
LETTER = "The dog sees a cat. The girl finds a book.\r\n\r\n  - The dog sees a cat.\r\n"
BRIEF = (
    "Der Hund sieht eine Katze. Das Mädchen findet ein Buch.\r\n\r\n"
    "  - Der Hund sieht eine Katze.\r\n"
)


@pytest.fixture
def translate(call, trained_run):
    def translate(*flags, stdin=""):
        return call(t2t_translate, f"--output_dir={trained_run.path}", *flags, stdin=stdin.encode())

    return translate


@pytest.mark.parametrize("engine", ENGINES)
def test_a_letter_keeps_its_shape(translate, trained_run, engine):
    Path("letter.txt").write_bytes(LETTER.encode("utf-16"))
    assert translate("--input=letter.txt", "--output=brief.txt", f"--engine={engine}").status == 0
    assert Path("brief.txt").read_bytes() == BRIEF.encode("utf-16")
    assert t2t_repro.load(trained_run.path, engine=engine).translate_document(LETTER).text == BRIEF


def test_tags_follow_their_words(translate):
    Path("page.html").write_text('<p lang="en">Today <b>the dog</b> sees a <i>cat</i>.</p>')
    assert translate("--input=page.html").out == (
        '<p lang="de">Heute sieht <b>der Hund</b> eine <i>Katze</i>.</p>'
    )


@pytest.mark.parametrize(("engine", "doubts"), [("tensorflow", []), ("ctranslate2", ["term"])])
def test_a_term_is_searched_for_or_else_pasted_and_named(translate, engine, doubts):
    Path("terms.csv").write_text("English,German\ncat,Frau\n")
    flags = "--glossary=terms.csv", "--json", f"--engine={engine}"
    finished = translate(*flags, stdin="\nThe dog sees a cat.")
    result = json.loads(finished.out)
    assert result["translation"] == "\nDer Hund sieht eine Frau."
    assert [(doubt["kind"], doubt["line"]) for doubt in result["doubts"]] == [
        (k, 2) for k in doubts
    ]
    assert ("cannot be constrained" in finished.err) == bool(doubts)


def test_a_program_can_give_its_terms_as_a_dict(trained_run):
    model = t2t_repro.load(trained_run.path)
    found = model.translate_document("The dog sees a cat.", glossary={"cat": "Frau"})
    assert found.text == "Der Hund sieht eine Frau."
    with pytest.raises(t2t_repro.UserError, match="format"):
        model.translate_document("A cat.", format="pdf")


def test_what_the_model_cannot_read_comes_through(translate):
    written = translate(stdin="The dog sees 12345 cats at https://example.org/a_b 🐈").out
    assert all(written.count(kept) == 1 for kept in ("12345", "https://example.org/a_b", "🐈"))


def test_a_doubt_is_a_warning_with_its_place(translate):
    Path("terms.tsv").write_text("book\tFibel\n")
    text = "The dog sees a cat.\n\nThe dog sees a book.\n"
    finished = translate("--glossary=terms.tsv", "--engine=ctranslate2", stdin=text)
    assert finished.status == 0
    assert "standard input, line 3: the model did not use the term" in finished.err
    assert "line 1" not in finished.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--input=in.xlf", "--output=out.xlf"], "in.xlf, line 2"),
        (["--input=in.xlf", "--output=./in.xlf"], "--output"),
        (["--glossary=in.xlf", "--output=in.xlf"], "--output"),
        (["--input=absent.txt"], "absent.txt"),
        (["--input=in.pdf"], ".pdf files are not supported"),
        (["--languages=en,fr"], "translates en to de"),
        (["--decode_hparams=return_beams=true"], "for t2t-decoder only"),
    ],
)
def test_a_mistake_writes_nothing(translate, flags, message):
    Path("in.xlf").write_text(broken := "<xliff>\n<file></xliff>")
    assert message in translate(*flags).refusal()
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("in.xlf", broken)]


def test_a_file_past_the_limit_is_refused(translate, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 10)
    assert "over the limit" in translate(stdin="The dog sees a cat.").refusal()


def test_the_engines_give_the_same_attention_whatever_the_batch(trained_run):
    model = [(trained_run, trained_run.checkpoints.for_decoding())], registry.task_of(trained_run)
    ours, theirs = (EngineOptions(engine=name).open(*model, False, 1) for name in ENGINES)
    sources, targets = random_sentences([7, 3]), random_sentences([4, 6], seed=1)
    found = ours.attention(sources, targets)
    assert [weights.shape for weights in found] == [(2, 4, 7), (2, 6, 3)]
    np.testing.assert_allclose(found[1], ours.attention(sources[1:], targets[1:])[0], atol=1e-5)
    for one, other in zip(found, theirs.attention(sources, targets), strict=True):
        np.testing.assert_allclose(one[-1, :-1, :-1], other[-1, :-1, :-1], atol=1e-4)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_memory_is_used_as_it_is_and_changes_no_other_sentences_meaning(
    call, trained_run, engine
):
    Path("memory.tsv").write_text(
        "en\tde\nThe dog sees a cat.\tEin Hund, eine Katze!\n"
        "The old man sees a small dog.\tDer alte Mann sieht einen kleinen Hund.\n"
    )
    model = t2t_repro.load(trained_run.path, engine=engine)
    lines = ["The dog sees a cat.", "", "The old man sees a small cat.", "Today girls find books."]
    alone, helped = model.translate(lines), model.translate(lines, memory="memory.tsv")
    assert helped[:2] == ["Ein Hund, eine Katze!", ""]
    assert helped[2] == "Der alte Mann sieht eine kleine Katze."
    assert helped[3] == alone[3]
    flags = f"--output_dir={trained_run.path}", f"--engine={engine}", "--memory=memory.tsv"
    for command in (t2t_decoder, t2t_translate):
        text = "\n\n".join(lines[::2]).encode()
        assert call(command, *flags, stdin=text).out.split("\n")[:3:2] == helped[::2]
    refused = call(t2t_decoder, *flags, "--decode_hparams=return_beams=true")
    assert "--memory is for one best translation" in refused.refusal()


def test_a_similar_unit_teaches_a_model_words_that_it_would_not_write():
    """CTranslate2 only ranks what ends, and a random model's searches never do."""
    recorded = Path(__file__).parents[1] / "convert/published/recorded/t5"  # of random weights
    model = t2t_repro.load(t2t_repro.import_model(recorded, languages="en,de", output_dir="t5"))
    Path("memory.tsv").write_text("en\tde\nthe dog sees the small cat\tder Hund sieht die Katze\n")
    for memory in (None, "memory.tsv"):
        [found] = model.translate(
            ["the dog sees a small cat"], memory=memory, repair=False, beam_size=4
        )
        assert ("Hund sieht" in found) == bool(memory)


def test_a_program_gives_an_office_file_as_bytes(trained_run):
    model, source = (
        t2t_repro.load(trained_run.path),
        offices.docx(offices.run("The dog sees a cat.")),
    )
    result = model.translate_document(source, format="docx")
    assert offices.words(result.content) == ["Der Hund sieht eine Katze."]
    with pytest.raises(t2t_repro.UserError, match="as its bytes"):
        model.translate_document("A cat.", format="docx")
