"""When a wearer last moved, and when their sensors last stirred at all."""

import math

from engines.layout import Layout
from gateway.motion.align import Window, live_hop

# How far a second's mean acceleration must stray, in m/s². This is a turn of 4°.
_MOVEMENT = 0.7
# And this one of 0.3°: above a sensor's noise, and below breathing or the settling of a limb.
_STIR = 0.05


class Stillness:
    def __init__(self, layout: Layout) -> None:
        self._hop = live_hop(layout)
        self._hop_s = self._hop / layout.rate_hz
        self._rows = [n for n, s in enumerate(layout.sensors) if s.kind == "accelerometer"]
        # For each row, the sums at its last movement and at its last stir.
        self._anchors: dict[int, list[list[float]]] = {}
        self.moved_at = self.stirred_at = -math.inf

    def see(self, window: Window) -> None:
        hop = self._hop
        sums = window.motion[:, :, -hop:].sum(axis=2).tolist()
        counts = window.valid[:, -hop:].sum(axis=1).tolist()
        for row in self._rows:
            if counts[row] < hop - 0.01:
                continue
            here = sums[row]
            if not self._anchors:
                self.moved_at = self.stirred_at = window.time - self._hop_s
            anchors = self._anchors.setdefault(row, [here, here])
            if math.dist(here, anchors[0]) > _MOVEMENT * hop:
                anchors[0], self.moved_at = here, window.time
            if math.dist(here, anchors[1]) > _STIR * hop:
                anchors[1], self.stirred_at = here, window.time
