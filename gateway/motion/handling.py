"""Recognises the jolts of a sensor that is dropped or shaken, and so not on a falling body."""

from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engines.layout import GRAVITY, Float32

# In g. A falling body is slowed by its own limbs, so it is never this near to weightless.
_FREE_FALL, _FREE_FALL_S = 0.12, 0.2
# A spinning sensor feels more than that. It then has to come to rest sooner than a body does.
_SPINNING_FALL, _SPINNING_FALL_S = 0.2, 0.16
_BOUNCES_S = 0.8
# The root mean square about the mean, in m/s².
_AT_REST, _DEAD_STILL = 0.15, 0.07
_SHAKE_S, WEAKEST_STROKE, _FEWEST_STROKES = 1.0, 5.5, 5
_MOST_STROKES_RUNNING = 7
_ROUGHLY_ONE_LINE = 0.7
# A sine wave peaks at 1.41 times its root mean square.
_MOST_PEAKED, _ALONG_ONE_LINE = 1.9, 0.8
_UP_AND_DOWN_COSINE, _PULLED_DOWN = 0.7, -0.45 * GRAVITY
# A sensor is put down, with a knock, this soon after a shake.
_PUT_DOWN_WITHIN_S = 2.0
_HARDER_THAN_STROKES = 1.3


def spread(readings: NDArray[Any]) -> float:
    """The root mean square of 3 × R readings about their mean."""
    return float(spreads(readings))


def spreads(readings: NDArray[Any]) -> Float32:
    """As `spread`, over the last two of any number of axes."""
    centred = _centred(readings)
    sizes: Float32 = np.sqrt(np.einsum("...qr,...qr->...", centred, centred) / readings.shape[-1])
    return sizes


def was_dropped(acceleration: Float32, rate_hz: float) -> bool:
    """Whether these 3 × R readings hold a free fall, and end with the sensor lying still."""
    size = _sizes(acceleration) / GRAVITY
    if (
        size[size.argmin()] >= _SPINNING_FALL
        or spread(acceleration[:, -round(rate_hz) :]) > _AT_REST
    ):
        return False
    if _running_mean(size, _FREE_FALL_S * rate_hz).min() < _FREE_FALL:
        return True
    lightest = _running_mean(size, _SPINNING_FALL_S * rate_hz)
    if not (falling := np.flatnonzero(lightest < _SPINNING_FALL)).size:
        return False
    after = acceleration[:, falling[-1] + round(_BOUNCES_S * rate_hz) :]
    return after.shape[1] >= rate_hz and spread(after) < _DEAD_STILL


def may_be_shaken(acceleration: Float32, its_spread: float) -> bool:
    """A cheap test of one second with a spread of `WEAKEST_STROKE`: along a line, to and fro."""
    centred = _centred(acceleration)
    # The strongest reading points along the strokes.
    along = centred[:, np.einsum("qr,qr->r", centred, centred).argmax()] @ centred
    peak = float(along.max())
    power = float(along @ along) / len(along) / peak
    if power < _ROUGHLY_ONE_LINE * its_spread**2 or peak > _MOST_PEAKED**2 * power:
        return False
    forth = along[np.abs(along) > peak / 4] > 0
    return bool(np.count_nonzero(forth[1:] != forth[:-1]) >= _FEWEST_STROKES - 1)


def was_shaken(acceleration: Float32, rate_hz: float) -> bool:
    """Whether the hardest jolt in these 3 × R readings is part of a shake, or ends one."""
    size = _sizes(acceleration)
    hardest, length = int(size.argmax()), round(_SHAKE_S * rate_hz)
    earliest = max(0, hardest - length - round(_PUT_DOWN_WITHIN_S * rate_hz))
    may_run = spread(acceleration[:, :length]) > WEAKEST_STROKE
    return any(
        size[hardest] <= _HARDER_THAN_STROKES * size[start : start + length].max()
        and _is_to_and_fro(acceleration[:, start : start + length], may_run=may_run)
        for start in range(earliest, min(hardest, len(size) - length) + 1, length // 4)
    )


def _is_to_and_fro(acceleration: Float32, *, may_run: bool) -> bool:
    """Strong and even strokes along one line, and quicker than a runner's arm."""
    centred = _centred(acceleration)
    # Half of the readings must be strong, and none can be stronger along a line than it is.
    if 2 * np.count_nonzero(_sizes(centred) >= WEAKEST_STROKE) < centred.shape[1]:
        return False
    powers, directions = np.linalg.eigh(centred @ centred.T)
    along = directions[:, -1] @ centred
    if powers[-1] < _ALONG_ONE_LINE * powers.sum():
        return False
    strokes = np.count_nonzero(np.diff(along[np.abs(along) > WEAKEST_STROKE / 2] > 0))
    if strokes < _FEWEST_STROKES or np.abs(along).max() > _MOST_PEAKED * along.std():
        return False
    if median(np.abs(along).tolist()) < WEAKEST_STROKE:
        return False
    # A runner bounces nearly as quickly, but for longer, up and down, and is at most weightless.
    up = acceleration.mean(axis=1) / GRAVITY
    return bool(
        not may_run
        or strokes > _MOST_STROKES_RUNNING
        or abs(up @ directions[:, -1]) < _UP_AND_DOWN_COSINE
        or (up @ acceleration).min() < _PULLED_DOWN
    )


def _centred(readings: Float32) -> Float32:
    centred: Float32 = readings - np.add.reduce(readings, -1, keepdims=True) / readings.shape[-1]
    return centred


def _sizes(readings: Float32) -> Float32:
    sizes: Float32 = np.sqrt(np.add.reduce(readings * readings))
    return sizes


def _running_mean(values: Float32, samples: float) -> Float32:
    count = max(1, round(samples))
    return np.convolve(values, np.full(count, 1 / count, np.float32), "valid")
