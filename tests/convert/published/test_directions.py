"""One imported run for many directions, in every command. And choosing a model to import."""

import json
import shutil
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

import t2t_repro
from t2t_repro.base.errors import UserError
from t2t_repro.bin import (
    t2t_decoder,
    t2t_eval,
    t2t_exporter,
    t2t_import,
    t2t_trainer,
    t2t_translate,
)
from t2t_repro.convert.locating import ModelOptions, find_weights
from t2t_repro.data.examples import side_of_shard
from t2t_repro.inference.defaults import search_of
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.inference.requests import Request
from t2t_repro.run.directory import Run
from t2t_repro.server.models import load_models
from t2t_repro.text.languages import fitting, language_tag
from tests.convert.published.test_families import FAMILIES
from tests.convert.published.test_import import ENGINES, PAIRS, RECORDED, SOURCES
from tests.server.servers import serve

FAST = "--engine=ctranslate2"
NLLB = "ace_Arab ace_Latn arb_Arab arb_Latn deu_Latn nno_Latn nob_Latn srp_Cyrl zho_Hans zho_Hant"
NLLB += " kor_Hang azj_Latn aka_Latn twi_Latn pbt_Arab"


def imported(model, to, **flags):
    folder = FAMILIES / model if (FAMILIES / model).exists() else RECORDED / model
    return t2t_repro.import_model(folder, output_dir=to, **flags)


@pytest.mark.parametrize(
    ("typed", "tag", "found"),
    [
        *((name, "de", "deu_Latn") for name in ("de", "DE", "deu", "ger", "deu_Latn", "German")),
        ("Deutsch", "de", "deu_Latn"),
        ("de_DE", "de-DE", "deu_Latn"),
        ("de-at", "de-AT", "deu_Latn"),
        ("Arabic", "ar", "arb_Arab"),
        ("ar_Latn", "ar-Latn", "arb_Latn"),
        ("cmn_Hans", "zh-Hans", "zho_Hans"),
        ("zh_TW", "zh-TW", "zho_Hant"),
        ("zh-CN", "zh-CN", "zho_Hans"),
        ("Traditional Chinese", "zh-Hant", "zho_Hant"),
        ("Chinese (Simplified)", "zh-Hans", "zho_Hans"),
        ("Chinese", "zh", "zho_Hans zho_Hant"),
        ("Acehnese", "ace", "ace_Arab ace_Latn"),
        ("no", "no", "nno_Latn nob_Latn"),
        ("nb", "nb", "nob_Latn"),
        ("Serbian", "sr", "srp_Cyrl"),
        ("sr-Latn", "sr-Latn", ""),
        ("ko_KR", "ko-KR", "kor_Hang"),
        ("kor_Hang", "ko", "kor_Hang"),
        ("azj_Latn", "az", "azj_Latn"),
        ("tw", "tw", "twi_Latn"),
        ("Akan", "ak", "aka_Latn"),
        ("Pashto", "ps", "pbt_Arab"),
        ("en_XX", "en", ""),
        ("Brazilian Portuguese", "pt-BR", ""),
        ("spa_419", "es-419", ""),
    ],
)
def test_a_language_as_it_is_typed(typed, tag, found):
    assert (language_tag(typed), fitting(typed, NLLB.split())) == (tag, found.split())


def test_chinese_is_a_question_wherever_there_are_both_scripts(trained_run):
    assert fitting("Chinese", ["cmn", "cmn_Hans", "cmn_Hant"]) == ["cmn_Hans", "cmn_Hant"]
    assert fitting("cmn", ["cmn", "cmn_Hans", "cmn_Hant"]) == ["cmn"]
    tags = {"<s>": ["en", "zho_Hans"], "<t>": ["en", "zho_Hant"]}
    run = trained_run._changed(tags=tags)
    assert run.directed(["en", "zh-TW"]).settings.tag == "<t>"
    with pytest.raises(UserError, match="has en,zho_Hans and en,zho_Hant"):
        run.directed(["en", "zh"])


def test_an_export_keeps_where_it_cuts_its_input():
    imported("bart", "run")
    t2t_repro.export_model("run", "out", format="ctranslate2", decode_hparams="max_input_size=8")
    assert search_of(find_weights(Path("out"), None)[0], {}).max_input_size == 8


