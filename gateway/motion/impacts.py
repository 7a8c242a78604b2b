"""Finds the jolts that could be a fall, and cuts the window around each."""

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

import numpy as np

from engines.layout import GRAVITY, Float32, Layout
from gateway.motion.align import live_hop
from gateway.motion.window import Measure, Window

AFTERMATH_S = 3.0
# In g above gravity, after the grid's low-pass.
WEAKEST_JOLT = 0.35
_DWARFED_BY = 2.0
# A jolt is a step if others this nearly as strong come both well before it and well after it.
_LIKE_A_STEP = 0.65


class Impact(NamedTuple):
    """`window` ends `AFTERMATH_S` after `time`."""

    time: float
    window: Window
    # In g above gravity, summed over the sensors.
    strength: float
    # Those that were heard for much of the time that any was.
    positions: tuple[str, ...]
    # For how long after it data came, if every sensor was silent by the window's end.
    silent_after_s: float | None


def excess(acceleration: Float32) -> Float32:
    """S × Q × R to S × R: how far the acceleration is above 1 g, in g."""
    size: Float32 = np.sqrt(np.einsum("...qr,...qr->...r", acceleration, acceleration))
    return np.maximum(size / np.float32(GRAVITY) - 1, 0)


def find_jolt(strength: Float32, first: int, hop: int) -> int | None:
    """The strongest moment of the hop from `first`, if it stands out from those around it.

    A hop is a second. `strength` must go on for `AFTERMATH_S` after it.
    """
    at = first + int(strength[first : first + hop].argmax())
    peak = float(strength[at])
    if peak < WEAKEST_JOLT or peak < strength[max(0, at - hop) : at + hop].max():
        return None
    # The last step before a fall has the fall in its window, but is not its impact.
    if strength[at : at + 2 * hop].max() > _DWARFED_BY * peak:
        return None
    near, far = 3 * hop // 2, round(AFTERMATH_S * hop)
    earlier, later = strength[max(0, at - far) : max(0, at - near)], strength[at + near : at + far]
    return None if min(earlier.max(initial=0), later.max()) >= _LIKE_A_STEP * peak else at


@cache
def _strength_over(rows: tuple[int, ...]) -> Measure:
    """The same function for the same rows, so that one call serves all wearers in a batch."""
    return lambda motion, _: excess(motion.take(rows, axis=1)).sum(axis=1)


class ImpactFinder:
    """Reads windows of `search_layout`, a hop longer than the model's, so no moment is missed."""

    def __init__(self, layout: Layout, positions: Collection[str] = ()) -> None:
        self._layout = layout
        self._hop = live_hop(layout)
        self.search_layout = layout.model_copy(update={"samples": layout.samples + self._hop})
        rows = {
            sensor.position: row
            for row, sensor in enumerate(layout.sensors)
            if sensor.kind == "accelerometer" and sensor.position in (positions or layout.positions)
        }
        self._positions, self._rows = list(rows), np.array(list(rows.values()), np.intp)
        self._strength = _strength_over(tuple(rows.values()))
        self._after = round(AFTERMATH_S * layout.rate_hz)
        # The hop whose aftermath has just come in begins here.
        self._first = layout.samples - self._after

    def find(self, search: Window) -> Impact | None:
        strength = search.measured(self._strength)
        at = find_jolt(strength, self._first, self._hop)
        return None if at is None else self._cut(search, at, float(strength[at]))

    def latest_moment(self, search: Window) -> Impact:
        """The last moment whose aftermath has come in, jolt or not."""
        return self._cut(search, self._first + self._hop - 1, 0.0)

    def _cut(self, search: Window, at: int, strength: float) -> Impact:
        rate_hz, end, length = self._layout.rate_hz, at + self._after + 1, search.valid.shape[1]
        around = slice(end - self._layout.samples, end)
        end_time = search.time - (length - end) / rate_hz
        window = Window(end_time, search.motion[:, :, around], search.valid[:, around])
        heard = search.valid[self._rows, at:end].max(axis=0) > 0
        amounts = window.valid[self._rows].sum(axis=1).tolist()
        return Impact(
            search.time - (length - at) / rate_hz,
            window,
            strength,
            tuple(
                p for p, n in zip(self._positions, amounts, strict=True) if n >= max(amounts) / 2
            ),
            None if heard[-1] else int(heard.sum()) / rate_hz,
        )
