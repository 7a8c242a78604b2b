"""Recognises shaking, keeping still, walking and taps in a few seconds of acceleration."""

from collections.abc import Mapping

import numpy as np

from engines.layout import Float64
from gateway.calibration.holds import degrees_between
from gateway.calibration.record import LONGEST_DELAY_S
from gateway.motion.handling import spread
from gateway.motion.samples import Samples

SHAKE_S, STILL_S, WALK_S = 1.5, 2.0, 6.0
TAPS = 5

# In m/s².
_WEAKEST_SHAKE, _WEAKEST_STEPS, _WEAKEST_TAP = 6.0, 0.6, 3.0
_MOST_STILL_RMS, _LEAST_WORN_RMS = 1.2, 0.2
_FEWEST_STROKES = 6
_ANKLE_TO_CHEST_RMS = 1.25
_STILL_TILT_DEGREES, _WALKING_TILT_DEGREES = 6.0, 15.0
_TAP_S, _BETWEEN_TAPS_S = 0.06, 0.3
_WIDEST_TAP_SCATTER_S = 0.02


def movement_rms(values: Float64) -> float:
    return spread(values.T)


def direction(values: Float64) -> Float64:
    mean = values.mean(axis=0)
    return np.asarray(mean / (np.linalg.norm(mean) or 1.0))


def is_shaken(values: Float64) -> bool:
    """Strong throughout, with quick reversals. A walker's ankle does not pass."""
    centred = values - values.mean(axis=0)
    if np.median(np.linalg.norm(centred, axis=1)) < _WEAKEST_SHAKE:
        return False
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    strong = along[np.abs(along) > _WEAKEST_SHAKE / 2]
    strokes = np.count_nonzero(np.diff(strong > 0))
    return bool(strokes >= _FEWEST_STROKES and np.median(np.abs(along)) > 0.75 * along.std())


def is_keeping_still(values: Float64) -> bool:
    """Whether the wearer keeps still. A tremor is allowed."""
    return movement_rms(values) < _MOST_STILL_RMS and _tilt_change(values) < _STILL_TILT_DEGREES


def is_walking(values: Float64) -> bool:
    """Moving throughout, while the mean direction stays the same."""
    return (
        all(map(is_moving, np.array_split(values, 5)))
        and _tilt_change(values) < _WALKING_TILT_DEGREES
    )


def is_moving(values: Float64) -> bool:
    return movement_rms(values) > _WEAKEST_STEPS


def is_worn(values: Float64) -> bool:
    return movement_rms(values) > _LEAST_WORN_RMS


def find_ankle(walk: Mapping[str, Float64]) -> str | None:
    """Which of two sensors, one on the chest, is on the ankle. None if they move alike."""
    calm, active = sorted(walk, key=lambda name: movement_rms(walk[name]))
    return (
        active
        if movement_rms(walk[active]) > _ANKLE_TO_CHEST_RMS * movement_rms(walk[calm])
        else None
    )


def _tilt_change(values: Float64) -> float:
    first, second = (half.mean(axis=0) for half in np.array_split(values, 2))
    return degrees_between(first, second)


def tap_times(acceleration: Samples) -> Float64:
    """The time of each tap, interpolated between samples."""
    times, values = acceleration
    if not len(times):
        return times
    power = ((values - np.median(values, axis=0)) ** 2).sum(axis=1)
    hits = np.flatnonzero(power > _WEAKEST_TAP**2)
    knocks = np.split(hits, np.flatnonzero(np.diff(times[hits]) > _BETWEEN_TAPS_S) + 1)
    centres = []
    for knock in filter(len, knocks):
        near = np.abs(times - times[knock[power[knock].argmax()]]) < _TAP_S
        if times[knock[-1]] < times[-1] - _TAP_S:
            centres.append(np.average(times[near], weights=power[near]))
    return np.array(centres)


def shared_taps(taps: Mapping[str, Float64]) -> Float64:
    """Taps × sensors: the times of the taps that every sensor detected."""
    first, *_ = every = list(taps.values())
    if not all(map(len, every)):
        return np.empty((0, len(every)))
    matched = np.stack([own[np.abs(own - first[:, None]).argmin(axis=1)] for own in every], axis=1)
    return np.asarray(matched[np.ptp(matched, axis=1) < LONGEST_DELAY_S])


def delays(shared: Float64) -> Float64 | None:
    """Each sensor's timestamp delay behind the quickest, or None if the taps disagree."""
    late = shared - shared.mean(axis=1, keepdims=True)
    typical = np.median(late, axis=0)
    agreeing = late[np.abs(late - typical).max(axis=1) < _WIDEST_TAP_SCATTER_S]
    if len(agreeing) < TAPS:
        return None
    mean = agreeing.mean(axis=0)
    return np.asarray(mean - mean.min())
