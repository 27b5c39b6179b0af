"""PyTorch wrote families/views_*.bin. The other files are made here, and some are hostile."""

import collections
import io
import os
import pickle
import random
import struct
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from t2t_repro.base.errors import UserError
from t2t_repro.convert.published.files import Files
from t2t_repro.convert.published.pytorch import WeightFile
from t2t_repro.convert.published.tensors import Tensors

FAMILIES = Path(__file__).with_name("families")
WHOLE = np.arange(24, dtype=np.float32).reshape(4, 6)


def text(value):
    return b"X" + struct.pack("<I", len(value)) + value.encode()


def numbers(values):
    return b"(" + b"".join(b"J" + struct.pack("<i", value) for value in values) + b"t"


def one_tensor(size, offset, shape, strides):
    kind = text("storage") + b"ctorch\nFloatStorage\n" + text("0") + text("cpu")
    storage = b"(" + kind + numbers([size])[1:] + b"Q"
    arguments = storage + numbers([offset])[1:-1] + numbers(shape) + numbers(strides)
    return b"}" + text("x") + b"ctorch._utils\n_rebuild_tensor_v2\n(" + arguments + b"tRs."


def zipped(program, values=WHOLE, **how):
    with zipfile.ZipFile(content := io.BytesIO(), "w", **how) as archive:
        archive.writestr("model/data.pkl", program)
        archive.writestr("model/data/0", values.tobytes())
    return content.getvalue()


def read_all(content):
    """As an import reads it."""
    Path("pytorch_model.bin").write_bytes(content)
    tensors = Tensors.of_transformers(Files("model", Path()))
    return {name: tensors.read(name) for name in tensors._names}


@pytest.mark.parametrize("format", ["zip", "older"])
def test_views_of_one_storage_and_every_float_type(format):
    file = WeightFile(FAMILIES / f"views_{format}.bin")
    expected = {"turned": WHOLE.T, "inner": WHOLE[1:3, 1::2], "one": WHOLE[2, 3], "none": WHOLE[:0]}
    expected |= {"parameter": WHOLE + 1} | dict.fromkeys(
        ["whole", "half", "brain", "double"], WHOLE
    )
    assert {name: file.read(name).astype("f").tolist() for name in file.tensors} == {
        name: tensor.tolist() for name, tensor in expected.items()
    }


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 24), st.lists(st.tuples(st.integers(1, 4), st.integers(0, 9)), max_size=3))
def test_a_view_is_what_its_offset_and_strides_say_or_is_refused(offset, axes):
    shape, strides = [size for size, _ in axes], [stride for _, stride in axes]
    places = offset + np.tensordot(strides, np.indices(shape), 1).astype(int)
    content = zipped(one_tensor(24, offset, shape, strides))
    if places.max() < 24 and places.size <= 24:
        np.testing.assert_array_equal(read_all(content)["x"], places)
    else:
        with pytest.raises(UserError, match="damaged"):
            read_all(content)


class Command:
    def __reduce__(self):
        return os.mkdir, ("was_run",)


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize("value", [Command(), collections.Counter("a"), np.zeros(2)])
def test_any_other_name_is_refused_and_nothing_is_run(value, protocol):
    program = pickle.dumps({"x": value}, protocol)
    for content in (program, zipped(program)):
        with pytest.raises(UserError, match=r"asks for .* no tensor needs"):
            read_all(content)
    assert not Path("was_run").exists()


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"<html>Not found</html>",
        zipped(b"Nr\xff\xff\xff\x7f."),  # a memo with room for two billion
        zipped(b"\x8d" + b"\xff" * 7 + b"\x7f"),  # a string of 2 ** 63 bytes
        zipped(b"}Nq\0" + b"h\0\x86q\0" * 80 + b"Ns."),  # a key that would take for ever to hash
        zipped(b"}" * 600_000 + b"."),
        zipped(one_tensor(24, 0, [2**30, 2**30], [0, 0])),
        zipped(one_tensor(2**30, 0, [2**30], [1])),
        zipped(one_tensor(24, 5, [3], [-1])),
        zipped(one_tensor(24, 0, [24], [1]), compression=zipfile.ZIP_DEFLATED),
        zipped(pickle.dumps({"epoch": 3, "model": {}}, 2)),
    ],
    ids=lambda content: str(len(content)),
)
def test_a_hostile_or_foreign_file_is_refused_in_little_memory(content):
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match="pytorch_model.bin"):  # noqa: RUF043
            read_all(content)
        assert tracemalloc.get_traced_memory()[1] < 30e6 + 100 * len(content)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("format", ["zip", "older"])
def test_a_mutated_file_is_read_or_refused(format):
    """FUZZ_ROUNDS sets a longer run."""
    original, rng = (FAMILIES / f"views_{format}.bin").read_bytes(), random.Random(0)
    outcomes = collections.Counter()
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 300))):
        content = bytearray(original)
        for _ in range(rng.randint(1, 3)):
            at, size = rng.randrange(len(content)), rng.choice([1, 1, 1, 4])
            content[at : at + rng.choice([size, size, size, 0, 900])] = rng.randbytes(size)
        try:
            outcomes[sum(t.nbytes for t in read_all(content).values()) < 10 * len(content)] += 1
        except UserError:
            outcomes["refused"] += 1
    assert outcomes.keys() == {True, "refused"}
