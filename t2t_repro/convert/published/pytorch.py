"""PyTorch's weight files, in both of their formats, read without PyTorch.

Such a file describes its tensors in a pickle, which is a program. Here that is never given to
`pickle`: its instructions are followed on plain values, and the few names that it may use stand
for the records below. Any damage raises ValueError.
"""

import io
import math
import pickletools
import struct
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from t2t_repro.base.errors import UserError

MAGIC = 0x1950A86A20F9469CFC6C  # the first pickle of the format before version 1.6
MAX_PICKLE_BYTES, MAX_INSTRUCTIONS, MAX_RANK, MAX_NAME = 20_000_000, 500_000, 8, 1000
LOCAL_HEADER = struct.Struct("<4s22xHH")  # of a zip's member, up to the lengths of what follows
TYPES = {"Float": "<f4", "Half": "<f2", "BFloat16": ml_dtypes.bfloat16, "Double": "<f8"}
TYPES |= {"Long": "<i8", "Int": "<i4", "Short": "<i2", "Char": "i1", "Byte": "u1", "Bool": "?"}

LITERALS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "NONE"}
LITERALS |= {"BINUNICODE", "SHORT_BINUNICODE", "BINSTRING", "SHORT_BINSTRING"}
MADE: dict[str, Any] = {
    "EMPTY_DICT": dict,
    "EMPTY_LIST": list,
    "NEWFALSE": bool,
    "NEWTRUE": lambda: True,
}
# How many values each takes from the stack. None is all since the last mark.
TUPLES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "TUPLE": None}
ITEMS = {"APPEND": 1, "APPENDS": None, "SETITEM": 2, "SETITEMS": None}


class Storage(NamedTuple):
    key: str
    dtype: np.dtype
    size: int  # in elements

    @property
    def bytes(self) -> int:
        return self.size * self.dtype.itemsize


class View(NamedTuple):
    """A tensor. Several may share a storage."""

    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def extent(self) -> int:
        """The elements from its first to its last."""
        steps = zip(self.shape, self.strides, strict=True)
        return 1 + sum((size - 1) * stride for size, stride in steps) if all(self.shape) else 0


