"""The ladder, around an engine that says what each test tells it to."""

import dataclasses
import re
from pathlib import Path

import numpy as np
import pytest

import t2t_repro
from t2t_repro.base.errors import UserError
from t2t_repro.bin import t2t_decoder, t2t_eval, t2t_exporter
from t2t_repro.config import DecodeHParams
from t2t_repro.inference.defaults import search_of, translates
from t2t_repro.inference.engines.engine import Hypothesis
from t2t_repro.inference.phrases import Phrase
from t2t_repro.inference.requests import Request
from t2t_repro.inference.translator import Translator
from t2t_repro.run.directory import Run
from t2t_repro.tasks.translation import Task
from tests.documents.toy_models import Characters, ToyEngine

RECORDED = Path(__file__).parents[1] / "convert/published/recorded"


class Scripted(ToyEngine):
    """It has these hypotheses for these sources, and shouts any other."""

    def __init__(self, script, constrained=None):
        super().__init__(None)
        self.script, self.constrained, self.can_constrain = script, constrained, bool(constrained)

    def search(self, sources, hparams, shortlist=None):
        texts = [Characters().decode(ids[:-1]) for ids in sources]
        self.read += texts
        found = (self.script.get(text, [text.upper()]) for text in texts)
        kept = None if hparams.return_beams else 1
        return [[Hypothesis([*map(ord, text)], -1.0) for text in own[:kept]] for own in found]

    def search_with_phrases(self, wanted, continues_word, hparams):
        return [[Hypothesis([*map(ord, self.constrained)], -2.0)] for _ in wanted]


def result_of(engine, text, languages=("en", "de"), phrases=(), **search):
    request = Request(text, DecodeHParams(**{"repair": True} | search), 7, languages, phrases)
    [[result]] = Translator(engine, Task(Characters()), 256).translate([request])
    return result.text, [doubt.kind for doubt in result.doubts]


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("It rains. We stay in.", "Es regnet. Wir bleiben da."),
        ("Dr. Lee met Mr. Ito at 3.5 km.", "Dr. Lee traf Herrn Ito bei 3,5 km."),
        ("1. Open the box.", "1. Öffne die Kiste."),
        ("It costs 25,000 at 5 p.m. today", "Es kostet heute um 17:00 Uhr 25.000"),
        ("Um 17 Uhr.", "At 5 pm."),
        ("It has 2 billion users.", "Es hat 2 Mrd. Nutzer."),
        ('"Are you sure?" Mary asked.', '"Bist du sicher?", fragte Mary.'),
        ('"Stop!" Tom said. He ran.', "« Arrête ! » dit Tom. Il a couru."),
        ('The screen is 27".', "Der Schirm hat 27 Zoll."),
        ("It was late. We went home.", "Es war spät, also gingen wir heim."),
        ("See a.org/how/to/get/there now", "Siehe nun a.org/how/to/get/there"),
        ("Go, go, go!", "Los, los, los!"),
    ],
)
def test_a_translation_that_passes_is_searched_for_once_and_not_touched(source, target):
    engine = Scripted({source: [target, "other"]})
    assert (result_of(engine, source), engine.read) == ((target, []), [source])


@pytest.mark.parametrize(
    ("source", "bad", "good"),
    [
        ("Add 12 eggs.", "Gib 21 Eier dazu.", "Gib 12 Eier dazu."),
        ("It has 100 seats.", "Es hat 1000 Sitze.", "Es hat 100 Sitze."),
        ("A red car.", "Ein rot rot rot Auto.", "Ein rotes Auto."),
        ("The committee will meet again on Monday.", "Ja.", "Das Gremium tagt am Montag."),
        ("Yes.", "".join(map(chr, range(200, 255))), "Ja."),
    ],
    ids=["number", "zeros", "loop", "short", "cut_off"],
)
def test_the_best_hypothesis_that_passes_is_taken(source, bad, good):
    engine = Scripted({source: [bad, bad, good, f"{good} Ja"]})
    assert result_of(engine, source) == (good, [])
    assert result_of(engine, source, repair=False) == (bad, [])


