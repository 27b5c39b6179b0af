import dataclasses
import json
import shutil
from pathlib import Path
from unittest import mock

import ctranslate2
import numpy as np
import pytest
import tensorflow as tf

import t2t_repro
from t2t_repro.base.cache import cache_home
from t2t_repro.bin import t2t_decoder, t2t_exporter, t2t_translate
from t2t_repro.convert.locating import ModelOptions
from t2t_repro.inference import shortlists
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.inference.engines.engine import Hypothesis
from t2t_repro.inference.shortlists import Shortlists
from t2t_repro.run.directory import Run
from t2t_repro.server import models
from t2t_repro.text.vocabulary import Prompt, sources_of
from tests.convert.published.test_families import FAMILIES

RELEASED = Path(__file__).parents[1] / "released"
LINES = ["The old woman gives the child a red ball.", "Today the small dogs do not see the cat."]
TEXT = "".join(f"{line}\n" for line in LINES).encode()


def lists_of(run, fixed=False):
    return Shortlists(run, run.checkpoints.for_decoding(), fixed)


def listed(run, text, fixed=False, prompt=None):
    [ids] = run.vocabulary().target.encode([text])
    return {*ids} <= {*lists_of(run, fixed).for_prompt(prompt or Prompt()).ids}


@pytest.fixture
def without_cats(monkeypatch):
    """Lists that lack one word that the model would write, so that their use can be seen."""
    real = Shortlists._listed

    def fewer(self, way):
        return real(self, way) - {*self._vocabulary.target.encode(["Katze"])[0]}

    monkeypatch.setattr(Shortlists, "_listed", fewer)


def test_a_run_lists_the_subwords_of_its_targets_and_for_ctranslate2_its_sources(
    trained_run, user_cache
):
    assert listed(trained_run, "Die Katze sieht den Hund.")
    assert not listed(trained_run, "woman")
    assert listed(trained_run, "woman", fixed=True)
    settings = dataclasses.replace(trained_run.settings, problem="demo_ende_rev")
    shutil.rmtree(user_cache)
    assert listed(backwards := Run(trained_run.path, settings), "woman")
    assert not listed(backwards, "Katze")


@pytest.mark.usefixtures("eagerly")
def test_each_tag_has_the_list_of_its_own_corpus():
    for name, word in {"de": "Hund", "fr": "chien"}.items():
        rows = (f"dog {n} runs\t{word} {n} {word}\n" for n in range(60))
        Path(f"{name}.tsv").write_text("".join(rows))
    flags = {"train_files": ["de.tsv", "fr.tsv"], "corpus_tags": "de,fr", "train_steps": 1}
    how = {"hparams": "num_hidden_layers=1,hidden_size=8", "local_eval_frequency": 0}
    run = Run.open(t2t_repro.train(problem="parallel_text", output_dir="run", **flags, **how))
    german, french = (run.vocabulary().prompt(tag)[0] for tag in ("<de>", "<fr>"))
    assert [listed(run, word, prompt=german) for word in ("Hund", "chien")] == [True, False]
    assert [listed(run, word, prompt=french) for word in ("Hund", "chien")] == [False, True]
    both = {*lists_of(run).for_prompt(german).ids, *lists_of(run).for_prompt(french).ids}
    assert {*lists_of(run).for_export().ids} == both


def test_a_model_whose_own_text_shows_too_little_keeps_every_subword(trained_run, monkeypatch):
    """Label smoothing makes the subwords that it never saw likelier than many that it needs."""
    monkeypatch.setattr(shortlists, "data_of", lambda run: None)
    monkeypatch.setattr(shortlists, "PROBES", 64)
    assert len(lists_of(trained_run).for_prompt(Prompt()).ids) == len(trained_run.vocabulary())


def test_a_models_likeliest_subwords_are_listed_as_far_down_as_it_writes(trained_run):
    size = len(trained_run.vocabulary())
    engine = mock.Mock(expected_counts=lambda *_: np.arange(size, 0, -1.0))
    engine.sample = lambda batch, *_: [[Hypothesis([5], 0.0)]] * len(batch)
    once = iter([size - 1])
    engine.search = lambda batch, _: [
        [Hypothesis([3, 4, 100, next(once, 3), *source[:-1]], 0.0)] for source in batch
    ]
    assert {*lists_of(trained_run)._written(shortlists.Way(), engine)} == {*range(101), size - 1}


def test_a_model_with_many_directions_is_also_asked_the_way_back():
    run = Run.open(t2t_repro.import_model(FAMILIES / "m2m100", output_dir="run"))
    there, back = (
        shortlists.Way.of(run.vocabulary().prompt("", pair)[0])
        for pair in (("en", "de"), ("de", "en"))
    )
    assert lists_of(run, fixed=True)._way_back(there) == [back] != [there]


@pytest.mark.parametrize("engine", ["tensorflow", "ctranslate2"])
def test_it_is_made_once_and_only_when_asked_for(trained_run, call, engine, user_cache):
    flags = f"--output_dir={trained_run.path}", f"--engine={engine}"
    whole = call(t2t_decoder, *flags, stdin=TEXT)
    assert not list(user_cache.rglob("ids.json"))
    first, second = (call(t2t_decoder, *flags, "--shortlist", stdin=TEXT) for _ in range(2))
    assert first.out == second.out == whole.out
    assert ["Making a shortlist" in own.err for own in (first, second)] == [True, False]


