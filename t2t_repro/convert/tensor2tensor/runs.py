"""An original training directory, written again as a run of ours. It is only ever read."""

import dataclasses
import functools
import hashlib
import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.cache import cached
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.config import HParams
from t2t_repro.convert.tensor2tensor import folders, shards
from t2t_repro.convert.tensor2tensor.hparams import changes_of, checked, convert, with_overrides
from t2t_repro.convert.tensor2tensor.values import BASE, SETS, is_unused
from t2t_repro.convert.tensor2tensor.weights import OriginalCheckpoint
from t2t_repro.data.problem import Split
from t2t_repro.data.sources import digest_of
from t2t_repro.run.averaging import new_run_folder
from t2t_repro.run.checkpoints import Checkpoint
from t2t_repro.run.directory import UNNAMED, Run, RunSettings
from t2t_repro.run.locating import find_weights
from t2t_repro.run.sharing import create_copy
from t2t_repro.text.lines import read_lines
from t2t_repro.text.vocabulary_kinds import SubwordVocabulary

REVISION = 1  # of the conversion: raising it renews what users have in their caches
CONVERSIONS_KEPT = 4
AVERAGED = 8  # the original's default


@dataclasses.dataclass(frozen=True)
class Hints:
    """The command's flags, for what the folder itself does not say."""

    data_dir: Path | None = None
    problem: str | None = None
    hparams_set: str | None = None
    hparams: str = ""


def converted(path: Path, hints: Hints, for_training: bool = False) -> tuple[Run, Checkpoint]:
    """A run and its weights. The model is converted, once, into the user's cache."""
    prefix = folders.prefix_of(path) or folders.prefixes_in(path)[-1]
    original = OriginalRun([prefix], hints, for_training)
    with cached("tensor2tensor", original.key(), original.write, CONVERSIONS_KEPT) as folder:
        console.note(f"tensor2tensor's {prefix} is converted in {folder}.")
        return find_weights(folder)


def write_averaged_run(folder: Path, hints: Hints, path: Path, count: int | None) -> None:
    """The untrained step 0 never counts."""
    found = folders.prefixes_in(folder) or [folders.prefix_of(folder) or folder]
    trained = [prefix for prefix in found if folders.step_of(prefix)] or found
    if count and len(trained) < count:
        raise UserError(
            f"{folder} has only {counted(len(trained), 'checkpoint')} to average. Lower --n."
        )
    chosen = trained[-(count or AVERAGED) :]
    original = OriginalRun(chosen, hints)
    with new_run_folder(path) as partial:
        source, _ = converted(chosen[-1], hints)  # the held-out text stays in the cache
        original.write_weights(create_copy(source, partial))
    names = ", ".join(prefix.name for prefix in chosen)
    console.note(f"Averaged {len(chosen)} of the {len(trained)} there: {names}.")


