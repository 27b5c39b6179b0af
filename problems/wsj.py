"""Section 6.3: the Wall Street Journal part of the Penn Treebank (Marcus et al. 1993)."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.data.problem import Split
from t2t_repro.data.sources import digest_of
from t2t_repro.tasks.parsing.problem import ParsingProblem
from t2t_repro.text.pairs import Pair

SECTIONS = {"train": range(2, 22), "dev": range(22, 23), "test": range(23, 24)}
FILE_NAME = re.compile(r"wsj_(\d\d)\d\d\.mrg", re.IGNORECASE)
GOLD_SHARE = 0.1  # the paper does not give its own


@registry.register_problem
class WsjParsing(ParsingProblem):
    """The paper's WSJ only: 40K trees. Needs the LDC's licensed files in --tmp_dir."""

    vocab_size = 16_000
    hparams_set = "transformer_parsing"

    def files(self, tmp_dir: Path, split: Split) -> list[Path]:
        found = {}  # by name, so that a second copy of the corpus does not count twice
        for path in sorted([*tmp_dir.rglob("*"), *tmp_dir.glob("*/**/*")]):  # also through a link
            if (match := FILE_NAME.fullmatch(path.name)) and int(match[1]) in SECTIONS[split]:
                found[path.name.lower()] = path
        present = {int(name[4:6]) for name in found}
        if missing := [f"{section:02}" for section in SECTIONS[split] if section not in present]:
            sections = ", ".join(missing) if present or len(missing) == 1 else "02 to 21"
            raise UserError(
                f"{tmp_dir} lacks the Penn Treebank's WSJ section {sections}. It is licensed: "
                "obtain Treebank-3 (LDC99T42) from the Linguistic Data Consortium, and put its "
                "parsed/mrg/wsj folder, with files such as 02/wsj_0200.mrg, in that --tmp_dir."
            )
        return [found[name] for name in sorted(found)]


@registry.register_problem
class WsjParsingSemisupervised(WsjParsing):
    """The WSJ with automatically parsed trees from --silver_files; the paper had 17M."""

    vocab_size = 32_000
    source_flags = ("silver_files", "gold_share", "encoding")

    def fingerprint(self, data_dir: Path, tmp_dir: Path) -> str:
        gold = super().fingerprint(data_dir, tmp_dir)
        return f"{gold} {digest_of(self._silver_files())} {self._gold_share()}"

    def generate_samples(self, data_dir: Path, tmp_dir: Path, split: Split) -> Iterator[Pair]:
        gold = list(super().generate_samples(data_dir, tmp_dir, split))
        if split != "train":
            yield from gold
            return
        silver, share = 0, self._gold_share()
        for pair in self.sentences_and_trees(self._silver_files()):
            silver += bool(pair[0])
            yield pair
        if not silver:
            raise UserError("--silver_files has no trees.")
        count = max(len(gold), round(silver * share / (1 - share)))
        yield from itertools.islice(itertools.cycle(gold), count)
        console.note(
            f"Mixed {counted(silver, 'silver tree')} with {count / len(gold):.1f} "
            "times the gold ones."
        )

    def _silver_files(self) -> list[Path]:
        if not self.sources.silver_files:
            raise UserError(f"{self.name} needs --silver_files: trees that a parser has written.")
        return self.tree_files("silver_files")

    def _gold_share(self) -> float:
        share = GOLD_SHARE if self.sources.gold_share is None else self.sources.gold_share
        if not 0 < share < 1:
            raise UserError(f"--gold_share must be above 0 and below 1, not {share}.")
        return share
