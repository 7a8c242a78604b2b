"""One sensor's vertical, from its mean direction in each window of walking."""

import math
from copy import deepcopy

from gateway.motion.directions import Vector, cosine, towards

WINDOWS_TO_LEARN = 5
_MEMORY_WINDOWS, _VOTING_WINDOWS = 60, 300
_SAME_MOUNTING_COSINE, _OPPOSITE_COSINE = (math.cos(math.radians(d)) for d in (30, 135))
_MOST_ARM_POSES = 5


class _MeanDirection:
    """A running mean of unit vectors that forgets slowly."""

    def __init__(self, first: Vector, votes: float = 1.0) -> None:
        self.direction = first
        self.count = 1
        self.votes = votes

    def absorb(self, direction: Vector) -> bool:
        """Take the direction in, unless it belongs to another mounting."""
        if cosine(self.direction, direction) < _SAME_MOUNTING_COSINE:
            return False
        self.count += 1
        self.votes += 1
        share = 1 / min(self.count, _MEMORY_WINDOWS)
        self.direction = towards(self.direction, direction, share)
        return True


class Vertical:
    """Over a few strides the mean acceleration points up. Several windows in a row that agree with
    each other, but not with the known vertical, mean that the sensor was put on differently.
    """

    def __init__(self, assumed: Vector | None = None) -> None:
        self._known = _MeanDirection(assumed, WINDOWS_TO_LEARN) if assumed else None
        self._candidate: _MeanDirection | None = None

    @property
    def direction(self) -> Vector | None:
        return self._known.direction if self._known else None

    def copy(self) -> "Vertical":
        return deepcopy(self)

    def learn(self, direction: Vector) -> None:
        candidate, self._candidate = self._candidate, None
        if self._known and self._known.absorb(direction):
            return
        if not (candidate and candidate.absorb(direction)):
            candidate = _MeanDirection(direction)
        if candidate.count < WINDOWS_TO_LEARN:
            self._candidate = candidate
        else:
            self._replace(candidate)

    def end_walk(self) -> None:
        """Odd windows that pass for walking must not add up. A first vertical may come in bits."""
        if self._known:
            self._candidate = None

    def _replace(self, known: _MeanDirection) -> None:
        self._known = known


class WristVertical(Vertical):
    """An arm is often bent for a whole walk, so the pose that is walked in most counts as hanging.

    A band that is put on the other way points the opposite way, which no arm does.
    """

    def __init__(self, assumed: Vector | None = None) -> None:
        super().__init__(assumed)
        self._rivals: list[_MeanDirection] = []

    def learn(self, direction: Vector) -> None:
        if not self._known or cosine(self._known.direction, direction) < _OPPOSITE_COSINE:
            super().learn(direction)
            return
        self._candidate, poses = None, [self._known, *self._rivals]
        for pose in poses:
            pose.votes *= 1 - 1 / _VOTING_WINDOWS
        if not any(pose.absorb(direction) for pose in poses):
            poses[_MOST_ARM_POSES - 1 :] = [_MeanDirection(direction)]
        self._known, *self._rivals = sorted(poses, key=lambda pose: -pose.votes)

    def _replace(self, known: _MeanDirection) -> None:
        self._known, self._rivals = known, []
