"""Finds a wearer going from upright to down without sitting first, which may come with no jolt."""

import math

from engines.layout import Layout, Sensor
from gateway.core.labels import SITTING
from gateway.motion.align import live_hop
from gateway.motion.directions import cosine
from gateway.motion.impacts import AFTERMATH_S
from gateway.motion.window import Window
from gateway.recognition.activity import ActivityDetector

_UPRIGHT_COSINE, _DOWN_COSINE = math.cos(math.radians(35)), math.cos(math.radians(60))
_SLOWEST_DESCENT_S = 10.0
# A slide down a wall passes through something like sitting, but not for this long.
_SAT_FIRST_S = 3.0


class CollapseFinder:
    """Needs the chest, and the verticals that walking has taught."""

    def __init__(self, activity: ActivityDetector, layout: Layout) -> None:
        self._activity, self._hop = activity, live_hop(layout)
        # After a slide down a wall the chest can stay upright, and only the shin lies flat.
        sensors = (Sensor(position, "accelerometer") for position in ("chest", "ankle"))
        self._rows = {s.position: layout.sensors.index(s) for s in sensors if s in layout.sensors}
        self._seen_until = self._upright_at = -math.inf
        self._sitting_since = self._down_since = math.inf

    def see(self, window: Window) -> bool:
        """Whether the wearer went down `AFTERMATH_S` before the window's end, and stayed down."""
        if window.time <= self._seen_until or (upright := self._least_upright(window)) is None:
            return False
        self._seen_until = time = window.time
        if upright > _DOWN_COSINE:
            self._down_since = math.inf
            sits = self._activity.steady.activity == SITTING
            self._sitting_since = min(self._sitting_since, time) if sits else math.inf
            if time - self._sitting_since >= _SAT_FIRST_S:
                self._upright_at = -math.inf
            elif upright > _UPRIGHT_COSINE:
                self._upright_at = time
            return False
        self._down_since = min(self._down_since, time)
        if time - self._down_since < AFTERMATH_S - 0.5:
            return False
        descent_s, self._upright_at = self._down_since - self._upright_at, -math.inf
        return descent_s <= _SLOWEST_DESCENT_S

    def _least_upright(self, window: Window) -> float | None:
        """The cosine of the larger tilt in the last hop, or None if the chest's is unknown."""
        verticals = self._activity.mounting.verticals if self._activity.mounting else {}
        if "chest" not in verticals:
            return None
        sums, cosines = window.last(self._hop).sums(), {}
        for position, row in self._rows.items():
            if position in verticals and any(sums[row]):
                cosines[position] = cosine(sums[row], verticals[position])
        return min(cosines.values()) if "chest" in cosines else None
