"""Where runs go by default, and finding the one that a command means."""

from collections.abc import Iterator
from pathlib import Path

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.run.checkpoints import Checkpoint, Choice, step_of
from t2t_repro.run.directory import UNNAMED, Run
from t2t_repro.run.exports import Export, open_export, version_in

RUNS_ROOT = Path("t2t_train")
LATER_DEFAULT_SETS = "transformer_tiny_v3", "transformer_text2text"  # which took the place of:
EARLIER_DEFAULT_SET = "transformer_tiny"  # runs under its name go on when no set is given


def default_run_path(problem: str, hparams_set: str) -> Path:
    return RUNS_ROOT / f"{problem}-{hparams_set}"


def keeps_the_earlier_set(earlier: Run | None, has_one_of_the_usual: bool) -> bool:
    """Whether a command that names no set goes on with `earlier`, begun under the earlier default.

    A run that records a metric was given that set by name, so it yields to one of the usual set.
    """
    return bool(earlier and (earlier.settings.metric is None or not has_one_of_the_usual))


def find(
    output_dir: Path | None,
    checkpoint: Path | Choice | None,
    problem: str | None = None,
    hparams_set: str | None = None,
) -> tuple[Run, Checkpoint]:
    """The run that a command's flags mean, and the checkpoint of it to use."""
    if output_dir and (version := version_in(output_dir)):
        return open_export(version, checkpoint)
    if not isinstance(checkpoint, Path):
        run = _find_run(output_dir, problem, hparams_set)
        return run, run.checkpoints.for_decoding(checkpoint)
    _check_checkpoint(checkpoint)
    home = checkpoint.absolute().parent.parent
    run = _find_run(output_dir or home, problem, hparams_set)
    if Run.exists(home) and not home.samefile(run.path):
        raise UserError(f"{checkpoint} belongs to another run than {run.path}. Give only one.")
    return run, run.checkpoints.open(checkpoint)


def find_weights(path: Path, checkpoint: Path | Choice | None = None) -> tuple[Run, Checkpoint]:
    """The same, from the run's folder or from one of its checkpoints."""
    if not is_file(path):
        return find(path, checkpoint)
    if checkpoint:
        raise UserError(f"{path} is one checkpoint. To choose {checkpoint}, give its run's folder.")
    return find(None, path)


def with_weights(run: Run) -> Run:
    """For whatever needs more of a model than its translations."""
    if isinstance(run, Export):
        raise UserError(f"{run.path} is an export, and this needs the run that it came from.")
    return run


def is_file(path: Path) -> bool:
    """Whether it is meant as a checkpoint, even if there is none of that name."""
    return path.is_file() or path.suffix == ".npz"


def _find_run(output_dir: Path | None, problem: str | None, hparams_set: str | None) -> Run:
    """The run in `output_dir`, or else the only one under t2t_train/ that fits the two names."""

    def fits(run: Run) -> bool:
        settings = run.settings
        names = (problem, settings.problem), (hparams_set, settings.hparams_set)
        return all(given in (None, kept) or kept == UNNAMED for given, kept in names)

    if output_dir:
        run = Run.open(output_dir)
        if not fits(run):
            raise UserError(
                f"{output_dir} holds {run.settings.problem} with {run.settings.hparams_set}. "
                "Leave out --problem and --hparams_set: the run knows its own."
            )
        return run

    runs = list(_readable_runs())
    if not runs:
        raise UserError(
            f"there is no run in {RUNS_ROOT}/. Train one with t2t-trainer, or give --output_dir."
        )
    fitting = list(filter(fits, runs))
    fitting = [run for run in fitting if run.checkpoints.exist()] or fitting
    if len(fitting) == 1:
        return fitting[0]
    trouble = "there are several runs" if fitting else "no run has that problem and hparams set"
    choices = "".join(f"\n  --output_dir={run.path}" for run in fitting or runs)
    raise UserError(f"{trouble} in {RUNS_ROOT}/. Choose one:{choices}")


def _check_checkpoint(path: Path) -> None:
    step_of(path)
    if not path.is_file():
        names = sorted(p.name for p in path.parent.glob("*.npz") if not p.name.startswith("state"))
        raise UserError(
            f"{path} does not exist." + f" That folder has {', '.join(names)}." * bool(names)
        )


def _readable_runs() -> Iterator[Run]:
    for path in filter(Run.exists, sorted(RUNS_ROOT.glob("*"))):
        try:
            yield Run.open(path)
        except UserError as error:
            console.warn(str(error))
