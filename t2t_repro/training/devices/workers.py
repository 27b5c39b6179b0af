"""How the workers of a run agree. All must call the same methods in the same order."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from t2t_repro.base.errors import UserError
from t2t_repro.training.devices.cluster import Cluster
from t2t_repro.training.devices.strategy import on_gpu

# How a collective operation ends once TensorFlow has missed a peer's connection or heartbeat.
PEER_LOST = (
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
    tf.errors.UnavailableError,
)
GROUP_KEY = 1 << 30  # far above those that strategies give their own collectives


class Workers:
    """It talks between the hosts' CPUs, so it works before the GPUs are known to match."""

    def __init__(self, strategy: tf.distribute.Strategy, cluster: Cluster) -> None:
        self.strategy = strategy
        self.cluster = cluster
        self.is_chief = cluster.is_chief
        self._instance_keys = itertools.count(1)

    def describe(self) -> str:
        replicas = self.strategy.num_replicas_in_sync
        machines = f" on {self.cluster.size} workers" if self.cluster.size > 1 else ""
        if on_gpu(self.strategy):
            return "1 GPU" if replicas == 1 else f"{replicas} GPUs{machines}"
        return "the CPU" if replicas == 1 else f"{replicas} CPU replicas{machines}"

    def largest(self, *values: float) -> list[float]:
        """For each value, the largest that any worker has."""
        if self.cluster.size == 1:
            return list(values)
        return self._rows(np.array(values), len(values)).max(axis=0).tolist()

    def gather(self, value: Any) -> list[Any]:
        """Each worker's value, the chief's first. It must be fit for JSON."""
        if self.cluster.size == 1:
            return [value]
        text = np.frombuffer(json.dumps(value).encode(), np.uint8)
        [longest] = self.largest(len(text))
        rows = self._rows(text, int(longest)).astype(np.uint8)
        return [json.loads(row.tobytes().rstrip(b"\0")) for row in rows]

    def copy_from_chief(self, variable: tf.Variable) -> None:
        if self.cluster.size > 1:
            mine = variable.numpy() if self.is_chief else np.zeros(variable.shape, np.float32)
            variable.assign(self._sum(mine))

    def require_same(self, settings: dict[str, Any]) -> None:
        chief, *others = self.gather(settings)
        for address, theirs in zip(self.cluster.addresses[1:], others, strict=True):
            for name, value in chief.items():
                if theirs.get(name) != value:
                    self.part()
                    raise UserError(
                        f"the chief has {name}={value}, but {address} has {theirs.get(name)}. "
                        "Give all workers the same flags, data, release and number of GPUs."
                    )

    def part(self) -> None:
        """Waits for every worker to finish. After this, a process can end without harming another.

        A worker can complete an exchange, and exit, before its own share has reached the others.
        So the last exchange carries nothing but the news that all have completed the one before.
        """
        self.largest(0)
        with contextlib.suppress(*PEER_LOST):
            self.largest(0)

    @contextlib.contextmanager
    def noticing_broken_links(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.OpError as error:
            if cause := re.search(r"NCCL.{0,200}", error.message):
                raise UserError(
                    f"the GPUs cannot exchange gradients ({cause[0]}). "
                    "Check that every worker is running; NCCL_DEBUG=INFO shows more."
                ) from None
            if self.cluster.size == 1 or not isinstance(error, PEER_LOST):
                raise
            raise UserError(
                "another worker has stopped or cannot be reached; its own log may say why. "
                "Start all workers again to resume from the last checkpoint."
            ) from None

    def _rows(self, mine: np.ndarray, width: int) -> np.ndarray:
        rows = np.zeros((self.cluster.size, width))
        rows[self.cluster.index, : len(mine)] = mine
        return self._sum(rows)

    def _sum(self, array: np.ndarray) -> np.ndarray:
        me = tf.DeviceSpec.from_string(self.strategy.extended.worker_devices[0])
        with tf.device(me.replace(device_type="CPU", device_index=0).to_string()):
            return tf.raw_ops.CollectiveReduceV2(
                input=array,
                group_size=self.cluster.size,
                group_key=GROUP_KEY,
                instance_key=next(self._instance_keys),
                ordering_token=[],
                merge_op="Add",
                final_op="Id",
                communication_hint="ring",
            ).numpy()
