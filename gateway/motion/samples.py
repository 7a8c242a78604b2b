"""Timed samples of one sensor, and recordings made of them."""

from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from engines.layout import Float32, Float64, Sensor

Position = Literal["wrist", "chest", "ankle"]
POSITIONS: tuple[Position, ...] = get_args(Position)

# Far beyond any body-worn sensor, in m/s² and in °/s alike: such a reading is damage.
LARGEST_READING = 10_000.0


class Samples(NamedTuple):
    """N times in seconds, and N × 3 readings in m/s² or °/s."""

    times: Float64
    values: Float32

    def between(self, start: float, end: float) -> "Samples":
        first, last = self.times.searchsorted((start, end))
        return Samples(self.times[first:last], self.values[first:last])


Recording = dict[Sensor, Samples]


def extent(recording: Recording) -> tuple[float, float]:
    """The earliest and the latest time."""
    times = [samples.times for samples in recording.values()]
    return float(min(t[0] for t in times)), float(max(t[-1] for t in times))


def runs(flags: NDArray[np.bool_]) -> NDArray[np.intp]:
    """N × 2: where each run of true flags begins, and where it has ended."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def all_possible(values: Float32) -> bool:
    # On small arrays argmax costs a fraction of max, and finds a NaN just the same.
    sizes = np.abs(values).ravel()
    # As a Python float: NumPy 1 warns when it widens a signalling NaN to compare it.
    return float(sizes[sizes.argmax()]) <= LARGEST_READING
