"""What the parts of the benchmark share: its flags, Multi30k, and our own commands."""

import dataclasses
import subprocess
import sys
from pathlib import Path

from t2t_repro import registry
from t2t_repro.data.directory import DataDirectory
from t2t_repro.data.generation import ensure_data, locate_text
from t2t_repro.data.problem import Split
from t2t_repro.run.directory import Run
from t2t_repro.text.pairs import Pair

PROBLEM = "multi30k_ende"
BASE_VOCAB_SIZE = 37_000


@dataclasses.dataclass
class Setting:
    rounds: int
    minutes: float
    data_dir: Path
    tmp_dir: Path | None
    run: Path | None
    profile: bool
    scratch: Path

    def data(self, vocab_size: int | None = None) -> DataDirectory:
        return ensure_data(registry.problem(PROBLEM), self.data_dir, self.tmp_dir, vocab_size)

    def pairs(self, split: Split) -> list[Pair]:
        problem = registry.problem(PROBLEM)
        raw, _ = locate_text(problem, self.data_dir, self.tmp_dir)
        return list(problem.pairs(self.data_dir, raw, split))

    def trainer(self, folder: Path, *flags: str) -> list[str]:
        """The command line, with no evaluations."""
        downloads = [f"--tmp_dir={self.tmp_dir}"] if self.tmp_dir else []
        places = [f"--data_dir={self.data_dir}", f"--output_dir={folder}", *downloads]
        return [
            ours("t2t-trainer"),
            f"--problem={PROBLEM}",
            "--local_eval_frequency=0",
            *places,
            *flags,
        ]

    def train(self, name: str, *flags: str) -> Run:
        subprocess.run(self.trainer(self.scratch / name, *flags), check=True, stdout=sys.stderr)
        return Run.open(self.scratch / name)


def ours(command: str) -> str:
    return str(Path(sys.executable).with_name(command))
