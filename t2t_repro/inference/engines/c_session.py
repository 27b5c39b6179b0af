"""A graph run through TensorFlow's C API, which loads far sooner than its Python package."""

import ctypes
import functools
import importlib.util
import weakref
from collections.abc import Mapping, Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from t2t_repro.base.runtime import loading_tensorflow

# From tf_datatype.h.
DATA_TYPES = {"float32": 1, "float64": 2, "int32": 3, "bool": 10, "bfloat16": 14}
RESOURCE_EXHAUSTED = 8  # from tsl_status.h

# The result and then the arguments, from c_api.h. P is any pointer.
P = c_void_p
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "TF_NewStatus": (P,),
    "TF_GetCode": (c_int, P),
    "TF_Message": (c_char_p, P),
    "TF_DeleteStatus": (None, P),
    "TF_NewBufferFromString": (P, c_char_p, c_size_t),
    "TF_DeleteBuffer": (None, P),
    "TF_NewGraph": (P,),
    "TF_DeleteGraph": (None, P),
    "TF_NewImportGraphDefOptions": (P,),
    "TF_DeleteImportGraphDefOptions": (None, P),
    "TF_GraphImportGraphDef": (None, P, P, P, P),
    "TF_GraphOperationByName": (P, P, c_char_p),
    "TF_NewSessionOptions": (P,),
    "TF_DeleteSessionOptions": (None, P),
    "TF_SetConfig": (None, P, c_char_p, c_size_t, P),
    "TF_NewSession": (P, P, P, P),
    "TF_DeleteSession": (None, P, P),
    "TF_SessionRun": (None, P, P, P, P, c_int, P, P, c_int, P, c_int, P, P),
    "TF_AllocateTensor": (P, c_int, POINTER(c_int64), c_int, c_size_t),
    "TF_TensorType": (c_int, P),
    "TF_NumDims": (c_int, P),
    "TF_Dim": (c_int64, P, c_int),
    "TF_TensorData": (P, P),
    "TF_DeleteTensor": (None, P),
}


class _Output(ctypes.Structure):
    _fields_ = [("operation", c_void_p), ("index", c_int)]


def library() -> Path | None:
    """Where the Linux package has it."""
    package = importlib.util.find_spec("tensorflow")
    path = Path(package.origin or "").with_name("libtensorflow_cc.so.2") if package else None
    return path if path and path.exists() else None


@functools.cache
def _api() -> ctypes.CDLL:
    with loading_tensorflow():
        api = ctypes.CDLL(str(library()))
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(api, name)
        function.restype, function.argtypes = result, arguments
    return api


class Tensor:
    """A copy of an array in TensorFlow's memory, which any number of runs may be fed."""

    def __init__(self, value: Any, dtype: str | None = None) -> None:
        if dtype == "bfloat16":
            importlib.import_module("ml_dtypes")  # it teaches NumPy that name
        array = np.asarray(value)
        kind = np.dtype(dtype or array.dtype)
        layout = DATA_TYPES[kind.name], (c_int64 * array.ndim)(*array.shape), array.ndim
        self.pointer = _api().TF_AllocateTensor(*layout, size := array.size * kind.itemsize)
        if not self.pointer:
            raise MemoryError
        _freed_with(self, _api().TF_DeleteTensor, self.pointer)
        if size:
            memory = (ctypes.c_char * size).from_address(_api().TF_TensorData(self.pointer))
            np.frombuffer(memoryview(memory), kind).reshape(array.shape)[...] = array


class Session:
    """Several threads may run it at once. Names are of operations, and mean their first outputs."""

    def __init__(self, graph_def: bytes, config_proto: bytes, held: dict[str, Tensor]) -> None:
        """Every run is fed what is `held`."""
        api, self._held = _api(), held
        self._graph = api.TF_NewGraph()
        buffer = api.TF_NewBufferFromString(graph_def, len(graph_def))
        importing, options = api.TF_NewImportGraphDefOptions(), api.TF_NewSessionOptions()
        _call(api.TF_GraphImportGraphDef, self._graph, buffer, importing)
        _call(api.TF_SetConfig, options, config_proto, len(config_proto))
        self._session = _call(api.TF_NewSession, self._graph, options)
        api.TF_DeleteBuffer(buffer)
        api.TF_DeleteImportGraphDefOptions(importing)
        api.TF_DeleteSessionOptions(options)
        _freed_with(self, _call, api.TF_DeleteSession, self._session)
        _freed_with(self, api.TF_DeleteGraph, self._graph)  # it waits for its sessions

    def run(self, feeds: Mapping[str, Any], fetches: Sequence[str]) -> list[np.ndarray]:
        fed = self._held | {name: Tensor(value) for name, value in feeds.items()}
        pointers, results = [tensor.pointer for tensor in fed.values()], (P * len(fetches))()
        inputs = self._outputs([*fed]), (P * len(fed))(*pointers), len(fed)
        outputs = self._outputs(fetches), results, len(fetches)
        try:
            _call(_api().TF_SessionRun, self._session, None, *inputs, *outputs, None, 0, None)
            return [_array(tensor) for tensor in results if tensor]
        finally:
            for tensor in results:
                _api().TF_DeleteTensor(tensor)

    def _outputs(self, names: Sequence[str]) -> ctypes.Array:
        operations = [_api().TF_GraphOperationByName(self._graph, name.encode()) for name in names]
        if None in operations:
            raise KeyError(names[operations.index(None)])
        return (_Output * len(names))(*(_Output(operation, 0) for operation in operations))


def _call(function: Any, *arguments: Any) -> Any:
    """For a function whose last argument is a status."""
    status = _api().TF_NewStatus()
    try:
        result = function(*arguments, status)
        if code := _api().TF_GetCode(status):
            kind = MemoryError if code == RESOURCE_EXHAUSTED else RuntimeError
            raise kind(_api().TF_Message(status).decode(errors="replace"))
        return result
    finally:
        _api().TF_DeleteStatus(status)


def _freed_with(owner: object, *call: Any) -> None:
    weakref.finalize(owner, *call).atexit = False  # at the exit, a thread may still be running it


def _array(tensor: int) -> np.ndarray:
    api = _api()
    [dtype] = (dtype for dtype, code in DATA_TYPES.items() if code == api.TF_TensorType(tensor))
    array = np.empty([api.TF_Dim(tensor, axis) for axis in range(api.TF_NumDims(tensor))], dtype)
    ctypes.memmove(array.ctypes.data, api.TF_TensorData(tensor), array.nbytes)
    return array
