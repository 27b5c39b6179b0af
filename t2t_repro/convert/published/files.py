"""A published model's files and tensors, from a folder, a zip or Hugging Face.

Every tensor must be used, and nothing is unpickled.
"""

import contextlib
import json
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from t2t_repro.base import console
from t2t_repro.base.errors import UserError, as_user_error
from t2t_repro.base.options import local_path
from t2t_repro.run.weights import Shapes

HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
MAX_UNPACKED_BYTES = 20e9
NEEDED = re.compile(r".*\.(npz|ya?ml|vocab|txt|spm|bpe|json|model|safetensors|md)|LICENSE.*")

WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"


class Files:
    def __init__(self, name: str, folder: Path) -> None:
        self.name, self._folder = name, folder
        self.revision = ""

    def find(self, name: str) -> Path | None:
        return path if (path := self._folder / name).is_file() else None

    def matching(self, pattern: str) -> list[str]:
        return sorted(path.name for path in self._folder.glob(pattern) if path.name[0] != ".")

    def path(self, name: str) -> Path:
        if not (path := self.find(name)):
            raise UserError(f"{self.name} has no {name}, which this kind of model needs.")
        return path

    def text(self, name: str) -> str:
        """Empty if there is no such file."""
        path = self.find(name)
        return path.read_text("utf-8-sig", "replace") if path else ""

    def json(self, name: str, optional: bool = False) -> dict[str, Any]:
        if optional and not self.find(name):
            return {}
        with self.reading(name):
            return dict(json.loads(self.path(name).read_bytes()))

    def reading(self, name: str, *kinds: type[Exception]) -> contextlib.AbstractContextManager:
        message = f"{name} of {self.name} is damaged or cut short. Get it again."
        return as_user_error(message, ValueError, TypeError, RuntimeError, EOFError, *kinds)


class HubFiles(Files):
    """Each is downloaded when it is first asked for, into huggingface_hub's cache."""

    def find(self, name: str) -> Path | None:
        from huggingface_hub import errors, hf_hub_download, utils

        utils.logging.set_verbosity_error()
        try:
            path = Path(hf_hub_download(self.name, name, revision=self.revision or None))
        except errors.RemoteEntryNotFoundError:
            return None
        except Exception as error:  # its HTTP library's own come through too
            if self.revision and self._known_absent(name):  # offline, it tells only its cache
                return None
            cause = str(error).strip().partition("\n")[0]
            raise UserError(
                f"{self.name} is no file or folder here, and its {name} could not be had from "
                f"Hugging Face ({cause:.200}). Check the name and the network, or give a folder."
            ) from None
        self.revision = self.revision or path.parent.name
        return path

    def matching(self, pattern: str) -> list[str]:
        return []

    def _known_absent(self, name: str) -> bool:
        from huggingface_hub import try_to_load_from_cache

        return try_to_load_from_cache(self.name, name, revision=self.revision) is not None


@contextlib.contextmanager
def opened(model: str, scratch: Path) -> Iterator[Files]:
    """A zip is unpacked inside `scratch`, which the caller removes if the process is ended."""
    path = local_path(model).expanduser()
    if path.is_dir():
        yield Files(path.resolve().name, path)
    elif path.is_file() and path.suffix.lower() == ".zip":
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            _unpack(path, Path(folder))
            yield Files(path.name, Path(folder))
    elif path.exists():
        raise UserError(f"{path} is not a zip. Give the folder that has all of the model's files.")
    elif HUB_NAME.fullmatch(model) and path.suffix.lower() != ".zip":
        console.note(f"Getting {model} from Hugging Face.")
        yield HubFiles(model, Path())
    else:
        raise UserError(f"{path} does not exist. Give a folder, a zip or a Hugging Face name.")


def _unpack(path: Path, folder: Path) -> None:
    """By their bare names, so that none can land outside the folder."""
    damage = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError
    with (
        as_user_error(f"{path} is damaged or cut short.", *damage),
        zipfile.ZipFile(path) as archive,
    ):
        named = [(Path(member.filename).name, member) for member in archive.infolist()]
        members = [(name, m) for name, m in named if NEEDED.fullmatch(name) and name[0] != "."]
        if sum(member.file_size for _, member in members) > MAX_UNPACKED_BYTES:
            raise UserError(f"{path} unpacks to over {MAX_UNPACKED_BYTES / 1e9:.0f} GB.")
        for name, member in members:
            if (folder / name).exists():
                raise UserError(f"{path} has two files named {name}. Unpack it, and give a folder.")
            with archive.open(member) as packed, (folder / name).open("wb") as file:
                shutil.copyfileobj(packed, file)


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
    def __init__(self, model: str, names: Iterable[str], read: Callable[[str], np.ndarray]) -> None:
        self._model, self._names, self.read = model, set(names), read
        self._unused = set(self._names)

    @classmethod
    def of_safetensors(cls, files: Files) -> "Tensors":
        import ml_dtypes  # noqa: F401  (gives NumPy bfloat16)
        from safetensors import SafetensorError, safe_open

        if files.find(WEIGHTS):
            shards = {WEIGHTS}
        elif not (
            shards := {Path(n).name for n in files.json(INDEX, True).get("weight_map", {}).values()}
        ):
            raise UserError(
                f"{files.name} has no {WEIGHTS}. A pytorch_model.bin is a pickle, and is never "
                "opened: give OPUS-MT's own zip, or save the model again with transformers."
            )
        homes: dict[str, Path] = {}
        for shard in shards:
            with (
                files.reading(shard, SafetensorError),
                safe_open(path := files.path(shard), "np") as file,
            ):
                homes |= dict.fromkeys(file.keys(), path)

        def read(name: str) -> np.ndarray:
            """Opened anew each time, so that the pages that were mapped do not add up."""
            with (
                files.reading(homes[name].name, SafetensorError),
                safe_open(homes[name], "np") as file,
            ):
                return file.get_tensor(name)

        return cls(files.name, homes, read)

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
