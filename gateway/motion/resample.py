"""Samples at any rate onto a regular grid, with a mask where there were none."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import as_strided

from engines.layout import AXES, Float32, Float64

# Three Movesense packets in a row may be lost before a gap is masked instead of bridged.
LONGEST_BRIDGED_GAP_S = 0.3
_FINE_RATE_HZ = 200
_FILTER_HALF_WIDTH_STEPS = 3
_CUTOFF_SHARE_OF_RATE = 0.42


class Resampler:
    """Interpolates onto a fine grid, then low-passes and decimates. Grid point k is at k / rate.

    A grid point depends only on samples within `margin_s` of it, so the result is the same however
    the samples were cut into blocks.
    """

    def __init__(self, sensors: int, rate_hz: float) -> None:
        self._sensors = sensors
        self._factor = math.ceil(_FINE_RATE_HZ / rate_hz)
        self._fine_rate_hz = rate_hz * self._factor
        self._half = _FILTER_HALF_WIDTH_STEPS * self._factor - 1
        steps = np.arange(-self._half, self._half + 1) / self._factor
        kernel = np.sinc(2 * _CUTOFF_SHARE_OF_RATE * steps) * np.kaiser(len(steps), 4.0)
        self._kernel = kernel / kernel.sum()
        self.reach_s = _FILTER_HALF_WIDTH_STEPS / rate_hz
        self.margin_s = self.reach_s + LONGEST_BRIDGED_GAP_S

    def grid(self, rows: Mapping[int, Float64], first: int, count: int) -> Float32:
        """S × 4 × count: three axes, then validity. `rows` holds time, x, y, z by sensor index."""
        start, stop = first * self._factor, (first + count - 1) * self._factor + 1
        times = np.arange(start - self._half, stop + self._half) / self._fine_rate_hz
        fine = np.zeros((self._sensors, AXES + 1, len(times)))
        for index, sensor_rows in rows.items():
            _interpolate(sensor_rows, times, fine[index])
        *outer, step = fine.strides
        taps = as_strided(
            fine,
            (self._sensors, AXES + 1, count, len(self._kernel)),
            (*outer, step * self._factor, step),
        )
        filtered: Float64 = np.einsum("sacn,n->sac", taps, self._kernel)
        # Dividing by the filtered mask keeps the edge of a gap from sagging towards zero.
        weight = filtered[:, AXES:]
        filtered *= (weight > 0.5) / np.maximum(weight, 0.5)
        return filtered.astype(np.float32)


def _interpolate(rows: Float64, times: Float64, out: Float64) -> None:
    rows = rows[:, : rows[0].searchsorted(times[-1], side="right") + 1]
    known = rows[0]
    if len(known) < 2:
        return
    for axis in range(AXES):
        out[axis] = np.interp(times, known, rows[1 + axis])
    out[AXES] = 1.0
    short = known[1:] - known[:-1] <= LONGEST_BRIDGED_GAP_S
    if known[0] > times[0] or known[-1] <= times[-1] or not short.all():
        out *= np.r_[False, short, False][known.searchsorted(times, side="right")]
