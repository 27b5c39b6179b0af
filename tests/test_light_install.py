"""With only the packages of requirements-light.txt in sight."""

import configparser
import json
import os
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import requests
from packaging.requirements import Requirement

import t2t_repro
from tests.processes import PATIENCE

ROOT = Path(__file__).parents[1]
LIGHT = re.findall(r"(?m)^\w.*", (ROOT / "requirements-light.txt").read_text())


def test_its_versions_are_those_of_the_full_install():
    (setup := configparser.ConfigParser()).read(ROOT / "setup.cfg")
    full = setup["options"]["install_requires"] + setup["options.extras_require"]["ctranslate2"]
    assert set(LIGHT) < set(full.splitlines())


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site, waiting, seen = tmp_path_factory.mktemp("light"), list(map(Requirement, LIGHT)), set()
    while waiting:
        own = waiting.pop()
        if own.name not in seen and (not own.marker or own.marker.evaluate({"extra": ""})):
            seen.add(own.name)
            found = metadata.distribution(own.name)
            waiting += map(Requirement, found.requires or [])
            for top in {file.parts[0] for file in found.files} - {"..", *os.listdir(site)}:  # noqa: PTH208
                (site / top).symlink_to(found.locate_file(top))
    (package := site / "t2t_repro").mkdir()
    for own in {*(ROOT / "t2t_repro").iterdir(), ROOT / "bin", ROOT / "hparams", ROOT / "problems"}:
        if not (package / own.name).exists():
            (package / own.name).symlink_to(own)
    return site


def started(site, command, *flags):
    code = f"import sys; from t2t_repro.bin.t2t_{command} import main; sys.exit(main())"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    variables = os.environ | {"PYTHONPATH": str(site)}
    return subprocess.Popen(
        [sys.executable, "-SPc", code, *flags], env=variables, text=True, **pipes
    )


def test_it_translates_and_serves_an_export_and_says_what_the_rest_needs(site, trained_run):
    t2t_repro.export_model(trained_run.path, "fast", format="ctranslate2", quantization="int8")
    with started(site, "translate", "--output_dir=fast", "--format=markdown") as process:
        assert "Hund" in process.communicate("The *dog* sees 21 cats.", PATIENCE)[0]
    with started(site, "decoder", f"--output_dir={trained_run.path}") as process:
        said = process.communicate("A dog.", PATIENCE)[1]
    assert (process.returncode, "pip install '.[ctranslate2]'" in said) == (2, True)

    Path("keys").write_text("sesame")
    [line] = re.findall(r"ENTRYPOINT (.*)", (ROOT / "Containerfile").read_text())
    line = (
        line.replace("/model", "fast").replace("/run/secrets/", "").replace("0.0.0.0", "127.0.0.1")
    )
    with (
        started(site, "server", *json.loads(line)[1:], "--port=0") as process,
        requests.Session() as session,
    ):
        try:
            address = next(line for line in process.stderr if line.startswith("Serving")).split()[
                -1
            ]
            session.trust_env = False
            fields = {"q": "The dog sees a cat.", "source": "auto", "target": "de"}
            assert session.post(f"{address}/translate", fields).status_code == 400
            assert "Hund" in session.post(f"{address}/translate?api_key=sesame", fields).text
        finally:
            process.terminate()