class WeightFile:
    """A tensor's values are read when it is asked for."""

    def __init__(self, path: Path) -> None:
        self._path, self._storages = path, dict[str, Storage]()
        self._starts: dict[str, int] = {}  # of the storages
        with path.open("rb") as file:
            is_zip = file.read(2) == b"PK"
        try:
            found = self._open_zip() if is_zip else self._open_older()
        except (
            zipfile.BadZipFile,
            LookupError,
            TypeError,
            EOFError,
            OverflowError,
            struct.error,
        ) as error:
            raise ValueError(error) from None
        if type(found) is not dict or not all(type(view) is View for view in found.values()):
            raise UserError(f"{path.name} holds more than a model's tensors by name.")
        self.tensors: dict[str, View] = found

    def read(self, name: str) -> np.ndarray:
        storage, offset, shape, strides = view = self.tensors[name]
        if math.prod(shape) > storage.size:
            raise ValueError("a tensor is larger than its storage")
        width = storage.dtype.itemsize
        content = self._bytes(storage.key, offset * width, view.extent * width)
        steps = [
            stride * width if size > 1 else 0 for size, stride in zip(shape, strides, strict=True)
        ]
        return np.ndarray(shape, storage.dtype, content, strides=steps if content else None)

    def _bytes(self, key: str, start: int, count: int) -> bytes:
        with self._path.open("rb") as file:
            file.seek(self._starts[key] + start)
            return file.read(count)

    def _open_zip(self) -> Any:
        with self._path.open("rb") as file, zipfile.ZipFile(file) as archive:
            members, size = archive.infolist(), self._path.stat().st_size
            if any(m.compress_type or not m.file_size == m.compress_size <= size for m in members):
                raise ValueError("PyTorch does not compress")
            root = f"{members[0].filename.partition('/')[0]}/"
            if (order := f"{root}byteorder") in archive.namelist() and archive.read(
                order
            ) != b"little":
                raise UserError(f"{self._path.name} was saved on a big-endian machine.")
            with archive.open(f"{root}data.pkl") as member:
                found = self._unpickled(io.BytesIO(member.read(MAX_PICKLE_BYTES)))
            for key, storage in self._storages.items():
                stored = archive.getinfo(f"{root}data/{key}")
                file.seek(stored.header_offset)  # `zipfile` would read a member to seek in it
                signature, *lengths = LOCAL_HEADER.unpack(file.read(LOCAL_HEADER.size))
                self._starts[key] = start = file.tell() + sum(lengths)
                if signature != b"PK\3\4" or not stored.file_size == storage.bytes <= size - start:
                    raise ValueError("a storage has another place or size")
        return found

    def _open_older(self) -> Any:
        """Five pickles, and then each storage after its size."""
        with self._path.open("rb") as file:
            head = io.BytesIO(file.read(MAX_PICKLE_BYTES))
        if self._unpickled(head) != MAGIC:
            raise ValueError("not PyTorch's")
        _, _, found, keys = (self._unpickled(head) for _ in range(4))
        at = head.tell()
        for key in keys:
            self._starts[_checked(key, str)] = at + 8
            at += 8 + self._storages[key].bytes
        if at != self._path.stat().st_size or self._starts.keys() != self._storages.keys():
            raise ValueError("the storages do not fill the file")
        return found

    def _unpickled(self, stream: io.BytesIO) -> Any:
        stack, marks, memo = list[Any](), list[int](), dict[Any, Any]()

        def popped(count: int | None) -> list[Any]:
            if (start := marks.pop() if count is None else len(stack) - count) < 0:
                raise ValueError("the stack is empty")
            values, stack[start:] = stack[start:], []
            return values

        for number, (instruction, argument, _) in enumerate(pickletools.genops(stream)):
            if number > MAX_INSTRUCTIONS or (type(argument) is str and len(argument) > MAX_NAME):
                raise ValueError("too long for a model")
            match name := instruction.name:
                case "PROTO" | "FRAME" | "STOP":
                    pass
                case "MARK":
                    marks.append(len(stack))
                case "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                    memo[len(memo) if argument is None else argument] = stack[-1]
                case "BINGET" | "LONG_BINGET":
                    stack.append(memo[argument])
                case "GLOBAL":
                    stack.append(self._named(str(argument).replace(" ", ".")))
                case "STACK_GLOBAL":
                    stack.append(self._named(".".join(popped(2))))
                case "BINPERSID":
                    stack.append(self._storage(*_checked(stack.pop(), tuple)[:6]))
                case "REDUCE":
                    maker, arguments = popped(2)  # only `_named` gives anything to call
                    stack.append(maker(*_checked(arguments, tuple)[:8]))
                case "BUILD":
                    stack.pop()  # the versions of a model's modules
                case _ if name in LITERALS or name in MADE:
                    stack.append(MADE[name]() if name in MADE else argument)
                case _ if name in TUPLES:
                    stack.append(tuple(popped(TUPLES[name])))
                case _ if name in ITEMS:
                    values = popped(ITEMS[name])
                    _fill(stack[-1], values, is_dict=name.startswith("SET"))
                case _:
                    raise ValueError(f"{name} is not for tensors")
        return stack.pop()

    def _named(self, name: str) -> Callable | np.dtype:
        known: dict[str, Any] = {f"torch.{kind}Storage": np.dtype(t) for kind, t in TYPES.items()}
        known |= dict.fromkeys(
            ["torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2"], _view
        )
        known["torch._utils._rebuild_parameter"] = lambda view, *_: view
        known["collections.OrderedDict"] = lambda *_: {}
        if name not in known:
            raise UserError(
                f"{self._path.name} asks for {name!r:.80}, which no tensor needs. "
                "Nothing in it was run. Get the model's safetensors, or its plain state_dict."
            )
        return known[name]

    def _storage(
        self, _: Any, dtype: Any, key: Any, device: Any, size: Any, view: Any = None
    ) -> Storage:
        if not isinstance(dtype, np.dtype) or _checked(size, int) < 0 or view is not None:
            raise ValueError("not a storage")
        storage = Storage(_checked(key, str), dtype, size)
        if self._storages.setdefault(key, storage) != storage:
            raise ValueError("two storages have one key")
        return storage


def _view(storage: Any, offset: Any, shape: Any, strides: Any, *_: Any) -> View:
    view = View(
        _checked(storage, Storage), offset, _checked(shape, tuple), _checked(strides, tuple)
    )
    if max(len(shape), len(strides)) > MAX_RANK:
        raise ValueError("too many axes")
    if not all(0 <= _checked(number, int) < 2**40 for number in (offset, *shape, *strides)):
        raise ValueError("not a size")
    if offset + view.extent > storage.size:
        raise ValueError("a tensor reaches past its storage")
    return view


def _fill(container: Any, values: list[Any], is_dict: bool) -> None:
    """Only text is a key: hashing a nested tuple can take for ever."""
    if is_dict:
        keys = (_checked(key, str) for key in values[::2])
        _checked(container, dict).update(zip(keys, values[1::2], strict=True))
    else:
        _checked(container, list).extend(values)


def _checked(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise ValueError(f"expected {kind.__name__}")
    return value
