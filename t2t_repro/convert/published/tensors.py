"""A published model's tensors, by name. Every one must be used, and is read only then."""

import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from t2t_repro.base.errors import UserError
from t2t_repro.convert.published.files import Files
from t2t_repro.run.weights import Shapes

Reader = Callable[[str], np.ndarray]


class Link(NamedTuple):
    """Ours is theirs side by side, each transposed if it is a kernel."""

    ours: str
    theirs: list[str]
    scale: float = 1.0  # of the first of theirs

    def joined(self, parts: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([parts[0] * np.float32(self.scale), *parts[1:]]).T

    def parted(self, weight: np.ndarray) -> dict[str, np.ndarray]:
        first, *others = np.split(weight.T, len(self.theirs))
        return dict(zip(self.theirs, [first / np.float32(self.scale), *others], strict=True))


class Tensors:
    def __init__(self, model: str, names: Iterable[str], read: Reader) -> None:
        self._model, self._names, self.read = model, set(names), read
        self._unused = set(self._names)

    @classmethod
    def of_transformers(cls, files: Files, root: str = "") -> "Tensors":
        """A model that was saved without its head lacks the `root` of its names."""
        readers = _readers(files)
        root *= not any(name.startswith(root) for name in readers)
        names = {f"{root}{name}": name for name in readers}
        return cls(files.name, names, lambda name: readers[names[name]](names[name]))

    @classmethod
    def of_npz(cls, files: Files, file: str) -> "Tensors":
        def read(name: str) -> np.ndarray:
            with files.reading(file, zipfile.BadZipFile, zlib.error), np.load(path) as archive:
                return archive[name]

        with (
            files.reading(file, zipfile.BadZipFile),
            zipfile.ZipFile(path := files.path(file)) as archive,
        ):
            return cls(files.name, (name.removesuffix(".npy") for name in archive.namelist()), read)

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def take(self, name: str, *shape: int) -> np.ndarray:
        if name not in self:
            raise UserError(f"{self._model} lacks the tensor {name}, which its settings call for.")
        if (tensor := self.read(name)).shape != shape:
            raise UserError(
                f"{name} of {self._model} has the shape {tensor.shape}, where its settings and "
                f"vocabulary call for {shape}."
            )
        if (
            tensor.dtype.kind in "iub"
            or not np.isfinite(tensor := tensor.astype("f", copy=False)).all()
        ):
            raise UserError(f"{name} of {self._model} is quantised, or is not finite.")
        self.ignore(name)
        return tensor

    def first_of(self, *names: str) -> str:
        """Of tied tensors, which a file may repeat."""
        self.ignore(*names)
        return next((name for name in names if name in self), names[0])

    def linked(self, links: Iterable[Link], shapes: Shapes) -> Iterator[tuple[str, np.ndarray]]:
        for link in links:
            width, *rest = reversed(shapes[link.ours])
            parts = [self.take(name, width // len(link.theirs), *rest) for name in link.theirs]
            yield link.ours, link.joined(parts)

    def ignore(self, *names: str) -> None:
        self._unused -= {*names}

    def check_all_used(self) -> None:
        if self._unused:
            raise UserError(
                f"{self._model} has the tensor {min(self._unused)}, for which its architecture, "
                "as it is implemented here, has no place."
            )


def _readers(files: Files) -> dict[str, Reader]:
    """For each tensor of one file, or of the shards that its index lists."""
    for whole, opener in (("model.safetensors", _safetensors), ("pytorch_model.bin", _pytorch)):
        if files.find(whole):
            return opener(files, whole)
        if index := files.json(f"{whole}.index.json", optional=True).get("weight_map"):
            shards = sorted({Path(shard).name for shard in index.values()})
            return {name: read for own in shards for name, read in opener(files, own).items()}
    raise UserError(f"{files.name} has no model.safetensors, and no pytorch_model.bin.")


def _safetensors(files: Files, file: str) -> dict[str, Reader]:
    import ml_dtypes  # noqa: F401  (gives NumPy bfloat16)
    from safetensors import SafetensorError, safe_open

    def read(name: str) -> np.ndarray:
        """Opened anew each time, so that the pages that were mapped do not add up."""
        with files.reading(file, SafetensorError), safe_open(path, "np") as tensors:
            return tensors.get_tensor(name)

    with files.reading(file, SafetensorError), safe_open(path := files.path(file), "np") as tensors:
        return dict.fromkeys(tensors.keys(), read)


def _pytorch(files: Files, file: str) -> dict[str, Reader]:
    from t2t_repro.convert.published.pytorch import WeightFile

    def read(name: str) -> np.ndarray:
        with files.reading(file, zipfile.BadZipFile, OSError):
            return opened.read(name)

    path = files.path(file)
    with files.reading(file, OSError):
        opened = WeightFile(path)
    return dict.fromkeys(opened.tensors, read)
