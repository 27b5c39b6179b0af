"""One checkpoint: a NumPy archive of arrays under stable names, which executes nothing."""

import contextlib
import hashlib
import io
import json
import re
import weakref
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from t2t_repro.base.errors import UserError
from t2t_repro.base.storage import whole_file

FILE_NAME = re.compile(r"(weights|state|average|best)-(\d+)\.npz")
BOOKKEEPING = ("dev/", "progress/")  # arrays that are not weights

NamedArrays = Iterable[tuple[str, np.ndarray]]
Identity = Mapping[str, Any]  # the settings that weights depend on, though their shapes may not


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
    with whole_file(path) as file, zipfile.ZipFile(file, "w") as archive:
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
