"""Times an engine from host arrays to host arrays."""

import time
from typing import NamedTuple

import numpy as np

from engines.bundle import Bundle
from engines.engine import Engine

BATCHES = (1, 4, 16, 64)
_WARM_UP_RUNS = 10


class Timing(NamedTuple):
    p50_us: float
    p99_us: float


def time_engine(engine: Engine, bundle: Bundle, batch: int, runs: int) -> Timing:
    motion, valid, _ = bundle.probes.repeated(batch)
    durations = []
    for _ in range(_WARM_UP_RUNS + runs):
        started = time.perf_counter()
        engine.infer(motion, valid)
        durations.append(time.perf_counter() - started)
    return Timing(
        *np.percentile(1e6 * np.array(durations[_WARM_UP_RUNS:]), (50, 99)).round(1).tolist()
    )
