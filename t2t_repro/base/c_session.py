"""A graph run through TensorFlow's C API, which loads far sooner than its Python package."""

import ctypes
import functools
import importlib.util
from collections.abc import Mapping, Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from t2t_repro.base.runtime import loading_tensorflow

DATA_TYPES = {np.dtype("float32"): 1, np.dtype("int32"): 3}  # from tf_datatype.h
RESOURCE_EXHAUSTED = 8  # from tsl_status.h


class _Output(ctypes.Structure):
    _fields_ = [("operation", c_void_p), ("index", c_int)]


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
    "TF_NewImportGraphDefOptions": (P,),
    "TF_GraphImportGraphDef": (None, P, P, P, P),
    "TF_GraphOperationByName": (P, P, c_char_p),
    "TF_NewSessionOptions": (P,),
    "TF_SetConfig": (None, P, c_char_p, c_size_t, P),
    "TF_NewSession": (P, P, P, P),
    "TF_SessionRun": (None, P, P, P, P, c_int, P, P, c_int, P, c_int, P, P),
    "TF_AllocateTensor": (P, c_int, POINTER(c_int64), c_int, c_size_t),
    "TF_TensorType": (c_int, P),
    "TF_NumDims": (c_int, P),
    "TF_Dim": (c_int64, P, c_int),
    "TF_TensorData": (P, P),
    "TF_DeleteTensor": (None, P),
}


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


class Session:
    """It lasts as long as the process. Several threads may run it at once."""

    def __init__(self, graph_def: bytes, config_proto: bytes) -> None:
        api = _api()
        self._graph, options = api.TF_NewGraph(), api.TF_NewSessionOptions()
        buffer = api.TF_NewBufferFromString(graph_def, len(graph_def))
        _call(api.TF_GraphImportGraphDef, self._graph, buffer, api.TF_NewImportGraphDefOptions())
        api.TF_DeleteBuffer(buffer)
        _call(api.TF_SetConfig, options, config_proto, len(config_proto))
        self._session = _call(api.TF_NewSession, self._graph, options)
        self._held: dict[str, int] = {}

    def hold(self, name: str, value: np.ndarray) -> None:
        """Feeds this to every run, and copies it only now."""
        self._held[name] = _tensor(value)

    def run(self, feeds: Mapping[str, Any], fetches: Sequence[str]) -> list[np.ndarray]:
        """The names are of operations, and stand for their first outputs."""
        own = {name: _tensor(np.asarray(value)) for name, value in feeds.items()}
        fed, results = self._held | own, (P * len(fetches))()
        inputs = self._outputs([*fed]), (P * len(fed))(*fed.values()), len(fed)
        outputs = self._outputs(fetches), results, len(fetches)
        try:
            _call(_api().TF_SessionRun, self._session, None, *inputs, *outputs, None, 0, None)
            return [_array(tensor) for tensor in results if tensor]
        finally:
            for tensor in [*own.values(), *results]:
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


def _tensor(array: np.ndarray) -> int:
    array, shape = np.asarray(array, order="C"), (c_int64 * array.ndim)(*array.shape)
    tensor = _api().TF_AllocateTensor(DATA_TYPES[array.dtype], shape, array.ndim, array.nbytes)
    if not tensor:
        raise MemoryError
    ctypes.memmove(_api().TF_TensorData(tensor), array.ctypes.data, array.nbytes)
    return tensor


def _array(tensor: int) -> np.ndarray:
    api = _api()
    [dtype] = (dtype for dtype, code in DATA_TYPES.items() if code == api.TF_TensorType(tensor))
    array = np.empty([api.TF_Dim(tensor, axis) for axis in range(api.TF_NumDims(tensor))], dtype)
    ctypes.memmove(array.ctypes.data, api.TF_TensorData(tensor), array.nbytes)
    return array
