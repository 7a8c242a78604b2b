"""Maps a sensor's own clock onto the gateway's."""

from collections import deque

import numpy as np

from engines.layout import Float64

_BUCKET_S = 4.0
_MEMORY_BUCKETS = 75
_LARGEST_DRIFT = 200e-6
# Over a shorter span, jitter says more about the slope than drift does.
_SHORTEST_SPAN_FOR_DRIFT_S = 12.0
_RESTART_STEP_S = 1.0

Point = tuple[float, float]


class ClockFit:
    """A line under the offsets (arrival minus sensor time) of the last five minutes.

    A packet can be late but never early, so the quickest packets tell the true offset. Only the
    quickest of each few seconds is kept.
    """

    def __init__(self) -> None:
        self._quickest: deque[Point] = deque(maxlen=_MEMORY_BUCKETS)
        self._latest = -np.inf
        self._anchor: Point = (0.0, 0.0)
        self.drift = 0.0

    def observe(self, sensor_times: Float64, arrivals: Float64) -> None:
        """Learn from packets: when each was complete by the sensor's clock, and when it came."""
        refit = False
        for time, offset in zip(
            sensor_times.tolist(), (arrivals - sensor_times).tolist(), strict=True
        ):
            if time < self._latest - _RESTART_STEP_S:
                self._quickest.clear()
            self._latest = time
            if not self._quickest or time // _BUCKET_S != self._quickest[-1][0] // _BUCKET_S:
                self._quickest.append((time, offset))
                refit = True
            elif offset < self._quickest[-1][1]:
                self._quickest[-1] = (time, offset)
                refit = refit or offset < self._offset_at(time)
        if refit:
            self._fit()

    def to_gateway(self, sensor_times: Float64) -> Float64:
        time, offset = self._anchor
        return sensor_times * (1 + self.drift) + (offset - self.drift * time)

    def _offset_at(self, time: float) -> float:
        return self._anchor[1] + self.drift * (time - self._anchor[0])

    def _fit(self) -> None:
        hull = _lower_hull(self._quickest)
        start, end = hull[0][0], hull[-1][0]
        self.drift = 0.0
        if end - start >= _SHORTEST_SPAN_FOR_DRIFT_S:
            # Of all lines under the points, the hull's edge across the middle lies closest to them.
            after = next(i for i, point in enumerate(hull) if point[0] > (start + end) / 2)
            slope = _slope(hull[after - 1], hull[after])
            self.drift = max(-_LARGEST_DRIFT, min(_LARGEST_DRIFT, slope))
        self._anchor = min(hull, key=lambda point: point[1] - self.drift * point[0])


def _slope(left: Point, right: Point) -> float:
    return (right[1] - left[1]) / (right[0] - left[0])


def _lower_hull(points: deque[Point]) -> list[Point]:
    hull: list[Point] = []
    for point in sorted(dict(points).items()):
        while len(hull) > 1 and _slope(hull[-2], hull[-1]) >= _slope(hull[-1], point):
            hull.pop()
        hull.append(point)
    return hull
