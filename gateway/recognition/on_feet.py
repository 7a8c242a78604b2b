"""When a wearer was last surely on their feet. That is the evidence of getting up after a fall."""

import math

from engines.layout import Float32, Sensor
from gateway.core.events import Event
from gateway.core.labels import ON_FOOT, STANDING
from gateway.core.snapshot import TimeSpan
from gateway.motion.align import live_hop
from gateway.motion.directions import Vector, cosine
from gateway.motion.window import Window
from gateway.recognition.activity import ActivityDetector

_SHORTEST_SPAN_S = 3.0
# From fewer sensors, sitting on the floor can look like standing.
_NEEDED_FOR_STANDING = {Sensor("chest", "accelerometer"), Sensor("ankle", "accelerometer")}
_UPRIGHT_COSINE = math.cos(math.radians(45))
_SAME_VERTICAL_COSINE, _NEW_VERTICAL_AFTER_S = math.cos(math.radians(30)), 45.0
# How far some axis must swing within a second, in m/s². Lying still stays below it.
_LEAST_STEP = 0.5


class _LatestSpan:
    """The last time that something held for a few seconds in a row."""

    def __init__(self, hop_s: float) -> None:
        self._hop_s = hop_s
        self._since: float | None = None
        self._latest: TimeSpan | None = None

    def update(self, time: float, *, holds: bool) -> TimeSpan | None:
        if not holds:
            self._since = None
        elif self._since is None:
            self._since = time - self._hop_s
        elif time - self._since > _SHORTEST_SPAN_S - self._hop_s / 2:
            self._latest = TimeSpan(self._since, time)
        return self._latest


class OnFeetTracker:
    def __init__(self, activity: ActivityDetector) -> None:
        self._activity = activity
        layout = activity.layout
        self._hop = live_hop(layout)
        self._hop_s = self._hop / layout.rate_hz
        self._rows = {s: n for n, s in enumerate(layout.sensors) if s.kind == "accelerometer"}
        # By position: the vertical that is trusted, and the seconds walked since it was doubted.
        self._verticals: dict[str, tuple[Vector, float]] = {}
        self._on_feet, self._walking = _LatestSpan(self._hop_s), _LatestSpan(self._hop_s)
        self.judged_until = -math.inf
        self.latest: TimeSpan | None = None
        self.latest_walk: TimeSpan | None = None

    def see(self, window: Window) -> list[Event]:
        self.judged_until = window.time
        on_feet = self._is_on_feet(window)
        walks = on_feet and self._activity.steady.undoubted != STANDING
        self.latest = self._on_feet.update(window.time, holds=on_feet)
        self.latest_walk = self._walking.update(window.time, holds=walks)
        return []

    def _is_on_feet(self, window: Window) -> bool:
        detector = self._activity
        stands = detector.steady.undoubted == STANDING
        if stands and not set(detector.heard) >= _NEEDED_FOR_STANDING:
            return False
        if not (stands or (detector.steady.undoubted in ON_FOOT and self._is_stepping(window))):
            return False
        self._follow_verticals(stepping=not stands)
        return self._is_upright(window)

    def _is_stepping(self, window: Window) -> bool:
        swings, rows = window.last(self._hop).measured(_swings).tolist(), self._rows
        return any(swings[rows[s]] >= _LEAST_STEP for s in self._activity.heard if s in rows)

    def _follow_verticals(self, *, stepping: bool) -> None:
        """Struggling on the floor that passes for walking teaches a wrong vertical within seconds.

        So one that is far from the last counts here only after much more walking.
        """
        mounting = self._activity.mounting
        for position, vertical in mounting.verticals.items() if mounting else ():
            trusted, doubted_s = self._verticals.get(position, (vertical, 0.0))
            doubted_s += self._hop_s * stepping
            is_new = cosine(trusted, vertical) < _SAME_VERTICAL_COSINE
            doubted = is_new and doubted_s < _NEW_VERTICAL_AFTER_S
            self._verticals[position] = (trusted, doubted_s) if doubted else (vertical, 0.0)

    def _is_upright(self, window: Window) -> bool:
        known = [
            s for s in self._activity.heard if s in self._rows and s.position in self._verticals
        ]
        sums = window.sums()
        # An arm can be anywhere, so the wrist counts only when it is all there is.
        return all(
            cosine(sums[self._rows[sensor]], self._verticals[sensor.position][0]) >= _UPRIGHT_COSINE
            for sensor in [s for s in known if s.position != "wrist"] or known
        )


def _swings(motion: Float32, _valid: Float32) -> Float32:
    """For each sensor, the range of the axis that moved most."""
    # NumPy is slow to reduce many short rows, so time is made the first axis.
    by_time = motion.transpose(3, 0, 1, 2).copy()
    swings: Float32 = (by_time.max(axis=0) - by_time.min(axis=0)).max(axis=2)
    return swings
