"""The speed of each stride from an ankle sensor, by integrating its motion.

Once in each stride the foot is flat and the shin nearly still, so the sensor's speed is known
there. From one such moment to the next, integration has too little time to drift.
"""

from statistics import median

import numpy as np

from engines.layout import Float32, Float64
from gateway.motion.attitudes import attitudes, crossing, lengths
from gateway.motion.samples import runs

_SWINGING = np.radians(15)  # Per second.
_SMALLEST_SWING = np.radians(10)
# As a share of the usual swing. A knee that snaps back makes a smaller one.
_LEAST_SHARE_OF_SWING = 0.45
_STRIDE_S = (0.6, 3.5)
# As shares of the time between two swings.
_FOOT_IS_FLAT = (0.2, 0.55)
# The shin rolls over the sole, so the sensor moves as if on a lever this long.
_LEVER_M = 0.25


def stride_speeds(acceleration: Float32, turn_rate: Float32, rate_hz: float) -> list[float]:
    """In m/s. Both are 3 × R with no gaps, in m/s² and °/s, from a sensor worn any way round."""
    rates = np.radians(turn_rate, dtype=float)
    # The shin turns fastest as it swings forward, about an axis across the body.
    axis = np.linalg.eigh(rates @ rates.T)[1][:, -1]
    swing = axis @ rates
    swing *= np.sign(np.square(swing) @ swing)
    rests = np.array(_rests(swing, np.square(rates).sum(axis=0), rate_hz))
    if len(rests) < 2:
        return []
    along_shin = acceleration[:, rests].mean(axis=1, dtype=float)
    along_shin /= np.linalg.norm(along_shin) + 1e-9
    # The shin ends each stride as upright as it began, so any net tilting is the gyroscope's bias.
    net = rates[:, rests[0] : rests[-1]].mean(axis=1)
    rates -= (net - along_shin * (along_shin @ net))[:, None]
    turns = np.zeros(rates.T.shape)
    turns[1:] = (rates.T[1:] + rates.T[:-1]) / (2 * rate_hz)
    to_first = attitudes(turns)
    gained = _integral(np.einsum("rij,jr->ri", to_first, acceleration), rate_hz)
    lever = _LEVER_M * along_shin
    at_rest = np.einsum("rij,rj->ri", to_first[rests], crossing(rates.T[rests]) @ lever)
    seconds = np.diff(rests)[:, None] / rate_hz
    mean_gained = np.diff(_integral(gained, rate_hz)[rests], axis=0) / seconds - gained[rests[:-1]]
    # What is gained over a whole stride is gravity's. It comes evenly, and shows where up is.
    gravity = np.diff(gained[rests], axis=0)
    velocity = mean_gained - gravity / 2 + (at_rest[:-1] + at_rest[1:]) / 2
    up = gravity / (lengths(gravity)[:, None] + 1e-9)
    speeds = lengths((crossing(velocity) @ up[:, :, None])[..., 0])
    is_stride = (seconds[:, 0] >= _STRIDE_S[0]) & (seconds[:, 0] <= _STRIDE_S[1])
    return [float(speed) for speed in speeds[is_stride]]


def _rests(swing: Float64, turning: Float64, rate_hz: float) -> list[int]:
    """The stillest sample between each two swings."""
    starts, ends = runs(swing > _SWINGING).T
    turned = np.concatenate(([0], swing.cumsum())) / rate_hz
    angles = turned[ends] - turned[starts]
    large = angles > _SMALLEST_SWING
    if not large.any():
        return []
    large &= angles > _LEAST_SHARE_OF_SWING * median(angles[large].tolist())
    smooth = np.convolve(turning, np.ones(3), "same")
    rests = []
    for landed, lifted in zip(ends[large].tolist(), starts[large][1:].tolist(), strict=False):
        first, last = (landed + int(share * (lifted - landed)) for share in _FOOT_IS_FLAT)
        rests.append(first + int(smooth[first : last + 1].argmin()))
    return rests


def _integral(values: Float64, rate_hz: float) -> Float64:
    sums: Float64 = (values.cumsum(axis=0) - (values + values[0]) / 2) / rate_hz
    return sums