@pytest.mark.parametrize("beam_size", [1, 4])
@pytest.mark.parametrize(
    ("line", "language"),
    [
        ("A man rides. Two dogs play. A woman reads. Children swim.", "en"),
        ("Is it late? No! Come in", "en"),
        ("  Mrs. Ng left.\tShe was tired.  ", "en"),
        ("Er kam am 3. Mai an. Dann ging er z. B. essen.", "de"),
        ('He said, "Stop. Do not move." Then he left.', "en"),
        ("“It rains. Stay in. Please.”", "en"),
        ("今天很好。我们去公园。", "zh"),
    ],
)
def test_a_line_that_loses_sentences_gets_them_all(line, language, beam_size):
    engine = Scripted({line: ["One sentence of a fair enough length."]})
    text, doubts = result_of(engine, line, (language, language), beam_size=beam_size)
    assert (text, doubts) == (" ".join(line.upper().split()), [])


def test_a_sentence_that_loops_in_every_hypothesis_is_translated_by_clauses():
    line = "When the rain stopped, we walked to the lake behind the old grey mill of our village."
    script = {line: ["Als der Regen der Regen der Regen"], "When the rain stopped,": ["Als es,."]}
    assert result_of(Scripted(script), line) == (
        "Als es, WE WALKED TO THE LAKE BEHIND THE OLD GREY MILL OF OUR VILLAGE.",
        [],
    )


def test_what_no_repair_betters_stays_with_its_doubt():
    engine = Scripted({"Take 20 not 3.": ["Nimm nicht 3.", "Nimm zwei, nicht drei drei drei."]})
    assert result_of(engine, "Take 20 not 3.") == ("Nimm nicht 3.", ["number"])


@pytest.mark.parametrize(
    ("source", "wrong", "right"),
    [
        ("Room 4721 is free.", "Raum 4771 ist frei.", "Raum 4721 ist frei."),
        ("It is 16 feet high.", "Es ist 4,6 Meter hoch.", "Es ist 16 Fuß hoch."),
        ('She said, "Come in."', "Sie sagte: „Herein.", "Sie sagte: „Herein.“"),
        (
            '"Yes, it is late now," said Ann.',
            "« Oui, il est tard, dit Ann.",
            "« Oui, il est tard », dit Ann.",
        ),
        ('"Come in now', "Komm jetzt", '"Komm jetzt'),
    ],
)
def test_what_is_wrong_in_every_hypothesis_is_corrected_in_place(source, wrong, right):
    assert result_of(Scripted({source: [wrong]}), source) == (right, [])


def test_a_lost_clause_is_translated_by_itself():
    line = "The shop opens early on most weekdays, but the bakery next to it stays shut."
    engine = Scripted({line: ["Der Laden öffnet an den meisten Tagen früh."]})
    assert result_of(engine, line) == (line.upper(), [])


def test_a_stock_sentence_gives_way_to_that_of_another_wording():
    class Forgetful(Scripted):
        def search(self, sources, hparams, shortlist=None):
            found = super().search(sources, hparams)
            return [[beam._replace(score=-9.0) for beam in beams] for beams in found]

        def log_probs(self, sources, targets):
            nats = {(True, True): 1.5, (True, False): 1, (False, True): 6, (False, False): 0.6}
            pairs = zip(sources, targets, strict=True)
            return [[-nats[ord("F") in t, len(s) == 2]] * len(t) for s, t in pairs]

    stock = "Das Frühstück war gut."
    script = {"No dogs here.": [stock], "No dogs here": ["keine Hunde hier"]}
    assert result_of(Forgetful(script), "No dogs here.") == ("Keine Hunde hier.", [])
    always = Forgetful({own: [stock] for own in ("Bye now", "Bye now.", "bye now", '"Bye now"')})
    assert result_of(always, "Bye now") == (stock, ["invented"])


