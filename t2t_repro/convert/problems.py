"""Finding the problem that flags name, and its data."""

import dataclasses
from pathlib import Path

from t2t_repro import registry
from t2t_repro.base.options import PATH, POSITIVE_WHOLE, TEXT, flag
from t2t_repro.convert.tensor2tensor import folders
from t2t_repro.data.directory import DEFAULT_DATA_DIR, DataDirectory
from t2t_repro.data.generation import ensure_data
from t2t_repro.data.problem import Problem
from t2t_repro.data.sources import Sources
from t2t_repro.run.outputs import OUTPUT

DEFAULT_PROBLEM = "demo_ende"


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataOptions(Sources):
    """The flags of t2t-datagen."""

    problem: str | None = flag(TEXT, f"what to learn (default: {DEFAULT_PROBLEM})")
    data_dir: Path = flag(OUTPUT, "where generated data goes", DEFAULT_DATA_DIR)
    tmp_dir: Path | None = flag(PATH, "where downloads go, or are found (default: <data_dir>/raw)")
    vocab_size: int | None = flag(POSITIVE_WHOLE, "its pieces (default: the problem's)")


def generate(options: DataOptions) -> DataDirectory:
    problem = find_problem(options.problem or DEFAULT_PROBLEM, options, options.data_dir)
    return ensure_data(problem, options.data_dir, options.tmp_dir, options.vocab_size)


def find_problem(name: str, sources: Sources, data_dir: Path) -> Problem:
    """Shards that tensor2tensor has generated come before a registered problem, as they did."""
    base = name.removesuffix(registry.REVERSED_SUFFIX)
    if not folders.shards_of(data_dir, base, "train"):
        folders.refuse_writing(data_dir)
        return registry.problem(name, sources)
    from t2t_repro.convert.tensor2tensor.shards import OriginalData

    problem = OriginalData(base, base != name, data_dir)
    problem.sources = sources
    problem.check()
    return problem
