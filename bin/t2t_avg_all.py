"""Averages a run's last checkpoints into a new run directory."""

import shlex

from t2t_repro import console
from t2t_repro.run.averaging import write_averaged_run
from t2t_repro.run.directory import Run

from .command import Arguments, command
from .flags import Flags, path, whole_number


@command
def main(argv: Arguments) -> None:
    parser = Flags("t2t-avg-all", __doc__)
    parser.add("model_dir", path, "the run to read")
    parser.add("output_dir", path, "the run to write, which must not exist yet")
    parser.add("n", whole_number(1), "how many checkpoints (default: as when training ends)")
    flags = parser.parse(argv)
    if not flags.model_dir or not flags.output_dir:
        parser.error("both --model_dir and --output_dir are needed")

    write_averaged_run(Run.open(flags.model_dir), flags.output_dir, flags.n)
    console.note(f"To use it: t2t-decoder --output_dir={shlex.quote(str(flags.output_dir))}")
