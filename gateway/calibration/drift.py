"""Follows a gyroscope's bias, which wanders with warmth and age."""

import math
from collections import deque

import numpy as np

from engines.layout import AXES, Float32, Float64

_LOOK_EVERY_S = 8.0
_SAMPLES_A_LOOK = 40
_LOOKS_THAT_MUST_AGREE = 3
# In °/s.
_WIDEST_STILL_RANGE = 3.0
_AGREE_WITHIN = 0.25
_LARGEST_BIAS = 20.0
_LARGEST_WANDER = 5.0
# In m/s²: about a degree of tilt.
_SAME_GRAVITY_WITHIN = 0.2


class BiasTracker:
    """A steady turn looks like a bias for a moment, so looks seconds apart must agree."""

    def __init__(self, calibrated: Float64 | None) -> None:
        self.due = -math.inf
        self._centre = np.zeros(AXES) if calibrated is None else calibrated
        self._reach = _LARGEST_BIAS if calibrated is None else _LARGEST_WANDER
        self._rates: list[Float32] = []
        self._looks: deque[Float32] = deque(maxlen=_LOOKS_THAT_MUST_AGREE)

    def look(self, time: float, rates: Float32, acceleration: Float32) -> Float32 | None:
        """Call with raw blocks from `due` on. Gives the bias, if they settle it."""
        self._rates.append(rates)
        if sum(map(len, self._rates)) < _SAMPLES_A_LOOK:
            return None
        rates, self._rates = np.concatenate(self._rates), []
        self.due = time + _LOOK_EVERY_S
        if not np.ptp(rates, axis=0).max() < _WIDEST_STILL_RANGE:
            self._looks.clear()
            return None
        self._looks.append(np.array([rates.mean(axis=0), acceleration.mean(axis=0)]))
        if len(self._looks) < _LOOKS_THAT_MUST_AGREE:
            return None
        looks = np.array(self._looks)
        rate_range, gravity_range = np.ptp(looks, axis=0).max(axis=1)
        bias: Float32 = looks[:, 0].mean(axis=0)
        still = rate_range < _AGREE_WITHIN and gravity_range < _SAME_GRAVITY_WITHIN
        return bias if still and np.abs(bias - self._centre).max() < self._reach else None