@pytest.mark.parametrize(
    ("source", "hypotheses", "expected"),
    [
        (
            "The link has expired.",
            ["The link has expired.", "Link verfallen."],
            ("Link verfallen.", []),
        ),
        ("Sit there.", ["Sit there.", "Sitz da."], ("Sitz da.", [])),
        ("Forward", ["Forward", "Fort"], ("Forward", ["copied"])),
        (
            "Do not be late",
            ["Do not be late", "Do not bee late", "Sei pünktlich"],
            ("Sei pünktlich", []),
        ),
        ("Hamburg", ["Hamburg", "Hamburger"], ("Hamburg", [])),
        ("Angela Merkel", ["Angela Merkel", "Frau Merkel"], ("Angela Merkel", [])),
        (
            "We know that it will not work at all.",
            ["Wir wissen, it will not work at all.", "Wir wissen, es geht gar nicht."],
            ("Wir wissen, es geht gar nicht.", []),
        ),
    ],
)
def test_a_copy_is_repaired_or_doubted_unless_it_is_a_name(source, hypotheses, expected):
    assert result_of(Scripted({source: hypotheses}), source) == expected


@pytest.mark.parametrize(
    ("source", "read", "written", "expected"),
    [
        ("MIND THE GAP!", "Mind the gap!", "Große Lücke!", "GROSSE LÜCKE!"),
        ("CAUTION: hot", "Caution: hot", "Achtung: heiß", "ACHTUNG: heiß"),
        ("The BBC and NATO", "The BBC and NATO", "Die BBC und die NATO", "Die BBC und die NATO"),
        ("IT", "IT", "EDV", "EDV"),
        ("我在NASA。", "我在NASA。", "Bei der NASA.", "Bei der NASA."),
        ("A news\xadpa\u200bper", "A newspaper", "Eine Zeitung", "Eine Zeitung"),
    ],
)
def test_the_model_reads_ordinary_text_and_its_result_gets_the_style(
    source, read, written, expected
):
    engine = Scripted({read: [written]})
    engine.dictionary = {"caution": "achtung", "hot": "heiß"}
    assert (result_of(engine, source), engine.read) == ((expected, []), [read])


@pytest.mark.parametrize("repair", [False, True])
@pytest.mark.parametrize(
    ("other", "constrained", "expected"),
    [
        ("Die Katze ruht.", "Eine Katze.", ("Die Katze ruht.", [])),
        ("Die Mieze ruht.", "Eine Katze.", ("Eine Katze.", [])),
        ("Die Mieze ruht.", None, ("Die Katze schläft.", ["term"])),
    ],
)
def test_a_term_climbs_from_the_cheapest_repair_to_pasting(other, constrained, expected, repair):
    engine = Scripted({"The cat sleeps.": ["Die Mieze schläft.", other]}, constrained)
    engine.dictionary = {"the": "die", "cat": "mieze", "sleeps": "schläft"}
    term = Phrase("Katze", 4, 7, "term")
    assert result_of(engine, "The cat sleeps.", phrases=(term,), repair=repair) == expected


def test_a_number_may_be_spelt_but_not_changed():
    engine = Scripted({"4 dogs": ["Vier Hunde", "4 Hunde"], "3 cats": ["8 Katzen", "Drei Katzen"]})
    assert result_of(engine, "4 dogs") == ("Vier Hunde", [])
    assert result_of(engine, "3 cats") == ("Drei Katzen", [])


def test_sentences_within_quotes_are_counted():
    line = 'He said, "Stop. Do not move." Then he left.'
    engine = Scripted({line: ['Er sagte: "Halt. Dann ging er wieder.']})
    assert result_of(engine, line) == (line.upper(), [])


def test_an_empty_hypothesis_is_the_worst():
    engine = Scripted({"Add 40": ["Gib zu", ""], "Hello": ["", "Hallo"], "Hi": [""]})
    sources = [*engine.script]
    engine.script |= {wording: [""] for wording in ("Hi.", "hi", '"Hi"')}
    found = [result_of(engine, text) for text in sources]
    assert found == [("Gib zu", ["number"]), ("Hallo", []), ("Hi", ["short"])]


