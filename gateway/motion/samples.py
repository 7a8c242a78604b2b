"""Timed samples of one sensor, and recordings made of them."""

from typing import Literal, NamedTuple, get_args

import numpy as np

from engines.layout import AXES, Float32, Float64, Sensor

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


class SampleBuffer:
    """The samples of one sensor that are still needed, as rows of time, x, y and z."""

    def __init__(self) -> None:
        self._rows = np.empty((1 + AXES, 512))
        self._start = self._end = 0
        self.latest = -np.inf

    @property
    def rows(self) -> Float64:
        return self._rows[:, self._start : self._end]

    def append(self, samples: Samples) -> None:
        """Keep the samples that move time forward and hold a possible reading."""
        times, values = samples
        if not len(times):
            return
        in_order = times[0] > self.latest and (times[1:] > times[:-1]).all()
        if not (in_order and np.abs(values).max() <= LARGEST_READING):
            possible = (np.abs(values) <= LARGEST_READING).all(axis=1)
            times, values = times[possible], values[possible]
            forward = times > np.maximum.accumulate(np.r_[self.latest, times])[:-1]
            self.append(Samples(times[forward], values[forward]))
            return
        self._make_room(len(times))
        added = self._rows[:, self._end : self._end + len(times)]
        added[0], added[1:] = times, values.T
        self._end += len(times)
        self.latest = float(times[-1])

    def forget_before(self, time: float) -> None:
        self._start += int(self.rows[0].searchsorted(time))

    def _make_room(self, count: int) -> None:
        if self._end + count <= self._rows.shape[1]:
            return
        kept = self.rows
        size = kept.shape[1]
        if size + count > self._rows.shape[1]:
            self._rows = np.empty((1 + AXES, 2 * (size + count)))
        self._rows[:, :size] = kept
        self._start, self._end = 0, size
