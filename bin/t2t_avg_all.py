"""Averages a run's last checkpoints into a new run directory."""

import dataclasses
import shlex
from pathlib import Path

from t2t_repro.base import console
from t2t_repro.base.options import PATH, POSITIVE_WHOLE, TEXT
from t2t_repro.convert.locating import FOR_ANOTHER_TOOLKIT, ModelOptions, outside
from t2t_repro.run.outputs import OUTPUT

from .command import Arguments, Flags, command


@command
def main(argv: Arguments) -> None:
    parser = Flags("t2t-avg-all", __doc__)
    parser.add("model_dir", PATH, "the run to read")
    parser.add("output_dir", OUTPUT, "the run to write, which must not exist yet (default: avg)")
    parser.add("n", POSITIVE_WHOLE, "how many checkpoints (default: as when training ends)")
    parser.add("problem", TEXT, "for a tensor2tensor model: its problem")
    parser.add("hparams_set", TEXT, "for a tensor2tensor model with no hparams.json: its set")
    parser.add_options(ModelOptions, *FOR_ANOTHER_TOOLKIT)
    flags = parser.parse(argv)
    if not flags.model_dir:
        parser.error("--model_dir is needed")

    output = flags.output_dir or outside(flags.model_dir, Path("avg"), "--output_dir")
    options = dataclasses.replace(ModelOptions.from_flags(flags), output_dir=flags.model_dir)
    options.write_average(output, flags.n)
    console.note(f"To use it: t2t-decoder --output_dir={shlex.quote(str(output))}")