class OriginalRun:
    def __init__(self, prefixes: Sequence[Path], hints: Hints, for_training: bool = False) -> None:
        """Of several checkpoints, it is the average."""
        self.folder, self.prefixes = prefixes[-1].parent, prefixes
        for prefix in prefixes:
            if not _index(prefix).is_file():
                raise UserError(f"{_index(prefix)} does not exist. A checkpoint needs that file.")
        recorded = self._recorded_flags()
        self._places = [self.folder, *filter(None, [hints.data_dir])]
        names = hints.problem, recorded.get("problem") or recorded.get("problems")
        self._problems = [name for name in names if name]
        self._set = hints.hparams_set or recorded.get("hparams_set")
        overrides = [recorded.get("hparams", "")] * (self._set == recorded.get("hparams_set"))
        self.hparams = self._hparams(overrides, hints.hparams, for_training)
        self._vocabularies = folders.vocabulary_files(*self._places)
        if not self._vocabularies:
            where = " or ".join(map(str, self._places))
            raise UserError(
                f"there is no vocab.*.subwords in {where}. Give the --data_dir that it was "
                "trained with. Only subword vocabularies are implemented."
            )

    def key(self) -> str:
        """Changes with all that `write` reads. An index has a checksum of each variable."""
        data = [file for p in self.prefixes for file in sorted(p.parent.glob(f"{p.name}.data-*"))]
        held_out = [
            shard
            for place, split in itertools.product(self._places, ("dev", "test"))
            for shard in sorted(place.glob(f"[!.]*-{split}-*-of-*"))
        ]
        small = [*map(_index, self.prefixes), *self._vocabularies]
        ingredients = [
            [REVISION, self._problems, self._set, dataclasses.asdict(self.hparams)],
            digest_of(small),
            [(file.name, file.stat().st_size) for file in [*small, *data, *held_out]],
            [file.stat().st_mtime_ns for file in held_out],
        ]
        return hashlib.sha256(json.dumps(ingredients).encode()).hexdigest()[:24]

    def write(self, path: Path) -> None:
        file, vocabulary = self._vocabulary(self._checkpoints[-1].vocab_size)
        problem = self._problems[0] if self._problems else folders.problem_of(file) or UNNAMED
        name = problem.removesuffix(registry.REVERSED_SUFFIX)
        order = 1 if name == problem else -1
        run = Run(
            path,
            RunSettings(
                task="translation",
                problem=problem,
                languages=list(shards.languages_of(name)[::order]),
                synthetic=False,
                data_fingerprint=UNNAMED,
                vocab_size=len(vocabulary),
                vocabulary_kind=vocabulary.kind,
                vocabulary_sha256=hashlib.sha256(vocabulary.to_bytes()).hexdigest(),
                hparams_set=self._set or UNNAMED,
                hparams=self.hparams,
                random_seed=0,
                warm_start_from=None,
            ),
        )

        def held_out(split: Split) -> Iterator[tuple[str, str]]:
            found = (folders.shards_of(place, name, split) for place in self._places)
            for pair in shards.read_text(next(filter(None, found), []), vocabulary):
                yield pair if order == 1 else (pair[1], pair[0])

        run.create(vocabulary, {"dev": held_out("dev"), "test": held_out("test")})
        self.write_weights(run)

    def write_weights(self, run: Run) -> None:
        def mean() -> Iterator[tuple[str, np.ndarray]]:
            for same in zip(*(c.weights(self.hparams) for c in self._checkpoints), strict=True):
                total = functools.reduce(np.add, (array.astype(np.float64) for _, array in same))
                yield same[0][0], (total / len(same)).astype(np.float32)

        kind = "average" if len(self.prefixes) > 1 else "weights"
        run.checkpoints.write(kind, folders.step_of(self.prefixes[-1]), mean())

    @functools.cached_property
    def _checkpoints(self) -> list[OriginalCheckpoint]:
        return [OriginalCheckpoint(prefix) for prefix in self.prefixes]

    def _hparams(self, recorded: list[str], overrides: str, for_training: bool) -> HParams:
        """As in the original: the set, then hparams.json, then --hparams."""
        if (stored := self.folder / "hparams.json").exists():
            try:
                changes = {**json.loads("\n".join(read_lines(stored)))}
                changes = {name: checked(name, value) for name, value in changes.items()}
            except (ValueError, TypeError, RecursionError, UserError) as error:
                raise UserError(f"{stored} is damaged: {error}") from None
            if added := [name for name in changes if name not in BASE and not is_unused(name)]:
                console.warn(f"{stored} adds {', '.join(added):.300}, which no Transformer reads.")
        elif not self._set:
            raise UserError(
                f"{self.folder} has no hparams.json. Give the --hparams_set and --hparams that it "
                "was trained with."
            )
        elif (found := changes_of(self._set, in_original_meaning=True)) is None:
            raise UserError(f"{self._set} is not a set of tensor2tensor's: {', '.join(SETS)}.")
        else:
            changes, overrides = found, ",".join([*recorded, overrides])
        changes, ours = with_overrides(changes, overrides)
        return convert(changes, for_training).overridden(",".join(ours))

    def _recorded_flags(self) -> dict[str, str]:
        if not (path := self.folder / "flags.txt").is_file():
            return {}
        flags = (line.removeprefix("--").partition("=") for line in read_lines(path))
        return {name: value for name, _, value in flags if value}

    def _vocabulary(self, size: int) -> tuple[Path, SubwordVocabulary]:
        """The one of the right size. Among several: the folder's own, then the problem's."""
        found = {path: SubwordVocabulary.read(path) for path in self._vocabularies}
        if not (fitting := [path for path in found if len(found[path]) == size]):
            sizes = ", ".join(f"{path} has {len(found[path]):,}" for path in found)
            raise UserError(
                f"{self.prefixes[-1]} needs a vocabulary of {size:,} entries, but {sizes:.400}. "
                "Give the --data_dir that it was trained with."
            )
        fitting = [path for path in fitting if path.parent == self.folder] or fitting
        for problem in reversed(self._problems):
            name = problem.removesuffix(registry.REVERSED_SUFFIX)
            fitting = [path for path in fitting if folders.problem_of(path) == name] or fitting
        if len({found[path].to_bytes() for path in fitting}) > 1:
            names = ", ".join(path.name for path in fitting)
            raise UserError(f"several vocabularies fit: {names:.400}. Choose one with --problem.")
        return fitting[0], found[fitting[0]]


def _index(prefix: Path) -> Path:
    return prefix.with_name(f"{prefix.name}.index")
