"""The last minute or so of a wearer's grid, so that a long window can be cut when it is needed."""

import numpy as np

from engines.layout import AXES, Layout
from gateway.motion.align import LATEST_SAMPLES_S, live_hop
from gateway.motion.window import Window


class MotionHistory:
    """Keeps each window's last hop. One that is given again, with late samples, replaces it."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._hop = layout, live_hop(layout)
        slots = (layout.samples + round(LATEST_SAMPLES_S * layout.rate_hz)) // self._hop + 2
        self._hops = np.zeros((slots, len(layout.sensors), AXES + 1, self._hop), np.float32)
        # The grid point at which each slot's hop ends. After a gap, some are stale.
        self._ends = np.full(slots, np.iinfo(np.int64).min)
        self._latest_end = 0

    def add(self, window: Window) -> None:
        self._latest_end = end = round(window.time * self._layout.rate_hz)
        slot = end // self._hop % len(self._ends)
        self._ends[slot] = end
        self._hops[slot, :, :AXES] = window.motion[:, :, -self._hop :]
        self._hops[slot, :, AXES] = window.valid[:, -self._hop :]

    def window(self, time: float, known: Window) -> Window:
        """The window that ends at `time`, masked where nothing is kept.

        `known` lies within it, and takes the place of what was kept of that span.
        """
        hop, samples, rate_hz = self._hop, self._layout.samples, self._layout.rate_hz
        end = round(time * rate_hz)
        spare = (self._latest_end - end) % hop
        ends = end + spare - hop * np.arange(samples // hop + 2)[::-1]
        slots = ends // hop % len(self._ends)
        hops = self._hops[slots]
        hops[self._ends[slots] != ends] = 0
        grid = hops.transpose(1, 2, 0, 3).reshape(*hops.shape[1:3], -1)
        grid = grid[:, :, -samples - spare : grid.shape[2] - spare]
        stop = samples - end + round(known.time * rate_hz)
        span = slice(stop - known.valid.shape[1], stop)
        grid[:, :AXES, span], grid[:, AXES, span] = known.motion, known.valid
        return Window(time, grid[:, :AXES], grid[:, AXES])
