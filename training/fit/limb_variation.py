"""Other things that the limbs could have been doing during a window's activity.

Few labs put sensors on all three positions, and each had its own chair and its own straps.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from engines.layout import GRAVITY, Sensor
from gateway.core.labels import POSTURES, SITTING
from training.fit.batch_randomness import BatchRandomness
from training.fit.task import Task

# With more added, too few busy hands are seen alone, and they are taken for walking.
_SWAPPED_SHARE, _ADDED_SHARE = 0.35, 0.15
_FREE_SHARE = 0.25
_VARIED_SHIN_SHARE, _SEATED_SHIN = 0.9, math.radians(16)
_LEGS_OUT_SHARE, _LEGS_OUT = 0.2, math.radians(75)
_ALONG_THE_LEG_M = 0.2
_ANKLE = Sensor("ankle", "accelerometer")


class LimbVariation(BatchRandomness):
    """For the upright frame, where each position has an accelerometer and then a gyroscope."""

    def __init__(self, task: Task, device: torch.device) -> None:
        super().__init__(task, device)
        self._is_posture = self._tensor([label in POSTURES for label in task.targets])
        self._is_sitting = self._tensor([label == SITTING for label in task.targets])
        self._is_chest, self._is_wrist = (
            self._tensor([position == name for position in task.layout.positions])
            for name in ("chest", "wrist")
        )

    def vary(self, motion: Tensor, valid: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """At rest, limbs are independent. So one may be swapped or added from another person."""
        present = valid[:, 0::2].amax(2) > 0
        share = torch.where(present, _SWAPPED_SHARE, _ADDED_SHARE) * self._is_posture[labels, None]
        suits = (labels[:, None] == labels) & present.T[:, None]
        donated = self._donated(self._uniform(*present.shape) < share, suits)
        motion, valid = motion[donated], valid[donated]
        if _ANKLE in (sensors := self._task.layout.sensors):
            row = sensors.index(_ANKLE)
            motion[:, row] += self._seated_shin(motion[:, row], labels)
            motion[:, row] += self._along_the_leg(motion[:, row + 1], valid[:, row + 1])
        return motion, valid

    def free(self, motion: Tensor, valid: Tensor, kept: Tensor, labels: Tensor) -> Tensor:
        """A walker's hand may do anything, and so may the limbs of someone whose trunk is down."""
        worn = kept[:, 0::2].amax(2) > 0
        down = self._is_lying[labels] & (worn & self._is_chest).any(1)
        walks = self._is_locomotion[labels] & (worn & ~self._is_wrist).any(1)
        free = down[:, None] & ~self._is_chest | walks[:, None] & self._is_wrist
        free &= worn & (self._uniform(*worn.shape) < _FREE_SHARE)
        # A donor needs every sensor that is kept here.
        whole = valid.amin(2).reshape(len(valid), -1, 2)
        fitness = (whole[:, :, 0] * (whole[:, :, 1] + 1)).T
        needed = 1 + kept[:, 1::2].amax(2).T
        return motion[self._donated(free, fitness[:, None] >= needed[:, :, None])]

    def _donated(self, wanted: Tensor, suits: Tensor) -> tuple[Tensor, Tensor]:
        """An index into a batch's sensors. `wanted` is B × P, and `suits` is P × B × donors."""
        chance, donors = (self._uniform(*suits.shape) * suits).max(2)
        own = torch.arange(len(wanted), device=self._device)[:, None]
        source = torch.where(wanted & (chance.T > 0), donors.T, own)[:, self._position_of]
        return source, torch.arange(source.shape[1], device=self._device)

    def _seated_shin(self, acceleration: Tensor, labels: Tensor) -> Tensor:
        """What to add for another angle. It is mostly a small one, but legs may be stretched."""
        batch = len(labels)
        tilt = torch.where(
            self._uniform(batch) < _LEGS_OUT_SHARE,
            _LEGS_OUT * self._uniform(batch),
            _SEATED_SHIN * self._normal(batch, 2).norm(dim=1),
        )
        up = GRAVITY * torch.stack([tilt.sin(), torch.zeros_like(tilt), tilt.cos()], dim=1)
        moved = self._is_sitting[labels] & (self._uniform(batch) < _VARIED_SHIN_SHARE)
        return ((up - acceleration.median(2).values) * moved[:, None])[..., None]

    def _along_the_leg(self, turn_rate: Tensor, valid: Tensor) -> Tensor:
        """What to add for a strap that sits higher or lower: tangential and centripetal force."""
        rate = torch.deg2rad(turn_rate) * valid.amin(1)[:, None, None]
        (change,) = torch.gradient(rate, spacing=1 / self._task.layout.rate_hz, dim=2)
        metres = _ALONG_THE_LEG_M * (2 * self._uniform(len(rate), 1, 1) - 1)
        lever = functional.pad(metres, (0, 0, 2, 0))
        return change.cross(lever, 1) + rate.cross(rate.cross(lever, 1), 1)
