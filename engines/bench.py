"""Times the engines from host arrays to host arrays."""

import logging
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engines.bundle import Bundle
from engines.cpu import CpuEngine
from engines.engine import Engine
from engines.errors import EngineError
from engines.gpu.engine import TensorRtEngine
from engines.gpu.options import PlanOptions

log = logging.getLogger(__name__)

BATCHES = (1, 4, 16, 64)
_WARM_UP_RUNS = 10


class Timing(NamedTuple):
    model: str
    engine: str
    batch: int
    p50_us: float
    p99_us: float


def bench_bundle(bundle: Bundle, options: PlanOptions, runs: int) -> list[Timing]:
    with ExitStack() as stack:
        engines: dict[str, Engine] = {"cpu": CpuEngine(bundle)}
        try:
            gpu = TensorRtEngine(bundle, replace(options, wearers=max(BATCHES)))
            engines["tensorrt"] = stack.enter_context(closing(gpu))
        except EngineError as error:
            log.warning("TensorRT is not timed for %s: %s", bundle.folder.name, error)
        return [
            Timing(bundle.folder.name, name, batch, *_percentiles_us(engine, bundle, batch, runs))
            for batch in BATCHES
            for name, engine in engines.items()
        ]


def _percentiles_us(engine: Engine, bundle: Bundle, batch: int, runs: int) -> tuple[float, float]:
    motion, valid, _ = bundle.probes.repeated(batch)
    durations = []
    for _ in range(_WARM_UP_RUNS + runs):
        started = time.perf_counter()
        engine.infer(motion, valid)
        durations.append(time.perf_counter() - started)
    p50, p99 = np.percentile(durations[_WARM_UP_RUNS:], (50, 99))
    return round(1e6 * p50, 1), round(1e6 * p99, 1)
