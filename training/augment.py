"""Random changes to a batch that leave its labels true."""

import math

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor
from torch.nn import functional

from engines.layout import AXES, GRAVITY
from gateway.recognition.labels import LOCOMOTION
from training.task import Task

_REMOUNTED_SHARE = 0.25
_NO_GYROSCOPE_SHARE = 0.5
_SUBSET_SHARE = 0.5
_CLIPPED_SHARE = 0.4
_CUT_SHORT_SHARE = 0.2
_LARGEST_NOISE = {"accelerometer": 0.15, "gyroscope": 3.0}


class Variation(BaseModel):
    """How far a window may differ from the recorded one. Zero turns a change off."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    tilt_degrees: float = Field(
        default=0.0, ge=0, description="Spread of each position's turn, per axis"
    )
    slowdown: float = Field(default=0.0, ge=0, lt=1, description="Most that the pace is lowered by")
    vigour: float = Field(default=0.0, ge=0, description="Spread of the log of the movement's size")


class Augmenter:
    """Varies pace, size and tilt. For the everyday task, also what differs between homes.

    Missing sensors, clipping and noise are drawn without regard to the label, so that a network
    cannot tell the dataset, and through it the activity, from them.
    """

    def __init__(self, task: Task, variation: Variation, device: torch.device) -> None:
        self._task, self._variation, self._device = task, variation, device
        sensors, positions = task.layout.sensors, task.layout.positions
        self._positions = len(positions)
        self._position_of = self._tensor([positions.index(s.position) for s in sensors])
        self._is_gyroscope = self._tensor([s.kind == "gyroscope" for s in sensors])
        self._noise = self._tensor([_LARGEST_NOISE[s.kind] for s in sensors])
        self._is_locomotion = self._tensor([label in LOCOMOTION for label in task.labels])

    def __call__(self, motion: Tensor, valid: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        if self._variation.slowdown:
            motion, valid = self._slow_down(motion, valid)
        if self._variation.vigour:
            motion = self._resize(motion, valid)
        if self._task.everyday:
            motion, valid = self._degrade(motion), self._lose_data(valid)
        if self._variation.tilt_degrees or self._task.everyday:
            motion = self._rotations(labels)[:, self._position_of] @ motion
        return motion * valid[:, :, None], valid

    def _tensor(self, values: list[int] | list[bool] | list[float]) -> Tensor:
        return torch.tensor(values, device=self._device)

    def _uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, device=self._device)

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, device=self._device)

    def _slow_down(self, motion: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
        batch, _, _, samples = motion.shape
        pace = 1 - self._variation.slowdown * self._uniform(batch, 1)
        start = (1 - pace) * (samples - 1) * self._uniform(batch, 1)
        at = (start + pace * torch.arange(samples, device=self._device))[:, None, None]
        before = at.long().clamp(max=samples - 2)
        both = torch.cat([motion, valid[:, :, None]], dim=2)
        left, right = (both.gather(3, (before + n).expand_as(both)) for n in (0, 1))
        slowed = torch.lerp(left, right, at - before)
        return slowed[:, :, :AXES], (slowed[:, :, AXES] > 0.999).float()

    def _resize(self, motion: Tensor, valid: Tensor) -> Tensor:
        mean = motion.sum(3, keepdim=True) / valid.sum(2).clamp(min=1)[..., None, None]
        batch, sensors, *_ = motion.shape
        spread = self._normal(batch, 1, 1, 1) + 0.5 * self._normal(batch, sensors, 1, 1)
        return mean + (motion - mean) * torch.exp(self._variation.vigour * spread)

    def _degrade(self, motion: Tensor) -> Tensor:
        batch, sensors, *_ = motion.shape
        blurred = functional.avg_pool2d(motion, (1, 3), 1, (0, 1), count_include_pad=False)
        motion = torch.lerp(motion, blurred, self._uniform(batch, 1, 1, 1) ** 2)
        size = self._uniform(batch, sensors) ** 2 * self._noise
        motion = motion + size[..., None, None] * torch.randn_like(motion)
        clipped = (self._uniform(batch, 1) < _CLIPPED_SHARE) & ~self._is_gyroscope
        limit = torch.where(clipped, 2 * GRAVITY, math.inf)[..., None, None]
        return motion.clamp(-limit, limit)

    def _lose_data(self, valid: Tensor) -> Tensor:
        batch, _, samples = valid.shape
        draw = self._uniform(batch, self._positions)[:, self._position_of] * valid.amax(2)
        worn = (draw > 0.5) | (draw == draw.amax(1, keepdim=True))
        worn |= self._uniform(batch, 1) > _SUBSET_SHARE
        shared = self._uniform(batch, 1) + 0.1 * self._normal(batch, self._positions)
        no_gyroscope = shared[:, self._position_of] < _NO_GYROSCOPE_SHARE
        worn &= ~(no_gyroscope & self._is_gyroscope)
        length = self._uniform(batch, 1) / 2 * (self._uniform(batch, 1) < _CUT_SHORT_SHARE)
        start = (1.5 * self._uniform(batch, 1) - 0.5).clamp(min=0) * (1 - length)
        moment = torch.arange(samples, device=self._device) / samples
        heard = (moment < start) | (moment >= start + length)
        return valid * worn[:, :, None] * heard[:, None]

    def _rotations(self, labels: Tensor) -> Tensor:
        shape = (len(labels), self._positions)
        half_tilt = math.radians(self._variation.tilt_degrees) / 2
        tilt = functional.pad(half_tilt * self._normal(*shape, 3), (1, 0), value=1.0)
        if not self._task.everyday:
            return _rotation_matrices(tilt)
        # Walking must be found under a wrong vertical too, or it could never be put right.
        remounted = self._is_locomotion[labels, None] & (self._uniform(*shape) < _REMOUNTED_SHARE)
        turn = self._normal(*shape, 4)
        turn[..., 1:3] *= remounted[..., None]
        return _rotation_matrices(turn) @ _rotation_matrices(tilt)


def _rotation_matrices(quaternions: Tensor) -> Tensor:
    w, x, y, z = functional.normalize(quaternions, dim=-1).unbind(-1)
    entries = [
        *(0.5 - y * y - z * z, x * y - z * w, x * z + y * w),
        *(x * y + z * w, 0.5 - x * x - z * z, y * z - x * w),
        *(x * z - y * w, y * z + x * w, 0.5 - x * x - y * y),
    ]
    return 2 * torch.stack(entries, dim=-1).reshape(*w.shape, 3, 3)
