"""Learns each sensor's vertical from walking, and turns windows so that z points up."""

import copy
import math
from collections.abc import Mapping
from itertools import compress

import numpy as np

from engines.layout import AXES, GRAVITY, Float32, Layout
from gateway.motion.directions import Vector, unit
from gateway.motion.verticals import Vertical, WristVertical
from gateway.motion.window import Window

# Row by row.
Rotation = tuple[float, ...]
_UNTURNED, _MASKED = (1, 0, 0, 0, 1, 0, 0, 0, 1), (0,) * AXES**2


def rotation_to_upright(vertical: Vector) -> Float32:
    """A rotation that takes the unit vector `vertical` to +z. Its heading is arbitrary."""
    return np.array(_rotation(vertical), np.float32).reshape(AXES, AXES)


def _rotation(vertical: Vector) -> Rotation:
    x, y, z = vertical
    # Turning over first, where needed, keeps the division away from zero.
    flip = math.copysign(1.0, z)
    y, z = y * flip, z * flip
    k = 1 / (1 + z)
    return (
        *(1 - k * x * x, -k * x * y * flip, -x * flip),
        *(-k * x * y, (1 - k * y * y) * flip, -y * flip),
        *(x, y * flip, z * flip),
    )


class Mounting:
    """One wearer's verticals."""

    def __init__(self, layout: Layout) -> None:
        self._positions = [sensor.position for sensor in layout.sensors]
        self._accelerometers = {
            s.position: row for row, s in enumerate(layout.sensors) if s.kind == "accelerometer"
        }
        self._learners = {position: _learner(position) for position in layout.positions}
        # The known verticals, in each sensor's own axes. Replaced whole, never changed.
        self.verticals: Mapping[str, Vector] = {}
        self.forgotten: set[str] = set()
        # The verticals for which the rotations were last worked out.
        self._turned_by: Mapping[str, Vector] = {}
        self._rotations = self._rotations_for({}, _MASKED)

    def copy(self) -> "Mounting":
        """One that can learn without changing this one."""
        other = copy.copy(self)
        other._learners = {position: each.copy() for position, each in self._learners.items()}
        other.forgotten = set(self.forgotten)
        return other

    def learn(self, walking: Window) -> None:
        """Learn from a window, in sensor axes, in which the wearer walked."""
        learned = {}
        for position, direction in self._mean_directions(walking).items():
            (learner := self._learners[position]).learn(direction)
            if vertical := learner.direction:
                learned[position] = vertical
        self._orient(learned)

    def end_walk(self) -> None:
        """The latest window did not show walking."""
        for learner in self._learners.values():
            learner.end_walk()

    def assume(self, position: str, vertical: Vector) -> None:
        """Start from a vertical found earlier. Walking corrects it like any other."""
        if position in self._learners:
            self._learners[position] = _learner(position, vertical)
            self._orient({position: vertical})

    def forget(self, position: str) -> None:
        """A sensor that was off the body may come back another way round."""
        if position in self._learners:
            self._learners[position] = _learner(position)
            self.verticals = {p: up for p, up in self.verticals.items() if p != position}
            self.forgotten.add(position)

    def upright(self, window: Window) -> tuple[Window, bool]:
        """Returns the window in the upright frame, and whether that frame is a learned one.

        Sensors with no vertical yet are masked. If that leaves nothing, each is turned by its own
        mean in this window: right for walking, but blind to posture.
        """
        oriented, valid = [position in self.verticals for position in self._positions], window.valid
        if not any(compress(window.covered(), oriented)):
            rotations = self._rotations_for(self._mean_directions(window), _UNTURNED)
            return Window(window.time, rotations @ window.motion, valid), False
        if self._turned_by is not self.verticals:
            self._turned_by = self.verticals
            self._rotations = self._rotations_for(self.verticals, _MASKED)
        if not all(oriented):
            valid = valid * np.array(oriented)[:, None]
        return Window(window.time, self._rotations @ window.motion, valid), True

    def _orient(self, verticals: Mapping[str, Vector]) -> None:
        self.verticals = {**self.verticals, **verticals}
        self.forgotten.difference_update(verticals)

    def _rotations_for(self, verticals: Mapping[str, Vector], otherwise: Rotation) -> Float32:
        """S × 3 × 3."""
        known = {position: _rotation(up) for position, up in verticals.items()}
        rotations = [known.get(position, otherwise) for position in self._positions]
        return np.array(rotations, np.float32).reshape(-1, AXES, AXES)

    def _mean_directions(self, window: Window) -> dict[str, Vector]:
        """Of the accelerometers that hold gravity."""
        sums, counts, covered = window.sums(), window.counts(), window.covered()
        return {
            position: unit(*sums[row])
            for position, row in self._accelerometers.items()
            if covered[row] and math.hypot(*sums[row]) / counts[row] > GRAVITY / 3
        }


def _learner(position: str, assumed: Vector | None = None) -> Vertical:
    return (WristVertical if position == "wrist" else Vertical)(assumed)
