"""Sampling, ensembles, test sets and n-best lists, through the commands and Python."""

import dataclasses
import json
from pathlib import Path

import pytest

import t2t_repro
from t2t_repro.bin import t2t_decoder, t2t_eval, t2t_exporter, t2t_trainer, t2t_translate
from t2t_repro.run.directory import Run

HOT = "--decode_hparams=sampling_method=random,sampling_temp=2,extra_length=5"
SENTENCE = "The dog sees a cat."


@pytest.fixture
def decode(call, trained_run):
    def decode(lines, *flags):
        stdin = "\n".join(lines).encode()
        finished = call(t2t_decoder, f"--output_dir={trained_run.path}", *flags, stdin=stdin)
        assert finished.status == 0, finished.err
        return finished.out.splitlines()

    return decode


def test_a_sample_depends_on_its_seed_and_its_line_and_not_on_its_batch(decode, trained_run):
    samples = decode([SENTENCE] * 6, HOT)
    assert len(set(samples)) > 3
    others = ["", "The old woman gives the child a red ball.", SENTENCE, "Hello", SENTENCE]
    assert decode(others, f"{HOT},batch_tokens=1")[2::2] == samples[2::2]
    assert decode([SENTENCE] * 6, f"{HOT},seed=1") != samples
    [several] = decode([SENTENCE], f"{HOT},return_beams=true,beam_size=3")
    assert (several.split("\t")[0], len(set(several.split("\t")))) == (samples[0], 3)

    model, search = t2t_repro.load(trained_run.path), {"sampling_temp": 2, "extra_length": 5}
    assert model.translate([SENTENCE] * 6, sampling_method="random", **search) == samples
    best = decode([SENTENCE], f"{HOT},sampling_keep_top_k=1")
    assert best == model.translate([SENTENCE], beam_size=1)


@pytest.mark.parametrize("engine", ["tensorflow", "ctranslate2"])
def test_both_engines_can_forbid_repeats(trained_run, engine):
    model, line = t2t_repro.load(trained_run.path, engine=engine), "The old dog sees the old dog."
    for size, repeats in (0, True), (1, False):
        pieces = model.n_best([f"{line[:-1]} and {line}"], no_repeat_ngram_size=size)[0][0].pieces
        assert (len(set(pieces)) < len(pieces)) == repeats


@pytest.mark.parametrize(
    ("command", "flags", "message"),
    [
        (t2t_decoder, [f"{HOT},sampling_temp=0"], "sampling_temp must be a number, at least"),
        (t2t_decoder, ["--decode_hparams=seed=3"], "seed is for sampling"),
        (t2t_decoder, [HOT, "--engine=ctranslate2"], "sampling_method=random needs the TensorFlow"),
        (t2t_exporter, [HOT], "cannot have sampling_method=random"),
        (t2t_translate, [HOT], "sampling_method=random is for"),
        (t2t_decoder, ["--tag=fr"], "not trained with the tag '<fr>'"),
        (t2t_eval, ["--test_files=absent.tsv"], "absent.tsv does not exist"),
        (t2t_eval, ["--test_files=a", "--eval_use_test_set"], "exclude each other"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(call, copied_run, command, flags, message):
    assert message in call(command, "--output_dir=copy", *flags, stdin=b"A cat.").refusal()
    assert not Path("copy/export").exists()


def test_n_best_lists_have_each_pieces_log_probability(trained_run):
    model = t2t_repro.load(trained_run.path)
    beams, [blank] = model.n_best([SENTENCE, ""], beam_size=3, alpha=0)
    assert (blank.text, blank.pieces, len(beams)) == ("", [], 3)
    assert beams[0].text == model.translate([SENTENCE], beam_size=3, alpha=0)[0]
    assert "".join(beams[0].pieces).replace("▁", " ") == f" {beams[0].text}</s>"
    assert [b.score for b in beams] == pytest.approx([sum(b.log_probs) for b in beams], abs=1e-4)
    [[cut]] = model.n_best(["dog"], beam_size=1, alpha=0, extra_length=0)
    assert (len(cut.pieces), cut.score) == (2, pytest.approx(sum(cut.log_probs), abs=1e-4))


@pytest.mark.slow
@pytest.mark.usefixtures("eagerly")
def test_a_second_run_on_the_first_ones_vocabulary_joins_an_ensemble(
    call, trained_run, copied_run, speck
):
    flags = [*speck, "--local_eval_frequency=0", "--train_steps=1"]
    assert call(t2t_trainer, *flags, "--output_dir=own").status == 0
    assert call(t2t_trainer, *flags, "--output_dir=second", "--vocabulary_from=copy").status == 0
    Path("copy").rename("first")  # the second no longer needs it
    assert call(t2t_trainer, *flags[:-1], "--train_steps=2", "--output_dir=second").status == 0

    refusal = call(t2t_decoder, "--ensemble=first,own").refusal()
    assert "own has another vocabulary than first" in refusal
    assert (
        "CTranslate2" in call(t2t_eval, "--ensemble=first,second", "--engine=ctranslate2").refusal()
    )
    members = "first/checkpoints/weights-00000600.npz", "second"
    ensemble = f"--ensemble={','.join(members)}"
    assert (
        call(t2t_decoder, ensemble, stdin=SENTENCE.encode()).out == "Der Hund sieht eine Katze.\n"
    )

    Path("pair.tsv").write_text(f"{SENTENCE}\tDer Hund sieht eine Katze.\n")
    loss = float(call(t2t_decoder, ensemble, "--score_file=pair.tsv").out)
    pair = SENTENCE, "Der Hund sieht eine Katze."
    assert t2t_repro.load(members).score([pair]) == [pytest.approx(loss, abs=1e-5)]
    assert loss - t2t_repro.load(trained_run.path).score([pair])[0] == pytest.approx(0.69, abs=0.02)
    scores = json.loads(call(t2t_eval, ensemble, "--test_files=pair.tsv", "--json").out)
    assert scores["loss"] == pytest.approx(loss, abs=1e-5)

    second = Run.open(Path("second"))
    Run(second.path, dataclasses.replace(second.settings, languages=["de", "en"])).save_settings()
    assert "second translates de to en" in call(t2t_decoder, "--ensemble=first,second").refusal()


def test_each_test_set_gets_a_row_in_the_runs_direction(call, trained_run):
    sources, targets = zip(*trained_run.held_out("test")[:5], strict=True)
    Path("a.en").write_text("\n".join(sources))
    Path("a.de").write_text("\n".join(targets))
    rows = ({"de": "Falsch.", "en": source} for source in sources[:3])
    Path("b.jsonl").write_text("\n".join(map(json.dumps, rows)))
    flags = [f"--output_dir={trained_run.path}", "--test_files=a.de,a.en", "--test_files=b.jsonl"]
    first, second = map(json.loads, call(t2t_eval, *flags, "--json").out.splitlines())
    assert (first["pairs"], second["pairs"], second["test_files"]) == (5, 3, "b.jsonl")
    assert first["bleu"] > 80 > 5 > second["bleu"]
    table = call(t2t_eval, *flags).out.splitlines()
    scores = [f"{second[name]:.2f}" for name in ("bleu", "paper_bleu")]
    assert table[3].split()[::2] == ["3", *scores, "b.jsonl"]
    assert (table[3].split()[5], second["trained_on"]) == ("0", 0)
    assert "read as de to en, but" in call(t2t_eval, *flags, "--languages=de,en").refusal()
    assert t2t_repro.load(trained_run.path).evaluate("a.en,a.de").items() <= first.items()
