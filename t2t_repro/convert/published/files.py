"""A published model's files, from a folder, a zip, its address, or Hugging Face."""

import contextlib
import json
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from t2t_repro.base import console
from t2t_repro.base.errors import UserError, as_user_error
from t2t_repro.base.options import local_path
from t2t_repro.data.download import Download

HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
MAX_UNPACKED_BYTES = 20e9
NEEDED = re.compile(
    r".*\.(npz|ya?ml|vocab|txt|spm|bpe|json|model|safetensors|md)|LICENSE.*|pytorch_model.*"
)
LFS_POINTER = b"version https://git-lfs"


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
        with path.open("rb") as file:
            if file.read(len(LFS_POINTER)) == LFS_POINTER:
                raise UserError(f"{name} of {self.name} is only a pointer. Run: git lfs pull")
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

    def __init__(self, name: str, revision: str = "") -> None:
        super().__init__(name, Path())
        self._asked = revision  # the first file settles which commit that is

    def find(self, name: str) -> Path | None:
        from huggingface_hub import errors, hf_hub_download, utils

        utils.logging.set_verbosity_error()
        try:
            path = Path(
                hf_hub_download(self.name, name, revision=self.revision or self._asked or None)
            )
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.RevisionNotFoundError:
            raise UserError(f"{self.name} has no revision {self._asked!r:.60}.") from None
        except Exception as error:  # its HTTP library's own come through too
            if self.revision and self._known_absent(name):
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
        """Offline the cache may know. A mirror may list the files, and refuse those it lacks."""
        from huggingface_hub import model_info, try_to_load_from_cache

        if try_to_load_from_cache(self.name, name, revision=self.revision) is not None:
            return True
        with contextlib.suppress(Exception):
            listed = model_info(self.name, revision=self.revision).siblings
            return bool(listed) and name not in {file.rfilename for file in listed or ()}
        return False


@contextlib.contextmanager
def opened(model: str, revision: str, scratch: Path) -> Iterator[Files]:
    """A zip is fetched and unpacked inside `scratch`, which the caller removes if it is ended."""
    is_address = model.lower().startswith(("https://", "http://"))
    path = Path(urlsplit(model).path) if is_address else local_path(model).expanduser()
    is_zip = path.suffix.lower() == ".zip"
    if is_address and not is_zip:
        raise UserError(
            "an address must be that of a zip. For Hugging Face, give the model's name."
        )
    if not (is_address or is_zip or path.exists()) and HUB_NAME.fullmatch(model):
        console.note(f"Getting {model} from Hugging Face.")
        yield HubFiles(model, revision)
    elif not (is_address or path.exists()):
        raise UserError(f"{path} does not exist. Give a folder, a zip or a Hugging Face name.")
    elif revision:
        raise UserError(f"--revision is for a name on Hugging Face, and {path.name} is none.")
    elif path.is_dir() and not is_address:
        yield Files(path.resolve().name, path)
    elif is_zip:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            if is_address:
                path = _fetched(model, path.name, Path(folder, "download"))
            _unpack(path, Path(folder))
            yield Files(path.name, Path(folder))
    else:
        raise UserError(f"{path} is not a zip. Give the folder that has all of the model's files.")


def _fetched(address: str, name: str, folder: Path) -> Path:
    console.note(f"Getting {name}. Its licence is inside it.")
    try:
        return Download(address, None, name).fetch(folder)
    except UserError as error:
        cause = re.search(r"failed \((.*)\)", str(error))
        raise UserError(
            f"could not download {name} ({cause[1] if cause else error}). Try again, or fetch it "
            "by hand and give the file."
        ) from None


def _unpack(path: Path, folder: Path) -> None:
    """By their bare names, so that none can land outside the folder."""
    damage = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError
    with (
        as_user_error(f"{path.name} is damaged or cut short.", *damage),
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
