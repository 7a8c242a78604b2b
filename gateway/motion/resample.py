"""Puts samples of any rate onto a regular grid, with a mask where there were none."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engines.layout import AXES, Float32, Float64
from gateway.motion.samples import LARGEST_READING, Samples, all_possible

# Three Movesense packets in a row may be lost before a gap is masked instead of bridged.
LONGEST_BRIDGED_GAP_S = 0.3
_FINE_RATE_HZ = 200
_FILTER_HALF_WIDTH_STEPS = 3
_CUTOFF_SHARE_OF_RATE = 0.42
_ROUNDING = 1e-12


class SampleBuffer:
    """The samples of one sensor that are still needed, as rows of time, x, y and z."""

    def __init__(self) -> None:
        self._rows = np.empty((1 + AXES, 2048))
        # The column before the end always holds the latest time, so the first is spare.
        self._start = self._end = 1
        self.latest = self.unbroken_since = -np.inf

    @property
    def rows(self) -> Float64:
        return self._rows[:, self._start : self._end]

    def append(self, samples: Samples) -> None:
        """Keep the samples that move time forward and hold a possible reading."""
        times, values = samples
        if not len(times):
            return
        self._make_room(len(times))
        rows, start, end = self._rows, self._end, self._end + len(times)
        rows[0, start - 1], rows[0, start:end], rows[1:, start:end] = self.latest, times, values.T
        steps = times - rows[0, start - 1 : end - 1]
        if not (steps.item(steps.argmin()) > 0 and all_possible(values)):
            possible = (np.abs(values) <= LARGEST_READING).all(axis=1)
            times, values = times[possible], values[possible]
            forward = times > np.maximum.accumulate(np.r_[self.latest, times])[:-1]
            self.append(Samples(times[forward], values[forward]))
            return
        if steps.item(steps.argmax()) > LONGEST_BRIDGED_GAP_S:
            self.unbroken_since = float(times[steps > LONGEST_BRIDGED_GAP_S][-1])
        self._end, self.latest = end, times.item(-1)

    def first_after(self, time: float) -> float:
        """The time of the first sample from then on, or infinity."""
        times = self._rows[0, self._start : self._end]
        return (
            float(times[times.searchsorted(time)])
            if self.latest >= time and len(times)
            else math.inf
        )

    def forget_before(self, time: float) -> None:
        self._start += int(self._rows[0, self._start : self._end].searchsorted(time))

    def _make_room(self, count: int) -> None:
        if self._end + count <= self._rows.shape[1]:
            return
        kept = self.rows
        size = kept.shape[1]
        if 1.5 * (size + count) >= self._rows.shape[1]:
            self._rows = np.empty((1 + AXES, 2 * (size + count)))
        self._start, self._end = 1, 1 + size
        self._rows[:, self._start : self._end] = kept


class Resampler:
    """Interpolates onto a fine grid, then low-passes and decimates. Grid point k is at k / rate.

    A grid point depends only on samples within `margin_s` of it, so the result is the same however
    the samples were cut into blocks.
    """

    def __init__(self, rate_hz: float, hop: int) -> None:
        self._hop = hop
        self._factor = math.ceil(_FINE_RATE_HZ / rate_hz)
        self._fine_rate_hz = rate_hz * self._factor
        self._half = _FILTER_HALF_WIDTH_STEPS * self._factor - 1
        self._filter = _filter_matrix(self._factor, self._half, hop)
        self.reach_s = _FILTER_HALF_WIDTH_STEPS / rate_hz
        self.margin_s = self.reach_s + LONGEST_BRIDGED_GAP_S

    def grid(self, buffers: Mapping[int, SampleBuffer], first: int, out: Float32) -> None:
        """Fills S × 4 × whole hops: three axes, then validity.

        `buffers` is by sensor index. The rows of other sensors are left as they are.
        """
        count, factor = out.shape[2], self._factor
        start, stop = first * factor - self._half, (first + count - 1) * factor + 1 + self._half
        times = np.arange(start, stop, dtype=float)
        times /= self._fine_rate_hz
        span = start / self._fine_rate_hz, (stop - 1) / self._fine_rate_hz
        fine, sensors = np.empty((len(buffers), AXES, len(times))), list(buffers)
        masks = [_interpolate(b, times, span, fine[n]) for n, b in enumerate(buffers.values())]
        filtered = self._filtered(fine.reshape(-1, len(times)), count).reshape(-1, AXES, count)
        out[sensors, AXES] = 1.0
        for sensor, axes, mask in zip(sensors, filtered, masks, strict=True):
            if mask is not None:
                # Dividing by the filtered mask keeps the edge of a gap from sagging towards zero.
                (weight,) = self._filtered(mask[None], count)
                weight[np.abs(weight - 1) < _ROUNDING] = 1.0
                out[sensor, AXES] = is_valid = weight > 0.5
                axes *= is_valid / np.maximum(weight, 0.5)
        out[sensors, :AXES] = filtered

    def _filtered(self, rows: Float64, count: int) -> Float64:
        """A product for each hop, because the rounding of a product depends on its shape."""
        hop = self._hop
        hops = sliding(rows, count // hop, hop * self._factor, len(self._filter))
        filtered: Float64 = (hops @ self._filter).transpose(1, 0, 2).reshape(len(rows), count)
        return filtered


def sliding(array: NDArray[Any], count: int, step: int, length: int) -> NDArray[Any]:
    """Overlapping views along the last axis of a contiguous array, on a new first axis.

    NumPy's `sliding_window_view` takes twenty times as long.
    """
    shape, strides = (count, *array.shape[:-1], length), (step * array.itemsize, *array.strides)
    return np.ndarray(shape, array.dtype, array, strides=strides)


@cache
def _filter_matrix(factor: int, half: int, hop: int) -> Float64:
    """Takes a hop of fine samples, with their margins, to a hop of the grid."""
    steps = np.arange(-half, half + 1) / factor
    kernel = np.sinc(2 * _CUTOFF_SHARE_OF_RATE * steps) * np.kaiser(len(steps), 4.0)
    matrix = np.zeros(((hop - 1) * factor + len(kernel), hop))
    for n in range(hop):
        matrix[n * factor : n * factor + len(kernel), n] = kernel / kernel.sum()
    return matrix


def _interpolate(
    buffer: SampleBuffer, times: Float64, span: tuple[float, float], out: Float64
) -> Float64 | None:
    """Returns a mask of the times, which run over `span`, unless the samples cover them all."""
    rows = buffer.rows
    if len(known := rows[0]) < 2:
        out[:] = 0
        return np.zeros(len(times))
    for axis in range(AXES):
        out[axis] = np.interp(times, known, rows[1 + axis])
    if known.item(0) <= span[0] >= buffer.unbroken_since and span[1] < buffer.latest:
        return None
    first, last = known.searchsorted(span, side="right")
    known = known[max(0, first - 1) : last + 1]
    is_short = np.zeros(len(known) + 1)
    is_short[1:-1] = known[1:] - known[:-1] <= LONGEST_BRIDGED_GAP_S
    mask: Float64 = is_short[known.searchsorted(times, side="right")]
    out *= mask
    return mask
