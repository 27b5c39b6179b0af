"""t2t-server, with real models."""

import dataclasses
import http.client
import json
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest

import t2t_repro
from t2t_repro.bin import t2t_server
from t2t_repro.convert.locating import ModelOptions
from t2t_repro.inference.engines import EngineOptions, tracing
from t2t_repro.run.directory import Run
from t2t_repro.server import serving
from t2t_repro.server.models import load_models
from tests.processes import PATIENCE
from tests.server.servers import serve

ENGINE = "--engine=ctranslate2"


@pytest.fixture
def unnamed(copied_run):
    settings = dataclasses.replace(copied_run.settings, languages=["source", "target"])
    Run(copied_run.path, settings).save_settings()
    return copied_run.path


def test_a_warm_model_traces_nothing_more_and_answers_as_the_library_does(trained_run, monkeypatch):
    Path("terms.csv").write_text("cat,Frau\n")
    choices = [ModelOptions(output_dir=trained_run.path)]
    [model] = load_models(choices, EngineOptions(), [], [Path("terms.csv")])
    monkeypatch.setattr(tracing, "Graphs", None)
    texts = [
        f"<b>{source}</b> The dog sees a <i>cat</i>."
        for source, _ in trained_run.held_out("test")[:12]
    ]
    with serve(model) as client, ThreadPoolExecutor(6) as pool:
        found = [r.json() for r in pool.map(lambda q: client.translate(q, format="html"), texts)]
        others = client.translate("The dog sees a book.", alternatives=3).json()["alternatives"]
    assert len(set(others)) == 3
    alone = t2t_repro.load(trained_run.path).translate_document
    assert [answer["translatedText"] for answer in found] == [
        alone(text, format="html", glossary="terms.csv").text for text in texts
    ]


def test_it_serves_two_runs_and_finishes_what_is_in_hand_at_sigterm(trained_run, unnamed):
    Path("keys").write_bytes("# ours\r\n sesame \r\n".encode("utf-16"))
    Path("terms.csv").write_text("English,French\ncat,chat\n")
    command = [Path(sys.executable).with_name("t2t-server"), "--port=0", ENGINE]
    command += [f"--output_dir={trained_run.path}", f"--output_dir={unnamed}", "--languages=en,fr"]
    command += ["--api_key_file=keys", "--glossary=terms.csv"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = next(line for line in process.stderr if line.startswith("Serving"))
            [port] = re.findall(r"en to de, en to fr at http://127\.0\.0\.1:(\d+)", line)
            connection = http.client.HTTPConnection("127.0.0.1", int(port), timeout=PATIENCE)
            body = b"q=The dog sees a cat.&source=en&api_key=sesame&target="
            connection.request("POST", "/translate", body + b"de")
            assert json.load(connection.getresponse())["translatedText"].endswith("eine Katze.")

            headers = {"Content-Length": len(body) + 2, "Expect": "100-continue"}
            connection.request("POST", "/translate", body, headers)
            assert connection.sock.recv(1, socket.MSG_PEEK)  # it has begun on the request
            process.send_signal(signal.SIGTERM)
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
            connection.send(b"fr")
            assert json.load(connection.getresponse())["translatedText"].endswith("eine chat.")
            connection.close()
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--output_dir=copy"], "does not name its languages, in the same order. Those are: copy"),
        (["--languages=en,fr"], "translates en to de"),
        (["--output_dir=copy", "--languages=en,fr", "--glossary=terms.tsv"], "names no model's"),
        (["--api_key_file=empty"], "has no key"),
        (["--allow_origin=https://example.test/page"], "expected an origin"),
        (["--port=70000"], "expected a port"),
    ],
)
def test_a_mistake_is_refused_before_a_model_loads(
    call, trained_run, unnamed, flags, message, monkeypatch
):
    monkeypatch.setattr(
        serving, "server_of", mock.Mock()
    )  # or one that is missed would serve for ever
    Path("terms.tsv").write_text("the cat\tdie Frau\n")
    Path("empty").write_text("\n")
    finished = call(t2t_server, f"--output_dir={trained_run.path}", "--port=0", *flags)
    assert message in finished.refusal()
    assert "Using" not in finished.err


def test_two_runs_may_serve_one_pair_and_their_glossaries_add_up(trained_run, copied_run):
    Path("a.csv").write_text("en,de\ncat,Mieze\n")
    Path("b.csv").write_text("en,de\ndog,Köter\n")
    choices = [ModelOptions(output_dir=run.path) for run in (copied_run, trained_run)]
    models = load_models(
        choices, EngineOptions(engine="ctranslate2"), [], [Path("a.csv"), Path("b.csv")]
    )
    assert [model.name for model in models] == ["copy", trained_run.path.name]
    with serve(*models) as client:
        text = "The dog sees a cat." + " " * 2000  # so that another process parses it
        answer = client.translate(text, model=models[1].name, glossary={"cat": "Maus"}).json()
    assert ("Köter" in answer["translatedText"], "Maus" in answer["translatedText"]) == (True, True)


def test_a_parser_and_a_port_in_use_are_refused(call, trained_run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = f"--port={taken.getsockname()[1]}"
        assert "in use" in call(t2t_server, f"--output_dir={trained_run.path}", port).refusal()
    parser = Path(__file__).parents[1] / "released/format-1/parser/run"
    assert "is for parsing" in call(t2t_server, f"--output_dir={parser}", "--port=0").refusal()


def test_it_is_opened_wider_only_with_a_key_or_to_anyone(call, trained_run, monkeypatch):
    monkeypatch.setattr(serving, "server_of", mock.Mock())
    flags = [f"--output_dir={trained_run.path}", ENGINE, "--port=0"]
    assert "anyone" not in call(t2t_server, *flags).err
    wide = mock.MagicMock(**{"__enter__.return_value.getsockname.return_value": ("0.0.0.0", 1)})
    monkeypatch.setattr(serving, "bound_socket", lambda *_: wide)
    refused = call(t2t_server, *flags, "--host=0.0.0.0")
    assert "--api_key_file, or --allow_anyone" in refused.refusal()
    assert "Using" not in refused.err
    assert call(t2t_server, *flags, "--host=0.0.0.0", "--allow_anyone").status == 0
    Path("keys").write_text("sesame")
    assert "anyone" not in call(t2t_server, *flags, "--host=0.0.0.0", "--api_key_file=keys").err
