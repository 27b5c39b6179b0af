import json
import os
import pty
import select
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from t2t_repro.bin import t2t_bleu, t2t_decoder, t2t_eval, t2t_trainer

ENGLISH = ["The old woman gives the child a red ball.", "Today the dogs do not see the cat."]
GERMAN = ["Die alte Frau gibt dem Kind einen roten Ball.", "Heute sehen die Hunde die Katze nicht."]


@pytest.fixture
def decode(call, trained_run):
    return lambda *flags, **kwargs: call(
        t2t_decoder, "--output_dir", trained_run.path, *flags, **kwargs
    )


def test_the_only_run_needs_no_flag_and_n_lines_give_n_lines(call, trained_run):
    shutil.copytree(trained_run.path, "t2t_train/mine")
    long = " ".join(ENGLISH * 10)
    result = call(t2t_decoder, stdin=f"{ENGLISH[0]}\r\n\n \t\n{long}\n{ENGLISH[1]}".encode())
    assert result.out.split("\n") == [GERMAN[0], "", "", " ".join(GERMAN * 10), GERMAN[1], ""]
    assert "warning: line 4: the line has" in result.err


def test_a_decoded_file_scores_what_t2t_eval_and_the_trainer_report(call, decode, trained_run):
    for name, side in zip(
        ("en", "de"), zip(*trained_run.held_out("dev"), strict=True), strict=True
    ):
        Path(name).write_text("\n".join(side), encoding="utf-8")
    checkpoint = f"--checkpoint_path={trained_run.checkpoints.path('weights', 300)}"
    flags = [checkpoint, "--decode_hparams=beam_size=1"]
    assert decode(*flags, "--decode_from_file=en", "--decode_to_file=out").out == ""
    scores = json.loads(call(t2t_bleu, "--translation=out", "--reference=de", "--json").out)

    report = call(t2t_eval, *flags).out
    assert "demo_ende (synthetic data), dev set of 200 pairs, step 300, beam 1" in report
    assert f"sacreBLEU   {scores['sacrebleu']:6.2f}" in report
    history = map(json.loads, (trained_run.path / "metrics.jsonl").read_text().splitlines())
    assert next(r["bleu"] for r in history if r["kind"] == "dev") == scores["sacrebleu"]


def test_n_best_lists_are_ranked_and_agree_with_score_file(decode, trained_run):
    settings = "--decode_hparams=beam_size=3,alpha=0,return_beams=true,write_beam_scores=true"
    line, blank = decode(settings, stdin=f"{ENGLISH[0]}\n\n".encode()).out.splitlines()
    texts, scores = line.split("\t")[::2], list(map(float, line.split("\t")[1::2]))
    assert (texts[0], len(set(texts)), blank) == (GERMAN[0], 3, "")
    assert scores == sorted(scores, reverse=True)

    Path("pairs").write_text("".join(f"{ENGLISH[0]}\t{german}\n\n" for german in GERMAN))
    lines = decode("--score_file=pairs").out.splitlines()
    assert lines[1::2] == ["", ""]
    right, wrong = map(float, lines[::2])
    tokens = len(trained_run.vocabulary().encode(GERMAN)[0]) + 1
    assert -right * tokens == pytest.approx(scores[0], abs=0.006)
    assert wrong > right + 2


@pytest.mark.slow
def test_interactive_use_answers_each_line_at_once_and_a_closed_pipe_ends_quietly(trained_run):
    command = [Path(sys.executable).with_name("t2t-decoder"), "--decode_interactive"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    ascii_locale = os.environ | {"PYTHONIOENCODING": "ascii"}
    command.append(f"--output_dir={trained_run.path}")
    with subprocess.Popen(command, **pipes, encoding="utf-8", env=ascii_locale) as process:
        for english, german in [
            ("The girl sees a horse.", "Das Mädchen sieht ein Pferd."),
            ("", ""),
        ]:
            print(english, file=process.stdin, flush=True)
            assert process.stdout.readline() == f"{german}\n"
        process.stdout.close()
        print(ENGLISH[0], file=process.stdin, flush=True)
        assert process.wait() == 141
        assert len(process.stderr.readlines()) == 2  # which checkpoint, and how to end


def test_arrow_keys_edit_a_typed_line(trained_run):
    keyboard, terminal = pty.openpty()
    command = [Path(sys.executable).with_name("t2t-decoder"), "--engine=ctranslate2"]
    command.append(f"--output_dir={trained_run.path}")
    screen = b""
    with subprocess.Popen(command, stdin=terminal, stdout=terminal) as process:
        for prompts, keys in enumerate([b"The girl sees a hose.\x1b[D\x1b[D\x1b[Dr\n", b"\x04"], 1):
            while screen.count(b"en> ") < prompts:
                assert select.select([keyboard], [], [], 60)[0], screen
                screen += os.read(keyboard, 1000)
            os.write(keyboard, keys)
    assert process.returncode == 0
    assert "Das Mädchen sieht ein Pferd." in screen.decode()


def test_a_failure_leaves_the_earlier_output_file(decode):
    Path("out").write_text("earlier")
    result = decode("--decode_to_file=out", stdin=b"Fine.\nGr\xfc\xdfe\n")
    assert "standard input, line 2: this is not UTF-8" in result.refusal()
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"out": "earlier"}


def test_output_goes_through_a_link_and_into_a_device(decode):
    Path("link").symlink_to("real")
    decode("--decode_to_file=link", stdin=b"\n")
    assert Path("link").is_symlink()
    assert Path("real").read_text() == "\n"
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    decode("--decode_to_file=pipe", stdin=b"\n")
    assert os.read(reader, 10) == b"\n"
    os.close(reader)


