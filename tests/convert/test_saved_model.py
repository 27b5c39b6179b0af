import errno
import json
import math
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
import tensorflow as tf

import t2t_repro
from t2t_repro.bin import t2t_decoder, t2t_exporter
from t2t_repro.inference.engines import ctranslate2_model
from t2t_repro.text.lines import read_lines
from tests.processes import exit_code, fork, run_command

GIRL, MÄDCHEN = "The girl sees a horse.", "Das Mädchen sieht ein Pferd."


def ask(kind, folder, requests):
    """The answers of a fresh process, which takes the requests on four threads."""
    command = [sys.executable, Path(__file__).with_name("client.py"), kind, folder]
    return json.loads(subprocess.check_output(command, input=json.dumps(requests), text=True))


@pytest.fixture
def export(call, copied_run):
    """Exports a copy of the trained run, and deletes that."""

    def export(*flags):
        result = call(t2t_exporter, "--output_dir=copy", "--export_dir=served", *flags)
        assert (result.status, result.out) == (0, "served/1\n"), result.err
        shutil.rmtree("copy")
        return "served/1"

    return export


@pytest.mark.slow
@pytest.mark.parametrize(("beam", "kind"), [(1, "session"), (4, "text")])
def test_a_fresh_process_gives_the_decoders_translations_of_multi30k(
    call, export, trained_run, shared_data, beam, kind
):
    source = shared_data / "multi30k/test_2016_flickr.en.gz"
    lines, search = list(read_lines(source)), f"--decode_hparams=beam_size={beam},extra_length=5"
    flags = [f"--output_dir={trained_run.path}", f"--decode_from_file={source}"]
    decoded = call(t2t_decoder, *flags, f"{search},write_beam_scores=true").out.splitlines()
    # The decoder and the export have different rules for a sentence that is too long.
    fitting = [len(ids) < 64 for ids in trained_run.vocabulary().encode(lines)]
    assert sum(fitting) > 900

    answers = ask(
        kind, export(search), [lines[start : start + 250] for start in range(0, 1000, 250)]
    )
    ours = [
        pair for answer in answers for pair in zip(answer["text"], answer["scores"], strict=True)
    ]
    for fits, (text, score), line in zip(fitting, ours, decoded, strict=True):
        their_text, their_score = line.split("\t")
        assert not fits or (text, score) == (
            their_text,
            pytest.approx(float(their_score), abs=0.006),
        )


def test_odd_lines_are_answered_and_spare_their_batch_and_the_guides_examples_run(
    export, trained_run, capfd
):
    folder = export()
    odd = ["", " \t\u200b", "Gr\udcfc\udcdfe", "a\0b\r\nc", "Vie\u0302\u0323t", "x" * 999]
    long = " ".join([GIRL] * 30)
    mixed, empty, blank = ask("session", folder, [[GIRL, *odd, long], [], [""]])
    assert mixed["text"][:3] == [MÄDCHEN, "", ""]
    assert mixed["text"][-1] == " ".join([MÄDCHEN] * 30)
    assert mixed["scores"][-1] == pytest.approx(30 * mixed["scores"][0], rel=1e-3)
    same = ["Gr\ufffd\ufffde", *odd[3:5]]
    assert mixed["text"][3:6] == t2t_repro.load(trained_run.path).translate(same, repair=False)
    assert mixed["text"][6]
    assert (empty, blank) == ({"text": [], "scores": []}, {"text": [""], "scores": [0]})

    t2t_repro.export_model(trained_run.path, "fast", format="ctranslate2")
    guide = (Path(__file__).parents[2] / "docs/export.md").read_text(encoding="utf-8")
    examples = "".join(re.findall(r"```python\n(.*?)```", guide, re.S))
    capfd.readouterr()
    exec(examples.replace("Two dogs play in the snow.", GIRL), {})
    assert capfd.readouterr().out.count(MÄDCHEN) == 2

    stored = tf.train.list_variables(f"{folder}/variables/variables")
    weights = np.load(trained_run.checkpoints.for_decoding().path)
    assert sorted(shape for _, shape in stored if shape) == sorted(
        list(weight.shape) for weight in weights.values()
    )


