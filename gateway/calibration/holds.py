"""Finds the holds, the spans in which a sensor lay still, and which face was up."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engines.layout import AXES, GRAVITY, Float64
from gateway.motion.directions import cosine
from gateway.motion.resample import LONGEST_BRIDGED_GAP_S
from gateway.motion.samples import Samples, runs

HOLD_S = 2.0
# Numbered as on a die, so that opposite faces add up to 7 and nobody need know the axes.
FACES = {1: "+z", 2: "+x", 3: "+y", 4: "-y", 5: "-x", 6: "-z"}

_HALF_WINDOW_S = 0.2
_SHORTEST_PAUSE_S = 0.5
_FACE_COSINE = math.cos(math.radians(25))
# Stillness is judged against the sensor's own noise, within these bounds: m/s², then °/s.
_ABOVE_NOISE = 2.5
_ACCELERATION_SPREAD, _RATE_SPREAD = (0.05, 0.2), (0.6, 3.0)
_LARGEST_RATE_AT_REST, _SLOWEST_TURN = 25.0, 2.0
_LARGEST_SLIP = 0.15


class Hold(NamedTuple):
    """The mean raw readings of one still span."""

    start: float
    end: float
    acceleration: Float64
    rate: Float64 | None
    # Whether it slid or sagged meanwhile.
    slipped: bool

    @property
    def is_usable(self) -> bool:
        return self.end - self.start >= HOLD_S and not self.slipped

    @property
    def face(self) -> int | None:
        """None for an oblique pose."""
        axis = int(np.abs(self.acceleration).argmax())
        along = self.acceleration[axis] / math.hypot(*self.acceleration)
        return faces_of(axis)[int(along < 0)] if abs(along) >= _FACE_COSINE else None


def faces_of(axis: int) -> tuple[int, int]:
    face = (2, 3, 1)[axis]
    return face, 7 - face


def axis_of(face: int) -> int:
    return "xyz".index(FACES[face][1])


def degrees_between(one: Float64, other: Float64) -> float:
    return math.degrees(math.acos(max(-1.0, min(1.0, cosine(one.tolist(), other.tolist())))))


def find_holds(acceleration: Samples, rate: Samples | None) -> list[Hold]:
    """Every still span in order, also those too short to be usable."""
    times, values = acceleration
    if len(times) < 2:
        return []
    mean, spread = _rolling_mean_and_spread(acceleration)
    still = _near_noise_floor(spread, *_ACCELERATION_SPREAD) & (
        np.abs(mean).max(axis=1) > GRAVITY / 3
    )
    if rate is not None and len(rate.times):
        nearest = rate.times.searchsorted(times).clip(max=len(rate.times) - 1)
        rate_missing = np.abs(rate.times[nearest] - times) > LONGEST_BRIDGED_GAP_S
        still &= _not_turning(rate)[nearest] | rate_missing
    joined = still[:-1] & still[1:] & (np.diff(times) <= LONGEST_BRIDGED_GAP_S)
    edges = runs(joined)
    holds = []
    for first, last in edges[times[edges[:, 1]] - times[edges[:, 0]] >= _SHORTEST_PAUSE_S]:
        start, end, held = float(times[first]), float(times[last]), values[first : last + 1]
        third = max(1, len(held) // 3)
        slip = math.hypot(*(_mean(held[:third]) - _mean(held[-third:])))
        rates = rate.between(start, end).values if rate is not None else held[:0]
        mean_rate = _mean(rates) if len(rates) else None
        holds.append(Hold(start, end, _mean(held), mean_rate, slip > _LARGEST_SLIP))
    return holds


def _mean(values: NDArray[np.floating]) -> Float64:
    return np.asarray(values.mean(axis=0, dtype=np.float64))


def _rolling_mean_and_spread(samples: Samples) -> tuple[Float64, Float64]:
    """Around each sample: the mean, and the standard deviation of a typical axis."""
    times, values = samples.times, samples.values.astype(np.float64)
    totals = np.zeros((len(times) + 1, AXES + 1))
    totals[1:, :AXES], totals[1:, AXES] = values, np.einsum("na,na->n", values, values)
    totals = totals.cumsum(axis=0)
    first = times.searchsorted(times - _HALF_WINDOW_S)
    last = times.searchsorted(times + _HALF_WINDOW_S, side="right")
    means = (totals.take(last, axis=0) - totals.take(first, axis=0)) / (last - first)[:, None]
    mean = means[:, :AXES]
    variance = (means[:, AXES] - np.einsum("na,na->n", mean, mean)) / AXES
    return mean, np.sqrt(variance.clip(min=0))


def _near_noise_floor(spread: Float64, least: float, most: float) -> NDArray[np.bool_]:
    noise = float(np.partition(spread, len(spread) // 5)[len(spread) // 5])
    return np.asarray(spread < min(max(_ABOVE_NOISE * noise, least), most))


def _not_turning(rate: Samples) -> NDArray[np.bool_]:
    """A smooth turn about the vertical shows in nothing but the gyroscope's mean."""
    mean, spread = _rolling_mean_and_spread(rate)
    quiet = _near_noise_floor(spread, *_RATE_SPREAD) & (
        np.abs(mean).max(axis=1) < _LARGEST_RATE_AT_REST
    )
    if quiet.any():
        quiet &= np.abs(mean - np.median(mean[quiet], axis=0)).max(axis=1) < _SLOWEST_TURN
    return np.asarray(quiet)
