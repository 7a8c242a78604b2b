"""Data augmentation: random changes to a batch that do not change its labels."""

import math

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor
from torch.nn import functional

from engines.layout import AXES, GRAVITY
from gateway.core.labels import STEPPING, TRANSITIONS, WALKING
from training.fit.batch_randomness import BatchRandomness
from training.fit.sensor_variation import SensorVariation
from training.fit.task import Task
from training.networks.gravity import window_mean

_REMOUNTED_SHARE = 0.25
# As a share of `frailty`. Slowed running or cycling would be something else.
_FRAILTY = {**dict.fromkeys((*STEPPING, *TRANSITIONS), 0.6), WALKING: 1.0}


class Variation(BaseModel):
    """How far a window may differ from the recorded one. Zero turns a change off."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    tilt_degrees: float = Field(
        default=0.0, ge=0, description="Spread of each position's turn, per axis"
    )
    slowdown: float = Field(default=0.0, ge=0, lt=1, description="Most that the pace is lowered by")
    frailty: float = Field(
        default=0.0, ge=0, lt=1, description="Most that steps are slowed and softened by"
    )
    vigour: float = Field(default=0.0, ge=0, description="Spread of the log of the movement's size")


class Augmenter(BatchRandomness):
    """Varies pace, size and tilt. For a pooled task, also the sensors and their mounting."""

    def __init__(self, task: Task, variation: Variation, device: torch.device) -> None:
        super().__init__(task, device)
        self._variation = variation
        self._sensors = SensorVariation(task, device) if task.pooled else None
        self._frailty = self._tensor([_FRAILTY.get(label, 0.0) for label in task.targets])

    def __call__(self, motion: Tensor, valid: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        if self._variation.slowdown:
            pace = 1 - self._variation.slowdown * self._uniform(len(labels))
            motion, valid = self._vary_pace(motion, valid, labels, pace)
        if self._variation.vigour:
            motion = self._scale_movement(motion, valid)
        if self._sensors:
            motion, valid = self._sensors(motion, valid, labels)
        if self._variation.tilt_degrees or self._task.pooled:
            motion = self._rotations(labels, valid)[:, self._position_of] @ motion
        return motion * valid[:, :, None], valid

    def _vary_pace(
        self, motion: Tensor, valid: Tensor, labels: Tensor, pace: Tensor
    ) -> tuple[Tensor, Tensor]:
        if not self._variation.frailty:
            return self._slow_down(motion, valid, pace[:, None])
        frailty = self._variation.frailty * self._frailty[labels]
        frail_pace = 1 - frailty * (2 * self._uniform(len(labels)) - 1).clamp(min=0)
        motion, valid = self._slow_down(motion, valid, (pace * frail_pace)[:, None])
        return self._soften(motion, valid, frail_pace), valid

    def _slow_down(self, motion: Tensor, valid: Tensor, pace: Tensor) -> tuple[Tensor, Tensor]:
        batch, _, _, samples = motion.shape
        start = (1 - pace) * (samples - 1) * self._uniform(batch, 1)
        at = (start + pace * torch.arange(samples, device=self._device))[:, None, None]
        before = at.long().clamp(max=samples - 2)
        both = torch.cat([motion, valid[:, :, None]], dim=2)
        left, right = (both.gather(3, (before + n).expand_as(both)) for n in (0, 1))
        slowed = torch.lerp(left, right, at - before)
        return slowed[:, :, :AXES], (slowed[:, :, AXES] > 0.999).float()

    def _soften(self, motion: Tensor, valid: Tensor, pace: Tensor) -> Tensor:
        """A slower movement turns more slowly, and its forces shrink faster still."""
        mean = window_mean(motion, valid)
        scale = pace[:, None] ** torch.where(self._is_gyroscope, 1.0, 1.5)
        return mean + (motion - mean) * scale[..., None, None]

    def _scale_movement(self, motion: Tensor, valid: Tensor) -> Tensor:
        mean = window_mean(motion, valid)
        if self._task.kind == "falls":
            # The mean is no posture here. Keep the direction, and resize only what exceeds gravity.
            weight = (
                GRAVITY * motion / motion.square().sum(2, keepdim=True).sqrt().clamp(min=GRAVITY)
            )
            mean = weight * ~self._is_gyroscope[:, None, None]
        batch, sensors, *_ = motion.shape
        spread = self._normal(batch, 1, 1, 1) + 0.5 * self._normal(batch, sensors, 1, 1)
        return mean + (motion - mean) * torch.exp(self._variation.vigour * spread)

    def _rotations(self, labels: Tensor, valid: Tensor) -> Tensor:
        shape = (len(labels), self._positions)
        half_tilt = math.radians(self._variation.tilt_degrees) / 2
        spread = half_tilt * self._normal(*shape, 3)
        is_wrist = self._tensor([p == "wrist" for p in self._task.layout.positions])
        if self._task.kind == "everyday":
            # A bed's head may be raised, and an arm hangs differently from walk to walk.
            spread *= torch.where(self._is_lying[labels, None] | is_wrist, 2.5, 1.0)[..., None]
        tilt = functional.pad(spread, (1, 0), value=1.0)
        if not self._task.pooled:
            return _rotation_matrices(tilt)
        # Walking must be found under a wrong vertical too, or it could never be put right.
        # The wrist's is often that of a bent arm, so other sensors must be able to overrule it.
        has_body = valid[:, ~is_wrist[self._position_of]].sum((1, 2)) > 0
        remounted = self._is_locomotion[labels, None] | (is_wrist & has_body[:, None])
        remounted &= self._uniform(*shape) < _REMOUNTED_SHARE
        turn = self._normal(*shape, 4)
        turn[..., 1:3] *= remounted[..., None] | (self._task.layout.frame == "sensor")
        return _rotation_matrices(turn) @ _rotation_matrices(tilt)


def _rotation_matrices(quaternions: Tensor) -> Tensor:
    w, x, y, z = functional.normalize(quaternions, dim=-1).unbind(-1)
    entries = [
        *(0.5 - y * y - z * z, x * y - z * w, x * z + y * w),
        *(x * y + z * w, 0.5 - x * x - z * z, y * z - x * w),
        *(x * z - y * w, y * z + x * w, 0.5 - x * x - y * y),
    ]
    return 2 * torch.stack(entries, dim=-1).reshape(*w.shape, 3, 3)