def test_output_keeps_its_permissions_and_what_the_shell_appends_to(decode):
    Path("out").touch(0o600)
    decode("--decode_to_file=out", stdin=b"\n")
    assert Path("out").stat().st_mode & 0o777 == 0o600
    with Path("out").open("a") as appended:
        decode(f"--decode_to_file=/dev/fd/{appended.fileno()}", stdin=b"\n")
    assert Path("out").read_text() == "\n\n"


def test_standard_input_is_not_overwritten(trained_run):
    Path("in").write_text("Hello\n")
    command = [Path(sys.executable).with_name("t2t-decoder"), "--decode_to_file=in"]
    with Path("in").open() as file:
        result = subprocess.run(command, stdin=file, capture_output=True, text=True)
    assert "would overwrite the input" in result.stderr


def test_a_checkpoint_of_another_run_is_refused(decode, copied_run):
    checkpoint = f"--checkpoint_path={copied_run.checkpoints.for_decoding().path}"
    assert "belongs to another run" in decode(checkpoint).refusal()


def test_broken_and_untrained_runs_do_not_hide_the_good_one(call, trained_run):
    for name in ("good", "broken", "untrained"):
        shutil.copytree(trained_run.path, f"t2t_train/{name}")
    Path("t2t_train/broken/run.json").write_text("{")
    shutil.rmtree("t2t_train/untrained/checkpoints")
    messages = call(t2t_decoder).err
    assert "warning: t2t_train/broken/run.json is damaged" in messages
    assert "of t2t_train/good," in messages


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--decode_from_file=absent"], "absent: No such file"),
        (["--decode_from_file=in", "--decode_to_file=./in"], "would overwrite the input"),
        (["--decode_from_file=in", "--decode_to_file=no/out"], "no/out: No such file"),
        (["--decode_from_file=in", "--decode_to_file=."], "is a folder"),
        (["--decode_from_file=in", "--score_file=in"], "exclude each other"),
        (["--score_file=in"], "in, line 1: expected a source, one tab and a target"),
        (["--decode_hparams=beam=2"], "unknown hparam 'beam'"),
        (["--problem=wmt14_ende"], "holds demo_ende with transformer_tiny"),
        (["--checkpoint_path=in"], "in is not a checkpoint"),
    ],
)
def test_a_mistake_is_refused_before_the_model_loads(decode, flags, message):
    Path("in").write_text("Hello\n")
    result = decode(*flags)
    assert message in result.refusal()
    assert "Using" not in result.err
    assert Path("in").read_text() == "Hello\n"


def test_several_runs_are_listed_and_chosen_by_name(call, trained_run):
    for name in ("a", "b"):
        shutil.copytree(trained_run.path, f"t2t_train/{name}")
    listing = "Choose one:\n  --output_dir=t2t_train/a\n  --output_dir=t2t_train/b\n"
    assert call(t2t_decoder).refusal().endswith(listing)
    settings = Path("t2t_train/b/run.json")
    settings.write_text(settings.read_text().replace("demo_ende", "other"))
    assert "of t2t_train/b," in call(t2t_decoder, "--problem=other").err


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("run.json", lambda text: text[:50], "run.json is damaged"),
        ("run.json", lambda text: text.replace(b'n": 1,', b'n": 99,'), "later release"),
        ("run.json", lambda text: text.replace(b'size": 128', b'size": 32'), "does not fit"),
        ("vocabulary.model", lambda text: text + b" ", "not the vocabulary of this run"),
        ("checkpoints/weights-00000600.npz", lambda text: text[:-99], "600.npz is damaged"),
    ],
)
def test_a_damaged_run_names_the_file(call, copied_run, name, change, message):
    file = copied_run.path / name
    file.write_bytes(change(file.read_bytes()))
    named = "--checkpoint_path=copy/checkpoints/weights-00000600.npz"
    assert message in call(t2t_decoder, named).refusal()


def test_without_repairs_several_sentences_on_a_line_get_one_warning(decode):
    lines = [
        ENGLISH[0],
        "Dr. Hill has 3.5 kg of vitamin C\u00a0.",
        " ".join(ENGLISH),
        " ".join(ENGLISH[::-1]),
    ]
    result = decode("--decode_hparams=repair=false", stdin="\n".join(lines).encode())
    assert len(result.out.splitlines()) == 4
    assert result.err.count("warning") == 1
    assert "line 3 is the first with several sentences" in result.err


def test_but_not_if_the_model_has_learned_such_lines(call, copied_run):
    pairs = [json.dumps([" ".join(ENGLISH), " ".join(GERMAN)]) + "\n"] * 200
    Path("copy/dev.jsonl").write_text("".join(pairs))
    lines = f"{' '.join(ENGLISH)}\n{' '.join(ENGLISH * 2)}"
    result = call(
        t2t_decoder, "--output_dir=copy", "--decode_hparams=repair=false", stdin=lines.encode()
    )
    assert (
        "line 2 is the first with several sentences. The model was trained on up to 2" in result.err
    )


@pytest.mark.parametrize("search", ["alpha=9.99,extra_length=9999", "beam_size=100000"])
def test_a_search_that_would_run_on_and_on_is_refused(call, decode, search):
    assert "over the limit of 1,000" in decode(f"--decode_hparams={search}").refusal()
    assert "over the limit of 1,000" in call(t2t_trainer, f"--hparams={search}").refusal()


def test_an_evaluation_takes_the_tokeniser_of_the_target_language_or_the_flag(call, copied_run):
    settings = Path("copy/run.json")
    settings.write_text(settings.read_text().replace('"de"', '"zh"'))
    flags = "--output_dir=copy", "--engine=ctranslate2"
    assert "|tok:zh|" in call(t2t_eval, *flags).out
    assert "|tok:char|" in call(t2t_eval, *flags, "--tokenize=char").out