@pytest.mark.slow
def test_saved_model_cli_runs_it(export):
    folder = export("--decode_hparams=beam_size=2,return_beams=true")
    program = (
        "import tensorflow_text; from tensorflow.python.tools import saved_model_cli as c; c.main()"
    )
    flags = [f"--dir={folder}", "--tag_set=serve", "--signature_def=serving_default"]
    command = [
        sys.executable,
        "-c",
        program,
        "run",
        *flags,
        "--input_exprs=text=['The dog sees a cat.']",
    ]
    assert "[[b'Der Hund sieht eine Katze.' b'" in subprocess.check_output(
        command, text=True
    ).replace("\n ", "")


@pytest.mark.slow
def test_a_disk_without_room_leaves_no_version(trained_run):
    flags = [f"--output_dir={trained_run.path}", "--export_dir=served"]
    assert exit_code(fork(run_command, flags, 100_000, "t2t_exporter")) == 2
    assert Path("log").read_text().endswith("export in served: File too large\n")
    assert [path.name for path in Path("served").iterdir()] == [".lock"]


@pytest.mark.slow
def test_the_ids_export_needs_only_tensorflow_and_its_vocabulary(export):
    folder = export("--format=saved_model_ids")
    pieces = sentencepiece.SentencePieceProcessor(f"{folder}/vocabulary.model")
    ids = pieces.encode(GIRL)
    rows = [
        ids,
        [*ids, 1],
        [],
        [5, 800],
        [-1],
        (ids * 20)[:63],
        (ids * 20)[63:100],
        (ids * 20)[:100],
    ]
    padded = [row + [0] * (100 - len(row)) for row in rows]
    answer, empty = ask("ids", folder, [padded, []])
    found = [[number for number in row if number] for row in answer["ids"]]
    assert pieces.decode(found[:5]) == [MÄDCHEN, MÄDCHEN, "", "", ""]
    assert [math.isnan(score) for score in answer["scores"][2:5]] == [False, True, True]
    assert found[7] == found[5] + found[6]
    assert empty == {"ids": [], "scores": []}


@pytest.mark.parametrize("mishap", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
def test_a_failed_export_leaves_the_versions_as_they_were(call, trained_run, monkeypatch, mishap):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in Path("served").rglob("*")}

    def half_written(*arguments):
        (arguments[-1] / "model.bin").write_bytes(b"half")
        assert not Path("served/2").exists()
        raise mishap

    flags = [f"--output_dir={trained_run.path}", "--export_dir=served", "--format=ctranslate2"]
    call(t2t_exporter, *flags)
    before = files()
    with monkeypatch.context() as patch:
        patch.setattr(ctranslate2_model, "write", half_written)
        assert call(t2t_exporter, *flags).status in (2, 130)
    assert files() == before

    Path("served/.exporting.partial/left/by/a/kill").mkdir(parents=True)
    assert call(t2t_exporter, *flags).out == "served/2\n"
    assert sorted(path.name for path in Path("served").iterdir()) == [".lock", "1", "2"]
    assert "is an export" in call(t2t_exporter, "--output_dir=served/2").refusal()
    assert "is one version" in call(t2t_exporter, *flags, "--export_dir=served/2").refusal()
    assert "holds ctranslate2 exports" in call(t2t_exporter, *flags[:2]).refusal()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--format=savedmodel", "Did you mean saved_model?"),
        ("--quantization=int8", "needs --format=ctranslate2"),
        ("--quantization=int4", "unknown quantization 'int4'"),
        ("--decode_hparams=beam_size=0", "beam_size must be"),
        ("--export_dir=copy/run.json", "own files"),
        (f"--export_dir={__file__}", "is a file"),
    ],
)
def test_a_mistake_writes_nothing(call, copied_run, flag, message):
    assert message in call(t2t_exporter, "--output_dir=copy", flag).refusal()
    assert not Path("copy/export").exists()
