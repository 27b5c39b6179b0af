"""Trains and scores rows of the paper's Table 3, or any sets. Run it again to continue or add."""

from t2t_repro.analysis.ablation import Ablation
from t2t_repro.analysis.comparison import Comparison
from t2t_repro.analysis.table3 import choose_rows
from t2t_repro.base import console
from t2t_repro.base.options import LIST, TEXT
from t2t_repro.run.outputs import OUTPUT
from t2t_repro.training.setup.options import RecipeOptions, TrainingOptions

from .command import KILLED_BY, WHOLES, Arguments, Flags, add_registry_flags, command, open_registry


@command
def main(argv: Arguments) -> int:
    parser = Flags("t2t-ablate", __doc__)
    parser.add("rows", TEXT, "groups or names, as A,D,learned_positions, or all; base is implied")
    parser.add("sets", LIST, "or registered hparams sets, with commas; the first is the baseline")
    parser.add("seeds", WHOLES, "a run of each row or set for each of these, as 1,2,3", "1")
    parser.add("output_dir", OUTPUT, "for all runs (default: t2t_ablate/<problem>-<hparams_set>)")
    parser.add_options(RecipeOptions)
    add_registry_flags(parser)
    flags = parser.parse(argv)
    if not open_registry(flags):
        return 0
    if bool(flags.rows) == bool(flags.sets):
        parser.error("--rows is needed, as in --rows=A,D,E, or else --sets")
    options = TrainingOptions.from_flags(flags)
    series: Ablation | Comparison
    if flags.sets:
        signal = (series := Comparison(options, flags.sets)).run(flags.seeds)
    else:
        rows = choose_rows(filter(None, map(str.strip, flags.rows.split(","))))
        signal = (series := Ablation(options)).run(rows, flags.seeds)
    if signal:
        console.note("Stopped. Run the same command to continue.")
        return KILLED_BY + signal
    print(series.table().markdown(), end="", flush=True)
    console.note(f"Saved as {', '.join(series.files)} in {series.path}.")
    return 0
