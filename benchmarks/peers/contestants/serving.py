"""A contestant's side of a race. It needs nothing but Python."""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

Spec = dict[str, Any]
Worker = Callable[[Any], Any]  # does a round's work, and returns its answer
CORES = len(os.sched_getaffinity(0))


class Result(NamedTuple):
    seconds: float
    answer: Any
    peak_bytes: int


def read_spec() -> Spec:
    return json.loads(Path(sys.argv[1]).read_text())


def answer_rounds(do_round: Callable[[int], Result]) -> None:
    """Each line of standard input is a round's number."""
    print("ready", file=sys.__stdout__, flush=True)
    for line in sys.stdin:
        print(json.dumps(do_round(int(line))), file=sys.__stdout__, flush=True)


def serve(build: Callable[[Spec], Worker], prepare: Worker = lambda work: work) -> None:
    """Times a worker on each round's work. `prepare` is not timed."""
    spec, sys.stdout = read_spec(), sys.stderr  # what a peer prints is no answer
    worker = build(spec)
    if spec.get("profile"):
        worker = _profiled(worker)

    def do_round(number: int) -> Result:
        work = prepare(spec["rounds"][number])
        began = time.perf_counter()
        answer = worker(work)
        return Result(time.perf_counter() - began, answer, peak_bytes(os.getpid()))

    answer_rounds(do_round)


def serve_training(build: Callable[[Spec], Worker]) -> None:
    """For a worker that makes one update from a list of (inputs, targets), and returns its loss."""
    import numpy as np

    def for_rounds(spec: Spec) -> Worker:
        update = build(spec)
        return lambda updates: [update(buckets) for buckets in updates]

    serve(for_rounds, lambda work: [[[np.int32(ids) for ids in b] for b in u] for u in work])


def serve_lines(build: Callable[[Spec], Worker]) -> None:
    """For a worker that translates a list of lines. With `singly`, it gets one at a time."""

    def for_rounds(spec: Spec) -> Worker:
        translate = build(spec)
        return (lambda lines: [translate([x])[0] for x in lines]) if spec["singly"] else translate

    serve(for_rounds)


def _profiled(worker: Worker) -> Worker:
    from .profiling import shares_of_time

    return lambda work: shares_of_time(lambda: worker(work))


def peak_bytes(process_id: int) -> int:
    """getrusage would count the memory of the process that started that one."""
    [kibibytes] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process_id}/status").read_text())
    return int(kibibytes) * 1024
