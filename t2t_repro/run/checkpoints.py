"""A run's checkpoints: NumPy archives of arrays under stable names, which execute nothing.

A step has two files. `weights-N.npz` is all that decoding needs. `state-N.npz` holds the rest of
what resuming needs; it is twice the size, so only the newest are kept.
"""

import contextlib
import dataclasses
import hashlib
import io
import json
import re
import weakref
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, get_args

import numpy as np

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.base.storage import atomic_file

FILE_NAME = re.compile(r"(weights|state|average|best)-(\d+)\.npz")
BOOKKEEPING = ("dev/", "progress/")  # arrays that are not weights

NamedArrays = Iterable[tuple[str, np.ndarray]]
Identity = Mapping[str, Any]  # the settings that weights depend on, though their shapes may not

STATES_KEPT = 2
LISTINGS = 10  # a trainer cannot prune what each of so many has just found

Choice = Literal["best", "last", "average"]
CHOICES: tuple[Choice, ...] = get_args(Choice)
Opened = TypeVar("Opened")


class DamagedCheckpoint(UserError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged. Restore it from a copy.")
        self.path = path


class Checkpoint(Mapping[str, np.ndarray]):
    """Arrays that are read when asked for. Once open, it stays readable if a trainer prunes it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        file = path.open("rb")
        self.close = weakref.finalize(self, file.close)
        with self._noticing_damage():
            self._archive = zipfile.ZipFile(file)
        self._names = [name.removesuffix(".npy") for name in self._archive.namelist()]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._names:
            self.read_through()  # damage to a name looks like a missing array
            raise KeyError(name)
        with self._noticing_damage():
            content = self._archive.read(f"{name}.npy")  # whole, so that its CRC is checked first
            return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    @property
    def step(self) -> int:
        return step_of(self.path)

    def describe(self) -> str:
        averaged = self.path.name.startswith("average")
        return f"{'the averaged checkpoints up to ' if averaged else ''}step {self.step:,}"

    def digest(self) -> str:
        """Identifies the arrays by their checksums in the archive, without reading them."""
        members = [(m.filename, m.file_size, m.CRC) for m in self._archive.infolist()]
        return hashlib.sha256(repr(members).encode()).hexdigest()

    def read_through(self) -> None:
        """Raises DamagedCheckpoint if any array, or its name, is not as it was written."""
        for _ in self.values():
            pass

    def check_identity(self, identity: Identity) -> None:
        """A file that does not record a setting is taken to fit it."""
        with self._noticing_damage():
            recorded = dict(json.loads(self._archive.comment or b"{}"))
        for name, value in identity.items():
            if recorded.get(name, value) != value:
                raise self._misfit(f"it was trained with {name}={recorded[name]}, not {value}")

    def check_names(self, expected: Iterable[str]) -> None:
        used = set(expected)
        if unused := [n for n in self if n not in used and not n.startswith(BOOKKEEPING)]:
            self.read_through()
            raise self._misfit(f"the model has no use for {unused[0]}")

    def weight(self, name: str, shape: Iterable[int]) -> np.ndarray:
        if (array := self.get(name)) is None:
            raise self._misfit(f"{name} is missing")
        if array.shape != tuple(shape):
            raise self._misfit(f"{name} has the shape {array.shape}, not {tuple(shape)}")
        if array.dtype.kind not in "fiu" or not np.isfinite(array).all():
            raise UserError(
                f"{self.path} has values that are not finite, in {name}. "
                "Restore it from a copy, or use an earlier checkpoint."
            )
        return array

    def assign_to(self, variables: Mapping[str, Any]) -> None:
        """Gives each variable the array of its name."""
        for name, variable in variables.items():
            variable.assign(self.weight(name, variable.shape))
        self.check_names(variables)

    def _misfit(self, how: str) -> UserError:
        return UserError(
            f"{self.path} does not fit this run's settings in run.json: {how}. "
            "Was run.json edited, or the checkpoint copied from another run?"
        )

    @contextlib.contextmanager
    def _noticing_damage(self) -> Iterator[None]:
        """zipfile reports a damaged header in many ways: as encryption, say, or a bad seek."""
        try:
            yield
        except (zipfile.BadZipFile, EOFError, KeyError, OSError, RuntimeError, ValueError):
            raise DamagedCheckpoint(self.path) from None


def write_checkpoint(path: Path, arrays: NamedArrays, identity: Identity) -> None:
    """Holds one array at a time. Writes nothing if any of them is not finite."""
    with atomic_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.comment = json.dumps(identity).encode()
        for name, array in arrays:
            if not np.isfinite(array).all():
                raise UserError(
                    f"{name} is not finite, so {path.name} was not saved. "
                    "Train again with a lower learning_rate, from an earlier checkpoint."
                )
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def step_of(path: Path) -> int:
    match = FILE_NAME.fullmatch(path.name)
    if not match or match[1] == "state":
        raise UserError(
            f"{path} is not a checkpoint. Give a weights-N.npz, average-N.npz or best-N.npz "
            "in a run's checkpoints folder, or one of the words best, last and average."
        )
    return int(match[2])


@dataclasses.dataclass(frozen=True)
class Checkpoints:
    directory: Path
    identity: Identity = dataclasses.field(default_factory=dict)  # which each file records
    was_evaluated: Callable[[int], bool] = lambda step: False

    def path(self, kind: str, step: int) -> Path:
        return self.directory / f"{kind}-{step:08}.npz"

    def steps(self, kind: str) -> list[int]:
        """The steps that have a file of this kind, oldest first."""
        matches = (FILE_NAME.fullmatch(path.name) for path in self.directory.glob(f"{kind}-*"))
        return sorted(int(match[2]) for match in matches if match)

    def exist(self) -> bool:
        return any(self.steps(kind) for kind in ("weights", "average", "best"))

    def has_only_the_parent(self) -> bool:
        """Whether fine-tuning was stopped after it scored its parent, and before its first save."""
        if self.steps("weights") or self.steps("average") or self.steps("best") != [0]:
            return False
        with Checkpoint(self.path("best", 0)) as best:
            return "dev/score" in best

    def resumable_steps(self) -> list[int]:
        return sorted(set(self.steps("weights")) & set(self.steps("state")))

    def open(self, path: Path) -> Checkpoint:
        checkpoint = Checkpoint(path)
        checkpoint.check_identity(self.identity)
        return checkpoint

    def for_decoding(self, choice: Choice | None = None) -> Checkpoint:
        """By default, the average if training ended with one. Otherwise the best, if the newest
        weights were evaluated too. Otherwise the newest."""
        return beside_a_trainer(
            lambda: self._first_whole(self._chosen(choice) if choice else self._by_preference())
        )

    def newest(self) -> Checkpoint:
        """The last weights or their average, whatever their score, as in the paper's tables."""
        return beside_a_trainer(lambda: self._first_whole(self._by_age()))

    def role_of(self, checkpoint: Checkpoint) -> str:
        """Among "last" and "best", those that it is."""
        if checkpoint.path.name.startswith("average") or not (saved := self.steps("weights")):
            return ""
        steps = {"last": saved[-1:], "best": self.steps("best")[-1:]}
        return " and ".join(role for role, own in steps.items() if checkpoint.step in own)

    def write(self, kind: str, step: int, arrays: NamedArrays) -> None:
        self.directory.mkdir(exist_ok=True)
        write_checkpoint(self.path(kind, step), arrays, self.identity)

    def set_aside_after(self, step: int) -> None:
        """When training goes back to `step`, later files would pass for its newest ones."""
        for kind in ("weights", "state", "average"):
            for later in (self.path(kind, s) for s in self.steps(kind) if s > step):
                later.rename(later.with_suffix(".abandoned"))

    def prune(self, keep_newest: int, keep_also: Iterable[int]) -> None:
        """The best step stays resumable, so that a run that has diverged can go back to it."""
        steps, best = self.steps("weights"), self.steps("best")
        kept = {
            "weights": {*steps[-keep_newest:], *keep_also, *best},
            "state": {*self.resumable_steps()[-min(keep_newest, STATES_KEPT) :], *best},
        }
        for kind, kept_steps in kept.items():
            for step in set(self.steps(kind)) - kept_steps:
                self.path(kind, step).unlink()

    def _newest_first(self, *kinds: str) -> list[Path]:
        paths = [self.path(kind, step) for kind in kinds for step in self.steps(kind)]
        return sorted(paths, key=step_of, reverse=True)

    def _by_age(self) -> list[Path]:
        if paths := self._newest_first("average", "weights") or self._newest_first("best"):
            return paths
        raise UserError(
            f"{self.directory.parent} has no checkpoint yet. Let t2t-trainer run for longer."
        )

    def _best(self) -> list[Path]:
        """Its own file, and the same weights as training saved them, which pruning spares."""
        steps = self.steps("best")[-1:]
        paths = [self.path(kind, step) for step in steps for kind in ("best", "weights")]
        return [path for path in paths if path.name.startswith("best") or path.exists()]

    def _by_preference(self) -> list[Path]:
        paths, best = self._by_age(), self._best()
        newest = step_of(paths[0])
        if not best or step_of(best[0]) == newest or paths[0] == self.path("average", newest):
            return paths
        return [*best, *paths] if self.was_evaluated(newest) else paths

    def _chosen(self, choice: Choice) -> list[Path]:
        everything = self._by_age()
        if choice == "last":  # an imported or averaged model has only one
            return self._newest_first("weights") or everything
        if paths := self._best() if choice == "best" else self._newest_first(choice)[:1]:
            return paths
        cause = {"best": "Only an evaluation in training finds one", "average": "See t2t-avg-all"}
        raise UserError(
            f"{self.directory.parent} has no {choice} checkpoint. {cause[choice]}. "
            "Choose last, or leave the choice out."
        )

    def _first_whole(self, paths: list[Path]) -> Checkpoint:
        *preferred, last_resort = paths
        for path, following in zip(preferred, paths[1:], strict=True):
            with contextlib.suppress(DamagedCheckpoint):
                (checkpoint := self.open(path)).read_through()
                return checkpoint
            is_older = step_of(following) < step_of(path)
            instead = "the checkpoint before it" if is_older else following.name
            console.warn(f"{path} is damaged. Trying {instead}.")
        return self.open(last_resort)


def beside_a_trainer(list_and_open: Callable[[], Opened]) -> Opened:
    """Lists again if a file is pruned before it is opened: there is then a newer one."""
    for _ in range(LISTINGS - 1):
        with contextlib.suppress(FileNotFoundError):
            return list_and_open()
    return list_and_open()