@pytest.mark.usefixtures("without_cats")
@pytest.mark.parametrize("engine", ["tensorflow", "ctranslate2"])
def test_it_binds_unless_a_term_or_a_match_needs_more(trained_run, engine):
    model = t2t_repro.load(trained_run.path, engine=engine, shortlist=True)
    cat = LINES[1]
    assert "Katze" not in model.translate([cat], repair=False)[0]
    document = model.translate_document(cat, glossary={"cat": "Katze"})
    assert "die Katze" in document.text
    assert not document.doubts
    Path("memory.tsv").write_text(
        "en\tde\nToday the small dogs do not find the cat.\t"
        "Heute finden die kleinen Hunde die Katze nicht.\n"
    )
    assert "Katze" in model.translate([cat], memory="memory.tsv")[0]


@pytest.mark.usefixtures("without_cats")
def test_ctranslate2_searches_in_full_for_a_source_outside_the_list_and_not_for_its_neighbour(
    trained_run,
):
    model = t2t_repro.load(trained_run.path, engine="ctranslate2", shortlist=True)
    lines = [LINES[1], "Today the small Katze do not see the cat."]
    together = model.translate(lines, repair=False)
    assert together == [model.translate([line], repair=False)[0] for line in lines]
    assert ["Katze" in line for line in together] == [False, True]


@pytest.mark.usefixtures("without_cats")
def test_a_ctranslate2_export_keeps_it_for_us_and_for_other_programs(trained_run, call):
    path = t2t_repro.export_model(trained_run.path, "fast", format="ctranslate2", shortlist=True)
    assert json.loads((path / "export.json").read_text())["shortlist"]
    ours = t2t_repro.load(trained_run.path, engine="ctranslate2", shortlist=True)
    exported = t2t_repro.load(path).translate(LINES, repair=False)
    assert exported == ours.translate(LINES, repair=False)
    assert "Katze" not in exported[1]

    vocabulary, theirs = trained_run.vocabulary(), ctranslate2.Translator(str(path))
    for line, has_it in [(LINES[1], False), ("The small Katze sees the cat.", True)]:
        source = [vocabulary.pieces()[number] for number in vocabulary.encode([line])[0]]
        [result] = theirs.translate_batch([source], use_vmap=True)
        assert ("▁Katze" in result.hypotheses[0]) == has_it

    (path / "vmap.txt").write_bytes((path / "vmap.txt").read_bytes()[:100])
    assert "vmap.txt is damaged" in call(t2t_decoder, f"--output_dir={path}", stdin=TEXT).refusal()


@pytest.mark.slow
@pytest.mark.usefixtures("without_cats")
def test_a_saved_model_has_it_in_its_graph(trained_run):
    lines = [*LINES, "Today the small Katze do not see the cat."]
    path = t2t_repro.export_model(trained_run.path, "served", shortlist=True)
    found = tf.saved_model.load(str(path)).signatures["serving_default"](text=tf.constant(lines))
    texts = [text.decode() for text in found["text"].numpy()]
    assert texts == t2t_repro.load(trained_run.path, shortlist=True).translate(lines, repair=False)
    assert ["Katze" in text for text in texts[1:]] == [False, True]


def test_with_two_vocabularies_a_source_adds_the_targets_ids_for_its_subwords():
    run = Run.open(RELEASED / "format-1/translation/run")
    vocabulary = run.vocabulary()
    [source] = sources_of(vocabulary, ["the dog"])

    class Turned:
        source = vocabulary
        target = type("Side", (), {"pieces": lambda: vocabulary.pieces()[:2:-1]})

    copies = shortlists.copies_in(Turned)
    assert copies[source[0]] == len(vocabulary) - 1 - source[0]
    assert not np.any(copies[:3])


def test_what_cannot_have_one_is_refused(trained_run, call):
    def refusal(command, *flags):
        return call(command, "--shortlist", *flags, stdin=TEXT).refusal()

    run = f"--output_dir={trained_run.path}"
    export = t2t_repro.export_model(trained_run.path, "plain", format="ctranslate2")
    assert "has no shortlist" in refusal(t2t_translate, f"--output_dir={export}")
    assert "ensemble" in refusal(t2t_decoder, f"--ensemble={trained_run.path},{trained_run.path}")
    assert "sample" in refusal(t2t_decoder, run, "--decode_hparams=sampling_method=random")
    assert "parsers" in refusal(t2t_decoder, f"--output_dir={RELEASED / 'format-1/parser/run'}")
    assert "transformers" in refusal(t2t_exporter, run, "--format=huggingface")


def test_a_list_made_without_the_data_is_not_used_once_that_is_back(trained_run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shortlists, "data_of", lambda run: None)
        patch.setattr(Shortlists, "_written", lambda *_: range(len(trained_run.vocabulary())))
        assert lists_of(trained_run).for_source([5, 1]) is None
    assert lists_of(trained_run).for_source([5, 1])
    assert listed(trained_run, "„5€“")


def test_the_server_makes_every_directions_list_at_its_start_and_so_takes_only_a_few(monkeypatch):
    t2t_repro.import_model(FAMILIES / "m2m100", output_dir="run")
    how = [ModelOptions(output_dir=Path("run"))], EngineOptions(shortlist=True, quantization="int8")
    monkeypatch.setattr(Shortlists, "_written", mock.Mock(return_value=[5]))
    monkeypatch.setattr(models, "MAX_SHORTLISTS", 2)
    with pytest.raises(t2t_repro.UserError, match="at most 2"):
        models.load_models(*how, [], [])
    models.load_models(*how, ["en,de", "en,fr"], [])
    assert len(list(cache_home().rglob("ids.json"))) == 2
