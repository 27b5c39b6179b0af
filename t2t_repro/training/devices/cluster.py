"""This process's place among several machines, from TF_CONFIG. Nothing here imports TensorFlow."""

import dataclasses
import json
import os
import re

from t2t_repro.base.errors import UserError

JOBS = ("chief", "worker")  # in the order that TensorFlow numbers them
EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'


@dataclasses.dataclass(frozen=True)
class Cluster:
    addresses: tuple[str, ...] = ("",)  # the chief's first
    index: int = 0

    @property
    def size(self) -> int:
        return len(self.addresses)

    @property
    def is_chief(self) -> bool:
        return self.index == 0

    @classmethod
    def from_environment(cls) -> "Cluster":
        try:
            config = json.loads(os.environ.get("TF_CONFIG", "").strip() or "{}")
        except ValueError as error:
            raise _refusal(f"is not JSON ({error})") from None
        match config:
            case {"cluster": dict(jobs), "task": {"type": str(job), "index": int(index)}}:
                return cls._placed(jobs, job, index)
            case dict() if not config:
                return cls()
        raise _refusal('needs a "cluster", and a "task" with a "type" and a whole-number "index"')

    @classmethod
    def _placed(cls, jobs: dict[str, list[str]], job: str, index: int) -> "Cluster":
        for name, addresses in jobs.items():
            if name not in JOBS:
                raise _refusal(f"has a {name!r} job, but training needs only workers")
            if not isinstance(addresses, list) or not all(map(_is_address, addresses)):
                raise _refusal(f"must list each {name} as host:port")
        chiefs, workers = (jobs.get(name, []) for name in JOBS)
        if not 0 <= index < len(jobs.get(job, [])):
            raise _refusal(f"makes this {job} {index}, which its cluster does not have")
        if len(chiefs) > 1 or len({*chiefs, *workers}) < len(chiefs + workers):
            raise _refusal("has more than one chief, or an address twice")
        return cls((*chiefs, *workers), index if job == "chief" else len(chiefs) + index)


def _is_address(address: object) -> bool:
    return isinstance(address, str) and bool(re.fullmatch(r"\S+:\d{1,5}", address))


def _refusal(fault: str) -> UserError:
    return UserError(f"TF_CONFIG {fault}. Unset it to train on one machine, or write: {EXAMPLE}")