@pytest.mark.parametrize("model", ["nllb", "madlad", "t5", "marian"])
def test_each_direction_of_one_run_is_that_of_an_import_for_it(call, model):
    both = t2t_repro.load(imported(model, "all"), engine="ctranslate2")
    assert "--languages=en,de" in call(t2t_decoder, "--output_dir=all").refusal()
    with pytest.raises(UserError, match="several directions"):
        both.translate(SOURCES)
    scores = []
    for pair in ("en,de", "English,fra"):
        one = t2t_repro.load(imported(model, pair[-2:], languages=pair), engine="ctranslate2")
        found = both.translate(SOURCES[:2], languages=pair, beam_size=2)
        assert found == one.translate(SOURCES[:2], beam_size=2)
        assert both.score(PAIRS, languages=pair) == one.score(PAIRS)
        scores.append(one.score(PAIRS))
    assert scores[0] != scores[1]
    assert (
        "but de translates" in call(t2t_decoder, "--output_dir=de", "--languages=en,fr").refusal()
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_one_batch_may_mix_directions(engine):
    run = Run.open(imported("nllb", "run"))
    translator = t2t_repro.load("run", engine=engine)._translator
    search = run.settings.hparams.decoding().updated({"length_ratio": 1, "extra_length": 0})
    pairs = [("eng_Latn", "deu_Latn"), ("eng_Latn", "fra_Latn"), ("deu_Latn", "fra_Latn")]
    requests = [Request(SOURCES[0], search, languages=pair) for pair in pairs * 2]
    mixed = [best.score for [best] in translator.translate(requests)]
    alone = [best.score for request in requests for [best] in translator.translate([request])]
    assert mixed == pytest.approx(alone, abs=1e-4)
    assert len({round(score, 3) for score in mixed}) == 3


def test_a_ctranslate2_export_is_a_model_with_its_directions_and_settings(call):
    imported("nllb", "run")
    search = "beam_size=2,length_ratio=1,extra_length=3"
    t2t_repro.export_model("run", "out", format="ctranslate2", decode_hparams=search)
    t2t_repro.export_model("run", "one", format="ctranslate2", languages="en,fr")
    lines, french = "\n".join(SOURCES[:2]).encode(), "--languages=en,French"
    flags = "--output_dir=run", FAST, french, f"--decode_hparams={search}"
    expected = call(t2t_decoder, *flags, stdin=lines).out
    shutil.rmtree("run")
    for folder in ("out", "out/1"):
        assert call(t2t_decoder, f"--output_dir={folder}", french, stdin=lines).out == expected
    assert call(t2t_decoder, "--output_dir=one", flags[-1], stdin=lines).out == expected
    assert t2t_repro.load("out").translate(SOURCES[:2], languages="en,fr") == expected.splitlines()
    page = b'<html lang="en"><p>The dog.</p></html>'
    done = call(t2t_translate, "--output_dir=one", "--format=html", stdin=page)
    assert done.out.startswith('<html lang="fr">')
    Path("test.tsv").write_text("en\tde\tfr\nThe dog.\tDer Hund.\tLe chien.\n")
    assert "sacreBLEU" in call(t2t_eval, "--output_dir=out", "--test_files=test.tsv", french).out

    assert "several directions" in call(t2t_decoder, "--output_dir=out").refusal()
    assert (
        "Leave out --engine"
        in call(t2t_decoder, "--output_dir=one", "--engine=tensorflow").refusal()
    )
    assert "needs the run" in call(t2t_exporter, "--output_dir=one").refusal()
    assert "needs the run" in call(t2t_trainer, "--warm_start_from=one").refusal()
    Path("one/1/model.bin").write_bytes(b"")
    assert "does not load" in call(t2t_decoder, "--output_dir=one").refusal()


def test_two_runs_pivot_in_documents_and_in_the_server(call):
    imported("m2m100", "de_en", languages="de,en")
    imported("nllb", "en_fr", languages="en,fr")
    flags = "--output_dir=en_fr", "--output_dir=de_en", FAST, "--decode_hparams=repair=false"
    middle = call(t2t_translate, flags[1], *flags[2:], stdin=b"Der Hund.").out
    expected = call(t2t_translate, flags[0], *flags[2:], stdin=middle.encode()).out
    done = call(t2t_translate, *flags, stdin=b"Der Hund.")
    assert "Pivoting: de to fr, through en." in done.err
    assert done.out.rstrip(".") == expected.rstrip(".")
    assert "Choose one pair" in call(t2t_translate, *flags, "--languages=fr,de").refusal()

    choices = [
        ModelOptions(output_dir=Path(run), decode_hparams="repair=false")
        for run in ("de_en", "en_fr")
    ]
    with serve(*load_models(choices, EngineOptions(engine="ctranslate2"), [], [])) as client:
        listed = {own["code"]: own["targets"] for own in client.get("/languages").json()}
        assert listed == {"de": ["en", "fr"], "en": ["fr"], "fr": []}
        answer = client.post("/translate", json={"q": "Der Hund.", "source": "de", "target": "fr"})
        assert (answer.json()["translatedText"], answer.json()["pivot"]) == (done.out, "en")


def test_the_server_offers_all_directions_with_bcp_47_tags_and_a_glossary_for_each():
    imported("nllb", "all")
    Path("terms.csv").write_text("en,de,fr\ndog,Hund,Ball\n")
    choices, engine = [ModelOptions(output_dir=Path("all"))], EngineOptions(engine="ctranslate2")
    models = load_models(choices, engine, [], [Path("terms.csv")])
    assert (len(models), len({model.job for model in models})) == (9 * 8, 1)
    with serve(*models) as client:
        codes = [own["code"] for own in client.get("/languages").json()]
        assert {"ar", "ar-Latn", "de", "zh-Hans", "zh-Hant"} < {*codes}

        def translated(target):
            fields = {"q": "The dog.", "source": "en", "target": target}
            return client.post("/translate", json=fields).json()

        assert "Hund" in translated("German")["translatedText"]
        assert "Ball" in translated("fra_Latn")["translatedText"]
        assert "ace-Arab and ace-Latn" in translated("ace")["error"]
    assert len(load_models(choices, engine, ["en,de", "de,en"], [])) == 2


@pytest.mark.slow_after_the_first
@pytest.mark.usefixtures("eagerly")
@pytest.mark.parametrize("model", ["nllb", "t5"])
def test_fine_tuning_teaches_several_directions_and_offers_only_those(call, model):
    parent = Run.open(imported(model, "parent"))
    for target in ("de", "fr"):
        rows = "".join(f"{s}\t{t}\n" for s, t in PAIRS[:3])
        Path(f"{target}.tsv").write_text(f"en\t{target}\n{rows}")
        Path(f"dev_{target}.tsv").write_text(f"en\t{target}\nThe dog.\tDer Hund.\n")
    files = [
        f"--{flag}{target}.tsv"
        for flag in ("train_files=", "dev_files=dev_")
        for target in ("de", "fr")
    ]
    flags = [*files, "--warm_start_from=parent", "--output_dir=child"]
    flags.append("--hparams=length_ratio=0,extra_length=3,beam_size=1")
    result = call(t2t_trainer, *flags, "--train_steps=1")
    assert result.status == 0, result.err
    child = Run.open(Path("child"))
    assert [language_tag(target) for _, target in child.pairs()] == ["de", "fr"]
    [shard] = Path("t2t_data").glob("*/train-*")
    sides = (np.split(ids, starts[1:]) for ids, starts in (side_of_shard(shard, n) for n in (0, 1)))
    stored = [(source.tolist(), target.tolist()) for source, target in zip(*sides, strict=True)]
    for pair in child.pairs():
        vocabulary = parent.directed(pair).vocabulary()
        [source], [target] = vocabulary.encode(PAIRS[0][:1]), vocabulary.target.encode(PAIRS[0][1:])
        assert ([*source, 1], [*vocabulary.prompt("")[0].forced, *target, 1]) in stored
        assert child.directed(pair).vocabulary().prompt("") == vocabulary.prompt("")
    assert (
        "child translates" in call(t2t_decoder, "--output_dir=child", "--languages=de,en").refusal()
    )
    assert "1 pair" in call(t2t_eval, "--output_dir=child", "--languages=en,fr", FAST).out
    assert call(t2t_trainer, "--output_dir=child", "--train_steps=2").status == 0


@pytest.fixture
def hub(monkeypatch):
    """The models that it has, and the files that were asked of it."""
    models, asked = {}, []

    def download(model, name, revision):
        asked.append((name, revision))
        if model not in models:
            raise huggingface_hub.errors.LocalEntryNotFoundError("No such model.")
        if not (models[model] / name).exists():
            raise huggingface_hub.errors.RemoteEntryNotFoundError.__new__(
                huggingface_hub.errors.RemoteEntryNotFoundError
            )
        return models[model] / name

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return models, asked


def test_with_no_model_the_first_that_has_the_pair_is_chosen_and_named(call, hub):
    hub[0]["Helsinki-NLP/opus-mt-en-de"] = RECORDED / "marian_mt"
    hub[0]["facebook/m2m100_418M"] = FAMILIES / "m2m100"
    done = call(t2t_import, "--languages=English,de_DE")
    assert done.out == "t2t_train/opus-mt-en-de\n"
    assert "Chose Helsinki-NLP/opus-mt-en-de" in done.err
    assert call(t2t_import, "--languages=ja,sw").out == "t2t_train/m2m100_418M\n"
    assert "could be had" in call(t2t_import, "--languages=en,eo").refusal()


def test_the_licence_and_a_lack_of_memory_come_before_the_weights(call, hub):
    models, asked = hub
    models["maker/large"] = folder = shutil.copytree(FAMILIES / "nllb", Path("abc"))
    config = json.loads((folder / "config.json").read_text()) | {"vocab_size": 10**12}
    (folder / "config.json").write_text(json.dumps(config))
    done = call(t2t_import, "--model=maker/large", "--revision=refs/pr/39")
    assert "cc-by-nc-4.0, which does not allow commercial use" in done.err
    assert "GB of memory" in done.refusal()
    assert asked[0] == ("config.json", "refs/pr/39")
    assert {name for name, _ in asked} == {"config.json", "README.md"}
