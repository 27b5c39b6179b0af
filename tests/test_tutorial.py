"""Every command as users run it: installed, in a process of its own, with none of our shortcuts."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from t2t_repro.base.runtime import CPU_INFO
from t2t_repro.problems.demo import sentence
from t2t_repro.run.directory import Run

ROOT = Path(__file__).parents[1]
SUITES_OWN = ["TF_", "XLA_", "ONEDNN_", "KERAS_", "http_proxy", "HTTP_PROXY"]
TRACING = """
import json, sys
from t2t_repro.bin import t2t_decoder

def holds(value, depth=3):
    if isinstance(value, str):
        return "cat" in value.split()
    parts = value if isinstance(value, list | tuple) else getattr(value, "__dict__", {}).values()
    return parts in (IDS, IDS + [1]) or depth and any(holds(part, depth - 1) for part in parts)

def watch(frame, event, result):
    file = frame.f_code.co_filename
    if event in ("call", "return") and "/t2t_repro/" in file and not file.endswith("__init__.py"):
        if any(map(holds, [result, *frame.f_locals.values()])):
            files.add(file.rpartition("/t2t_repro/")[2])

files, IDS = set(), json.loads(sys.argv[1])
sys.setprofile(watch)
t2t_decoder.main(["--output_dir=my_run", "--decode_interactive"])
sys.setprofile(None)
print(json.dumps(sorted(files)))
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    for folder in ("t2t_repro", "bin", "hparams", "problems"):
        shutil.copytree(ROOT / folder, source / folder)
    for file in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    modules = {str(p.relative_to(source)).removeprefix("t2t_repro/") for p in source.rglob("*.py")}
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", *offline, "--target", site, source]
    subprocess.run(pip, check=True)
    package = site / "t2t_repro"
    assert {str(path.relative_to(package)) for path in package.rglob("*.py")} == modules
    assert {path.relative_to(site).parts[0] for path in site.rglob("*.py")} == {"t2t_repro"}
    return site


@pytest.fixture
def shell(site):
    variables = {k: v for k, v in os.environ.items() if not k.startswith(tuple(SUITES_OWN))}
    variables |= {"PYTHONPATH": str(site), "PATH": f"{site / 'bin'}:{os.environ['PATH']}"}

    def shell(command, wait=True):
        how = {"shell": True, "env": variables, "text": True, "stderr": subprocess.PIPE}
        if not wait:
            return subprocess.Popen(f"exec {command}", **how)
        result = subprocess.run(command, stdout=subprocess.PIPE, **how)
        assert result.returncode == 0, f"{command}\n{result.stderr}"
        assert not re.search(r"^[IWE]\d{4} |absl::", result.stderr, re.M), result.stderr
        return result.stdout

    return shell


def write_corpus(count):
    rng = random.Random(0)
    for name, lines in zip(
        ("en", "de"), zip(*(sentence(rng) for _ in range(count)), strict=True), strict=True
    ):
        Path(f"train.{name}").write_text("\n".join(lines), encoding="utf-8")


def test_the_tutorial_runs_and_a_sentence_takes_the_path_that_the_docs_describe(shell, user_cache):
    write_corpus(2000)
    blocks = re.findall(r"```\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.S)
    datagen, train, evaluate, decode, translate, serve, ask, export = map(str.strip, blocks)
    shell(datagen)
    smaller = (
        "num_hidden_layers=1,hidden_size=64,tokens_per_update=512,learning_rate_warmup_steps=20"
    )
    shell(f"{train} --train_steps=150 --hparams={smaller}")
    run = Run.open(Path("my_run"))
    has_bfloat16 = CPU_INFO.exists() and "avx512_bf16" in CPU_INFO.read_text().split()
    assert run.settings.cpu_precision == ("bfloat16" if has_bfloat16 else "float32")
    assert float(re.search(r"sacreBLEU +([\d.]+)", shell(evaluate))[1]) > 20
    assert "Hund" in (decoded := shell(decode))
    shell(translate)
    assert re.fullmatch(r".*\*\*.+\*\*.*Buch.*\n", Path("note.de.md").read_text("utf-8"))
    with shell(serve.replace("5000", "0"), wait=False) as server:
        try:
            [port] = next(filter(None, (re.findall(r"Serving.*:(\d+)", x) for x in server.stderr)))
            answer = shell(ask.replace("5000", port))
        finally:
            server.terminate()
    assert (json.loads(answer)["translatedText"], server.returncode) == (decoded.strip(), 0)
    assert shell(export) == "served/1\n"

    if list(user_cache.rglob("graph_def")):  # where they are stored, all commands share them
        assert len(list(user_cache.rglob("graph_def"))) == 5
    Path("tracing.py").write_text(TRACING)
    ids = json.dumps(run.vocabulary().encode(["The cat sees a dog."])[0])
    traced = shell(f"echo The cat sees a dog. | {sys.executable} tracing.py '{ids}'")
    path = re.findall(r"^\d+\. `(\S+\.py)`", (ROOT / "docs/architecture.md").read_text(), re.M)[:12]
    assert json.loads(traced.splitlines()[-1]) == sorted(path)


def test_the_other_commands_run_too(shell, data_dir):
    model = ROOT / "tests/convert/published/recorded/t5"
    assert shell(f"t2t-import --model={model} --languages=en,de --output_dir=t5") == "t5\n"
    shell("t2t-avg-all --model_dir=t5 --output_dir=copy")
    assert shell("t2t-attention --output_dir=copy --text=Hello --target=Hallo") == "Hallo\n"
    assert "<script" in Path("attention.html").read_text("utf-8")

    speck = f"--t2t_usr_dir={ROOT / 'tests/few_pairs'} --problem=few_pairs --data_dir={data_dir}"
    assert "| transformer_speck |" in shell(
        f"t2t-ablate {speck} --sets=transformer_speck --train_steps=1"
    )
    write_corpus(9)
    assert "100.00" in shell("t2t-bleu --translation=train.de --reference=train.de")
    Path("tree").write_text("(TOP (S (NP (NN Rain)) (VP (VBZ falls))))\n")
    assert json.loads(shell("t2t-parseval --gold=tree --test=tree --json"))["f1"] == 100
