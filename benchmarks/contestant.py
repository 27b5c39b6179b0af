"""How the benchmark talks to a contestant, which runs in its own process and environment."""

import pickle
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Buckets = list[tuple[Any, Any]]  # an update: padded (inputs, targets) arrays
Trainer = Callable[[Buckets], float]  # makes one update and returns its loss


def serve(build: Callable[[dict[str, Any], int], Trainer]) -> None:
    """For each line `first last` on standard input, trains on those updates and says how long."""
    job = pickle.loads(Path(sys.argv[1]).read_bytes())
    train = build(job["hparams"], job["vocab_size"])
    for line in sys.stdin:
        first, last = map(int, line.split())
        began = time.perf_counter()
        losses = [train(update) for update in job["updates"][first:last]]
        seconds = time.perf_counter() - began
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(seconds, losses[-1], peak * (1 if sys.platform == "darwin" else 1024), flush=True)