def test_one_call_may_mix_requests_with_and_without_repairs():
    script = {"No 5.": ["Nr. 6.", "Nr. 5."]}
    asked = [Request("No 5.", DecodeHParams(repair=wanted)) for wanted in (True, False, True)]
    found = Translator(Scripted(script), Task(Characters()), 256).translate(asked)
    assert [result.text for [result] in found] == ["Nr. 5.", "Nr. 6.", "Nr. 5."]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, True),
        ({"languages": ["German", "fra"]}, True),
        ({"languages": ["source", "target"]}, False),
        ({"languages": ["en-US", "en-GB"]}, False),
        ({"tags": {"<de>": ["en", "de"], "<plain>": ["en", "en"]}}, False),
        ({"task": "parsing"}, False),
    ],
)
def test_repairs_are_for_runs_between_two_real_languages(trained_run, changes, expected):
    run = Run(trained_run.path, dataclasses.replace(trained_run.settings, **changes))
    assert translates(run) == expected


@pytest.mark.parametrize(("prefix", "expected"), [(None, True), ("summarize: ", False)])
def test_and_not_for_a_prefix_of_the_users_own(prefix, expected):
    run = t2t_repro.import_model(RECORDED / "t5", languages="en,de", prefix=prefix)
    assert translates(Run.open(run)) == expected


@pytest.mark.parametrize(
    "changes", [{"return_beams": True}, {"write_beam_scores": True}, {"sampling_method": "random"}]
)
def test_lists_scores_and_samples_are_the_models_own(trained_run, changes):
    assert not search_of(trained_run, changes, repairing=True).repair
    with pytest.raises(UserError, match="one best translation"):
        search_of(trained_run, changes | {"repair": True})


@pytest.mark.parametrize("engine", ["--engine=tensorflow", "--quantization=int8"])
def test_the_decoder_repairs_a_paragraph_and_nothing_else_does(call, trained_run, engine):
    sources, references = zip(*trained_run.held_out("test")[:3], strict=True)
    line, flags = " ".join(sources), [f"--output_dir={trained_run.path}", engine]
    apart = call(t2t_decoder, *flags, stdin="\n".join(sources).encode()).out.splitlines()
    together = call(t2t_decoder, *flags, stdin=f"\n{line}\n".encode())
    assert (together.out, "warning" in together.err) == (f"\n{' '.join(apart)}\n", False)
    own = call(t2t_decoder, *flags, "--decode_hparams=repair=false", stdin=line.encode())
    assert len(re.findall("[.?]", own.out)) < 3

    model = t2t_repro.load(trained_run.path, quantization="int8" if "8" in engine else "float32")
    assert model.translate([line]) == [together.out.strip()]
    assert model.translate([line], repair=False) == [own.out.strip()]
    Path("test.tsv").write_text(f"{line}\t{' '.join(references)}\n", encoding="utf-8")
    assert model.evaluate("test.tsv")["bleu"] < 50 < model.evaluate("test.tsv", repair=True)["bleu"]
    assert "repaired" not in call(t2t_eval, *flags, "--test_files=test.tsv").out
    refused = call(t2t_exporter, flags[0], "--decode_hparams=repair=true")
    assert "the model's own output" in refused.refusal()


def test_the_decoder_spells_out_ten_doubts_and_counts_the_rest(call, trained_run):
    lines = "".join(f"The dog sees {number} cats.\n" for number in np.arange(111, 124))
    err = call(t2t_decoder, f"--output_dir={trained_run.path}", stdin=lines.encode()).err
    assert "warning: line 1: the number 111 is lost" in err
    assert re.match(r"\d+ doubts: 13 number", err.splitlines()[-1])
    assert (err.count("warning: line"), " more doubts not shown." in err) == (10, True)
