"""Quotas, the host's allocator, and the Python that `make` takes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import loky.backend.context
import psutil
import pytest

from t2t_repro.base import runtime
from t2t_repro.base.runtime import Threads

GB = 10**9
SPY = """
import sys
from t2t_repro.base import runtime
runtime._keep_freed_memory = lambda: print("tuned")
from t2t_repro.bin.command import command
def load(argv=None):
    with runtime.loading_tensorflow():
        pass
command(load)([]) if sys.argv[1] == "command" else load()
"""


@pytest.mark.parametrize(
    ("quota", "shared", "apart"),
    [(2, (2, 2), (1, 2)), (16, (16, 16), (16, 16)), (64, (0, 0), (0, 0))],
)
def test_threads_follow_a_quota_on_a_large_host(monkeypatch, quota, shared, apart):
    for name in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "LOKY_MAX_CPU_COUNT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.setattr(loky.backend.context, "_cpu_count_cgroup", lambda host: quota)
    assert runtime.available_cores() == quota
    assert (Threads.sharing_each_op(), Threads.one_per_op()) == (shared, apart)


@pytest.mark.parametrize("names", runtime.MEMORY_FILES)
@pytest.mark.parametrize(
    ("limit", "free"), [(8 * GB, 3 * GB), ("max", 500 * GB), (2**63, 500 * GB)]
)
def test_memory_follows_a_containers_limit(monkeypatch, tmp_path, names, limit, free):
    host = psutil.virtual_memory()._replace(available=500 * GB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: host)
    monkeypatch.setattr(runtime, "CGROUP", tmp_path)
    Path("memory").mkdir()
    for name, value in zip(names, (limit, 6 * GB, f"anon 1\ninactive_file {GB}"), strict=True):
        Path(name).write_text(f"{value}\n")
    assert runtime.available_memory() == free


@pytest.mark.parametrize(("caller", "printed"), [("command", "tuned\n"), ("library", "")])
def test_only_a_command_tunes_the_allocator(caller, printed):
    assert subprocess.check_output([sys.executable, "-c", SPY, caller], text=True) == printed


def python_that_says(name, version):
    """It runs the Makefile's checks, and makes a .venv whose pip does nothing."""
    Path(name).write_text(f"""#!{sys.executable}
import os, pathlib, platform, sys, sysconfig
if sys.argv[1] == "-c":
    sys.version_info, sys.version = {version}, "{version[0]}.{version[1]}.0"
    exec(sys.argv[2])
else:
    os.system("rm -rf .venv; mkdir -p .venv/bin; cp {name} .venv/bin/python")
    os.symlink("{shutil.which("true")}", ".venv/bin/pip")
    print("made by {name}")
""")
    Path(name).chmod(0o755)
    return f"PYTHON=./{name}"


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_refuses_a_python_without_wheels_and_follows_a_change_of_python():
    def make(*flags):
        env = {"PATH": os.environ["PATH"]}
        done = subprocess.run(
            ["make", "-s", "install", *flags], capture_output=True, text=True, env=env
        )
        return done.stdout + done.stderr

    for name in ("Makefile", "setup.cfg", "pyproject.toml"):
        shutil.copy(Path(__file__).parents[1] / name, ".")
    for version in (3, 10), (3, 15):
        assert "This needs CPython 3.11 to 3.14" in make(python_that_says("wrong", version))
    assert not Path(".venv").exists()
    assert "made by one" in make(python_that_says("one", (3, 11)))
    assert make("PYTHON=./one") == make() == ""
    Path(".venv/installed").unlink()  # as in one that the user made
    assert "made by" not in make()
    assert "made by other" in make(python_that_says("other", (3, 12)))
