"""Where a TensorFlow contestant's time goes, by the kind of op."""

import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf
from tensorflow.tsl.profiler.protobuf import xplane_pb2

KINDS = {  # an op belongs to the first that has a part of its name
    "Batched products": ("BatchMatMul", "Einsum"),
    "Dense products": ("MatMul",),
    "Softmax and top-k": ("Softmax", "Max", "TopK"),
    "Moving data": ("Gather", "Concat", "Split", "Transpose", "Scatter", "Pack", "Slice"),
    "Summing gradients, Adam": ("Assign", "Adam", "L2Loss"),
    "Element-wise": ("",),
}


def shares_of_time(work: Callable[[], object]) -> dict[str, float]:
    """Of the time that all cores together spend in ops."""
    with tempfile.TemporaryDirectory() as folder:
        with tf.profiler.experimental.Profile(folder, tf.profiler.experimental.ProfilerOptions(3)):
            work()
        [file] = Path(folder).rglob("*.xplane.pb")
        space = xplane_pb2.XSpace.FromString(file.read_bytes())
    times: Counter[str] = Counter()
    for plane in space.planes:
        for event in (event for line in plane.lines for event in line.events):
            node, _, op = plane.event_metadata[event.metadata_id].name.partition(":")
            if op.isidentifier() and node:  # the runtime's own events are named otherwise
                kind = next(kind for kind, parts in KINDS.items() if any(p in op for p in parts))
                times[kind] += event.duration_ps
    return {kind: times[kind] / times.total() for kind in KINDS}
