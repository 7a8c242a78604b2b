"""A recording through the pipeline, as fast as it goes."""

from collections.abc import Iterator, Sequence

import numpy as np

from engines.engine import Engine
from gateway.events import Event
from gateway.motion.impacts import AFTERMATH_S
from gateway.motion.samples import Recording, extent
from gateway.recognition.models import Bundles
from gateway.recognition.pipeline import Pipeline
from gateway.recognition.wearer import Wearer

_BLOCK_S = 256.0
_LAST_STEP_S = 0.05


def replay(recording: Recording, bundles: Bundles, engines: Sequence[Engine]) -> Iterator[Event]:
    wearer = Wearer("replay", dict.fromkeys(recording, 0.0), bundles)
    pipeline = Pipeline([wearer], engines)
    start, end = extent(recording)
    while start <= end:
        stop = start + _BLOCK_S
        for sensor, samples in recording.items():
            wearer.push(sensor, samples.between(start, stop))
        yield from pipeline.advance(min(stop, end))
        start = _first_time_from(recording, stop)
    # An impact in the last seconds is judged too. What would follow the end is not told.
    yield from (e for e in pipeline.flush(end + AFTERMATH_S + 2) if e.time <= end + _LAST_STEP_S)


def _first_time_from(recording: Recording, time: float) -> float:
    rests = (samples.between(time, np.inf).times for samples in recording.values())
    return min((float(times[0]) for times in rests if len(times)), default=np.inf)
