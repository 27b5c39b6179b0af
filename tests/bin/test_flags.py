import importlib
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

import t2t_repro
from t2t_repro import bin
from t2t_repro.bin import t2t_datagen, t2t_decoder, t2t_eval, t2t_trainer
from t2t_repro.bin.command import Flags
from t2t_repro.convert.locating import ModelOptions
from t2t_repro.training.setup.options import TrainingOptions


@pytest.mark.parametrize(
    ("argv", "expected"),
    [
        ([], False),
        (["--json"], True),
        (["--json=True"], True),
        (["--json=false"], False),
        (["--json", "--nojson"], False),
    ],
)
def test_switches_are_spelt_as_in_absl(argv, expected):
    flags = Flags("command", "")
    flags.switch("json", "")
    assert flags.parse(argv).json is expected


@pytest.mark.parametrize(
    ("command", "flags", "message"),
    [
        (t2t_trainer, ["--problem=multi30k_en"], "Did you mean multi30k_en"),
        (t2t_datagen, ["--problem=xyz"], "Choose from: demo_ende, "),
        (t2t_trainer, ["--hparams_set=transformer_bigg"], "Did you mean transformer_big?"),
        (t2t_trainer, ["--hparams=num_heads=5"], "does not divide hidden_size=128"),
        (
            t2t_trainer,
            ["--train_step=5"],
            "unknown flag '--train_step'. Did you mean --train_steps?",
        ),
        (t2t_trainer, ["--train_steps=-1"], "--train_steps: expected a whole number"),
        (t2t_trainer, ["--train_minutes=nan"], "--train_minutes: expected a number above 0"),
        (t2t_trainer, ["--worker_gpu=2", "--cpu_replicas=2"], "exclude each other"),
        (t2t_trainer, ["--output_dir="], "expected a path that is not empty"),
        (t2t_trainer, ["wmt14_ende"], "'wmt14_ende' belongs to no flag"),
        (t2t_decoder, [], "there is no run in t2t_train/"),
        (t2t_eval, ["--output_dir=absent"], "absent is not a run"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(call, command, flags, message):
    result = call(command, *flags)
    assert message in result.refusal()
    assert result.err.count("\n") == 1
    assert not list(Path().iterdir())


def test_help_mistakes_and_scoring_do_not_wait_for_tensorflow():
    Path("text").write_text("a b c d\n")
    script = """
import contextlib, sys
from t2t_repro.bin import t2t_bleu, t2t_datagen, t2t_decoder, t2t_eval, t2t_trainer
for command in (t2t_bleu, t2t_datagen, t2t_decoder, t2t_eval, t2t_trainer):
    with contextlib.suppress(SystemExit):
        command.main(["--help"])
assert t2t_trainer.main(["--registry_help"]) == 0
assert t2t_trainer.main(["--hparams=num_heads=5"]) == 2
assert t2t_decoder.main([]) == 2
assert t2t_bleu.main(["--translation=text", "--reference=text"]) == 0
assert "tensorflow" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_a_flag_given_twice_is_merged_or_keeps_the_last_and_names_what_is_dropped(capsys):
    flags = Flags("command", "")
    flags.add_options(TrainingOptions)
    argv = ["--hparams=alpha=1", "--hparams", "pos=timing,num_heads=2,pos=learned"]
    argv += ["--train_steps=5", "--train_steps=6", "--random_seed=2", "--random_seed=2"]
    parsed = flags.parse([*argv, "--train_files=a", "--train_files=b"])
    assert (parsed.train_steps, parsed.train_files) == (6, ["a", "b"])
    assert parsed.hparams == f"alpha=1,{argv[2]}"
    assert capsys.readouterr().err.splitlines() == [
        f"warning: {what} is given more than once. The last wins; dropped: {lost!r}."
        for what, lost in [
            ("pos in --hparams", "pos=timing"),
            ("--train_steps", "5"),
        ]
    ]
    flags = Flags("command", "")
    flags.add_options(ModelOptions)
    searches = ["--decode_hparams=alpha=1", "--decode_hparams=", "--decode_hparams=beam_size=2"]
    assert flags.parse(searches).decode_hparams == "alpha=1,beam_size=2"


@pytest.mark.parametrize(
    "name",
    [
        module.name
        for module in pkgutil.iter_modules(bin.__path__)
        if module.name.startswith("t2t_")
    ],
)
def test_every_path_flag_refuses_a_url(call, capfd, name):
    command = importlib.import_module(f"t2t_repro.bin.{name}")
    with pytest.raises(SystemExit):
        command.main(["--help"])
    flags = re.findall(r"^  (--\w+) PATH(S?)", capfd.readouterr().out, re.MULTILINE)
    assert flags
    for flag, several in flags:
        refusal = call(command, f"{flag}={'a,' * bool(several)}gs://bucket/data").refusal()
        assert f"{flag}: 'gs://bucket/data' is a URL, and paths must be local" in refusal
    assert not list(Path().iterdir())


@pytest.mark.parametrize("url", ["s3://bucket/run", Path("s3://bucket/run")])
def test_a_program_is_refused_a_url_too(url):
    for use in (
        t2t_repro.load,
        lambda url: t2t_repro.export_model("run", url),
        lambda url: t2t_repro.train(output_dir=url),
        lambda url: t2t_repro.generate_data("parallel_text", train_files=[url]),
    ):
        with pytest.raises(t2t_repro.UserError, match="paths must be local"):
            use(url)
