"""A recording through the pipeline, as fast as it goes."""

from collections.abc import Iterator

import numpy as np

from engines.bundle import Manifest
from engines.engine import Engine
from gateway.events import Event
from gateway.motion.samples import Recording, extent
from gateway.recognition.pipeline import Pipeline
from gateway.recognition.wearer import Wearer

_BLOCK_S = 256.0


def replay(
    recording: Recording, manifest: Manifest, engine: Engine, name: str = "replay"
) -> Iterator[Event]:
    wearer = Wearer(name, dict.fromkeys(recording, 0.0), manifest)
    pipeline = Pipeline([wearer], engine)
    start, end = extent(recording)
    while start <= end:
        stop = start + _BLOCK_S
        for sensor, samples in recording.items():
            wearer.aligner.push(sensor, samples.between(start, stop))
        yield from pipeline.advance(min(stop, end))
        start = _first_time_from(recording, stop)
    yield from pipeline.flush(end)


def _first_time_from(recording: Recording, time: float) -> float:
    rests = (samples.between(time, np.inf).times for samples in recording.values())
    return min((float(times[0]) for times in rests if len(times)), default=np.inf)
