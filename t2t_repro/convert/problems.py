"""Finding the problem that flags name, and its data."""

import dataclasses
from pathlib import Path
from typing import Literal

from t2t_repro import registry
from t2t_repro.base.errors import UserError
from t2t_repro.base.options import PATH, POSITIVE_WHOLE, TEXT, Kind, flag, of_type
from t2t_repro.convert.tensor2tensor import folders
from t2t_repro.data.directory import DEFAULT_DATA_DIR, DataDirectory
from t2t_repro.data.generation import ensure_data
from t2t_repro.data.problem import Problem, Text2TextProblem
from t2t_repro.data.sources import Sources
from t2t_repro.run.outputs import OUTPUT
from t2t_repro.text.vocabulary import VocabType

DEFAULT_PROBLEM = "demo_ende"
VOCAB_TYPE = Kind("TYPE", "subword or character", str, of_type(Literal["subword", "character"]))


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataOptions(Sources):
    """The flags of t2t-datagen."""

    problem: str | None = flag(TEXT, f"what to learn (default: {DEFAULT_PROBLEM})")
    data_dir: Path = flag(OUTPUT, "where generated data goes", DEFAULT_DATA_DIR)
    tmp_dir: Path | None = flag(PATH, "where downloads go, or are found (default: <data_dir>/raw)")
    vocab_size: int | None = flag(POSITIVE_WHOLE, "its pieces (default: the problem's)")
    vocab_type: VocabType | None = flag(VOCAB_TYPE, "subword or character (default: the problem's)")

    def vocab_type_of(self, problem: Problem) -> VocabType:
        """A size is one of subwords."""
        kind = self.vocab_type or problem.vocab_type
        if kind == "character" and self.vocab_size:
            raise UserError("a vocabulary of characters has them all. Leave out --vocab_size.")
        if kind != "subword" and problem.task == "parsing":
            raise UserError("a parser needs subwords. Leave out --vocab_type.")
        return "subword" if self.vocab_size else kind


def generate(options: DataOptions) -> DataDirectory:
    problem = find_problem(options.problem or DEFAULT_PROBLEM, options, options.data_dir)
    problem.vocab_type = options.vocab_type_of(problem)
    return ensure_data(problem, options.data_dir, options.tmp_dir, options.vocab_size)


def find_problem(name: str, sources: Sources, data_dir: Path) -> Problem:
    """Shards that tensor2tensor has generated come before a registered problem, as they did."""
    base = name.removesuffix(registry.REVERSED_SUFFIX)
    if not folders.shards_of(data_dir, base, "train"):
        folders.refuse_writing(data_dir)
        return registry.problem(name, sources)
    from t2t_repro.convert.tensor2tensor.shards import OriginalData

    known = registry.class_of_problem(base)
    if known and not known.takes_original_shards:
        raise UserError(
            f"tensor2tensor's shards of {base} cannot be used. Give another --data_dir."
        )
    problem = OriginalData(base, base != name, data_dir)
    if known and issubclass(known, Text2TextProblem):
        problem.task, problem.hparams_set = known.task, known.hparams_set
    problem.sources = sources
    problem.check()
    return problem
